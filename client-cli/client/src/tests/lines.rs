use super::fixture::*;
use splitbft_wire::chain::Chain;

/// As a later run starts: with only the roster of its point.
fn stored(chain: &Chain, height: u64) -> Rig {
    let anchor = Chain::anchored(chain.last().step.clone()).unwrap();
    Rig::new(&anchor, Some(chain.last().point(height)))
}

#[test]
fn one_node_without_a_seat_leads_a_client_through_many_epochs() {
    let first = genesis(1);
    let last = (10..40).fold(first.clone(), |chain, height| recovered(&chain, height, 4));
    let mut rig = stored(&first, 10);
    rig.report_as(&last, 0, None);
    assert!(rig.is_on(&last));
    // Hosts that lag, however many, do not lead it back.
    rig.report(&first, 0..4);
    assert!(rig.is_on(&last));
}

#[test]
fn another_clusters_line_is_ignored() {
    let ours = genesis(1);
    let mut rig = Rig::new(&ours, None);
    rig.report(&recovered(&genesis(2), 0, 4), 0..4);
    assert!(rig.is_on(&ours));
}

#[test]
fn a_rollback_takes_a_quorum_of_distinct_seats() {
    let live = genesis(1);
    let lossy = recovered(&live, 9, 4);
    let mut rig = stored(&live, 10);
    (4..8).for_each(|node| rig.report_as(&lossy, node, None));
    (8..12).for_each(|node| rig.report_as(&lossy, node, Some(0)));
    rig.report(&lossy, 0..2);
    rig.protocol.on_chain("1", None);
    rig.report(&lossy, 2..3);
    assert!(rig.is_on(&live));
    rig.report(&lossy, 3..4);
    assert!(rig.protocol.rollback().is_some());
}

#[test]
fn a_rollback_is_found_and_accepted_on_a_line_of_equal_or_lower_rank() {
    let first = genesis(1);
    let once = recovered(&first, 20, 4);
    let live = recovered(&first, 5, 4);
    for seen in [recovered(&once, 25, 4), once] {
        let mut rig = stored(&seen, 30);
        rig.report(&live, 0..3);
        let rollback = rig.protocol.rollback().unwrap();
        assert_eq!(
            (rollback.seen_height, rollback.kept, rollback.roster_kept),
            (30, Some(5), false)
        );

        rig.protocol.accept_rollback();
        rig.report(&seen, 0..1);
        assert!(rig.is_on(&live));
    }
}

#[test]
fn an_abandoned_line_of_higher_rank_does_not_pin_a_client() {
    let first = genesis(1);
    let abandoned = recovered(&recovered(&first, 20, 4), 25, 4);
    let live = recovered(&first, 15, 4);
    let mut rig = stored(&first, 10);
    rig.report(&abandoned, 3..4);
    assert!(rig.is_on(&abandoned));
    rig.report(&live, 0..3);
    rig.report(&abandoned, 3..4);
    assert!(rig.is_on(&live));

    rig.write();
    rig.open(&live);
    rig.answer(&live, 0..3, &done(18));
    rig.report(&abandoned, 3..4);
    assert!(rig.is_on(&live));
}

#[test]
fn a_former_owners_fork_is_neither_followed_nor_taken_for_a_rollback() {
    let first = genesis(1);
    let live = handed_over(&first, 20, 4, [OWNER, [7; 32]]);
    let fork = recovered(&recovered(&first, 20, 4), 25, 4);
    for mut rig in [stored(&live, 30), Rig::new(&live, None)] {
        rig.report(&fork, 0..4);
        assert!(rig.is_on(&live));
    }
}

#[test]
fn a_former_owner_cannot_build_on_a_recovery_that_todays_owner_abandoned() {
    let (first, former) = (genesis(1), [7; 32]);
    let live = recovered(&recovered(&first, 20, 4), 20, 4);
    let abandoned = handed_over(&first, 15, 4, [OWNER, former]);
    let fork = (0..2).fold(abandoned, |line, _| handed_over(&line, 15, 4, [former; 2]));
    assert!(fork.rank() > live.rank() && !live.yields_to(&fork));
    assert!(live.yields_to(&(0..3).fold(first, |line, _| recovered(&line, 15, 4))));
}

#[test]
fn hosts_that_show_the_line_before_a_stored_roster_are_no_rollback() {
    let first = genesis(1);
    let live = recovered(&first, 20, 4);
    let mut rig = stored(&live, 30);
    rig.report(&first, 0..4);
    assert!(rig.is_on(&live));
}

#[test]
fn a_recovery_that_was_signed_and_never_applied_does_not_bring_back_a_removed_owner() {
    let former = [7; 32];
    let shared = handed_over(&genesis(1), 10, 4, [OWNER, former]);
    let shared = handed_over(&shared, 10, 4, [former, OWNER]);
    let unapplied = handed_over(&recovered(&shared, 15, 4), 15, 4, [OWNER, former]);
    let live = recovered(&recovered(&shared, 15, 4), 20, 4);
    let outranking =
        handed_over(&recovered(&recovered(&shared, 14, 4), 15, 4), 15, 4, [OWNER, former]);
    assert!(!live.heeds(&unapplied) && outranking.rank() > live.rank());
    assert!(!live.yields_to(&handed_over(&outranking, 15, 4, [former; 2])));
}
