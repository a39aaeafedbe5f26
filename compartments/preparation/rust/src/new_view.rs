//! The start of a view, computed from a quorum of ViewChanges (R8).

use splitbft_support::{Seated, require};
use splitbft_wire::batch::Batch;
use splitbft_wire::frame::Refusal;
use splitbft_wire::vote::{Certificate, Claim, Kind, Signer, ViewChange};
use splitbft_wire::{Slot, View};
use std::collections::{BTreeMap, BTreeSet};

pub struct Start {
    pub view: View,
    pub stable: Slot,
    pub top: Slot,
    /// One for each slot above `stable`, up to `top`.
    pub claims: Vec<Claim>,
}

pub fn compute(
    seated: &Seated,
    current: View,
    view_changes: &[ViewChange],
) -> Result<Start, Refusal> {
    seated.check_quorum(view_changes.iter().map(|change| change.signer.seat))?;
    let view = view_changes[0].view;
    require(view > current, Refusal::WrongView)?;
    let mut checker = Checker { seated, verified: BTreeSet::new() };
    for change in view_changes {
        let valid = change.view == view && checker.check(change).is_ok();
        require(valid, Refusal::BadViewChange(change.signer.seat))?;
    }

    let stable = view_changes.iter().map(ViewChange::stable).max().unwrap_or(0);
    let mut highest = BTreeMap::<Slot, Claim>::new();
    for Certificate { claim, .. } in view_changes.iter().flat_map(|change| &change.prepared) {
        let known = highest.entry(claim.slot).or_insert(*claim);
        if claim.view > known.view {
            *known = *claim;
        }
    }
    let top = highest.last_key_value().map_or(0, |(slot, _)| *slot).max(stable);
    let no_op = Batch::default().digest();
    let claims = (stable..top).map(|below| {
        let slot = below + 1;
        Claim { view, slot, digest: highest.get(&slot).map_or(no_op, |claim| claim.digest) }
    });
    Ok(Start { view, stable, top, claims: claims.collect() })
}

struct Checker<'a> {
    seated: &'a Seated,
    /// ViewChanges mostly repeat each other's votes, and each needs checking only once.
    verified: BTreeSet<(Kind, Claim, Signer)>,
}

impl Checker<'_> {
    fn check(&mut self, change: &ViewChange) -> Result<(), Refusal> {
        self.seated.check_vote(Kind::ViewChange, &change.claim(), &change.signer)?;
        if let Some(checkpoint) = &change.checkpoint {
            self.check_certificate(Kind::Checkpoint, checkpoint)?;
        }
        let rising = change.prepared.is_sorted_by(|a, b| a.claim.slot < b.claim.slot);
        require(rising, Refusal::Malformed)?;
        for certificate in &change.prepared {
            let Claim { view, slot, .. } = certificate.claim;
            require(view < change.view, Refusal::WrongView)?;
            require(self.seated.rules.in_window(change.stable(), slot), Refusal::WrongSlot)?;
            self.check_certificate(Kind::Prepare, certificate)?;
        }
        Ok(())
    }

    fn check_certificate(&mut self, kind: Kind, certificate: &Certificate) -> Result<(), Refusal> {
        let Certificate { claim, signers } = certificate;
        self.seated.check_quorum(signers.iter().map(|signer| signer.seat))?;
        for signer in signers {
            // A failure ends the whole NewView, so the set never vouches for a bad vote.
            if self.verified.insert((kind, *claim, *signer)) {
                self.seated.check_vote(kind, claim, signer)?;
            }
        }
        Ok(())
    }
}
