//! The proof of one operation and its outcome, and the reply that it is made from.

use super::checkpoint::Unverified;
use super::stored::{self, File, encoded};
use super::{Checkpoint, Invalid, Leaf};
use crate::Error;
use serde::{Deserialize, Serialize};
use splitbft_wire::ledger::{LeafTicket, commitment, operations_digest, salt};
use splitbft_wire::operation::{Operation, Outcome};
use splitbft_wire::{Digest, encode, proof};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// One operation of a bundle, opened. Of the others it has only their salted commitments.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Opening {
    pub index: u64,
    principal: String,
    #[serde(with = "encoded")]
    operation: Operation,
    #[serde(with = "encoded")]
    outcome: Outcome,
    #[serde(with = "encoded")]
    salt: Digest,
    #[serde(with = "encoded")]
    before: Vec<Digest>,
    #[serde(with = "encoded")]
    after: Vec<Digest>,
}

impl Opening {
    pub fn is_in(&self, leaf: &Leaf) -> bool {
        let own = commitment(&self.salt, self.principal.as_bytes(), &self.operation, &self.outcome);
        operations_digest(&[&self.before[..], &[own], &self.after].concat()) == leaf.operations
    }
}

/// All that a caller must keep to get a receipt later. By itself it proves nothing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SavedReply {
    pub(super) cluster_id: Digest,
    pub(super) opening: Opening,
}

impl SavedReply {
    /// Commits to a bundle once, and then opens it at any position.
    pub(crate) fn opener<'a>(
        cluster_id: Digest,
        ticket: &'a LeafTicket,
        bundle: &'a [(&Operation, &Outcome)],
    ) -> impl Fn(usize) -> Self {
        let salt = |position: usize| salt(&ticket.salt_seed, position as u32);
        let commit = |(position, &(operation, outcome))| {
            commitment(&salt(position), &ticket.principal, operation, outcome)
        };
        let commitments: Vec<_> = bundle.iter().enumerate().map(commit).collect();
        move |position| {
            let opening = Opening {
                index: ticket.index,
                principal: String::from_utf8_lossy(&ticket.principal).into(),
                operation: bundle[position].0.clone(),
                outcome: bundle[position].1.clone(),
                salt: salt(position),
                before: commitments[..position].into(),
                after: commitments[position + 1..].into(),
            };
            Self { cluster_id, opening }
        }
    }

    /// Its leaf's place in the ledger.
    pub fn index(&self) -> u64 {
        self.opening.index
    }

    /// What was asked.
    pub fn operation(&self) -> &Operation {
        &self.opening.operation
    }

    /// Its file, which [`SavedReply::read`] takes.
    pub fn to_json(&self) -> String {
        File::new(stored::REPLY, &self.cluster_id, &self.opening).to_json()
    }
}

/// Collects the replies to a [`Client::recording`](crate::Client::recording). Clones share them.
#[derive(Clone, Debug, Default)]
pub struct Replies(Arc<Mutex<Vec<SavedReply>>>);

impl Replies {
    /// Those that came since the last call, in order. Each is here before its call returns.
    pub fn take(&self) -> Vec<SavedReply> {
        std::mem::take(&mut self.lock())
    }

    pub(crate) fn push(&self, reply: SavedReply) {
        self.lock().push(reply);
    }

    fn lock(&self) -> MutexGuard<'_, Vec<SavedReply>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A verified proof: a quorum of Executions signed that this operation ended this way.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Receipt {
    opening: Opening,
    leaf: Leaf,
    path: Vec<Digest>,
    checkpoint: Checkpoint,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct UnverifiedReceipt {
    reply: Opening,
    #[serde(with = "encoded")]
    leaf: Leaf,
    #[serde(with = "encoded")]
    path: Vec<Digest>,
    checkpoint: Unverified,
}

impl UnverifiedReceipt {
    pub fn verify(self, cluster_id: &Digest) -> Result<Receipt, Invalid> {
        Receipt::new(self.reply, self.leaf, self.path, self.checkpoint.verify(cluster_id)?)
    }
}

impl Receipt {
    pub(super) fn new(
        opening: Opening,
        leaf: Leaf,
        path: Vec<Digest>,
        checkpoint: Checkpoint,
    ) -> Result<Self, Invalid> {
        let tree = proof::through(&encode(&leaf), opening.index, &path, &checkpoint.head());
        Invalid::unless(tree.is_some(), "its leaf is not under the signed root")?;
        Invalid::unless(opening.is_in(&leaf), "its operation and outcome are not in its leaf")?;
        Ok(Self { opening, leaf, path, checkpoint })
    }

    /// Who signed the operation. It ran as [`Operation::acting_as`], if that names another.
    pub fn principal(&self) -> &str {
        &self.opening.principal
    }

    /// What was asked.
    pub fn operation(&self) -> &Operation {
        &self.opening.operation
    }

    /// What the call returned.
    pub fn result(&self) -> Result<Vec<u8>, Error> {
        crate::result_of(self.opening.outcome.clone())
    }

    /// Its leaf's place in the ledger.
    pub fn index(&self) -> u64 {
        self.opening.index
    }

    /// What it published may also be the work of other operations in the same bundle.
    pub fn leaf(&self) -> &Leaf {
        &self.leaf
    }

    /// The signed root that its leaf is under.
    pub fn checkpoint(&self) -> &Checkpoint {
        &self.checkpoint
    }

    /// Its file, which [`Document::verify`](super::Document::verify) checks offline.
    pub fn to_json(&self) -> String {
        let Self { opening, leaf, path, checkpoint } = self.clone();
        let content =
            UnverifiedReceipt { reply: opening, leaf, path, checkpoint: checkpoint.stored() };
        File::new(stored::RECEIPT, &checkpoint.cluster_id(), content).to_json()
    }
}
