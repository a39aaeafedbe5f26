//! Peers that stall, dribble or lie.

use super::fixture::{Cluster, record};
use super::{Subject, asks, view_change};
use crate::event::{Effect, Event};
use crate::message::{Message, Progress};
use splitbft_wire::batch::Batch;
use splitbft_wire::frame::{Input, Output, Refusal};
use splitbft_wire::history::{Fetch, History, Served};
use splitbft_wire::roster::Compartment;
use splitbft_wire::vote::*;
use splitbft_wire::{Seat, Slot, View};

impl Subject {
    /// A host that has just asked seat 0 for the batches that all its peers have.
    fn lagging() -> Self {
        let mut host = Self::seated(4);
        for peer in [0, 1, 3] {
            let progress = Progress { executed: 1000, stored: 1000, ..Progress::default() };
            host.hear(peer, Message::Progress(progress));
        }
        assert_eq!(fetch(host.wait(200)), Some((0, Fetch::Batches { after: 0 })));
        host
    }
}

fn signer(seat: Seat) -> Signer {
    Signer { seat, signature: [0; 64] }
}

fn batches(slots: impl IntoIterator<Item = Slot>) -> Message {
    let cluster = Cluster::new(4);
    Message::Served(Served::Batches(slots.into_iter().map(|slot| cluster.batch(slot)).collect()))
}

fn new_view(view: View) -> Message {
    let change =
        |seat| ViewChange { view, checkpoint: None, prepared: vec![], signer: signer(seat) };
    Message::NewView((0..3).map(change).collect())
}

fn proposal(view: View) -> Message {
    let claim = Claim { view, slot: 1, digest: Batch::default().digest() };
    Message::Proposal {
        vote: Vote { claim, signer: signer((view % 4) as Seat) },
        batch: Default::default(),
    }
}

fn snapshot(top: Slot) -> Message {
    let cluster = Cluster::new(4);
    let (roster, snapshot) = (cluster.chain.last().hash, Some(cluster.checkpoint(0, top, None)));
    Message::Served(Served::History(History { roster, snapshot, top }.into()))
}

fn fetch(effects: Vec<Effect>) -> Option<(Seat, Fetch)> {
    effects.into_iter().find_map(|effect| match effect {
        Effect::Send(to, Message::Fetch(fetch)) => Some((to, fetch)),
        _ => None,
    })
}

fn is_pre_prepare(input: &Input) -> bool {
    matches!(input, Input::PrePrepare(_))
}

#[test]
fn a_proposal_behind_a_false_new_view_does_not_take_the_slot() {
    let mut host = Subject::seated(4);
    host.hear(3, new_view(1003));
    assert!(!asks(host.hear(3, proposal(1003)), is_pre_prepare));
    let refused = Output::Refused(Refusal::BadViewChange(0));
    assert!(!asks(host.handle(Event::Keep(Compartment::Preparation, refused)), is_pre_prepare));
    assert!(asks(host.hear(0, proposal(0)), is_pre_prepare));
}

#[test]
fn a_proposal_behind_a_true_new_view_is_voted_on_when_it_starts() {
    let mut host = Subject::seated(4);
    host.hear(1, new_view(1));
    host.hear(1, proposal(1));
    let started = Output::Started { top: 0, votes: vec![] };
    assert!(asks(host.handle(Event::Keep(Compartment::Preparation, started)), is_pre_prepare));
}

#[test]
fn as_many_complaints_as_there_may_be_faulty_hosts_move_no_view() {
    let mut host = Subject::seated(6);
    let complaint = Message::Progress(Progress { wanted: 1, ..Progress::default() });
    let left = [0, 1, 3]
        .map(|peer| asks(host.hear(peer, complaint.clone()), |input| *input == Input::Timeout(0)));
    assert_eq!(left, [false, false, true]);
}

#[test]
fn a_source_that_stalls_or_dribbles_loses_its_place() {
    for answer in [
        Message::Served(Served::Records(vec![])),
        batches([]),
        batches([1]),
        batches([2]),
        snapshot(1),
    ] {
        let mut host = Subject::lagging();
        host.hear(0, answer.clone());
        assert_eq!(fetch(host.wait(200)).map(|(to, _)| to), Some(1), "{answer:?}");
    }
}

#[test]
fn a_forged_batch_does_not_cost_the_next_peer_its_turn() {
    let mut host = Subject::lagging();
    host.hear(0, batches([1]));
    host.handle(Event::Keep(Compartment::Execution, Output::Refused(Refusal::BadSigner(1))));
    assert_eq!(fetch(host.wait(200)), Some((1, Fetch::Batches { after: 0 })));
}

#[test]
fn a_refused_slot_is_fetched_although_later_ones_already_were() {
    let mut host = Subject::lagging();
    let claim = Claim { view: 0, slot: 1, digest: Batch::default().digest() };
    for seat in [0, 1, 3] {
        host.hear(seat, Message::Commit(Vote { claim, signer: signer(seat) }));
    }
    host.hear(0, batches(1..40));
    host.handle(Event::Keep(Compartment::Execution, Output::Refused(Refusal::BadSigner(0))));
    assert_eq!(fetch(host.wait(200)), Some((1, Fetch::Batches { after: 0 })));
}

#[test]
fn silent_sources_are_given_longer_each_time() {
    let mut host = Subject::lagging();
    let asked = [999, 1, 1999, 1].map(|millis| fetch(host.wait(millis)).map(|(to, _)| to));
    assert_eq!(asked, [None, Some(1), None, Some(3)]);
}

#[test]
fn a_source_cannot_keep_restarting_an_import() {
    let begins = |input: &Input| matches!(input, Input::ImportBegin(_));
    let accepted = || Event::Keep(Compartment::Execution, Output::Accepted);
    let mut host = Subject::lagging();
    assert!(asks(host.hear(0, snapshot(100)), begins));
    assert_eq!(fetch(host.handle(accepted())), Some((0, Fetch::Records { after: 0, until: 100 })));
    assert!(asks(host.hear(0, snapshot(104)), begins));
    assert_eq!(fetch(host.handle(accepted())), Some((1, Fetch::Records { after: 0, until: 104 })));
    assert!(!asks(host.hear(1, snapshot(100)), begins));
    assert_eq!(fetch(host.wait(50)), Some((3, Fetch::Records { after: 0, until: 104 })));
}

#[test]
fn a_short_gap_is_imported_once_no_peer_has_its_batches() {
    let mut host = Subject::lagging();
    let begun = [0, 1, 3, 0, 1].map(|peer| {
        let begun =
            asks(host.hear(peer, snapshot(2)), |input| matches!(input, Input::ImportBegin(_)));
        host.wait(200);
        begun
    });
    assert_eq!(begun, [false, false, false, false, true]);
}

#[test]
fn a_source_that_spoilt_an_import_is_passed_over_from_then_on() {
    let execution = |output| Event::Keep(Compartment::Execution, output);
    let records = |height| Message::Served(Served::Records(vec![record(height)]));
    let mut host = Subject::lagging();
    host.hear(0, snapshot(100));
    host.handle(execution(Output::Accepted));
    host.hear(0, records(1));
    host.handle(execution(Output::Refused(Refusal::BadRecord)));
    let mut source = fetch(host.handle(execution(Output::Accepted))).unwrap().0;
    for height in 1..10 {
        assert_ne!(source, 0);
        source = fetch(host.hear(source, records(height))).unwrap().0;
    }
}

#[test]
fn a_replace_that_is_not_alone_in_its_batch_gets_no_vote() {
    for (junk, voted) in [(None, true), (Some(vec![0]), false)] {
        let mut host = Subject::seated(4);
        let replace = host.cluster.decide(|_| {}).to_replace();
        let batch = Batch { stamp: 0, requests: [replace].into_iter().chain(junk).collect() };
        let vote =
            Vote { claim: Claim { view: 0, slot: 1, digest: batch.digest() }, signer: signer(0) };
        assert_eq!(
            asks(host.hear(0, Message::Proposal { vote, batch: batch.into() }), is_pre_prepare),
            voted
        );
    }
}

#[test]
fn peers_that_once_spoke_for_the_last_view_count_again_once_they_stop() {
    let mut host = Subject::seated(4);
    let speak = |host: &mut Subject, vote_view, next_view| {
        let mut effects = Vec::new();
        for peer in [0, 1, 3] {
            let claim = Claim { view: vote_view, slot: 1, digest: [1; 32] };
            effects.extend(host.hear(peer, Message::Prepare(Vote { claim, signer: signer(peer) })));
            effects.extend(host.hear(peer, view_change(peer, next_view)));
        }
        effects.iter().filter(|effect| matches!(effect, Effect::Keep(..))).count()
    };
    assert_eq!([speak(&mut host, View::MAX, View::MAX), speak(&mut host, 0, 2)], [0, 0]);
    host.wait(2000);
    // A Prepare certificate for Confirmation, and a NewView for Preparation.
    assert_eq!(speak(&mut host, 0, 2), 2);
}
