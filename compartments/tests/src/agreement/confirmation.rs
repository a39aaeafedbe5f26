use crate::harness::{Refusal::*, *};

fn start() -> (Cluster, Keep) {
    let cluster = Cluster::new(4);
    let keep = cluster.seated(Confirmation, 3);
    (cluster, keep)
}

#[track_caller]
fn commits(cluster: &Cluster, keep: &mut Keep, view: u64, slot: u64, mark: u8) {
    let vote = cluster.vote(Kind::Commit, 3, claim(view, slot, mark));
    keep.gives(Input::Prepared(cluster.prepared(view, slot, mark)), Output::Voted(vote));
}

#[test]
fn commits_once_for_a_view_and_slot_r6() {
    let (cluster, mut keep) = start();
    commits(&cluster, &mut keep, 0, 1, 1);
    keep.refuses(Input::Prepared(cluster.prepared(0, 1, 1)), AlreadyVoted);
    keep.refuses(Input::Prepared(forged(cluster.prepared(0, 1, 2))), AlreadyVoted);
    commits(&cluster, &mut keep, 1, 1, 2);
}

#[test]
fn adopts_a_higher_view_only_from_a_valid_certificate_r6() {
    let (cluster, mut keep) = start();
    keep.refuses(Input::Prepared(forged(cluster.prepared(9, 1, 1))), BadSigner(2));
    keep.refuses(Input::Prepared(cluster.prepared(9, 0, 1)), WrongSlot);
    commits(&cluster, &mut keep, 5, 1, 1);
    keep.refuses(Input::Prepared(cluster.prepared(4, 2, 1)), WrongView);
    keep.refuses(Input::Prepared(cluster.prepared(4, 0, 1)), WrongView);
}

#[test]
fn a_timeout_moves_one_view_and_ends_commits_in_the_old_one_r6() {
    let (cluster, mut keep) = start();
    keep.refuses(Input::Timeout(1), WrongView);
    keep.gives(Input::Timeout(0), Output::ViewChange(cluster.view_change(3, 1, None, vec![])));
    keep.refuses(Input::Timeout(0), WrongView);
    keep.refuses(Input::Prepared(cluster.prepared(0, 1, 1)), WrongView);
    commits(&cluster, &mut keep, 1, 1, 1);
}

#[test]
fn the_view_does_not_wrap_r6() {
    let (cluster, mut keep) = start();
    commits(&cluster, &mut keep, u64::MAX, 1, 1);
    keep.refuses(Input::Timeout(u64::MAX), WrongView);
}

#[test]
fn commits_only_in_the_window_which_a_checkpoint_moves_r6_r9() {
    let (cluster, mut keep) = start();
    commits(&cluster, &mut keep, 0, WINDOW, 1);
    keep.refuses(Input::Stable(cluster.stable(0)), Stale);
    keep.refuses(Input::Stable(forged(cluster.stable(4))), BadSigner(2));
    keep.refuses(Input::Prepared(cluster.prepared(0, WINDOW + 1, 1)), WrongSlot);
    keep.accepts(Input::Stable(cluster.stable(4)));
    keep.refuses(Input::Stable(cluster.stable(4)), Stale);
    keep.refuses(Input::Prepared(cluster.prepared(0, 4, 1)), WrongSlot);
    keep.refuses(Input::Prepared(cluster.prepared(0, WINDOW + 5, 1)), WrongSlot);
    commits(&cluster, &mut keep, 0, WINDOW + 4, 1);
}

#[test]
fn every_view_change_has_each_slots_highest_certificate_above_the_checkpoint_r6_r8() {
    let (cluster, mut keep) = start();
    for (view, slot, mark) in [(0, 7, 1), (0, 4, 2), (0, 5, 3), (2, 5, 4)] {
        commits(&cluster, &mut keep, view, slot, mark);
    }
    keep.accepts(Input::Stable(cluster.stable(4)));
    for view in [2, 3] {
        let prepared = vec![cluster.prepared(2, 5, 4), cluster.prepared(0, 7, 1)];
        let change = cluster.view_change(3, view + 1, Some(cluster.stable(4)), prepared);
        keep.gives(Input::Timeout(view), Output::ViewChange(change));
    }
}
