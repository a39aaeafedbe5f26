//! Compaction. Raising the compacted revision hides history at once; collecting frees it in steps.

use crate::api::limits::{MAX_RETAINED, RETAINED_SHARE};
use crate::api::{Error, Position, Revision};
use crate::layout::{self, Change, ENTRY_OVERHEAD};
use crate::map::Cursor;
use crate::state::State;
use splitbft_app::{Context, Usage};

/// The changes that a tick may collect.
pub const TICK_ALLOWANCE: usize = 16 * 1024;
/// The changes that any write may collect, however small it is.
const WRITE_ALLOWANCE: usize = 256;
/// What one round of collecting may write.
const MAX_WRITTEN: usize = 1 << 20;
/// Automatic compaction goes this far below the retention, so that few writes need to start it.
const SLACK: u64 = 32 * 1024;
/// While there is room, puts measure it once in this many revisions, which cannot use it up.
const REVISIONS_PER_MEASURE: Revision = 16;
/// Execution lets what frees space pass the quota by one part in this many.
const RESERVE_SHARE: u64 = 8;
/// What a request may have written when it stops making itself fit, of Execution's 8 MiB.
const MAX_WRITTEN_TO_FIT: usize = 15 << 19;

impl<C: Context> State<'_, C> {
    /// Returns the store's revision.
    pub fn compact(&mut self, revision: Revision) -> Result<Revision, Error> {
        if revision <= self.summary.compacted {
            return Err(self.compacted_error());
        }
        self.check_revision(revision)?;
        self.map.reclaim();
        self.hide_history_before(revision);
        self.collect(TICK_ALLOWANCE)?;
        Ok(self.revision())
    }

    /// One tick follows thousands of writes, so it cannot keep up alone. Collecting a change frees
    /// at least an entry's overhead, so with this allowance a write can free as much as it added.
    pub fn pay_for_writes(&mut self) -> Result<(), Error> {
        if !self.has_changes() {
            return Ok(());
        }
        let is_due = self.revision() % REVISIONS_PER_MEASURE == 0;
        if is_due || self.map.reclaims || !self.summary.is_roomy {
            self.measure_room();
        }
        self.collect((WRITE_ALLOWANCE + self.map.added / ENTRY_OVERHEAD).min(TICK_ALLOWANCE))?;
        if self.map.reclaims { self.fit_in_reserve() } else { Ok(()) }
    }

    /// History gives way to live data, so that in a full store a delete makes room at once.
    pub fn measure_room(&mut self) {
        let Usage { held, quota } = self.map.usage();
        let room = (quota + self.summary.history).saturating_sub(held);
        self.retention = (room / RETAINED_SHARE).min(MAX_RETAINED);
        self.summary.is_roomy = self.retention == MAX_RETAINED;
    }

    /// What deletes may add in one step, with most of the reserve left for the steps around it.
    pub fn room_for_deletes(&mut self) -> usize {
        let Usage { held, quota } = self.map.usage();
        usize::try_from(quota.saturating_sub(held) + quota / RESERVE_SHARE / 4)
            .unwrap_or(usize::MAX)
    }

    /// A delete's event can be larger than the key that it frees, and is kept until the next
    /// revision. If the reserve cannot hold the events, this gives them up rather than the deletes.
    pub fn fit_in_reserve(&mut self) -> Result<(), Error> {
        let Usage { held, quota } = self.map.usage();
        if held <= quota + quota / RESERVE_SHARE || self.summary.history == 0 {
            return Ok(());
        }
        self.skip_to(self.revision() + 1);
        self.collect_until(usize::MAX, MAX_WRITTEN_TO_FIT)
    }

    /// Raises the revision to at least `floor`, and compacts there, so that
    /// no watcher takes the revisions in between for ones without changes.
    pub fn skip_to(&mut self, floor: Revision) {
        self.summary.revision = self.summary.revision.max(floor);
        if floor > self.summary.compacted {
            self.hide_history_before(floor);
        }
    }

    /// Frees up to `allowance` changes, and asks for a tick if that was not all.
    pub fn collect(&mut self, allowance: usize) -> Result<(), Error> {
        self.collect_until(allowance, self.map.written + MAX_WRITTEN)
    }

    fn collect_until(&mut self, mut allowance: usize, max_written: usize) -> Result<(), Error> {
        while self.summary.collecting.is_some() || self.retains_too_much() {
            if allowance == 0 || self.map.written > max_written {
                self.map.wake_at(0);
                break;
            }
            match self.summary.collecting {
                Some(done) => self.free_hidden_history(done, &mut allowance, max_written)?,
                None => self.hide_oldest_history(allowance.div_ceil(2))?,
            }
        }
        Ok(())
    }

    pub fn is_far_over_retention(&self) -> bool {
        let is_shrinking = self.summary.collecting.is_some() || self.retains_too_much();
        is_shrinking && self.summary.history > self.retention + self.retention / 4
    }

    fn retains_too_much(&self) -> bool {
        self.summary.history > self.retention && self.summary.compacted < self.revision()
    }

    fn hide_history_before(&mut self, revision: Revision) {
        self.summary.compacted = revision;
        self.summary.collecting = Some(0);
    }

    /// Compacts just enough to get under the retention, or `max_changes` if that is less.
    fn hide_oldest_history(&mut self, max_changes: usize) -> Result<(), Error> {
        let mut revision = self.revision();
        let mut cursor = log(Position::start_of(self.summary.compacted + 1), revision);
        let target = self.retention - SLACK.min(self.retention / 8);
        let mut left = self.summary.history;
        for _ in 0..max_changes {
            let Some(entry) = cursor.next(&mut self.map) else { break };
            revision = layout::parse_change_key(&entry.key)?.revision;
            left = left.saturating_sub(Change::decode(&entry.value)?.size());
            if left <= target {
                break;
            }
        }
        self.hide_history_before(revision);
        Ok(())
    }

    /// Changes before the compacted revision go whole. Those in it can
    /// still be watched, so they lose only the versions that they replaced.
    fn free_hidden_history(
        &mut self,
        done: u32,
        allowance: &mut usize,
        max_written: usize,
    ) -> Result<(), Error> {
        let compacted = self.summary.compacted;
        let start = Position { revision: if done == 0 { 0 } else { compacted }, index: done };
        let mut cursor = log(start, compacted);
        while *allowance > 0 && self.map.written <= max_written {
            let Some(entry) = cursor.next(&mut self.map) else {
                self.summary.collecting = None;
                break;
            };
            *allowance -= 1;
            let position = layout::parse_change_key(&entry.key)?;
            let change = Change::decode(&entry.value)?;
            let replaced = change.replaced.filter(|old| old.position.revision < compacted);
            if let Some(replaced) = replaced {
                self.map.delete(&layout::version_key(change.key, replaced.position));
            }
            let freed = if position.revision < compacted {
                if change.is_delete {
                    self.map.delete(&layout::version_key(change.key, position));
                }
                self.map.delete(&entry.key);
                change.size()
            } else {
                self.summary.collecting = Some(position.index + 1);
                let Some(replaced) = replaced else { continue };
                self.map.put(&entry.key, &Change { replaced: None, ..change }.encode());
                replaced.size
            };
            self.summary.history = self.summary.history.saturating_sub(freed);
        }
        Ok(())
    }
}

fn log(start: Position, last: Revision) -> Cursor {
    let end = Position::start_of(last + 1);
    Cursor::new(layout::change_key(start), layout::change_key(end), u32::MAX)
}
