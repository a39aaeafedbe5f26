//! What a client and a host say to each other. Only an [`Answer`] is believed.

use crate::request::Answer;
use crate::{Digest, Height, View};
use borsh::{BorshDeserialize, BorshSerialize};

#[derive(Clone, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub enum ToHost {
    /// An encoded request.
    Request(Vec<u8>),
    /// Asks for one [`ToClient::Changed`] once an application writes above this height.
    Wait(Height),
    Status,
}

#[derive(Clone, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub enum ToClient {
    Answer(Answer),
    /// This host will not answer the Read with this digest.
    NoAnswer(Digest),
    Changed(Height),
    Status(HostStatus),
}

/// A host's own, unverified account of its replica.
#[derive(Clone, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct HostStatus {
    pub pid: u32,
    pub epoch: u64,
    pub view: View,
    pub primary: bool,
    pub executed: Height,
    /// The latest stable checkpoint's height, and the state digest there.
    pub checkpoint: Height,
    pub state_digest: Digest,
}
