//! No slot has two outcomes, whether or not any host has yet put the second together.

use super::Violation;
use splitbft_wire::frame::Output;
use splitbft_wire::roster::Compartment;
use splitbft_wire::vote::Claim;
use splitbft_wire::{Digest, Height, Seat, Slot};
use std::collections::{BTreeMap, BTreeSet};

pub struct Agreement {
    quorum: usize,
    /// They would sign any Commit, so they count towards all.
    traitors: BTreeSet<Seat>,
    commits: BTreeMap<Claim, BTreeSet<Seat>>,
    committed: BTreeMap<Slot, Digest>,
    states: BTreeMap<Height, Digest>,
}

impl Agreement {
    pub fn new(quorum: usize, traitors: BTreeSet<Seat>) -> Self {
        let (commits, committed, states) = Default::default();
        Self { quorum, traitors, commits, committed, states }
    }

    pub fn height(&self) -> Height {
        self.states.len() as Height
    }

    pub fn observe(
        &mut self,
        seat: Seat,
        compartment: Compartment,
        output: &Output,
    ) -> Result<(), Violation> {
        match (compartment, output) {
            (Compartment::Confirmation, Output::Voted(vote)) => {
                let Claim { slot, digest, .. } = vote.claim;
                let signers =
                    self.commits.entry(vote.claim).or_insert_with(|| self.traitors.clone());
                signers.insert(seat);
                if signers.len() >= self.quorum
                    && *self.committed.entry(slot).or_insert(digest) != digest
                {
                    return Err(Violation::Agreement(format!(
                        "two batches are committed in slot {slot}"
                    )));
                }
            }
            (Compartment::Execution, Output::Executed(executed)) => {
                let head = executed.record.link();
                if *self.states.entry(head.height).or_insert(head.digest) != head.digest {
                    return Err(Violation::Agreement(format!(
                        "replica {seat} has another state at height {}",
                        head.height
                    )));
                }
            }
            _ => {}
        }
        Ok(())
    }
}
