//! What a host can do to its own keeps: give them any input that can be made of what it has seen.

use super::Adversary;
use rand::RngExt;
use rand::seq::{IndexedRandom, IteratorRandom};
use splitbft_host::message::Message;
use splitbft_wire::batch::{Batch, request_digest};
use splitbft_wire::frame::{Input, Output};
use splitbft_wire::request::Request;
use splitbft_wire::roster::Compartment;
use splitbft_wire::vote::{Certificate, Claim, Kind, Signer, StableCheckpoint, ViewChange, Vote};
use splitbft_wire::{Digest, PublicKey, Seat, View, decode};
use std::collections::BTreeMap;
use std::sync::Arc;

/// Only the latest of anything can still matter, so choices are made among this many.
const RECENT: usize = 6;

#[derive(Default)]
pub struct Memory {
    votes: BTreeMap<Kind, BTreeMap<Claim, BTreeMap<Seat, Signer>>>,
    view_changes: BTreeMap<View, BTreeMap<Seat, ViewChange>>,
    bodies: BTreeMap<Digest, Arc<Batch>>,
    requests: BTreeMap<Digest, Vec<u8>>,
    snapshots: Vec<StableCheckpoint>,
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
            Message::Snapshot(stable) => self.snapshots.push(stable.clone()),
            _ => {}
        }
    }

    pub fn session_key(&self, request: &Digest) -> Option<PublicKey> {
        Some(decode::<Request>(self.requests.get(request)?)?.header.session_key)
    }
}

impl Adversary {
    pub fn overhear(&mut self, message: &Message) {
        self.memory.note_message(message);
    }

    pub fn overhear_request(&mut self, request: &[u8]) {
        self.memory.requests.insert(request_digest(request), request.to_vec());
    }

    pub fn overhear_keep(&mut self, compartment: Compartment, output: &Output) {
        match output {
            Output::Voted(vote) if compartment == Compartment::Preparation => {
                self.memory.note_vote(Kind::Prepare, vote)
            }
            Output::Voted(vote) => self.memory.note_vote(Kind::Commit, vote),
            Output::Started { votes, .. } => {
                votes.iter().for_each(|vote| self.memory.note_vote(Kind::Prepare, vote))
            }
            Output::ViewChange(change) => self.memory.note_view_change(change),
            _ => {}
        }
    }

    /// An old request, to be sent again as if by its user.
    pub fn old_request(&mut self) -> Option<Vec<u8>> {
        self.memory.requests.values().choose(&mut self.random).cloned()
    }

    /// A recent claim with every signature that can be had for it, padded by repeats if too few.
    fn certificate(&mut self, kind: Kind) -> Option<Certificate> {
        let (claim, signers) =
            self.memory.votes.get(&kind)?.iter().rev().take(RECENT).choose(&mut self.random)?;
        let mut signers = signers.clone();
        signers.extend(
            self.traitors.iter().map(|(seat, traitor)| (*seat, traitor.sign(kind, *claim).signer)),
        );
        let signers = signers.values().copied().cycle().take(self.rules.quorum).collect();
        Some(Certificate { claim: *claim, signers })
    }

    /// An input for one of a hostile host's keeps, behind the back of its own logic.
    pub fn meddle(&mut self) -> Option<(Compartment, Input)> {
        let prepared = self.certificate(Kind::Prepare)?;
        let claim = prepared.claim;
        let rival = Claim { digest: Batch::default().digest(), ..claim };
        let primary = self.rules.primary(claim.view);
        Some(match self.random.random_range(0..100) {
            0..15 => (Compartment::Preparation, Input::Propose(rival)),
            15..35 => (
                Compartment::Preparation,
                Input::PrePrepare(self.traitors.get(&primary)?.sign(Kind::Prepare, rival)),
            ),
            35..45 => {
                let (_, changes) =
                    self.memory.view_changes.iter().rev().take(2).choose(&mut self.random)?;
                let mut changes =
                    changes.values().cloned().sample(&mut self.random, self.rules.quorum);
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
            88..92 => {
                let certificate = self.certificate(Kind::Commit)?;
                let batch =
                    self.memory.bodies.get(&certificate.claim.digest).cloned().unwrap_or_default();
                (Compartment::Execution, Input::Execute { certificate, batch })
            }
            92..95 => (
                Compartment::Execution,
                Input::ImportBegin(self.memory.snapshots.choose(&mut self.random)?.clone()),
            ),
            _ => (Compartment::Execution, Input::Read(self.old_request()?)),
        })
    }
}
