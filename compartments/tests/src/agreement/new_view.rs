use crate::harness::{Refusal::*, *};

/// A checkpoint's slot, and each certificate's view, slot and mark.
type Summary<'a> = (u64, &'a [(u64, u64, u8)]);

/// A NewView from seats 0 to 2.
fn new_view(cluster: &Cluster, view: u64, lists: [Summary; 3]) -> Input {
    let changes = (0..).zip(lists).map(|(seat, (base, list))| {
        let prepared = list.iter().map(|&(view, slot, mark)| cluster.prepared(view, slot, mark));
        let checkpoint = (base > 0).then(|| cluster.stable(base));
        cluster.view_change(seat, view, checkpoint, prepared.collect())
    });
    Input::NewView(changes.collect())
}

fn started(cluster: &Cluster, top: u64, claims: &[Claim]) -> Output {
    let votes = claims.iter().map(|&claim| cluster.vote(Kind::Prepare, 1, claim));
    Output::Started(top, votes.collect())
}

fn no_op(view: u64, slot: u64) -> Claim {
    Claim { view, slot, digest: Batch { stamp: 0, requests: vec![] }.digest() }
}

fn start() -> (Cluster, Keep) {
    let cluster = Cluster::new(4);
    let keep = cluster.seated(Preparation, 1);
    (cluster, keep)
}

#[test]
fn the_highest_view_wins_each_slot_and_the_first_wins_a_tie_r8() {
    let (cluster, mut keep) = start();
    let lists: [Summary; 3] = [
        (0, &[(3, 1, 10), (0, 2, 20), (0, 3, 30), (1, 4, 40)]),
        (0, &[(0, 1, 11), (3, 2, 21), (0, 3, 30), (2, 4, 41)]),
        (0, &[(0, 1, 11), (1, 2, 22), (3, 3, 32), (2, 4, 42)]),
    ];
    let claims = [claim(5, 1, 10), claim(5, 2, 21), claim(5, 3, 32), claim(5, 4, 41)];
    keep.gives(new_view(&cluster, 5, lists), started(&cluster, 4, &claims));
}

#[test]
fn gaps_become_no_ops_and_fresh_votes_start_above_the_top_r8() {
    let (cluster, mut keep) = start();
    keep.ask(Input::PrePrepare(cluster.vote(Kind::Prepare, 0, claim(0, 5, 1))));
    let input = new_view(&cluster, 1, [(0, &[(0, 2, 2)]), (0, &[]), (0, &[(0, 4, 4)])]);
    let claims = [no_op(1, 1), claim(1, 2, 2), no_op(1, 3), claim(1, 4, 4)];
    keep.gives(input, started(&cluster, 4, &claims));
    for slot in 1..=4 {
        keep.refuses(Input::Propose(claim(1, slot, 9)), WrongSlot);
        let vote = cluster.vote(Kind::Prepare, 1, claim(1, slot, 9));
        keep.refuses(Input::PrePrepare(vote), WrongSlot);
    }
    let fresh = claim(1, 5, 9);
    keep.gives(Input::Propose(fresh), Output::Voted(cluster.vote(Kind::Prepare, 1, fresh)));
}

#[test]
fn a_view_starts_at_the_highest_checkpoint_r8_r9() {
    let (cluster, mut keep) = start();
    let input = new_view(&cluster, 1, [(0, &[(0, 3, 1)]), (8, &[]), (4, &[(0, 8, 2), (0, 10, 3)])]);
    keep.gives(input, started(&cluster, 10, &[no_op(1, 9), claim(1, 10, 3)]));
    keep.refuses(Input::Stable(cluster.stable(8)), Stale);
    let edge = claim(1, 8 + WINDOW, 1);
    keep.gives(Input::Propose(edge), Output::Voted(cluster.vote(Kind::Prepare, 1, edge)));

    let input = new_view(&cluster, 5, [(0, &[(0, 3, 1)]), (100, &[]), (0, &[])]);
    keep.gives(input, started(&cluster, 100, &[]));
    keep.refuses(Input::Propose(claim(5, 100, 1)), WrongSlot);
}

#[test]
fn a_keep_that_is_ahead_keeps_its_own_checkpoint_r9() {
    let (cluster, mut keep) = start();
    keep.accepts(Input::Stable(cluster.stable(8)));
    let input = new_view(&cluster, 1, [(4, &[(0, 6, 1), (0, 9, 2)]), (0, &[]), (0, &[])]);
    keep.gives(input, started(&cluster, 9, &[claim(1, 9, 2)]));
    keep.gives(Input::NewView(cluster.empty_view_changes(5)), started(&cluster, 0, &[]));
    keep.refuses(Input::Propose(claim(5, 8, 1)), WrongSlot);
}

#[test]
fn a_view_starts_once_and_only_upwards_r5() {
    let (cluster, mut keep) = start();
    keep.refuses(Input::NewView(cluster.empty_view_changes(0)), WrongView);
    keep.gives(Input::NewView(cluster.empty_view_changes(2)), started(&cluster, 0, &[]));
    keep.refuses(new_view(&cluster, 2, [(0, &[(0, 1, 1)]), (0, &[]), (0, &[])]), WrongView);
    keep.refuses(Input::NewView(cluster.empty_view_changes(1)), WrongView);
    keep.refuses(Input::PrePrepare(cluster.vote(Kind::Prepare, 0, claim(0, 1, 1))), WrongView);
}

#[test]
fn a_host_cannot_strip_or_alter_a_view_change_r8() {
    let (cluster, mut keep) = start();
    let input = new_view(&cluster, 2, [(0, &[]), (4, &[(0, 5, 1), (1, 6, 2)]), (0, &[])]);
    let Input::NewView(good) = input.clone() else { unreachable!() };
    let alterations: [fn(&Cluster, &mut ViewChange); 6] = [
        |_, change| change.prepared.clear(),
        |_, change| change.prepared.truncate(1),
        |_, change| change.checkpoint = None,
        |cluster, change| change.prepared[1] = cluster.prepared(0, 6, 9),
        |cluster, change| change.prepared.push(cluster.prepared(0, 7, 9)),
        |cluster, change| {
            *change = ViewChange { view: 2, ..cluster.view_change(1, 1, None, vec![]) };
        },
    ];
    for alter in alterations {
        let mut changes = good.clone();
        alter(&cluster, &mut changes[1]);
        keep.refuses(Input::NewView(changes), BadViewChange(1));
    }
    keep.gives(input, started(&cluster, 6, &[claim(2, 5, 1), claim(2, 6, 2)]));
}

#[test]
fn a_signed_but_invalid_view_change_is_dropped_whole_r8() {
    let (cluster, mut keep) = start();
    let at = |slot| cluster.prepared(0, slot, 1);
    let mut short = at(5);
    short.signers.pop();
    let invalid = [
        (3, None, vec![]),
        (2, Some(forged(cluster.stable(4))), vec![]),
        (2, Some(at(4)), vec![]),
        (2, None, vec![at(2), at(1)]),
        (2, None, vec![at(1), at(1)]),
        (2, None, vec![at(0)]),
        (2, None, vec![at(WINDOW + 1)]),
        (2, Some(cluster.stable(4)), vec![at(4)]),
        (2, None, vec![cluster.prepared(2, 1, 1)]),
        (2, None, vec![cluster.certificate(Kind::Commit, claim(0, 5, 1))]),
        // Seat 0 carries valid forms of these, which must not vouch for them.
        (2, None, vec![forged(at(5))]),
        (2, None, vec![short]),
        (2, None, vec![cluster.stable(4)]),
        (2, None, vec![Certificate { claim: claim(0, 5, 2), ..at(5) }]),
    ];
    let mut changes = cluster.empty_view_changes(2);
    changes[0] = cluster.view_change(0, 2, Some(cluster.stable(4)), vec![at(5)]);
    for (view, checkpoint, prepared) in invalid {
        let mut changes = changes.clone();
        changes[2] = cluster.view_change(2, view, checkpoint, prepared);
        keep.refuses(Input::NewView(changes), BadViewChange(2));
    }
    keep.gives(Input::NewView(changes), started(&cluster, 5, &[claim(2, 5, 1)]));
}

#[test]
fn the_largest_new_view_fits_a_frame_and_the_keeps_memory_r4() {
    let cluster = Cluster::new(16).with(|roster| roster.checkpoint_interval = 128);
    let prepared: Vec<_> = (129..=640).map(|slot| cluster.prepared(0, slot, 1)).collect();
    let change = |seat| cluster.view_change(seat, 1, Some(cluster.stable(128)), prepared.clone());
    let claims: Vec<_> = (129..=640).map(|slot| claim(1, slot, 1)).collect();
    let input = Input::NewView((0..11).map(change).collect());
    cluster.seated(Preparation, 1).gives(input, started(&cluster, 640, &claims));
}
