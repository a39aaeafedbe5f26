//! A segment's bytes: [`MAGIC`], then entries, each a `u32` CRC-32 and the frame that it covers.

use crate::message::Certified;
use borsh::{BorshDeserialize, BorshSerialize};
use splitbft_wire::record::Record;
use splitbft_wire::roster::Roster;
use splitbft_wire::vote::StableCheckpoint;
use splitbft_wire::{Height, decode, frame};
use std::sync::Arc;

/// Its last two bytes are the format's version.
pub const MAGIC: &[u8; 14] = b"splitbft log\x01\x00";

#[derive(Clone, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub enum Entry {
    Roster {
        roster: Box<Roster>,
        policy: Vec<u8>,
    },
    Batch(Height, Certified),
    Record(Arc<Record>),
    /// Its whole run comes before it in the log.
    Checkpoint(Box<StableCheckpoint>),
    /// The records that follow are unproven until this checkpoint's own entry.
    ImportBegin(Box<StableCheckpoint>),
}

pub fn put(buffer: &mut Vec<u8>, entry: &Entry) {
    let start = buffer.len();
    buffer.extend([0; 4]);
    frame::put(buffer, entry);
    let checksum = crc32fast::hash(&buffer[start + 4..]);
    buffer[start..start + 4].copy_from_slice(&checksum.to_le_bytes());
}

/// The first entry and what follows it, or `None` if it is cut short or damaged.
pub fn take(bytes: &[u8]) -> Option<(Entry, &[u8])> {
    let (checksum, framed) = bytes.split_first_chunk()?;
    let (payload, rest) = frame::take(framed)?;
    let intact =
        crc32fast::hash(&framed[..framed.len() - rest.len()]) == u32::from_le_bytes(*checksum);
    Some((intact.then(|| decode(payload))??, rest))
}
