//! What hosts say to each other. The channel carries the version, and joins only hosts that are
//! under one roster.

use borsh::{BorshDeserialize, BorshSerialize};
use splitbft_wire::batch::Batch;
use splitbft_wire::history::{Fetch, Served};
use splitbft_wire::vote::{Certificate, ViewChange, Vote};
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
    Served(Served),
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
    /// Whether it could serve as primary: its Execution holds the state, and is not far behind.
    pub ready: bool,
    /// The top of the history on its disk, and the ledger's leaves there.
    pub stored: Height,
    pub leaves: u64,
}
