//! The ledger: an RFC 9162 Merkle tree with one leaf for each bundle.

use crate::operation::{Name, Operation, Outcome};
use crate::{Digest, Height, Version, crypto, encode};
use borsh::{BorshDeserialize, BorshSerialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct TreeHead {
    pub size: u64,
    pub root: Digest,
}

/// All of it is public.
#[derive(Clone, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct Leaf {
    pub version: Version<1>,
    pub height: Height,
    /// The primary's wall clock, in milliseconds since 1970. Nothing proves it.
    pub stamp: u64,
    /// [`operations_digest`] of each operation's [`commitment`].
    pub operations: Digest,
    pub published: Vec<Published>,
}

#[derive(Clone, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct Published {
    pub application: Name,
    pub bytes: Vec<u8>,
}

/// With its own operations and their outcomes, a caller can open any one of them from this.
#[derive(Clone, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct LeafTicket {
    pub index: u64,
    /// The name of the principal who signed the bundle.
    pub principal: Name,
    pub salt_seed: Digest,
}

/// One operation's salt, which says nothing of its neighbours'.
pub fn salt(seed: &Digest, position: u32) -> Digest {
    crypto::sha256(&[&encode(&(b"splitbft salt", seed, position))])
}

pub fn commitment(
    salt: &Digest,
    principal: &[u8],
    operation: &Operation,
    outcome: &Outcome,
) -> Digest {
    crypto::sha256(&[&encode(&(b"splitbft operation", salt, principal, operation, outcome))])
}

pub fn operations_digest(commitments: &[Digest]) -> Digest {
    crypto::sha256(&[b"splitbft operations", commitments.as_flattened()])
}

pub fn leaf_hash(leaf: &[u8]) -> Digest {
    crypto::sha256(&[&[0], leaf])
}

pub fn node_hash(left: &Digest, right: &Digest) -> Digest {
    crypto::sha256(&[&[1], left, right])
}

/// All that appending needs: the roots of the tree's perfect subtrees, largest first.
#[derive(Clone, Debug, Default, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct Frontier {
    pub size: u64,
    pub peaks: Vec<Digest>,
}

impl Frontier {
    pub fn push(&mut self, leaf: &[u8]) {
        let joined = self.peaks.len() - self.size.trailing_ones() as usize;
        let peak = self.peaks.drain(joined..).rfold(leaf_hash(leaf), join);
        self.peaks.push(peak);
        self.size += 1;
    }

    pub fn head(&self) -> TreeHead {
        let root = self.peaks.iter().copied().rev().reduce(join);
        TreeHead { size: self.size, root: root.unwrap_or_else(|| crypto::sha256(&[])) }
    }
}

fn join(right: Digest, left: Digest) -> Digest {
    node_hash(&left, &right)
}
