//! Compaction. Raising the compacted revision hides history at once; collecting frees it in steps.

use crate::api::limits::RETAINED_HISTORY;
use crate::api::{Error, Position, Revision};
use crate::layout::{self, Change, ENTRY_OVERHEAD};
use crate::map::Cursor;
use crate::state::State;
use splitbft_app::Context;

/// The changes that a tick may collect.
pub const TICK_ALLOWANCE: usize = 16 * 1024;
/// The changes that any write may collect, however small it is.
const WRITE_ALLOWANCE: usize = 256;
/// What one round of collecting may write.
const MAX_WRITTEN: usize = 1 << 20;
/// Automatic compaction goes this far below the retention, so that few writes need to start it.
const SLACK: u64 = 32 * 1024;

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
        self.collect((WRITE_ALLOWANCE + self.map.added / ENTRY_OVERHEAD).min(TICK_ALLOWANCE))
    }

    /// Frees up to `allowance` changes, and asks for a tick if that was not all.
    pub fn collect(&mut self, mut allowance: usize) -> Result<(), Error> {
        let max_written = self.map.written + MAX_WRITTEN;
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
        self.retains_too_much() && self.summary.history > RETAINED_HISTORY + RETAINED_HISTORY / 4
    }

    fn retains_too_much(&self) -> bool {
        self.summary.history > RETAINED_HISTORY && self.summary.compacted < self.revision()
    }

    fn hide_history_before(&mut self, revision: Revision) {
        self.summary.compacted = revision;
        self.summary.collecting = Some(0);
    }

    /// Compacts just enough to get under the retention, or `max_changes` if that is less.
    fn hide_oldest_history(&mut self, max_changes: usize) -> Result<(), Error> {
        let mut revision = self.summary.compacted + 1;
        let mut cursor = log(Position::start_of(revision), self.revision());
        let mut left = self.summary.history;
        for _ in 0..max_changes {
            let Some(entry) = cursor.next(&mut self.map) else { break };
            revision = layout::parse_change_key(&entry.key)?.revision;
            left = left.saturating_sub(Change::decode(&entry.value)?.size());
            if left + SLACK <= RETAINED_HISTORY {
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
