//! What hosts say to each other. The channel's protocol name carries the version.

use borsh::{BorshDeserialize, BorshSerialize};
use splitbft_wire::batch::Batch;
use splitbft_wire::record::Record;
use splitbft_wire::vote::{Certificate, StableCheckpoint, ViewChange, Vote};
use splitbft_wire::{Height, Slot, View};
use std::sync::Arc;

#[derive(Clone, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub enum Message {
    /// The heartbeat. Peers answer it with whatever the sender seems to lack.
    Progress(Progress),
    Proposal {
        vote: Vote,
        batch: Arc<Batch>,
    },
    Prepare(Vote),
    Commit(Vote),
    Checkpoint(Vote),
    Stable(Certificate),
    ViewChange(ViewChange),
    NewView(Vec<ViewChange>),
    /// A client's request that has waited too long at a backup.
    Forward(Vec<u8>),
    Fetch(Fetch),
    Batches(Vec<Certified>),
    Records(Vec<Arc<Record>>),
    /// The answer to a fetch of what has been trimmed: import this instead.
    Snapshot(StableCheckpoint),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct Progress {
    /// Confirmation's view.
    pub view: View,
    /// Preparation's view.
    pub started: View,
    /// Above `view` while the sender complains of its primary.
    pub wanted: View,
    /// What is executed and on disk.
    pub executed: Height,
    pub stable: Slot,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub enum Fetch {
    Batches { after: Height },
    Records { after: Height, until: Height },
}

/// A batch with its Commit certificate, which any Execution will run (R10).
#[derive(Clone, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct Certified {
    pub certificate: Certificate,
    pub batch: Arc<Batch>,
}
