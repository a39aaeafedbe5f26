//! How far back the log reaches for peers that lag, when batches are large.

use splitbft_wire::Height;
use std::collections::VecDeque;

/// A peer that lacks more bytes of records than this may have to import the snapshot.
const MAX_BYTES: usize = 64 << 20;

/// The sizes of the latest records.
#[derive(Default)]
pub struct Trail {
    records: VecDeque<(Height, usize)>,
    bytes: usize,
    floor: Height,
}

impl Trail {
    /// Notes the record at `height`, and forgets those more than `window` below it.
    pub fn add(&mut self, height: Height, bytes: usize, window: u64) {
        self.records.push_back((height, bytes));
        self.bytes += bytes;
        while let Some((oldest, bytes)) = self
            .records
            .pop_front_if(|(oldest, _)| self.bytes > MAX_BYTES || *oldest + window <= height)
        {
            if self.bytes > MAX_BYTES {
                self.floor = oldest;
            }
            self.bytes -= bytes;
        }
    }

    /// The records at or below this height are beyond the limit in bytes.
    pub fn floor(&self) -> Height {
        self.floor
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after(records: Height, bytes: usize) -> Trail {
        let mut trail = Trail::default();
        (1..=records).for_each(|height| trail.add(height, bytes, 128));
        trail
    }

    #[test]
    fn large_records_are_kept_up_to_the_limit_in_bytes() {
        assert_eq!(after(16, MAX_BYTES / 16).floor(), 0);
        assert_eq!(after(100, MAX_BYTES / 16).floor(), 84);
    }

    #[test]
    fn small_records_leave_the_floor_to_the_window_and_take_bounded_memory() {
        let trail = after(100_000, MAX_BYTES / 1000);
        assert_eq!((trail.floor(), trail.records.len()), (0, 128));
    }
}
