//! Preparation: votes for at most one batch in each view and slot.

mod new_view;

use splitbft_support::{BootKey, Machine, Seated, export_compartment, require};
use splitbft_wire::frame::{Hello, Input, Output, Refusal};
use splitbft_wire::roster::Compartment;
use splitbft_wire::vote::{Certificate, Claim, Kind, ViewChange, Vote};
use splitbft_wire::{Slot, View, limits, seal::Key};
use std::collections::BTreeSet;

export_compartment!(Preparation);

pub struct Preparation {
    key: BootKey,
    epoch: Option<Epoch>,
}

struct Epoch {
    seated: Seated,
    view: View,
    /// The latest stable checkpoint.
    stable: Slot,
    /// The last slot that the start of this view decided.
    top: Slot,
    /// The slots above `top` that have this seat's vote in this view.
    voted: BTreeSet<Slot>,
}

impl Machine for Preparation {
    const MAX_FRAME: usize = limits::MAX_AGREEMENT_FRAME;

    fn boot(seed: &Key) -> Self {
        Self { key: BootKey::new(Compartment::Preparation, seed), epoch: None }
    }

    fn hello(&self) -> Hello {
        self.key.hello()
    }

    fn step(&mut self, input: Input) -> Result<Output, Refusal> {
        let key = &self.key;
        let epoch = self.epoch.as_mut().ok_or(Refusal::NotSeated);
        match input {
            Input::Bind(digest) => Ok(key.bind(&digest)),
            Input::Roster(roster) => {
                let seated = key.sit(&roster, epoch.ok().map(|epoch| &epoch.seated))?;
                self.epoch =
                    Some(Epoch { seated, view: 0, stable: 0, top: 0, voted: BTreeSet::new() });
                Ok(Output::Accepted)
            }
            Input::Stable(certificate) => epoch?.on_stable(&certificate),
            Input::Propose(claim) => epoch?.on_propose(key, claim),
            Input::PrePrepare(vote) => epoch?.on_pre_prepare(key, &vote),
            Input::NewView(view_changes) => epoch?.on_new_view(key, &view_changes),
            _ => Err(Refusal::Malformed),
        }
    }
}

impl Epoch {
    /// R9.
    fn on_stable(&mut self, certificate: &Certificate) -> Result<Output, Refusal> {
        self.seated.check_checkpoint(self.stable, certificate)?;
        self.stable = certificate.claim.slot;
        self.voted.retain(|slot| *slot > self.stable);
        Ok(Output::Accepted)
    }

    /// R5, on the primary: this vote is the PrePrepare.
    fn on_propose(&mut self, key: &BootKey, claim: Claim) -> Result<Output, Refusal> {
        self.check_open(&claim)?;
        require(self.seated.seat == self.seated.rules.primary(self.view), Refusal::NotPrimary)?;
        Ok(self.prepare(key, claim))
    }

    /// R5, on a backup.
    fn on_pre_prepare(&mut self, key: &BootKey, vote: &Vote) -> Result<Output, Refusal> {
        self.check_open(&vote.claim)?;
        require(vote.signer.seat == self.seated.rules.primary(self.view), Refusal::NotPrimary)?;
        self.seated.check_vote(Kind::Prepare, &vote.claim, &vote.signer)?;
        Ok(self.prepare(key, vote.claim))
    }

    /// R5 and R8: whether a fresh proposal may still get this seat's vote.
    fn check_open(&self, claim: &Claim) -> Result<(), Refusal> {
        require(claim.view == self.view, Refusal::WrongView)?;
        require(claim.slot > self.top, Refusal::WrongSlot)?;
        require(self.seated.rules.in_window(self.stable, claim.slot), Refusal::WrongSlot)?;
        require(!self.voted.contains(&claim.slot), Refusal::AlreadyVoted)
    }

    fn prepare(&mut self, key: &BootKey, claim: Claim) -> Output {
        self.voted.insert(claim.slot);
        Output::Voted(key.vote(&self.seated, Kind::Prepare, claim))
    }

    /// R5 and R8: enters a later view, and votes for what it must carry over.
    fn on_new_view(
        &mut self,
        key: &BootKey,
        view_changes: &[ViewChange],
    ) -> Result<Output, Refusal> {
        let start = new_view::compute(&self.seated, self.view, view_changes)?;
        self.view = start.view;
        self.stable = self.stable.max(start.stable);
        self.top = start.top;
        self.voted.clear();
        let open = start.claims.into_iter().filter(|claim| claim.slot > self.stable);
        let votes = open.map(|claim| key.vote(&self.seated, Kind::Prepare, claim)).collect();
        Ok(Output::Started { top: self.top, votes })
    }
}
