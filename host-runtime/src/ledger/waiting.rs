//! Leaves that this replica made beyond a gap, kept until peers have filled it.

use std::collections::BTreeMap;

/// Past this, the oldest go: they are the first that a checkpoint will let us fetch.
pub const WAITING_BYTES: usize = 16 << 20;
const OVERHEAD: usize = 64;

#[derive(Default)]
pub struct Waiting {
    leaves: BTreeMap<u64, Vec<u8>>,
    bytes: usize,
}

impl Waiting {
    pub fn insert(&mut self, index: u64, leaf: Vec<u8>) {
        self.take(index);
        self.bytes += OVERHEAD + leaf.len();
        self.leaves.insert(index, leaf);
        while self.bytes > WAITING_BYTES
            && let Some(&oldest) = self.leaves.keys().next()
        {
            self.take(oldest);
        }
    }

    pub fn take(&mut self, index: u64) -> Option<Vec<u8>> {
        self.leaves.remove(&index).inspect(|leaf| self.bytes -= OVERHEAD + leaf.len())
    }

    pub fn drop_below(&mut self, size: u64) {
        while let Some((&index, _)) = self.leaves.range(..size).next() {
            self.take(index);
        }
    }

    /// Drops the newest for as long as they are `void`.
    pub fn drop_last_while(&mut self, void: impl Fn(&[u8]) -> bool) {
        while let Some((&index, _)) = self.leaves.last_key_value().filter(|(_, leaf)| void(leaf)) {
            self.take(index);
        }
    }
}
