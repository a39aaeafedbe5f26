//! What the adversary has under one roster: the faulty seats' keys, and all that any keep signed.

use splitbft_host::message::Message;
use splitbft_wire::batch::Batch;
use splitbft_wire::crypto::{ExchangeKey, SigningKey};
use splitbft_wire::frame::{Input, Output};
use splitbft_wire::roster::{Compartment, Roster, Rules};
use splitbft_wire::seal::{self, Key};
use splitbft_wire::vote::{Certificate, Claim, Kind, Signer, ViewChange, Vote};
use splitbft_wire::{Digest, PublicKey, Seat, View};
use std::collections::BTreeMap;
use std::sync::Arc;

pub fn exchange_key(seed: &Key) -> ExchangeKey {
    ExchangeKey::from_seed(&seal::derive(seed, "exchange key"))
}

pub struct Front {
    pub rules: Rules,
    /// By compartment, each faulty seat's boot seed and signing key.
    faulty: [BTreeMap<Seat, (Key, SigningKey)>; 3],
    pub(super) votes: BTreeMap<Kind, BTreeMap<Claim, BTreeMap<Seat, Signer>>>,
    pub view_changes: BTreeMap<View, BTreeMap<Seat, ViewChange>>,
    pub(super) bodies: BTreeMap<Digest, Arc<Batch>>,
    /// What a keep started each view from, and the latest checkpoint that one took.
    pub starts: BTreeMap<View, Vec<ViewChange>>,
    pub stable: Option<Certificate>,
}

impl Front {
    /// `stolen` has boot seeds by signing key.
    pub(super) fn new(roster: &Roster, rules: Rules, stolen: &BTreeMap<PublicKey, Key>) -> Self {
        let faulty = Compartment::ALL.map(|compartment| {
            let keys = (0..).zip(&roster.members).filter_map(|(seat, member)| {
                let seed = stolen.get(&member.holder(compartment).key)?;
                Some((seat, (*seed, SigningKey::from_seed(&seal::derive(seed, "signing key")))))
            });
            keys.collect()
        });
        let (votes, view_changes, bodies, starts, stable) = Default::default();
        Self { rules, faulty, votes, view_changes, bodies, starts, stable }
    }

    pub fn faulty(&self, compartment: Compartment) -> impl Iterator<Item = Seat> {
        self.faulty[compartment as usize].keys().copied()
    }

    /// `None` if the seat is correct.
    pub fn seed(&self, compartment: Compartment, seat: Seat) -> Option<Key> {
        self.faulty[compartment as usize].get(&seat).map(|(seed, _)| *seed)
    }

    /// `None` if the seat is correct.
    pub fn sign(&self, kind: Kind, seat: Seat, claim: Claim) -> Option<Vote> {
        let (_, key) = self.faulty[kind.signer()? as usize].get(&seat)?;
        let signature = key.sign(&claim.statement(kind, &self.rules.roster, seat));
        Some(Vote { claim, signer: Signer { seat, signature } })
    }

    /// The same ViewChange with other certificates, if its seat is faulty.
    pub fn rewrite(&self, change: &ViewChange, prepared: Vec<Certificate>) -> Option<ViewChange> {
        let mut change = ViewChange { prepared, ..change.clone() };
        change.signer = self.sign(Kind::ViewChange, change.signer.seat, change.claim())?.signer;
        Some(change)
    }

    /// The vote that a keep gave, or else that a faulty seat would.
    pub fn vote(&self, kind: Kind, seat: Seat, claim: Claim) -> Option<Vote> {
        let given = self.votes.get(&kind).and_then(|votes| votes.get(&claim)?.get(&seat));
        given.map(|signer| Vote { claim, signer: *signer }).or_else(|| self.sign(kind, seat, claim))
    }

    fn signers(&self, kind: Kind, claim: Claim) -> Vec<Signer> {
        let votes = self.rules.seats().filter_map(|seat| self.vote(kind, seat, claim));
        votes.map(|vote| vote.signer).take(self.rules.quorum).collect()
    }

    pub fn can_certify(&self, kind: Kind, claim: Claim) -> bool {
        self.signers(kind, claim).len() == self.rules.quorum
    }

    /// Every signature that can be had. If they are too few, the first is repeated, under its own
    /// seat's number or under those of the missing seats.
    pub fn certificate(&self, kind: Kind, claim: Claim) -> Certificate {
        let mut signers = self.signers(kind, claim);
        let first = signers.first().copied().unwrap_or(Signer { seat: 0, signature: [0; 64] });
        for seat in self.rules.seats() {
            if signers.len() < self.rules.quorum && signers.iter().all(|it| it.seat != seat) {
                signers.push(if claim.slot.is_multiple_of(2) {
                    first
                } else {
                    Signer { seat, ..first }
                });
            }
        }
        signers.sort();
        Certificate { claim, signers }
    }

    fn note_vote(&mut self, kind: Kind, vote: &Vote) {
        let signers = self.votes.entry(kind).or_default().entry(vote.claim).or_default();
        signers.insert(vote.signer.seat, vote.signer);
    }

    pub fn note_view_change(&mut self, change: &ViewChange) {
        self.view_changes
            .entry(change.view)
            .or_default()
            .insert(change.signer.seat, change.clone());
    }

    pub(super) fn note_message(&mut self, message: &Message) {
        match message {
            Message::Proposal { vote, batch } => {
                self.note_vote(Kind::Prepare, vote);
                self.bodies.insert(vote.claim.digest, batch.clone());
            }
            Message::ViewChange(change) => self.note_view_change(change),
            _ => {}
        }
    }

    pub fn note_step(&mut self, input: &Input, output: &Output) {
        match (input, output) {
            (Input::Prepared(_), Output::Voted(vote)) => self.note_vote(Kind::Commit, vote),
            (_, Output::Voted(vote)) => self.note_vote(Kind::Prepare, vote),
            (Input::NewView(changes), Output::Started { votes, .. }) => {
                self.starts.insert(changes[0].view, changes.clone());
                votes.iter().for_each(|vote| self.note_vote(Kind::Prepare, vote))
            }
            (_, Output::ViewChange(change)) => self.note_view_change(change),
            (Input::Stable(certificate), Output::Accepted)
                if self.stable.as_ref().is_none_or(|known| known.claim < certificate.claim) =>
            {
                self.stable = Some(certificate.clone())
            }
            _ => {}
        }
    }
}
