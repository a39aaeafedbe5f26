//! What a host can do to its own keeps: give them any input that can be made of what it has seen.

use super::{Adversary, Front};
use crate::Random;
use rand::RngExt;
use rand::seq::{IndexedRandom, IteratorRandom};
use splitbft_host::message::Message;
use splitbft_wire::batch::Batch;
use splitbft_wire::frame::{Import, Input, Output};
use splitbft_wire::roster::Compartment;
use splitbft_wire::vote::{Certificate, Claim, Kind, Signer, ViewChange, Vote};
use splitbft_wire::{Digest, Seat, View};
use std::collections::BTreeMap;
use std::sync::Arc;

/// Only the latest of anything can still matter, so choices are made among this many.
const RECENT: usize = 6;

#[derive(Default)]
pub struct Memory {
    votes: BTreeMap<Kind, BTreeMap<Claim, BTreeMap<Seat, Signer>>>,
    view_changes: BTreeMap<View, BTreeMap<Seat, ViewChange>>,
    bodies: BTreeMap<Digest, Arc<Batch>>,
}

impl Memory {
    fn note_vote(&mut self, kind: Kind, vote: &Vote) {
        self.votes
            .entry(kind)
            .or_default()
            .entry(vote.claim)
            .or_default()
            .insert(vote.signer.seat, vote.signer);
    }

    fn note_view_change(&mut self, change: &ViewChange) {
        self.view_changes
            .entry(change.view)
            .or_default()
            .insert(change.signer.seat, change.clone());
    }

    pub fn note_message(&mut self, message: &Message) {
        match message {
            Message::Proposal { vote, batch } => {
                self.note_vote(Kind::Prepare, vote);
                self.bodies.insert(vote.claim.digest, batch.clone());
            }
            Message::ViewChange(change) => self.note_view_change(change),
            _ => {}
        }
    }
}

impl Front {
    /// A recent claim with every signature that can be had for it, padded by repeats if too few.
    fn certificate(&self, kind: Kind, random: &mut Random) -> Option<Certificate> {
        let (claim, signers) =
            self.memory.votes.get(&kind)?.iter().rev().take(RECENT).choose(random)?;
        let mut signers = signers.clone();
        signers.extend(
            self.traitors.iter().map(|(seat, traitor)| (*seat, traitor.sign(kind, *claim).signer)),
        );
        let signers = signers.values().copied().cycle().take(self.rules.quorum).collect();
        Some(Certificate { claim: *claim, signers })
    }

    fn meddle(&self, random: &mut Random) -> Option<(Compartment, Input)> {
        let prepared = self.certificate(Kind::Prepare, random)?;
        let claim = prepared.claim;
        let rival = Claim { digest: Batch::default().digest(), ..claim };
        let primary = self.rules.primary(claim.view);
        Some(match random.random_range(0..92) {
            0..15 => (Compartment::Preparation, Input::Propose(rival)),
            15..35 => (
                Compartment::Preparation,
                Input::PrePrepare(self.traitors.get(&primary)?.sign(Kind::Prepare, rival)),
            ),
            35..45 => {
                let (_, changes) = self.memory.view_changes.iter().rev().take(2).choose(random)?;
                let mut changes = changes.values().cloned().sample(random, self.rules.quorum);
                changes.sort_by_key(|change| change.signer.seat);
                (Compartment::Preparation, Input::NewView(changes))
            }
            45..50 => (Compartment::Preparation, Input::Stable(prepared)),
            50..75 => (Compartment::Confirmation, Input::Prepared(prepared)),
            75..78 => (Compartment::Confirmation, Input::Timeout(claim.view)),
            78..88 => {
                // Prepares in place of Commits.
                let batch = self.memory.bodies.get(&claim.digest)?.clone();
                (Compartment::Execution, Input::Execute { certificate: prepared, batch })
            }
            _ => {
                let certificate = self.certificate(Kind::Commit, random)?;
                let batch =
                    self.memory.bodies.get(&certificate.claim.digest).cloned().unwrap_or_default();
                (Compartment::Execution, Input::Execute { certificate, batch })
            }
        })
    }
}

impl Adversary {
    pub fn overhear_keep(&mut self, roster: &Digest, compartment: Compartment, output: &Output) {
        let Some(Front { memory, .. }) = self.fronts.get_mut(roster) else { return };
        match output {
            Output::Voted(vote) if compartment == Compartment::Preparation => {
                memory.note_vote(Kind::Prepare, vote)
            }
            Output::Voted(vote) => memory.note_vote(Kind::Commit, vote),
            Output::Started { votes, .. } => {
                votes.iter().for_each(|vote| memory.note_vote(Kind::Prepare, vote))
            }
            Output::ViewChange(change) => memory.note_view_change(change),
            _ => {}
        }
    }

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
