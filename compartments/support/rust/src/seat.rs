//! A keep's boot key, and its place in a roster.

use crate::require;
use splitbft_wire::crypto::{SigningKey, VerifyingKey};
use splitbft_wire::frame::{Hello, Output, Refusal};
use splitbft_wire::roster::{Compartment, Roster, Rules};
use splitbft_wire::seal::{self, Key};
use splitbft_wire::vote::{Certificate, Claim, Kind, Signer, Vote, binding_statement};
use splitbft_wire::{Digest, PublicKey, Seat, Slot, Version};
use std::ops::Deref;

/// Made at boot and never stored, so a restarted or cloned keep is a stranger (R16).
pub struct BootKey {
    compartment: Compartment,
    key: SigningKey,
}

impl BootKey {
    pub fn new(compartment: Compartment, seed: &Key) -> Self {
        Self { compartment, key: SigningKey::from_seed(&seal::derive(seed, "signing key")) }
    }

    pub fn hello(&self) -> Hello {
        Hello {
            version: Version,
            compartment: self.compartment,
            key: self.key.public(),
            exchange_key: PublicKey::default(),
        }
    }

    pub fn bind(&self, digest: &Digest) -> Output {
        Output::Bound(self.key.sign(&binding_statement(digest)))
    }

    /// Takes this keep's seat in `roster`, if its epoch is above the `current` one's (R17).
    pub fn sit(&self, roster: &Roster, current: Option<&Seated>) -> Result<Seated, Refusal> {
        require(roster.is_well_formed(), Refusal::Malformed)?;
        let seat =
            roster.seat_of(self.compartment, &self.key.public()).ok_or(Refusal::NotSeated)?;
        // Sitting twice in one epoch would forget this seat's votes.
        require(current.is_none_or(|current| roster.epoch > current.epoch), Refusal::Stale)?;
        let seats = Seats::of(roster);
        require(seats.keys.iter().all(Option::is_some), Refusal::Malformed)?;
        Ok(Seated { seats, seat, epoch: roster.epoch })
    }

    pub fn vote(&self, seated: &Seated, kind: Kind, claim: Claim) -> Vote {
        let signature = self.key.sign(&claim.statement(kind, &seated.rules.roster, seated.seat));
        Vote { claim, signer: Signer { seat: seated.seat, signature } }
    }
}

pub struct Seated {
    seats: Seats,
    pub seat: Seat,
    epoch: u64,
}

impl Deref for Seated {
    type Target = Seats;

    fn deref(&self) -> &Seats {
        &self.seats
    }
}

/// What it takes to check a roster's votes.
pub struct Seats {
    pub rules: Rules,
    /// Three for each seat. One that is not acceptable is absent (R3).
    keys: Vec<Option<VerifyingKey>>,
}

impl Seats {
    pub fn of(roster: &Roster) -> Self {
        let holders = roster.members.iter().flat_map(|member| &member.holders);
        let keys = holders.map(|holder| VerifyingKey::import(&holder.key)).collect();
        Self { rules: roster.rules(), keys }
    }

    /// Checks one signature, by the compartment that makes this kind (R1, R2).
    pub fn check_vote(&self, kind: Kind, claim: &Claim, signer: &Signer) -> Result<(), Refusal> {
        let key = kind.signer().and_then(|compartment| {
            let index = usize::from(signer.seat) * Compartment::ALL.len() + compartment as usize;
            self.keys.get(index)?.as_ref()
        });
        let statement = claim.statement(kind, &self.rules.roster, signer.seat);
        let valid = key.is_some_and(|key| key.verify(&statement, &signer.signature));
        require(valid, Refusal::BadSigner(signer.seat))
    }

    /// Checks for exactly a quorum of seats. Rising order makes them distinct (R1).
    pub fn check_quorum(&self, seats: impl ExactSizeIterator<Item = Seat>) -> Result<(), Refusal> {
        let exact = seats.len() == self.rules.quorum;
        require(exact && seats.is_sorted_by(|a, b| a < b), Refusal::Malformed)
    }

    pub fn check_certificate(&self, kind: Kind, certificate: &Certificate) -> Result<(), Refusal> {
        let Certificate { claim, signers } = certificate;
        self.check_quorum(signers.iter().map(|signer| signer.seat))?;
        signers.iter().try_for_each(|signer| self.check_vote(kind, claim, signer))
    }

    /// Checks a Checkpoint certificate that must lie above `stable` (R9).
    pub fn check_checkpoint(&self, stable: Slot, certificate: &Certificate) -> Result<(), Refusal> {
        require(certificate.claim.slot > stable, Refusal::Stale)?;
        self.check_certificate(Kind::Checkpoint, certificate)
    }
}
