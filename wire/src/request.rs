//! What clients send to Execution, and what it answers (R11 to R15).

use crate::ledger::LeafTicket;
use crate::operation::Outcome;
use crate::{Digest, Height, PublicKey, Seat, Signature, Version, crypto, encode};
use borsh::{BorshDeserialize, BorshSerialize};

pub type SessionId = [u8; 16];

#[derive(Clone, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct Request {
    pub header: RequestHeader,
    /// A sealed list of [`crate::operation::Operation`]s. Empty in an Open.
    pub ciphertext: Vec<u8>,
    /// The principal's. A Read has none: it changes nothing, and its seal authenticates it.
    pub signature: Option<Signature>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct RequestHeader {
    pub version: Version<1>,
    pub cluster: Digest,
    /// The X25519 key that the client made for this session.
    pub session_key: PublicKey,
    pub purpose: Purpose,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub enum Purpose {
    /// `seen` is a recent height, which dates the session until its first bundle.
    Open {
        principal: PublicKey,
        seen: Height,
    },
    /// The client has no more use for replies to numbers below `floor`.
    Bundle {
        session: SessionId,
        number: u64,
        floor: u64,
    },
    Read {
        session: SessionId,
        nonce: [u8; 16],
    },
}

impl Request {
    /// The bytes that the principal signs (R11).
    pub fn statement(&self) -> Vec<u8> {
        encode(&(b"splitbft client", &self.header, crypto::sha256(&[&self.ciphertext])))
    }
}

/// The plaintext of an answer.
#[derive(Clone, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub enum Reply {
    Opened(SessionId),
    /// The key is no principal's, or is no longer.
    Denied,
    /// One outcome for each operation, as of `height`.
    Outcomes {
        height: Height,
        outcomes: Vec<Outcome>,
        /// A bundle's place in the ledger. A Read has none.
        leaf: Option<LeafTicket>,
    },
    /// The session, or this number's reply, is gone. The request may have run.
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct Answer {
    pub header: AnswerHeader,
    /// A sealed [`Reply`].
    pub ciphertext: Vec<u8>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct AnswerHeader {
    pub version: Version<1>,
    pub roster: Digest,
    pub seat: Seat,
    pub request: Digest,
    pub height: Height,
    /// Counts the keep's answers since boot, so no replay repeats a header (R13).
    pub counter: u64,
}
