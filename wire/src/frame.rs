//! The frames between a host and a compartment.
//!
//! A frame is a `u32` length and that many bytes. A compartment writes one [`Hello`],
//! then exactly one [`Output`] for each [`Input`], in order.

use crate::batch::Batch;
use crate::record::Record;
use crate::request::Answer;
use crate::roster::{Compartment, Roster};
use crate::vote::{Certificate, Checkpoint, Claim, StableCheckpoint, ViewChange, Vote};
use crate::{Digest, Height, PublicKey, Seat, Signature, Slot, Version, View, encode_into};
use borsh::{BorshDeserialize, BorshSerialize};
use std::sync::Arc;

/// Appends `value` to `buffer` as one frame.
pub fn put(buffer: &mut Vec<u8>, value: &impl BorshSerialize) {
    let start = buffer.len();
    buffer.extend([0; 4]);
    encode_into(buffer, value);
    let length = (buffer.len() - start - 4) as u32;
    buffer[start..start + 4].copy_from_slice(&length.to_le_bytes());
}

/// Splits the first frame's payload from the rest, if all of it has arrived.
pub fn take(buffer: &[u8]) -> Option<(&[u8], &[u8])> {
    let (length, rest) = buffer.split_first_chunk()?;
    rest.split_at_checked(u32::from_le_bytes(*length) as usize)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct Hello {
    pub version: Version<1>,
    pub compartment: Compartment,
    pub key: PublicKey,
    /// Execution's X25519 boot key. Zeros for the others.
    pub exchange_key: PublicKey,
}

/// The cluster secret, wrapped by HPKE to one Execution (R18).
#[derive(Clone, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct Wrap {
    pub encapsulated: PublicKey,
    pub ciphertext: [u8; 48],
}

#[derive(Clone, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
#[borsh(use_discriminant = true)]
#[repr(u8)]
pub enum Input {
    /// Any compartment: sign this digest of a TLS key and evidence.
    Bind(Digest) = 1,
    /// Preparation and Confirmation.
    Roster(Roster) = 2,
    /// Preparation and Confirmation: a Checkpoint certificate.
    Stable(Certificate) = 3,

    /// The primary's Preparation.
    Propose(Claim) = 16,
    /// A backup's Preparation.
    PrePrepare(Vote) = 17,
    NewView(Vec<ViewChange>) = 18,

    /// Confirmation: a Prepare certificate.
    Prepared(Certificate) = 32,
    /// Confirmation: leave this view.
    Timeout(View) = 33,

    Provision {
        roster: Roster,
        wrap: Wrap,
    } = 48,
    /// Execution: a Commit certificate and its batch.
    Execute {
        certificate: Certificate,
        batch: Arc<Batch>,
    } = 49,
    /// Execution: an encoded request whose purpose is Read.
    Read(Vec<u8>) = 50,
    ImportBegin(Box<Import>) = 51,
    ImportRecord(Arc<Record>) = 52,
    /// Execution: enter the roster that a certified checkpoint names as next (R17).
    Advance {
        closing: Box<StableCheckpoint>,
        roster: Roster,
    } = 53,
    /// Execution: all that a recovery kept has been replayed, so begin its epoch (R20).
    Reopen = 54,
}

#[derive(Clone, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct Import {
    /// The rosters before Execution's own, newest first, back to the one that signed `snapshot`.
    pub past: Vec<Roster>,
    /// Absent to replay from genesis.
    pub snapshot: Option<StableCheckpoint>,
}

#[derive(Clone, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
#[borsh(use_discriminant = true)]
#[repr(u8)]
pub enum Output {
    Refused(Refusal) = 0,
    Accepted = 1,
    Bound(Signature) = 2,
    /// A Prepare or a Commit.
    Voted(Vote) = 3,
    /// Preparation has entered a view. Fresh proposals go above `top`.
    Started {
        top: Slot,
        votes: Vec<Vote>,
    } = 16,
    ViewChange(ViewChange) = 32,
    Executed(Box<Executed>) = 48,
    Answered(Answer) = 49,
    /// The run is whole and matches its checkpoint.
    Imported {
        deadline: Option<u64>,
        /// For that checkpoint, to show the owners that this seat holds the state. None in a replay.
        vote: Option<Vote>,
    } = 50,
}

#[derive(Clone, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct Executed {
    pub height: Height,
    /// Whether an application wrote anything, so that watchers should look.
    pub changed: bool,
    /// The milliseconds by which the clock must advance before a tick is due (R22).
    pub deadline: Option<u64>,
    pub checkpoint: Option<(Checkpoint, Vote)>,
    /// After a Replace, the secret's wrap for each seat of the next roster (R18).
    pub wraps: Vec<Wrap>,
    pub answers: Vec<Answer>,
    /// The ledger's size now, and its newest leaves, each an encoded [`crate::ledger::Leaf`].
    pub ledger_size: u64,
    pub leaves: Vec<Vec<u8>>,
    pub record: Arc<Record>,
}

/// Why an input was not taken. Nothing has changed, except that `BadRecord` restarts the import.
#[derive(Clone, Copy, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub enum Refusal {
    /// Too long, undecodable, for another compartment, or of the wrong shape.
    Malformed,
    /// The keep has no roster, or the given one does not hold its keys.
    NotSeated,
    /// The epoch, checkpoint or wrap is not newer than what the keep has.
    Stale,
    /// This seat's signature is wrong.
    BadSigner(Seat),
    /// This seat's ViewChange is invalid.
    BadViewChange(Seat),
    WrongView,
    NotPrimary,
    /// Outside the window, not above the view's top, or not the next to execute.
    WrongSlot,
    AlreadyVoted,
    /// The batch or checkpoint is not the certified one.
    WrongDigest,
    BadWrap,
    /// The roster asks for a behaviour that this module lacks.
    Unsupported,
    /// Execution is not at the stage that takes this: blank, importing, replaying, serving or closed.
    WrongPhase,
    BadRecord,
    BadRequest,
}
