//! Confirmation: commits prepared batches, and accounts for them when it leaves a view.

use splitbft_support::{BootKey, Machine, Seated, export_compartment, require};
use splitbft_wire::frame::{Hello, Input, Output, Refusal};
use splitbft_wire::roster::Compartment;
use splitbft_wire::vote::{Certificate, Kind, Signer, ViewChange};
use splitbft_wire::{Slot, View, limits, seal::Key};
use std::collections::BTreeMap;

export_compartment!(Confirmation);

pub struct Confirmation {
    key: BootKey,
    epoch: Option<Epoch>,
}

struct Epoch {
    seated: Seated,
    /// The highest view announced or adopted.
    view: View,
    checkpoint: Option<Certificate>,
    /// Each slot's highest Prepare certificate.
    prepared: BTreeMap<Slot, Certificate>,
}

impl Machine for Confirmation {
    const MAX_FRAME: usize = limits::MAX_AGREEMENT_FRAME;

    fn boot(seed: &Key) -> Self {
        Self { key: BootKey::new(Compartment::Confirmation, seed), epoch: None }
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
                    Some(Epoch { seated, view: 0, checkpoint: None, prepared: BTreeMap::new() });
                Ok(Output::Accepted)
            }
            Input::Stable(certificate) => epoch?.on_stable(certificate),
            Input::Prepared(certificate) => epoch?.on_prepared(key, certificate),
            Input::Timeout(view) => epoch?.on_timeout(key, view),
            _ => Err(Refusal::Malformed),
        }
    }
}

impl Epoch {
    fn stable(&self) -> Slot {
        self.checkpoint.as_ref().map_or(0, |checkpoint| checkpoint.claim.slot)
    }

    /// R9.
    fn on_stable(&mut self, certificate: Certificate) -> Result<Output, Refusal> {
        self.seated.check_checkpoint(self.stable(), &certificate)?;
        self.prepared.retain(|slot, _| *slot > certificate.claim.slot);
        self.checkpoint = Some(certificate);
        Ok(Output::Accepted)
    }

    /// R6.
    fn on_prepared(&mut self, key: &BootKey, certificate: Certificate) -> Result<Output, Refusal> {
        let claim = certificate.claim;
        // A Commit below an announced view would be missing from that ViewChange.
        require(claim.view >= self.view, Refusal::WrongView)?;
        require(self.seated.rules.in_window(self.stable(), claim.slot), Refusal::WrongSlot)?;
        let known = self.prepared.get(&claim.slot);
        require(known.is_none_or(|known| known.claim.view < claim.view), Refusal::AlreadyVoted)?;
        self.seated.check_certificate(Kind::Prepare, &certificate)?;
        self.view = claim.view;
        self.prepared.insert(claim.slot, certificate);
        Ok(Output::Voted(key.vote(&self.seated, Kind::Commit, claim)))
    }

    /// R6 and R8. One view at a time, so that no host can send this seat to the last one.
    fn on_timeout(&mut self, key: &BootKey, view: View) -> Result<Output, Refusal> {
        require(view == self.view, Refusal::WrongView)?;
        self.view = view.checked_add(1).ok_or(Refusal::WrongView)?;
        let mut change = ViewChange {
            view: self.view,
            checkpoint: self.checkpoint.clone(),
            prepared: self.prepared.values().cloned().collect(),
            signer: Signer { seat: self.seated.seat, signature: [0; 64] },
        };
        change.signer = key.vote(&self.seated, Kind::ViewChange, change.claim()).signer;
        Ok(Output::ViewChange(change))
    }
}
