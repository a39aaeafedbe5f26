//! Scripted peers that random faults would not stumble on. Keeps are played by the test.

use splitbft_host::message::{Certified, Fetch, Message, Progress};
use splitbft_host::replica::{Effect, Event, Now, Replica};
use splitbft_wire::batch::Batch;
use splitbft_wire::frame::{Input, Output, Refusal};
use splitbft_wire::roster::{Compartment, Rules};
use splitbft_wire::vote::*;
use splitbft_wire::{Seat, Slot, View};

/// The host of seat 2, and the time.
struct Host(Replica, u64);

impl Host {
    fn new(replicas: usize, quorum: usize) -> Self {
        let rules = Rules { roster: [0; 32], replicas, faults: 1, quorum, checkpoint_interval: 4 };
        Self(Replica::new(rules, 2, 0), 0)
    }

    fn handle(&mut self, event: Event) -> Vec<Effect> {
        self.0.handle(Now { steady: self.1, wall: 0 }, event);
        self.0.take_effects()
    }

    fn hear(&mut self, from: Seat, message: Message) -> Vec<Effect> {
        self.handle(Event::Peer(from, message))
    }

    fn wait(&mut self, millis: u64) -> Vec<Effect> {
        self.1 += millis;
        self.handle(Event::Tick)
    }

    /// A host that has just asked seat 0 for the batches that all its peers have.
    fn lagging() -> Self {
        let mut host = Self::new(4, 3);
        for peer in [0, 1, 3] {
            host.hear(peer, Message::Progress(Progress { executed: 1000, ..Progress::default() }));
        }
        assert_eq!(fetch(host.wait(200)), Some((0, Fetch::Batches { after: 0 })));
        host
    }
}

fn signer(seat: Seat) -> Signer {
    Signer { seat, signature: [0; 64] }
}

fn certificate(slot: Slot) -> Certificate {
    Certificate { claim: Claim { slot, ..Claim::default() }, signers: (0..3).map(signer).collect() }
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

fn snapshot(slot: Slot) -> Message {
    let checkpoint =
        Checkpoint { head: Link { height: slot, digest: [0; 32] }, ..Checkpoint::default() };
    Message::Snapshot(StableCheckpoint { checkpoint, certificate: certificate(slot) })
}

fn fetch(effects: Vec<Effect>) -> Option<(Seat, Fetch)> {
    effects.into_iter().find_map(|effect| match effect {
        Effect::Send(to, Message::Fetch(fetch)) => Some((to, fetch)),
        _ => None,
    })
}

fn asks(effects: Vec<Effect>, wanted: fn(&Input) -> bool) -> bool {
    effects.iter().any(|effect| matches!(effect, Effect::Keep(_, input) if wanted(input)))
}

fn is_pre_prepare(input: &Input) -> bool {
    matches!(input, Input::PrePrepare(_))
}

#[test]
fn a_proposal_behind_a_false_new_view_does_not_take_the_slot() {
    let mut host = Host::new(4, 3);
    host.hear(3, new_view(1003));
    assert!(!asks(host.hear(3, proposal(1003)), is_pre_prepare));
    let refused = Output::Refused(Refusal::BadViewChange(0));
    assert!(!asks(host.handle(Event::Keep(Compartment::Preparation, refused)), is_pre_prepare));
    assert!(asks(host.hear(0, proposal(0)), is_pre_prepare));
}

#[test]
fn a_proposal_behind_a_true_new_view_is_voted_on_when_it_starts() {
    let mut host = Host::new(4, 3);
    host.hear(1, new_view(1));
    host.hear(1, proposal(1));
    let started = Output::Started { top: 0, votes: vec![] };
    assert!(asks(host.handle(Event::Keep(Compartment::Preparation, started)), is_pre_prepare));
}

#[test]
fn as_many_complaints_as_there_may_be_faulty_hosts_move_no_view() {
    let mut host = Host::new(6, 4);
    let complaint = Message::Progress(Progress { wanted: 1, ..Progress::default() });
    let left = [0, 1, 3]
        .map(|peer| asks(host.hear(peer, complaint.clone()), |input| *input == Input::Timeout(0)));
    assert_eq!(left, [false, false, true]);
}

#[test]
fn a_source_that_stalls_or_dribbles_loses_its_place() {
    let batch = |slot| Certified { certificate: certificate(slot), batch: Default::default() };
    for answer in [
        Message::Records(vec![]),
        Message::Batches(vec![]),
        Message::Batches(vec![batch(1)]),
        Message::Batches(vec![batch(2)]),
        snapshot(1),
    ] {
        let mut host = Host::lagging();
        host.hear(0, answer.clone());
        assert_eq!(fetch(host.wait(200)).map(|(to, _)| to), Some(1), "{answer:?}");
    }
}

#[test]
fn a_forged_batch_does_not_cost_the_next_peer_its_turn() {
    let mut host = Host::lagging();
    let forged = Certified { certificate: certificate(1), batch: Default::default() };
    host.hear(0, Message::Batches(vec![forged]));
    host.handle(Event::Keep(Compartment::Execution, Output::Refused(Refusal::BadSigner(1))));
    assert_eq!(fetch(host.wait(200)), Some((1, Fetch::Batches { after: 0 })));
}

#[test]
fn a_refused_slot_is_fetched_although_later_ones_already_were() {
    let mut host = Host::lagging();
    let claim = Claim { view: 0, slot: 1, digest: Batch::default().digest() };
    for seat in [0, 1, 3] {
        host.hear(seat, Message::Commit(Vote { claim, signer: signer(seat) }));
    }
    let batch = |slot| Certified { certificate: certificate(slot), batch: Default::default() };
    host.hear(0, Message::Batches((2..40).map(batch).collect()));
    host.handle(Event::Keep(Compartment::Execution, Output::Refused(Refusal::BadSigner(0))));
    assert_eq!(fetch(host.wait(200)), Some((1, Fetch::Batches { after: 0 })));
}

#[test]
fn silent_sources_are_given_longer_each_time() {
    let mut host = Host::lagging();
    let asked = [999, 1, 1999, 1].map(|millis| fetch(host.wait(millis)).map(|(to, _)| to));
    assert_eq!(asked, [None, Some(1), None, Some(3)]);
}

#[test]
fn a_source_cannot_keep_restarting_an_import() {
    let begins = |input: &Input| matches!(input, Input::ImportBegin(_));
    let accepted = || Event::Keep(Compartment::Execution, Output::Accepted);
    let mut host = Host::lagging();
    assert!(asks(host.hear(0, snapshot(100)), begins));
    assert_eq!(fetch(host.handle(accepted())), Some((0, Fetch::Records { after: 0, until: 100 })));
    assert!(asks(host.hear(0, snapshot(104)), begins));
    assert_eq!(fetch(host.handle(accepted())), Some((1, Fetch::Records { after: 0, until: 104 })));
    assert!(!asks(host.hear(1, snapshot(100)), begins));
    assert_eq!(fetch(host.wait(50)), Some((3, Fetch::Records { after: 0, until: 104 })));
}
