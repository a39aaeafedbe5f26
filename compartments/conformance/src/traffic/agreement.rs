//! Traffic for Preparation and Confirmation.

use super::mutation::sign_again;
use super::{Dice, Host, Sent};
use crate::harness::*;
use crate::observer::Phase;

/// The keep's state, as its outputs show it.
#[derive(Default)]
struct Position {
    view: u64,
    stable: u64,
    top: u64,
}

pub fn drive(host: &mut Host) -> Sent {
    let mut position = Position::default();
    while !host.is_done() {
        let input = position.next(host);
        let body = match host.dice.below(100) {
            0..8 => host.stray(),
            8..45 => host.spoiled(&input, mend),
            _ => encode(&input),
        };
        if let (Some(input), output) = host.send(body)? {
            position.see(&input, &output);
        }
        // No roster could follow this one.
        if host.observer.cluster.roster.epoch == u64::MAX && host.dice.percent(5) {
            host.observer.cluster = Cluster::new(4);
            host.reboot(host.pair.identity)?;
        }
    }
    Ok(())
}

impl Position {
    fn see(&mut self, input: &Input, output: &Output) {
        match (input, output) {
            (Input::Roster(_), Output::Accepted) => *self = Self::default(),
            (Input::Stable(it), Output::Accepted) => self.stable = it.claim.slot,
            (_, Output::Voted(vote)) => self.view = vote.claim.view,
            (_, Output::ViewChange(change)) => self.view = change.view,
            (Input::NewView(changes), Output::Started(top, _)) => {
                let bases = changes.iter().filter_map(|change| change.checkpoint.as_ref());
                self.stable = bases.map(|base| base.claim.slot).fold(self.stable, u64::max);
                (self.view, self.top) = (changes[0].view, *top);
            }
            _ => {}
        }
    }

    fn next(&self, host: &mut Host) -> Input {
        let (cluster, dice) = (&host.observer.cluster, &mut host.dice);
        let window = 4 * u64::from(cluster.roster.checkpoint_interval);
        let is_stuck = self.view.max(self.stable) > u64::MAX - 4;
        if host.observer.phase == Phase::Unseated || dice.percent(if is_stuck { 15 } else { 3 }) {
            return Input::Roster(dice.reshuffled(&cluster.successor(), host.pair.identity).roster);
        }
        let slot = match dice.below(8) {
            0 => self.top.wrapping_add(dice.up_to(1)),
            _ => slot_after(dice, self.stable, window),
        };
        let claim = Claim { view: self.view, slot, digest: dice.digest() };
        let primary = (self.view % u64::from(cluster.replicas())) as u8;
        match (host.compartment, dice.below(20)) {
            (_, 0..2) => Input::Stable(dice.certificate(
                cluster,
                Kind::Checkpoint,
                Claim { view: 0, ..claim },
            )),
            (Preparation, 2..6) => self.new_view(dice, cluster, window),
            (Preparation, 6..11) => Input::Propose(claim),
            (Preparation, _) => Input::PrePrepare(cluster.vote(Kind::Prepare, primary, claim)),
            (_, 2..5) => Input::Timeout(self.view),
            _ => {
                let view = self.view.saturating_add(dice.pick(&[0, 0, 0, 0, 0, 1, 3]));
                Input::Prepared(dice.certificate(cluster, Kind::Prepare, Claim { view, ..claim }))
            }
        }
    }

    fn new_view(&self, dice: &mut Dice, cluster: &Cluster, window: u64) -> Input {
        let view = self.view.saturating_add(1 + dice.up_to(3));
        let bases = [self.stable.saturating_sub(dice.up_to(window)), self.stable];
        let bases = [bases[0], bases[1], bases[1], slot_after(dice, self.stable, window)];
        // They share certificates, as real ones do, and disagree on some slots.
        let mut pool = dice.several(8, |dice| {
            let base = dice.pick(&bases);
            let slot = slot_after(dice, base, window.min(6));
            let view = view.saturating_sub(1 + dice.up_to(2));
            let claim = claim(view, slot, dice.below(3) as u8);
            dice.certificate(cluster, Kind::Prepare, claim)
        });
        pool.sort_by_key(|certificate| certificate.claim.slot);
        let changes = dice.rising(cluster.quorum(), cluster.replicas()).into_iter().map(|seat| {
            let base = dice.pick(&bases);
            let is_in_window = |slot: u64| slot > base && slot - base <= window;
            let held = pool.iter().filter(|it| is_in_window(it.claim.slot) && dice.percent(60));
            let mut prepared: Vec<_> = held.cloned().collect();
            prepared.dedup_by_key(|certificate| certificate.claim.slot);
            cluster.view_change(seat, view, (base > 0).then(|| cluster.stable(base)), prepared)
        });
        Input::NewView(changes.collect())
    }
}

/// Mostly in the window, and often at its edges.
fn slot_after(dice: &mut Dice, base: u64, window: u64) -> u64 {
    base.wrapping_add(match dice.below(10) {
        0 => dice.pick(&[0, window, window + 1]),
        1..4 => 1 + dice.up_to(window - 1),
        _ => 1 + dice.up_to(window.min(12) - 1),
    })
}

fn mend(host: &mut Host, input: &mut Input) {
    let (cluster, dice) = (&host.observer.cluster, &mut host.dice);
    let mut kind = |right: Kind| match dice.below(12) {
        0 => dice.pick(&[Kind::Prepare, Kind::Commit, Kind::Checkpoint, Kind::ViewChange]),
        _ => right,
    };
    match input {
        Input::Stable(certificate) => sign_again(cluster, kind(Kind::Checkpoint), certificate),
        Input::Prepared(certificate) => sign_again(cluster, kind(Kind::Prepare), certificate),
        Input::PrePrepare(it) => *it = cluster.vote(kind(Kind::Prepare), it.signer.seat, it.claim),
        Input::NewView(changes) => {
            // A faulty Confirmation can sign any list, but not the certificates in it.
            let has_every_key = dice.percent(60);
            for change in changes {
                let ViewChange { view, mut checkpoint, mut prepared, signer } = change.clone();
                if has_every_key {
                    checkpoint.iter_mut().for_each(|it| sign_again(cluster, Kind::Checkpoint, it));
                    prepared.iter_mut().for_each(|it| sign_again(cluster, Kind::Prepare, it));
                }
                *change = cluster.view_change(signer.seat, view, checkpoint, prepared);
            }
        }
        _ => {}
    }
}
