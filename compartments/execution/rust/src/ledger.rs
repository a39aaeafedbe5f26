//! One batch's additions to the ledger. The map keeps only the tree's frontier.

use crate::map::Map;
use crate::tables::LEDGER;
use splitbft_wire::ledger::{Frontier, Leaf, Published, TreeHead, operations_digest};
use splitbft_wire::{Digest, Height, Version, encode};

fn frontier(map: &Map) -> Frontier {
    map.load(LEDGER, &[]).unwrap_or_default()
}

pub fn head(map: &Map) -> TreeHead {
    frontier(map).head()
}

pub struct Leaves {
    frontier: Frontier,
    height: Height,
    stamp: u64,
    added: Vec<Vec<u8>>,
}

impl Leaves {
    pub fn begin(map: &Map, height: Height, stamp: u64) -> Self {
        Self { frontier: frontier(map), height, stamp, added: Vec::new() }
    }

    /// Returns the new leaf's index.
    pub fn add(&mut self, commitments: &[Digest], published: Vec<Published>) -> u64 {
        let Self { height, stamp, .. } = *self;
        let operations = operations_digest(commitments);
        let leaf = encode(&Leaf { version: Version, height, stamp, operations, published });
        self.frontier.push(&leaf);
        self.added.push(leaf);
        self.frontier.size - 1
    }

    pub fn finish(self, map: &mut Map) -> Vec<Vec<u8>> {
        if !self.added.is_empty() {
            map.store(LEDGER, &[], &self.frontier);
        }
        self.added
    }
}
