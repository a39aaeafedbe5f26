//! Which chains a host goes on with, and what it does for whom.

use super::fixture::{self, Cluster};
use super::{Subject, asks};
use crate::event::{Effect, Event};
use crate::log::Command;
use splitbft_wire::decision::Approval;
use splitbft_wire::frame::{Input, Output, Refusal};
use splitbft_wire::history::Fetch;
use splitbft_wire::link::{FromNode, ToNode, pass_statement};
use splitbft_wire::roster::Compartment;
use std::sync::Arc;

fn retires(effects: &[Effect]) -> bool {
    effects.iter().any(|effect| matches!(effect, Effect::Retire))
}

fn is_refused(subject: &mut Subject, message: ToNode) -> bool {
    matches!(subject.handle(Event::Owner(0, message))[..], [Effect::Owner(0, FromNode::Refused(_))])
}

#[test]
fn a_junk_wrap_does_not_keep_the_good_one_out() {
    let provisions = |input: &Input| matches!(input, Input::Provision { .. });
    let mut subject = Subject::blank(4);
    assert!(asks(subject.learn_chain(), provisions));
    let refused = Event::Keep(Compartment::Execution, Output::Refused(Refusal::BadWrap));
    assert!(!asks(subject.handle(refused), provisions));
    let mut step = subject.cluster.chain.last().step.clone();
    Arc::make_mut(&mut step).wraps[2].ciphertext = [9; 48];
    let good = |input: &Input| matches!(input, Input::Provision { wrap, .. } if wrap.ciphertext == [9; 48]);
    assert!(asks(subject.handle(Event::Owner(0, ToNode::Offer(vec![step]))), good));
}

#[test]
fn keeps_retire_when_they_are_replaced_or_a_recovery_passes_them_by() {
    let mut stays = Subject::seated(4);
    stays.cluster.replace_with(0, 1, |roster| roster.members[3] = fixture::member(9));
    assert!(!retires(&stays.learn_chain()));

    let mut replaced = Subject::seated(4);
    replaced.cluster.replace_with(0, 1, |roster| roster.members[2] = fixture::member(9));
    assert!(retires(&replaced.learn_chain()));

    let mut passed = Subject::seated(4);
    passed.cluster.recover(0);
    assert!(retires(&passed.learn_chain()));
}

#[test]
fn neither_a_restore_nor_a_stranger_takes_over_a_running_cluster() {
    let mut restored = Cluster::new(4);
    restored.recover_with(0, |roster| roster.cluster = None);
    let mut foreign = Cluster::new(5);
    foreign.replace(0, 1);
    for other in [restored, foreign] {
        let mut subject = Subject::seated(4);
        assert!(subject.handle(Event::Chain(other.chain.clone())).is_empty());
        let steps = other.chain.epochs().iter().map(|epoch| epoch.step.clone()).collect();
        assert!(is_refused(&mut subject, ToNode::Offer(steps)));
    }
}

#[test]
fn only_a_pass_for_this_node_opens_its_disk() {
    let pass = |seat| {
        let signature = fixture::owner().sign(&pass_statement(&fixture::keeps(seat)[2].key));
        ToNode::Pass(Approval { owner: 0, signature })
    };
    let mut subject = Subject::seated(4);
    assert!(is_refused(&mut subject, pass(1)));
    assert!(is_refused(&mut subject, ToNode::Fetch(Fetch::History)));
    assert!(!is_refused(&mut subject, pass(2)));
    let effects = subject.handle(Event::Owner(0, ToNode::Fetch(Fetch::History)));
    assert!(matches!(effects[..], [Effect::Log(Command::Serve(_, Fetch::History))]));
}

#[test]
fn an_approval_of_another_roster_is_refused() {
    let mut subject = Subject::seated(4);
    let mut decision = subject.cluster.decide(|_| {});
    assert!(!is_refused(&mut subject, ToNode::Approve(decision.clone().into())));
    decision.roster.members[0] = fixture::member(9);
    assert!(is_refused(&mut subject, ToNode::Approve(decision.into())));
}

#[test]
fn former_owners_cannot_recover_from_their_own_time() {
    let mut fork = Cluster::new(4);
    fork.recover(0);
    for (owner, taken) in [(fixture::owner().public(), true), (fixture::keeps(9)[0].key, false)] {
        let mut subject = Subject::seated(4);
        subject.cluster.replace_with(0, 1, |roster| roster.owners = vec![owner]);
        subject.learn_chain();
        assert_eq!(retires(&subject.handle(Event::Chain(fork.chain.clone()))), taken);
    }
}
