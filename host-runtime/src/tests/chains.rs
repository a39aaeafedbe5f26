//! What hosts, clients and owners believe of a line of rosters (R17, R20).

use super::fixture::{self, Cluster, step};
use splitbft_wire::chain::Broken;
use splitbft_wire::history::History;
use splitbft_wire::roster::{Kept, Roster};

#[test]
fn a_replace_needs_both_the_owners_and_its_closing_certificate() {
    let mut cluster = Cluster::new(4);
    let decision = cluster.decide(|_| {});
    let closing = cluster.checkpoint(0, 5, Some(decision.roster.hash()));
    let mut unsigned = decision.clone();
    unsigned.approvals.clear();
    let mut forged = decision.clone();
    forged.approvals[0].signature[0] ^= 1;
    let mut other_policy = decision.clone();
    other_policy.policy.push(0);
    let mut short = closing.clone();
    short.certificate.signers.pop();
    let mut repeated = closing.clone();
    repeated.certificate.signers[1] = repeated.certificate.signers[0];
    let mut moved = closing.clone();
    moved.checkpoint.head.height += 1;
    for (decision, closing, broken) in [
        (unsigned, Some(closing.clone()), Broken::Unapproved),
        (forged, Some(closing.clone()), Broken::Unapproved),
        (other_policy, Some(closing.clone()), Broken::Malformed),
        (decision.clone(), None, Broken::Unclosed),
        (decision.clone(), Some(short), Broken::Unclosed),
        (decision.clone(), Some(repeated), Broken::Unclosed),
        (decision.clone(), Some(moved), Broken::Unclosed),
        (decision.clone(), Some(cluster.checkpoint(0, 5, None)), Broken::Unclosed),
    ] {
        assert_eq!(cluster.chain.graft(step(decision, closing)), Err(broken));
    }
    assert_eq!(cluster.chain.graft(step(decision, Some(closing))), Ok(()));
    assert_eq!((cluster.chain.rank(), cluster.chain.last().start()), ((0, 1), 5));
}

#[test]
fn not_even_the_owners_can_skip_an_epoch_reuse_a_count_or_change_the_secret() {
    let cluster = Cluster::new(4);
    let changes: [fn(&mut Roster); 8] = [
        |roster| roster.epoch += 1,
        |roster| roster.recoveries += 1,
        |roster| roster.kept = Some(Kept { height: 0, revision_floor: 0 }),
        |roster| roster.cluster = None,
        |roster| roster.secret_commitment[0] ^= 1,
        |roster| roster.quota -= 1,
        |roster| roster.owners.push(roster.owners[0]),
        |roster| roster.members[0] = fixture::member(1),
    ];
    let genesis = cluster.chain.last().roster();
    assert!(cluster.decide(|_| {}).is_approved_after(genesis));
    for (index, change) in changes.into_iter().enumerate() {
        assert!(!cluster.decide(change).is_approved_after(genesis), "change {index}");
    }
}

#[test]
fn a_line_holds_a_point_only_on_its_own_rosters_and_up_to_what_each_recovery_kept() {
    let mut abandoned = Cluster::new(4);
    abandoned.replace(0, 10);
    let mut cluster = Cluster::new(4);
    cluster.recover(8);
    cluster.replace(0, 20);
    let [genesis, recovered] = [0, 1].map(|epoch| cluster.chain.epochs()[epoch].clone());
    let points =
        [genesis.point(8), genesis.point(9), recovered.point(9), abandoned.chain.last().point(10)];
    assert_eq!(points.map(|point| cluster.chain.holds(&point)), [true, false, true, false]);
    assert!(cluster.chain.rank() > abandoned.chain.rank());

    let snapshot = |top| {
        let snapshot = Some(Cluster::new(4).checkpoint(0, top, None));
        History { roster: genesis.hash, snapshot, top }
    };
    assert_eq!([8, 9].map(|top| cluster.chain.vouches_for(&snapshot(top))), [true, false]);
}
