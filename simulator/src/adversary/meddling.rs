//! What a host can do to its own keeps: give them any input that can be made of what it has seen.

use super::{Adversary, Front};
use crate::Random;
use rand::RngExt;
use rand::seq::{IndexedRandom, IteratorRandom};
use splitbft_wire::Digest;
use splitbft_wire::batch::Batch;
use splitbft_wire::frame::{Import, Input};
use splitbft_wire::roster::Compartment;
use splitbft_wire::vote::{Certificate, Claim, Kind};

/// Only the latest of anything can still matter, so choices are made among this many.
const RECENT: usize = 6;

impl Front {
    fn recent(&self, kind: Kind, random: &mut Random) -> Option<Certificate> {
        let claim = self.votes.get(&kind)?.keys().rev().take(RECENT).choose(random)?;
        Some(self.certificate(kind, *claim))
    }

    fn meddle(&self, random: &mut Random) -> Option<(Compartment, Input)> {
        let prepared = self.recent(Kind::Prepare, random)?;
        let claim = prepared.claim;
        let rival = Claim { digest: Batch::default().digest(), ..claim };
        let primary = self.rules.primary(claim.view);
        Some(match random.random_range(0..92) {
            0..15 => (Compartment::Preparation, Input::Propose(rival)),
            15..35 => (
                Compartment::Preparation,
                Input::PrePrepare(self.sign(Kind::Prepare, primary, rival)?),
            ),
            35..45 => {
                let (_, changes) = self.view_changes.iter().rev().take(2).choose(random)?;
                let mut changes = changes.values().cloned().sample(random, self.rules.quorum);
                changes.sort_by_key(|change| change.signer.seat);
                (Compartment::Preparation, Input::NewView(changes))
            }
            45..50 => (Compartment::Preparation, Input::Stable(prepared)),
            50..75 => (Compartment::Confirmation, Input::Prepared(prepared)),
            75..78 => (Compartment::Confirmation, Input::Timeout(claim.view)),
            78..88 => {
                // Prepares in place of Commits.
                let batch = self.bodies.get(&claim.digest)?.clone();
                (Compartment::Execution, Input::Execute { certificate: prepared, batch })
            }
            _ => {
                let certificate = self.recent(Kind::Commit, random)?;
                let batch = self.bodies.get(&certificate.claim.digest).cloned().unwrap_or_default();
                (Compartment::Execution, Input::Execute { certificate, batch })
            }
        })
    }
}

impl Adversary {
    /// An input for a keep of a hostile host under `roster`, behind the back of its own logic.
    pub fn meddle(&mut self, roster: &Digest) -> Option<(Compartment, Input)> {
        match self.random.random_range(0..100) {
            0..75 => self.fronts.get(roster)?.meddle(&mut self.random),
            75..82 => self.fronts.values().choose(&mut self.random)?.meddle(&mut self.random),
            82..87 => Some((Compartment::Execution, Input::Read(self.old_request()?))),
            _ => self.meddle_with_epochs(),
        }
    }

    /// The parts come from any line, so they fit the keep and each other only by chance.
    fn meddle_with_epochs(&mut self) -> Option<(Compartment, Input)> {
        let random = &mut self.random;
        let chain = self.chains.iter().rev().take(RECENT).choose(random)?;
        let (step, roster) = (&chain.last().step, chain.last().roster().clone());
        let snapshot = self.histories.iter().rev().take(RECENT).choose(random)?.snapshot.clone();
        let input = match random.random_range(0..8) {
            0 => return Some((Compartment::Preparation, Input::Roster(roster))),
            1 => return Some((Compartment::Confirmation, Input::Roster(roster))),
            2 => Input::Provision { roster, wrap: step.wraps.choose(random)?.clone() },
            3 => Input::Advance { closing: step.closing.clone().or(snapshot)?.into(), roster },
            4 => Input::Reopen,
            5 => Input::ImportRecord(self.records.choose(random)?.clone()),
            _ => {
                let past = chain.epochs().iter().rev().skip(1).take(random.random_range(0..=2));
                let past = past.map(|epoch| epoch.roster().clone()).collect();
                Input::ImportBegin(Import { past, snapshot }.into())
            }
        };
        Some((Compartment::Execution, input))
    }
}
