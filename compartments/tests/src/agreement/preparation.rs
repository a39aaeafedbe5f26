use crate::harness::{Refusal::*, *};

/// Runs `test` on the primary with Propose, and on a backup with PrePrepare.
fn on_both_paths(test: impl Fn(&Cluster, Keep, &dyn Fn(Claim) -> Input, &dyn Fn(Claim) -> Output)) {
    let cluster = Cluster::new(4);
    for seat in [0, 2] {
        let input = |claim| match seat {
            0 => Input::Propose(claim),
            _ => Input::PrePrepare(cluster.vote(Kind::Prepare, 0, claim)),
        };
        let voted = |claim| Output::Voted(cluster.vote(Kind::Prepare, seat, claim));
        test(&cluster, cluster.seated(Preparation, seat), &input, &voted);
    }
}

#[test]
fn votes_once_for_a_slot_and_only_in_its_view_r5() {
    on_both_paths(|_, mut keep, input, voted| {
        keep.refuses(input(claim(4, 1, 1)), WrongView);
        keep.refuses(input(claim(4, 0, 1)), WrongView);
        keep.gives(input(claim(0, 1, 1)), voted(claim(0, 1, 1)));
        keep.refuses(input(claim(0, 1, 1)), AlreadyVoted);
        keep.refuses(input(claim(0, 1, 2)), AlreadyVoted);
    });
}

#[test]
fn votes_only_in_the_window_which_a_checkpoint_moves_r5_r9() {
    on_both_paths(|cluster, mut keep, input, voted| {
        for slot in [0, WINDOW + 1, u64::MAX] {
            keep.refuses(input(claim(0, slot, 1)), WrongSlot);
        }
        for slot in [WINDOW, 4, 5] {
            keep.gives(input(claim(0, slot, 1)), voted(claim(0, slot, 1)));
        }
        keep.refuses(Input::Stable(forged(cluster.stable(4))), BadSigner(2));
        keep.accepts(Input::Stable(cluster.stable(4)));
        keep.refuses(Input::Stable(forged(cluster.stable(4))), Stale);
        keep.refuses(Input::Stable(cluster.stable(3)), Stale);
        keep.refuses(input(claim(0, 4, 2)), WrongSlot);
        keep.refuses(input(claim(0, 5, 2)), AlreadyVoted);
        keep.refuses(input(claim(0, WINDOW + 5, 1)), WrongSlot);
        keep.gives(input(claim(0, WINDOW + 4, 1)), voted(claim(0, WINDOW + 4, 1)));
    });
}

#[test]
fn a_window_at_the_last_slot_does_not_wrap_r4() {
    on_both_paths(|cluster, mut keep, input, voted| {
        keep.accepts(Input::Stable(cluster.stable(u64::MAX - 1)));
        keep.refuses(input(claim(0, 1, 1)), WrongSlot);
        keep.gives(input(claim(0, u64::MAX, 1)), voted(claim(0, u64::MAX, 1)));
        keep.accepts(Input::Stable(cluster.stable(u64::MAX)));
        keep.gives(Input::NewView(cluster.empty_view_changes(1)), Output::Started(0, vec![]));
    });
}

#[test]
fn a_backup_votes_only_on_the_primarys_prepare_r5() {
    let (cluster, claim) = (Cluster::new(4), claim(0, 1, 1));
    let mut keep = cluster.seated(Preparation, 1);
    keep.refuses(Input::Propose(claim), NotPrimary);
    keep.refuses(Input::PrePrepare(cluster.vote(Kind::Prepare, 2, claim)), NotPrimary);
    keep.refuses(Input::PrePrepare(cluster.vote(Kind::Commit, 0, claim)), BadSigner(0));
    keep.refuses(Input::PrePrepare(cluster.twin().vote(Kind::Prepare, 0, claim)), BadSigner(0));
    let voted = Output::Voted(cluster.vote(Kind::Prepare, 1, claim));
    keep.gives(Input::PrePrepare(cluster.vote(Kind::Prepare, 0, claim)), voted);
    keep.refuses(Input::Propose(claim), AlreadyVoted);
}

#[test]
fn the_primary_is_the_view_modulo_the_replicas_r5() {
    let cluster = Cluster::new(5);
    let mut keep = cluster.seated(Preparation, 2);
    for view in [1, 2, 7, 258, (1 << 32) + 1, (1 << 32) + 2, u64::MAX] {
        keep.gives(Input::NewView(cluster.empty_view_changes(view)), Output::Started(0, vec![]));
        let expected = match view % 5 {
            2 => Output::Voted(cluster.vote(Kind::Prepare, 2, claim(view, 1, 1))),
            _ => Output::Refused(NotPrimary),
        };
        keep.gives(Input::Propose(claim(view, 1, 1)), expected);
    }
}
