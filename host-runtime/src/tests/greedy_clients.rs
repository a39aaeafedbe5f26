//! One address that asks for all it can, beside one that asks for little.

use super::Subject;
use crate::event::{ClientId, Effect, Event, Now, client_id};
use crate::log::Command;
use crate::message::Message;
use splitbft_wire::frame::{Input, Output};
use splitbft_wire::link::{LedgerQuery, ToHost};
use splitbft_wire::request::{Purpose, RequestHeader};
use splitbft_wire::roster::Compartment;
use splitbft_wire::vote::{Signer, Vote};
use splitbft_wire::{Version, encode};

const GREEDY: u32 = 1;
const MODEST: ClientId = client_id(2, 0);

impl Subject {
    fn request(&mut self, from: ClientId, number: u64, size: usize) -> Vec<u8> {
        let header = RequestHeader {
            version: Version,
            cluster: self.cluster.chain.cluster_id(),
            session_key: [0; 32],
            purpose: Purpose::Bundle { session: [0; 16], number, floor: from },
        };
        let mut request = encode(&header);
        request.resize(size, 0);
        self.send(from, &request);
        request
    }

    fn send(&mut self, from: ClientId, request: &[u8]) {
        let now = Now { steady: self.time, wall: 0 };
        self.host.handle(now, Event::Client(from, ToHost::Request(request.into())));
    }

    /// From 300 connections, more than the pool holds.
    fn flood(&mut self, size: usize) {
        for number in 0..((130 << 20) / size as u64).min(9000) {
            self.request(client_id(GREEDY, number as u32 % 300), number, size);
        }
    }

    /// Makes this seat the primary, and gives the first batch that it proposes.
    fn first_batch(&mut self) -> Vec<Vec<u8>> {
        for peer in [0, 1, 3] {
            self.hear(peer, super::view_change(peer, 2));
        }
        let started = Output::Started { top: 0, votes: vec![] };
        let effects = self.handle(Event::Keep(Compartment::Preparation, started));
        let claim = effects.into_iter().find_map(|effect| match effect {
            Effect::Keep(_, Input::Propose(claim)) => Some(claim),
            _ => None,
        });
        let vote = Vote { claim: claim.unwrap(), signer: Signer { seat: 2, signature: [0; 64] } };
        let effects = self.handle(Event::Keep(Compartment::Preparation, Output::Voted(vote)));
        let batch = effects.into_iter().find_map(|effect| match effect {
            Effect::Broadcast(Message::Proposal { batch, .. }) => Some(batch),
            _ => None,
        });
        batch.unwrap().requests.clone()
    }
}

#[test]
fn a_request_that_finds_the_pool_full_of_anothers_is_in_the_next_batch() {
    for size in [200, 1 << 20] {
        let mut host = Subject::seated(4);
        host.flood(size);
        let modest = host.request(MODEST, 0, 200);
        assert!(host.first_batch().contains(&modest), "behind requests of {size} bytes");
    }
}

#[test]
fn a_copy_from_an_address_with_a_backlog_does_not_cost_a_request_its_turn() {
    let mut host = Subject::seated(4);
    for number in 0..1000 {
        host.request(client_id(GREEDY, number as u32), number, 200);
    }
    let copied = host.request(client_id(GREEDY, 1000), 0, 200);
    host.send(MODEST, &copied);
    assert!(host.first_batch().contains(&copied));
}

#[test]
fn requests_that_overtake_a_waiting_one_do_not_put_off_the_complaint() {
    let mut host = Subject::seated(4);
    host.request(MODEST, 0, 1 << 20);
    for address in 3..7 {
        host.wait(300);
        host.request(client_id(address, 0), 0, 10_000 - address as usize);
    }
    assert_eq!(host.host.progress().unwrap().wanted, 0);
    host.wait(150);
    assert_eq!(host.host.progress().unwrap().wanted, 1);
}

/// The first request may burn all of a batch's fuel, which defers the rest.
#[test]
fn an_address_is_first_in_about_its_share_of_batches_however_many_connections_others_have() {
    let is_first = |number: &u64| {
        let mut host = Subject::seated(4);
        for connection in 0..50 {
            host.request(client_id(GREEDY, connection), *number, 200);
        }
        let modest = host.request(MODEST, *number, 200);
        host.first_batch()[0] == modest
    };
    assert!((10..30).contains(&(0..40).filter(is_first).count()));
}

#[test]
fn a_ledger_query_is_taken_while_another_address_holds_every_place() {
    let mut host = Subject::seated(4);
    let mut is_taken = |client| {
        let effects = host.handle(Event::Client(client, ToHost::Ledger(LedgerQuery::Head)));
        matches!(effects[..], [Effect::Log(Command::Query(..)), ..])
    };
    assert_eq!((0..100).filter(|number| is_taken(client_id(GREEDY, *number))).count(), 16);
    assert_eq!([is_taken(MODEST), is_taken(MODEST)], [true, false]);
}
