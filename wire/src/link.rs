//! What clients and owners say to a host. Only what is signed or sealed is believed.

use crate::chain::Step;
use crate::decision::{Approval, Decision};
use crate::history::{Fetch, Served};
use crate::ledger::TreeHead;
use crate::request::Answer;
use crate::vote::{StableCheckpoint, Vote};
use crate::{Digest, Height, PublicKey, Seat, Version, View, encode};
use borsh::{BorshDeserialize, BorshSerialize};
use std::sync::Arc;

#[derive(Clone, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub enum ToHost {
    /// An encoded request.
    Request(Vec<u8>),
    /// Asks for one [`ToClient::Changed`] once an application writes above this height.
    Wait(Height),
    Status,
    Ledger(LedgerQuery),
}

#[derive(Clone, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub enum ToClient {
    Answer(Answer),
    /// This host will not answer the Read with this digest.
    NoAnswer(Digest),
    Changed(Height),
    Status(Box<HostStatus>),
    /// The host has entered the roster with this hash.
    Roster(Digest),
    Ledger(Box<LedgerAnswer>),
}

/// A host's own, unverified account of its replica.
#[derive(Clone, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct HostStatus {
    pub pid: u32,
    pub roster: Digest,
    pub epoch: u64,
    pub view: View,
    pub primary: bool,
    /// Whether its Execution holds the state, and is not far behind.
    pub ready: bool,
    pub executed: Height,
    /// The latest stable checkpoint's height, and the state digest and ledger there.
    pub checkpoint: Height,
    pub state_digest: Digest,
    pub ledger: TreeHead,
    /// Its Execution's latest Checkpoint vote under `roster`.
    pub signed: Option<Vote>,
    /// During an import: the records done, and their total.
    pub importing: Option<(u64, u64)>,
    /// The other seats whose heartbeats it hears.
    pub hears: Vec<Seat>,
}

/// The ledger is public, so anyone may ask.
#[derive(Clone, Copy, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub enum LedgerQuery {
    /// The latest certified checkpoint.
    Head,
    Leaves {
        from: u64,
        size: u64,
    },
    Inclusion {
        index: u64,
        size: u64,
    },
    Consistency {
        old: u64,
        size: u64,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub enum LedgerAnswer {
    /// This host does not have it, or not yet.
    Unavailable,
    /// With the hash of the roster that signed it.
    Head(Digest, Box<StableCheckpoint>),
    Leaves(crate::history::Stretch),
    Inclusion {
        leaf: Vec<u8>,
        path: Vec<Digest>,
    },
    Consistency(Vec<Digest>),
}

/// From an owner to a node, seated or not. Each gets one [`FromNode`].
#[derive(Clone, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub enum ToNode {
    Describe,
    /// Rosters to go on with, oldest first. The first is a genesis, or follows one that it knows.
    Offer(Vec<Arc<Step>>),
    /// A Replace with any number of approvals. The node orders it once it has enough.
    Approve(Box<Decision>),
    /// A current owner's signature over [`pass_statement`]. It lets this channel fetch.
    Pass(Approval),
    Fetch(Fetch),
}

/// `execution` is the boot key of the node's Execution, so a pass opens no other node.
pub fn pass_statement(execution: &PublicKey) -> Vec<u8> {
    encode(&(b"splitbft pass", Version::<1>, execution))
}

#[derive(Clone, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub enum FromNode {
    /// The answer to all but a fetch.
    Described(Box<Description>),
    Served(Served),
    Refused(String),
}

#[derive(Clone, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct Description {
    /// The hash of the last roster on its disk. A blank node has none.
    pub roster: Option<Digest>,
    /// Present once its keeps hold seats.
    pub status: Option<HostStatus>,
}
