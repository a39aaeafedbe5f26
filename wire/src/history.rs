//! What a host serves from its disk, to its peers and to the owners. All of it can be verified.

use crate::batch::Batch;
use crate::record::Record;
use crate::vote::{Certificate, StableCheckpoint};
use crate::{Digest, Height};
use borsh::{BorshDeserialize, BorshSerialize};
use std::sync::Arc;

/// A batch with its Commit certificate, which any Execution will run (R10).
#[derive(Clone, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct Certified {
    pub certificate: Certificate,
    pub batch: Arc<Batch>,
}

/// The best that one disk holds whole: a snapshot, and the batches that follow it.
#[derive(Clone, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct History {
    /// The roster that the snapshot leads into: its signer, or its `next`.
    pub roster: Digest,
    /// Absent where the batches begin at genesis.
    pub snapshot: Option<StableCheckpoint>,
    /// The last of the batches, or else the snapshot's head.
    pub top: Height,
}

impl History {
    /// The height that the first batch follows.
    pub fn head(&self) -> Height {
        self.snapshot.as_ref().map_or(0, |stable| stable.checkpoint.head.height)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub enum Fetch {
    Batches {
        after: Height,
    },
    Records {
        after: Height,
        until: Height,
    },
    History,
    /// The ledger's leaves from index `from`, proved against its tree of `size` leaves.
    Leaves {
        from: u64,
        size: u64,
    },
}

/// Each list is contiguous from where its fetch began, and may stop early or be empty.
#[derive(Clone, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub enum Served {
    Batches(Vec<Certified>),
    Records(Vec<Arc<Record>>),
    /// Also the answer to a fetch of batches or records that are trimmed.
    History(Box<History>),
    Leaves(Stretch),
}

/// Some of the ledger's leaves.
#[derive(Clone, Debug, Default, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct Stretch {
    pub from: u64,
    pub leaves: Vec<Vec<u8>>,
    /// RFC 9162's consistency proof, from the tree that ends with these to the one asked for.
    pub proof: Vec<Digest>,
}
