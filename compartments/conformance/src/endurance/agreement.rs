//! Preparation and Confirmation under a load of votes, refusals, views and epochs.

use super::{Endured, IDENTITY, Run};
use crate::harness::*;
use crate::notation::Term;

/// The length of an epoch in the second half of the run.
const WINDOWS: u64 = 2;

pub fn steady(run: &mut Run, compartment: Compartment, operations: u64) -> Endured<u64> {
    let (mut cluster, mut done) = (Cluster::new(4), 0);
    let mut window = 0;
    while done < operations {
        let mut frames = Vec::new();
        // One epoch lasts the first half, or a leak that a new roster frees would not show.
        if window == 0 || window >= WINDOWS && done > operations / 2 {
            (cluster, window) = (cluster.successor(), 0);
            frames.push((encode(&cluster.seating(compartment, IDENTITY)), true));
        }
        frames.extend(one_window(&cluster, compartment, window));
        let input: Bytes = frames.iter().flat_map(|(body, _)| frame(body)).collect();
        let written = run.pair.exchange(&input, frames.len(), |it| Term::Bytes(it.into()))?;
        let mut rest = written.as_slice();
        for (_, is_valid) in &frames {
            let (_, output): (u32, Output) =
                borsh::BorshDeserialize::deserialize(&mut rest).expect("the reference's output");
            assert_eq!(!matches!(output, Output::Refused(_)), *is_valid, "{output:?}");
        }
        (done, window) = (done + frames.len() as u64, window + 1);
        run.pass(done, operations);
    }
    Ok(done)
}

/// Votes on each slot of a window, and moves the view and the window on. Each frame comes with
/// whether it is to be taken.
fn one_window(cluster: &Cluster, compartment: Compartment, window: u64) -> Vec<(Bytes, bool)> {
    let (view, base) = (window, window * WINDOW);
    let primary = (view % 4) as u8;
    let voting = |slot, spoil: bool| match compartment {
        Preparation if primary == IDENTITY && !spoil => Input::Propose(claim(view, slot, 1)),
        Preparation => {
            let kind = if spoil { Kind::Commit } else { Kind::Prepare };
            Input::PrePrepare(cluster.vote(kind, primary, claim(view, slot, 1)))
        }
        _ if spoil => Input::Prepared(forged(cluster.prepared(view, slot, 1))),
        _ => Input::Prepared(cluster.prepared(view, slot, 1)),
    };
    let mut frames = vec![(encode(&voting(base + 1, true)), false)];
    for slot in base + 1..=base + WINDOW {
        let body = encode(&voting(slot, false));
        let cut = body[..body.len() - 1].to_vec();
        frames.extend([(body.clone(), true), (body.clone(), false), (cut, false)]);
        frames.push(([body, vec![0]].concat(), false));
    }
    let leaving = match compartment {
        Preparation => {
            let prepared = vec![cluster.prepared(view, base + 1, 1)];
            let stable = (base > 0).then(|| cluster.stable(base));
            let mut changes = cluster.empty_view_changes(view + 1);
            changes[1] = cluster.view_change(1, view + 1, stable, prepared);
            Input::NewView(changes)
        }
        _ => Input::Timeout(view),
    };
    let ending = [leaving, Input::Stable(cluster.stable(base + WINDOW)), Input::Bind([1; 32])];
    frames.extend(ending.map(|input| (encode(&input), true)));
    frames
}
