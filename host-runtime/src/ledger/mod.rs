//! The host's copy of the ledger: every leaf, and enough of the tree to prove any of them.
//!
//! `docs/ledger.md` gives the files. After an error, any call may be made again.

pub(crate) mod audit;
mod file;
mod format;
mod tree;
mod waiting;

use crate::log::Files;
use splitbft_wire::history::Stretch;
use splitbft_wire::ledger::{Leaf, TreeHead};
use splitbft_wire::limits::MAX_REPLICAS;
use splitbft_wire::{Digest, Height, decode, proof};
use std::io::{self, ErrorKind};
use tree::Tree;
use waiting::Waiting;

/// A stretch ends with the leaf that passes this.
const STRETCH_BYTES: usize = 1 << 20;
/// After this many bad stretches in a row, more than the faulty peers can have sent in their turns,
/// the fault may be in our own leaves.
const PATIENCE: usize = MAX_REPLICAS / 2;

pub struct Ledger {
    tree: Tree,
    waiting: Waiting,
    /// While set, the leaves from this index on are being compared with the peers'. They stay on
    /// disk until a proof shows them wrong, so no peer can make us lose any.
    doubted: Option<u64>,
    bad_stretches: usize,
    /// Damage was found, and the files have not yet been checked again.
    damaged: bool,
}

impl Ledger {
    /// Checks both files, names any damage in the log, and keeps the leaves that precede it.
    pub fn open(files: &mut impl Files) -> io::Result<Self> {
        let (tree, waiting) = (Tree::open(files)?, Waiting::default());
        Ok(Self { tree, waiting, doubted: None, bad_stretches: 0, damaged: false })
    }

    /// The contiguous leaves held, and so where to fetch from. Any call may lower it.
    pub fn len(&self) -> u64 {
        self.doubted.unwrap_or(u64::MAX).min(self.tree.len())
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Takes leaves that this replica's Execution made. They are durable after [`Self::certify`].
    pub fn append(
        &mut self,
        files: &mut impl Files,
        from: u64,
        leaves: &[Vec<u8>],
    ) -> io::Result<()> {
        self.repairing(files, |ledger, files| {
            if from <= ledger.tree.len() {
                return ledger.merge(files, from, leaves);
            }
            for (index, leaf) in (from..u64::MAX).zip(leaves) {
                ledger.waiting.insert(index, leaf.clone());
            }
            Ok(())
        })
    }

    /// Syncs, and checks the leaves against a certified head if it holds that many.
    pub fn certify(&mut self, files: &mut impl Files, head: &TreeHead) -> io::Result<()> {
        self.repairing(files, |ledger, files| {
            ledger.waiting.drop_below(head.size);
            if head.size <= ledger.len()
                && ledger.tree.frontier(files, 0..head.size)?.head() != *head
            {
                ledger.doubt("do not give the certified root");
            }
            ledger.sync(files)
        })
    }

    /// A failed sync may have lost leaves, and the next would succeed. So the file is read again.
    fn sync(&mut self, files: &mut impl Files) -> io::Result<()> {
        self.tree.flush(files)?;
        self.tree.sync(files).inspect_err(|_| self.damaged = true)
    }

    /// Drops, durably, the leaves that a recovery did not keep.
    pub fn cut_above(&mut self, files: &mut impl Files, height: Height) -> io::Result<()> {
        let void = |leaf: &[u8]| decode::<Leaf>(leaf).is_some_and(|leaf| leaf.height > height);
        self.waiting.drop_last_while(void);
        self.repairing(files, |ledger, files| {
            let (mut kept, mut first_void) = (0, ledger.tree.len());
            while kept < first_void {
                let middle = kept.midpoint(first_void);
                if void(&ledger.leaf(files, middle)?) {
                    first_void = middle;
                } else {
                    kept = middle + 1;
                }
            }
            ledger.tree.cut(files, kept)?;
            ledger.sync(files)
        })
    }

    /// Leaves from `from` on, proved against the tree of `size`. Empty if it holds fewer than `size`.
    pub fn stretch(&mut self, files: &mut impl Files, from: u64, size: u64) -> io::Result<Stretch> {
        self.repairing(files, |ledger, files| {
            if from >= size || size > ledger.len() {
                return Ok(Stretch { from, ..Stretch::default() });
            }
            let leaves = ledger.tree.read(files, from..size, STRETCH_BYTES)?;
            let subtrees = proof::consistency(from + leaves.len() as u64, size);
            Ok(Stretch { from, leaves, proof: ledger.tree.roots(files, subtrees)? })
        })
    }

    /// Takes a peer's stretch, if it is proved against the certified `head`.
    pub fn fill(
        &mut self,
        files: &mut impl Files,
        stretch: &Stretch,
        head: &TreeHead,
    ) -> io::Result<bool> {
        self.repairing(files, |ledger, files| {
            if stretch.from > ledger.len() || stretch.leaves.is_empty() {
                return Ok(false);
            }
            let before = ledger.tree.frontier(files, 0..stretch.from)?;
            let Some(after) = proof::extend(&before, stretch, head) else {
                ledger.bad_stretches += 1;
                if ledger.bad_stretches >= PATIENCE && !ledger.is_empty() {
                    ledger.doubt("fit nothing that the peers send");
                }
                return Ok(false);
            };
            ledger.bad_stretches = 0;
            ledger.merge(files, stretch.from, &stretch.leaves)?;
            let checked = ledger.doubted.map(|checked| checked.max(after.size));
            ledger.doubted = checked.filter(|&checked| checked < head.size);
            Ok(true)
        })
    }

    /// The leaf at `index`, and its path in the tree of `size` leaves.
    pub fn inclusion(
        &mut self,
        files: &mut impl Files,
        index: u64,
        size: u64,
    ) -> io::Result<Option<(Vec<u8>, Vec<Digest>)>> {
        self.repairing(files, |ledger, files| {
            if index >= size || size > ledger.len() {
                return Ok(None);
            }
            let path = ledger.tree.roots(files, proof::inclusion(index, size))?;
            Ok(Some((ledger.leaf(files, index)?, path)))
        })
    }

    /// The proof that the tree of `old` leaves is a prefix of that of `size`.
    pub fn consistency(
        &mut self,
        files: &mut impl Files,
        old: u64,
        size: u64,
    ) -> io::Result<Option<Vec<Digest>>> {
        self.repairing(files, |ledger, files| match old {
            _ if old > size || size > ledger.len() => Ok(None),
            0 => Ok(Some(Vec::new())),
            _ => ledger.tree.roots(files, proof::consistency(old, size)).map(Some),
        })
    }

    fn leaf(&self, files: &mut impl Files, index: u64) -> io::Result<Vec<u8>> {
        Ok(self.tree.read(files, index..index + 1, usize::MAX)?.concat())
    }

    /// Puts good leaves at `from`. Held ones that differ are left from a history that was dropped.
    fn merge(&mut self, files: &mut impl Files, from: u64, leaves: &[Vec<u8>]) -> io::Result<()> {
        let overlap = from..self.tree.len().min(from + leaves.len() as u64);
        let held = self.tree.read(files, overlap, usize::MAX)?;
        let same = held.iter().zip(leaves).take_while(|(held, good)| held == good).count();
        if same < held.len() {
            let index = from + same as u64;
            tracing::warn!(
                "the ledger's leaves from {index} on are another history's; replacing them"
            );
            self.tree.cut(files, index)?;
        }
        leaves[same..].iter().for_each(|leaf| self.tree.push(leaf));
        self.waiting.drop_below(self.tree.len());
        while let Some(leaf) = self.waiting.take(self.tree.len()) {
            self.tree.push(&leaf);
        }
        self.tree.flush_if_full(files)
    }

    fn doubt(&mut self, reason: &str) {
        tracing::warn!("the ledger's leaves on this disk {reason}; fetching them again");
        (self.doubted, self.bad_stretches) = (Some(0), 0);
    }

    /// Runs `action`. If it meets damage, checks the files as at a start, and runs it once more.
    fn repairing<F: Files, T>(
        &mut self,
        files: &mut F,
        action: impl Fn(&mut Self, &mut F) -> io::Result<T>,
    ) -> io::Result<T> {
        use ErrorKind::{InvalidData, NotFound, UnexpectedEof};
        if !self.damaged {
            match action(self, files) {
                Err(error) if matches!(error.kind(), InvalidData | NotFound | UnexpectedEof) => {
                    tracing::warn!("checking the ledger's files: {error}");
                    self.tree.flush(files)?;
                    self.damaged = true;
                }
                result => return result,
            }
        }
        self.tree = Tree::open(files)?;
        self.damaged = false;
        action(self, files)
    }
}

#[cfg(test)]
mod tests;
