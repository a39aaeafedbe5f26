//! The roster and policy that a handshake judges by, and how they travel.

use crate::{Distrust, Error};
use borsh::{BorshDeserialize, BorshSerialize};
use splitbft_evidence::{Evidence, Policy};
use splitbft_wire::roster::Roster;
use splitbft_wire::{Digest, Seat, Version, crypto, encode};
use std::sync::Arc;

/// A roster, and the policy that it names.
#[derive(Clone, Debug)]
pub struct Trust(Arc<Checked>);

#[derive(Debug)]
struct Checked {
    chain: Chain,
    policy: Policy,
}

/// The answer to a roster fetch. In this version the chain has one link.
#[derive(Debug, BorshSerialize, BorshDeserialize)]
struct Chain {
    version: Version<1>,
    genesis: Roster,
    policy: Vec<u8>,
}

fn refuse(cause: impl ToString) -> Error {
    Distrust::Roster(cause.to_string()).into()
}

impl Trust {
    pub fn new(roster: Roster, policy: Vec<u8>) -> Result<Self, Error> {
        if !roster.is_well_formed() {
            return Err(refuse("it is out of bounds, or seats one key twice"));
        }
        if crypto::sha256(&[&policy]) != roster.policy {
            return Err(refuse("the policy is not the one whose hash it holds"));
        }
        let parsed = Policy::parse(&policy).map_err(refuse)?;
        let chain = Chain { version: Version, genesis: roster, policy };
        Ok(Self(Arc::new(Checked { chain, policy: parsed })))
    }

    pub fn roster(&self) -> &Roster {
        &self.0.chain.genesis
    }

    pub fn policy(&self) -> &Policy {
        &self.0.policy
    }

    /// The policy's bytes, as the roster's hash covers them.
    pub fn policy_document(&self) -> &[u8] {
        &self.0.chain.policy
    }

    pub(crate) fn judge(&self, keeps: &[Evidence; 3]) -> Result<Seat, Distrust> {
        self.policy().judge(self.roster(), keeps).map_err(Distrust::Evidence)
    }

    pub(crate) fn to_chain(&self) -> Vec<u8> {
        encode(&self.0.chain)
    }

    /// Believes bytes from anyone, as far as `cluster_id` vouches for them.
    pub(crate) fn from_chain(bytes: &[u8], cluster_id: &Digest) -> Result<Self, Error> {
        let chain: Chain = borsh::from_slice(bytes).map_err(refuse)?;
        match chain.genesis.hash() {
            found if found == *cluster_id => Self::new(chain.genesis, chain.policy),
            found => Err(Distrust::OtherCluster(found).into()),
        }
    }
}
