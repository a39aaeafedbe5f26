//! Where each batch and record lies, and the best history that they make.

use super::Entry;
use splitbft_wire::chain::Chain;
use splitbft_wire::history::History;
use splitbft_wire::vote::{Checkpoint, StableCheckpoint};
use splitbft_wire::{Digest, Height};
use std::collections::BTreeMap;

#[derive(Clone, Copy)]
pub struct Location {
    pub segment: u64,
    pub offset: u64,
    pub length: usize,
}

/// A checkpoint, and the hash of the roster that signed it.
pub type Signed = (Digest, Box<StableCheckpoint>);

#[derive(Default)]
pub struct Index {
    pub batches: BTreeMap<Height, Location>,
    pub records: BTreeMap<Height, Location>,
    /// The records of an import that has not ended.
    unproven: BTreeMap<Height, Location>,
    checkpoints: BTreeMap<Height, Signed>,
    /// The latest checkpoint whose run is whole.
    pub snapshot: Option<Signed>,
    /// The last batch that follows the snapshot with no gap.
    pub top: Height,
}

impl Index {
    pub fn add(&mut self, entry: &Entry, location: Location) {
        let height = entry.point().map_or(0, |point| point.height);
        match entry {
            Entry::Batch(..) => drop(self.batches.insert(height, location)),
            Entry::Record(..) => drop(self.records.insert(height, location)),
            Entry::ImportBegin => self.unproven.clear(),
            Entry::Imported(..) => drop(self.unproven.insert(height, location)),
            Entry::Checkpoint(roster, stable) | Entry::ImportEnd(roster, stable) => {
                if matches!(entry, Entry::ImportEnd(..)) {
                    self.records.append(&mut self.unproven);
                }
                self.checkpoints.insert(height, (*roster, stable.clone()));
                self.start_from(Some((*roster, stable.clone())));
            }
        }
        self.raise_top();
    }

    fn start_from(&mut self, snapshot: Option<Signed>) {
        self.top = snapshot.as_ref().map_or(0, |(_, stable)| stable.checkpoint.head.height);
        self.snapshot = snapshot;
        self.raise_top();
    }

    fn raise_top(&mut self) {
        while self.top.checked_add(1).is_some_and(|next| self.batches.contains_key(&next)) {
            self.top += 1;
        }
    }

    fn has_run(&self, checkpoint: &Checkpoint) -> bool {
        let (base, head) = (checkpoint.base.height, checkpoint.head.height);
        (base..head).rev().all(|below| self.records.contains_key(&(below + 1)))
    }

    /// Finds the snapshot anew, after entries or rosters have come or gone. A closing checkpoint
    /// counts only with the roster that it leads to, and then even if it is only in the chain (R20).
    pub fn review(&mut self, chain: &Chain) {
        let closings = chain
            .epochs()
            .iter()
            .filter_map(|epoch| Some((epoch.roster().predecessor, epoch.step.closing.as_ref()?)));
        let logged = self.checkpoints.values().map(|(roster, stable)| (*roster, &**stable));
        let mut candidates: Vec<_> = closings.chain(logged).collect();
        candidates.retain(|(_, stable)| {
            stable.checkpoint.next.is_none_or(|next| chain.find(&next).is_some())
        });
        candidates.sort_by_key(|(_, stable)| stable.checkpoint.head.height);
        let best = candidates.into_iter().rfind(|(_, stable)| self.has_run(&stable.checkpoint));
        self.start_from(best.map(|(roster, stable)| (roster, stable.clone().into())));
    }

    pub fn has_checkpoint_above(&self, height: Height) -> bool {
        self.checkpoints.last_key_value().is_some_and(|(at, _)| *at > height)
    }

    pub fn cut_above(&mut self, height: Height) {
        for index in [&mut self.batches, &mut self.records, &mut self.unproven] {
            index.retain(|at, _| *at <= height);
        }
    }

    /// `top` is the highest entry that the segment held.
    pub fn forget_segment(&mut self, segment: u64, top: Height) {
        for index in [&mut self.batches, &mut self.records, &mut self.unproven] {
            index.extract_if(..=top, |_, location| location.segment == segment).for_each(drop);
        }
        self.checkpoints.retain(|at, _| *at > top);
    }

    pub fn history(&self, chain: &Chain) -> History {
        let Some((signer, stable)) = &self.snapshot else {
            return History { roster: chain.first().hash, snapshot: None, top: self.top };
        };
        let roster = stable.checkpoint.next.unwrap_or(*signer);
        History { roster, snapshot: Some((**stable).clone()), top: self.top }
    }
}
