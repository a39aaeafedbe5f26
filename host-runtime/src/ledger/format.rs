//! The entries of the ledger's two files. Each checksum also covers the entry's index, so an
//! entry is good only in its own place.

use super::file::HEADER;
use splitbft_wire::Digest;
use splitbft_wire::ledger::{Frontier, leaf_hash, node_hash};

/// Nodes below this level are computed from the leaves when a proof needs them. Storing them would
/// take more room than the leaves do.
pub const GROUP_LEVEL: u32 = 4;
/// The leaves under one stored node of the lowest level.
pub const GROUP: u64 = 1 << GROUP_LEVEL;
/// A checksum and a length.
pub const LEAF_PREFIX: usize = 8;

fn checksum(index: u64, bytes: &[u8]) -> [u8; 4] {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(&index.to_le_bytes());
    hasher.update(bytes);
    hasher.finalize().to_le_bytes()
}

pub fn leaf_prefix(index: u64, leaf: &[u8]) -> [[u8; 4]; 2] {
    [checksum(index, leaf), (leaf.len() as u32).to_le_bytes()]
}

/// The length that the entry at the start of `bytes` claims, prefix included.
pub fn entry_length(bytes: &[u8]) -> Option<usize> {
    Some(LEAF_PREFIX + u32::from_le_bytes(*bytes.get(4..)?.first_chunk()?) as usize)
}

/// Takes the leaf at the start of `bytes`, unless it is cut short or damaged.
pub fn take_leaf<'a>(index: u64, bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let (entry, rest) = bytes.split_at_checked(entry_length(bytes)?)?;
    let (prefix, leaf) = entry.split_at(LEAF_PREFIX);
    (prefix == leaf_prefix(index, leaf).as_flattened()).then(|| {
        *bytes = rest;
        leaf
    })
}

/// What the tree's file holds for one whole group.
pub struct Group {
    /// Where its last leaf ends in the leaves' file.
    pub end: u64,
    /// The roots of the perfect subtrees that end with it, from [`GROUP_LEVEL`] up.
    pub nodes: Vec<Digest>,
}

impl Group {
    /// The entry that is due if `leaf`, added to `before`, completes a group.
    pub fn completed_by(before: &Frontier, leaf: &[u8], end: u64) -> Option<Vec<u8>> {
        if !(before.size + 1).is_multiple_of(GROUP) {
            return None;
        }
        let (mut body, mut node) = (end.to_le_bytes().to_vec(), leaf_hash(leaf));
        for (level, peak) in (1..=before.size.trailing_ones()).zip(before.peaks.iter().rev()) {
            node = node_hash(peak, &node);
            if level >= GROUP_LEVEL {
                body.extend(node);
            }
        }
        Some([checksum(before.size / GROUP, &body).as_slice(), &body].concat())
    }

    /// The first n groups hold 2n - popcount(n) nodes.
    pub fn offset(number: u64) -> u64 {
        HEADER + (4 + 8) * number + 32 * (2 * number - u64::from(number.count_ones()))
    }

    pub fn parse(number: u64, entry: &[u8]) -> Option<Self> {
        let (stored, body) = entry.split_first_chunk()?;
        let (end, nodes) = body.split_first_chunk()?;
        (*stored == checksum(number, body))
            .then(|| Self { end: u64::from_le_bytes(*end), nodes: nodes.as_chunks().0.to_vec() })
    }
}
