//! Collects unverified votes into certificates. The keep that gets one names any bad signer.

use splitbft_wire::vote::{Certificate, Claim, Vote};
use splitbft_wire::{Seat, View};
use std::collections::{BTreeMap, BTreeSet};

/// The votes for one slot: from each seat, its latest in its highest view.
#[derive(Default)]
pub struct Tally {
    votes: BTreeMap<Seat, Vote>,
    banned: BTreeSet<Seat>,
}

impl Tally {
    /// A host may send only its own seat's vote, so it cannot get another's banned.
    pub fn add(&mut self, from: Seat, vote: Vote) {
        let newer = self.of(from).is_none_or(|known| known.claim.view <= vote.claim.view);
        if vote.signer.seat == from && newer && !self.banned.contains(&from) {
            self.votes.insert(from, vote);
        }
    }

    pub fn ban(&mut self, seat: Seat) {
        self.votes.remove(&seat);
        self.banned.insert(seat);
    }

    /// Lifts the bans, and drops votes above `view`, which would shut out their seats' true ones.
    pub fn pardon(&mut self, view: View) {
        self.banned.clear();
        self.votes.retain(|_, vote| vote.claim.view <= view);
    }

    pub fn of(&self, seat: Seat) -> Option<Vote> {
        self.votes.get(&seat).copied()
    }

    /// Exactly `quorum` votes for one of the claims that `wanted` accepts.
    pub fn certificate(
        &self,
        quorum: usize,
        wanted: impl Fn(&Claim) -> bool,
    ) -> Option<Certificate> {
        let matching = |claim: Claim| self.votes.values().filter(move |vote| vote.claim == claim);
        let mut claims = self.votes.values().map(|vote| vote.claim);
        let claim = claims.find(|claim| wanted(claim) && matching(*claim).count() >= quorum)?;
        Some(Certificate {
            claim,
            signers: matching(claim).take(quorum).map(|vote| vote.signer).collect(),
        })
    }
}
