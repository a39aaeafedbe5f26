//! What the owners sign: the next roster (R17, R20).

use crate::batch::Batch;
use crate::crypto::{self, VerifyingKey};
use crate::roster::Roster;
use crate::{Digest, Signature, Version, decode, encode};
use borsh::{BorshDeserialize, BorshSerialize};

/// Opens a Replace. A client's request opens with its version instead.
const REPLACE: &[u8] = b"splitbft replace";

#[derive(Clone, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct Decision {
    pub roster: Roster,
    /// The document whose hash the roster holds. It travels along so that every host has it.
    pub policy: Vec<u8>,
    /// Exactly the threshold, in rising order of owner. None at genesis.
    pub approvals: Vec<Approval>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct Approval {
    /// A position among the owners of the roster before.
    pub owner: u8,
    pub signature: Signature,
}

/// The bytes that an owner signs to approve the roster with this hash.
pub fn approval_statement(roster: &Digest) -> Vec<u8> {
    encode(&(b"splitbft approval", Version::<1>, roster))
}

/// Whether `request` claims to be a Replace, valid or not.
pub fn looks_like_replace(request: &[u8]) -> bool {
    request.starts_with(REPLACE)
}

impl Approval {
    /// Whether one of `roster`'s owners signed `statement`.
    pub fn signs(&self, statement: &[u8], roster: &Roster) -> bool {
        let key = roster.owners.get(usize::from(self.owner)).and_then(VerifyingKey::import);
        key.is_some_and(|key| key.verify(statement, &self.signature))
    }
}

impl Decision {
    /// Whether keeps could take their seats in the roster, and the policy is the one it names.
    pub fn is_whole(&self) -> bool {
        let mut holders = self.roster.members.iter().flat_map(|member| &member.holders);
        self.roster.is_well_formed()
            && holders.all(|holder| VerifyingKey::import(&holder.key).is_some())
            && crypto::sha256(&[&self.policy]) == self.roster.policy
    }

    pub fn is_approved_after(&self, previous: &Roster) -> bool {
        self.is_signed_after(previous) && self.is_whole()
    }

    /// Whether the owners of `previous` made the roster its successor.
    pub fn is_signed_after(&self, previous: &Roster) -> bool {
        let statement = approval_statement(&self.roster.hash());
        self.roster.follows(previous)
            && self.approvals.len() == usize::from(previous.owner_threshold)
            && self.approvals.is_sorted_by(|a, b| a.owner < b.owner)
            && self.approvals.iter().all(|approval| approval.signs(&statement, previous))
    }

    pub fn to_replace(&self) -> Vec<u8> {
        [REPLACE, &encode(self)].concat()
    }

    /// The decision in `request`, if that is a valid Replace of `current`.
    pub fn from_replace(request: &[u8], current: &Roster) -> Option<Self> {
        decode::<Self>(request.strip_prefix(REPLACE)?).filter(|decision| {
            decision.roster.kept.is_none() && decision.is_approved_after(current)
        })
    }

    /// The decision that ends the epoch of `current`, if `batch` holds one and nothing else.
    pub fn ending(batch: &Batch, current: &Roster) -> Option<Self> {
        let [request] = batch.requests.as_slice() else { return None };
        Self::from_replace(request, current)
    }
}
