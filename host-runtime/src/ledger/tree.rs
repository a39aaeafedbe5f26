//! The Merkle tree on disk. Only its frontier and two write buffers are in memory.

use super::file::{Buffered, HEADER};
use super::format::{self, GROUP, GROUP_LEVEL, Group, LEAF_PREFIX};
use crate::log::Files;
use splitbft_wire::Digest;
use splitbft_wire::ledger::Frontier;
use splitbft_wire::limits::MAX_FRAME;
use std::io;
use std::ops::Range;

pub const LEAVES: &str = "ledger.leaves";
/// Derived from the leaves, and so never synced.
pub const NODES: &str = "ledger.tree";

const WRITE_BUFFER: usize = 64 << 10;
const SCAN_BYTES: usize = 1 << 20;

pub struct Tree {
    leaves: Buffered,
    nodes: Buffered,
    frontier: Frontier,
}

impl Tree {
    /// Reads every leaf, keeps those before the first bad one, and makes the nodes agree with them.
    pub fn open(files: &mut impl Files) -> io::Result<Self> {
        let listing = files.list()?;
        let mut open = |name| {
            match listing.get(name) {
                Some(0) => tracing::warn!("{name} is empty"),
                Some(_) => {}
                None if listing.is_empty() => {}
                None => {
                    tracing::warn!("{name} is missing");
                    // Lets go of a file that was deleted while open.
                    files.remove(name).ok();
                }
            }
            Buffered::open(files, name, listing.get(name).copied().unwrap_or(0))
        };
        let (leaves, nodes) = (open(LEAVES)?, open(NODES)?);
        let mut tree = Self { leaves, nodes, frontier: Frontier::default() };
        let end = tree.scan(files)?;
        if end < tree.leaves.len() {
            tracing::warn!(
                "{LEAVES} is torn or damaged at byte {end}; keeping its first {} leaves",
                tree.len()
            );
        }
        tree.leaves.cut(end);
        tree.nodes.cut(Group::offset(tree.len() / GROUP));
        tree.flush(files)?;
        Ok(tree)
    }

    /// Returns where the intact leaves end.
    fn scan(&mut self, files: &mut impl Files) -> io::Result<u64> {
        let (mut end, mut wanted, mut rebuilding) = (HEADER, SCAN_BYTES, false);
        loop {
            let chunk = self.leaves.read(files, end..self.leaves.len().min(end + wanted as u64))?;
            let (mut rest, mut derived) = (chunk.as_slice(), Vec::new());
            let start = Group::offset(self.len() / GROUP);
            while let Some(leaf) = format::take_leaf(self.len(), &mut rest) {
                end += (LEAF_PREFIX + leaf.len()) as u64;
                derived.extend(Group::completed_by(&self.frontier, leaf, end).unwrap_or_default());
                self.frontier.push(leaf);
            }
            let stored = start..self.nodes.len().min(start + derived.len() as u64);
            if self.nodes.read(files, stored)? != derived {
                if !std::mem::replace(&mut rebuilding, true) {
                    tracing::warn!("{NODES} is short or damaged after byte {start}; rebuilding it");
                }
                self.nodes.cut(start);
                self.nodes.push(&derived);
                self.nodes.flush(files)?;
            }
            // The next entry is either bad, or only runs past this chunk.
            let next = format::entry_length(rest).unwrap_or(LEAF_PREFIX);
            if next <= rest.len() || next > MAX_FRAME || end + next as u64 > self.leaves.len() {
                return Ok(end);
            }
            wanted = next.max(SCAN_BYTES);
        }
    }

    pub fn len(&self) -> u64 {
        self.frontier.size
    }

    pub fn push(&mut self, leaf: &[u8]) {
        self.leaves.push(format::leaf_prefix(self.len(), leaf).as_flattened());
        self.leaves.push(leaf);
        if let Some(entry) = Group::completed_by(&self.frontier, leaf, self.leaves.len()) {
            self.nodes.push(&entry);
        }
        self.frontier.push(leaf);
    }

    /// Keeps the first `size` leaves.
    pub fn cut(&mut self, files: &mut impl Files, size: u64) -> io::Result<()> {
        if size >= self.len() {
            return Ok(());
        }
        let kept = self.read(files, size - size % GROUP..size, usize::MAX)?;
        let bytes: usize = kept.iter().map(|leaf| LEAF_PREFIX + leaf.len()).sum();
        let end = self.start_of(files, size / GROUP)? + bytes as u64;
        self.frontier = self.frontier(files, 0..size)?;
        self.leaves.cut(end);
        self.nodes.cut(Group::offset(size / GROUP));
        Ok(())
    }

    pub fn flush_if_full(&mut self, files: &mut impl Files) -> io::Result<()> {
        if self.leaves.pending() < WRITE_BUFFER { Ok(()) } else { self.flush(files) }
    }

    pub fn flush(&mut self, files: &mut impl Files) -> io::Result<()> {
        self.leaves.flush(files)?;
        self.nodes.flush(files)
    }

    pub fn sync(&mut self, files: &mut impl Files) -> io::Result<()> {
        self.flush(files)?;
        self.leaves.sync(files)
    }

    /// The leaves in `range`, stopping after the one that uses up `budget` bytes.
    pub fn read(
        &self,
        files: &mut impl Files,
        mut range: Range<u64>,
        mut budget: usize,
    ) -> io::Result<Vec<Vec<u8>>> {
        let mut leaves = Vec::new();
        while !range.is_empty() && budget > 0 {
            let number = range.start / GROUP;
            let start = self.start_of(files, number)?;
            let end = if number < self.len() / GROUP {
                self.group(files, number)?.end
            } else {
                self.leaves.len()
            };
            let bytes = self.leaves.read(files, start..end)?;
            let mut rest = bytes.as_slice();
            for index in number * GROUP..range.end.min((number + 1) * GROUP) {
                let leaf = format::take_leaf(index, &mut rest);
                let leaf = leaf.ok_or_else(|| self.leaves.damaged(end - rest.len() as u64))?;
                if index == range.start && budget > 0 {
                    budget = budget.saturating_sub(LEAF_PREFIX + leaf.len());
                    leaves.push(leaf.to_vec());
                    range.start += 1;
                }
            }
        }
        Ok(leaves)
    }

    /// The frontier of a subtree: a prefix of the whole tree, or one that a proof names.
    pub fn frontier(&self, files: &mut impl Files, subtree: Range<u64>) -> io::Result<Frontier> {
        if subtree == (0..self.len()) {
            return Ok(self.frontier.clone());
        }
        let mut frontier = Frontier::default();
        while let rest @ GROUP.. = subtree.end - subtree.start - frontier.size {
            frontier.size += 1 << rest.ilog2();
            let group = self.group(files, (subtree.start + frontier.size) / GROUP - 1)?;
            frontier.peaks.push(group.nodes[(rest.ilog2() - GROUP_LEVEL) as usize]);
        }
        for leaf in self.read(files, subtree.start + frontier.size..subtree.end, usize::MAX)? {
            frontier.push(&leaf);
        }
        Ok(frontier)
    }

    pub fn roots(
        &self,
        files: &mut impl Files,
        subtrees: Vec<Range<u64>>,
    ) -> io::Result<Vec<Digest>> {
        subtrees.into_iter().map(|subtree| Ok(self.frontier(files, subtree)?.head().root)).collect()
    }

    fn group(&self, files: &mut impl Files, number: u64) -> io::Result<Group> {
        let start = Group::offset(number);
        let entry = self.nodes.read(files, start..Group::offset(number + 1))?;
        Group::parse(number, &entry).ok_or_else(|| self.nodes.damaged(start))
    }

    /// Where a group's first leaf is in the leaves' file.
    fn start_of(&self, files: &mut impl Files, number: u64) -> io::Result<u64> {
        number.checked_sub(1).map_or(Ok(HEADER), |previous| Ok(self.group(files, previous)?.end))
    }
}
