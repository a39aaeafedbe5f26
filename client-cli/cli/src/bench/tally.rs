//! What a run measured.

use anyhow::ensure;
use hdrhistogram::Histogram;
use std::ops::Range;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

/// There may be billions of unsent operations, so they are recorded in this many groups at most.
const UNSENT_GROUPS: u64 = 10_000;

/// What happened from `start` to `end`, and the errors at any time.
pub struct Tally {
    start: Instant,
    pub end: Instant,
    counts: Mutex<Counts>,
}

pub struct Counts {
    pub operations: u64,
    pub microseconds: Histogram<u64>,
    pub unsent: u64,
    pub reads: u64,
    /// Reads that were ordered, or transactions that were tried again.
    pub conflicts: u64,
    pub errors: u64,
    first_error: Option<anyhow::Error>,
}

impl Tally {
    pub fn new(start: Instant, length: Duration) -> Self {
        let microseconds = Histogram::new_with_max(u64::MAX / 2, 3).expect("the bounds are valid");
        let (operations, unsent, reads, conflicts, errors, first_error) = Default::default();
        let counts =
            Counts { operations, microseconds, unsent, reads, conflicts, errors, first_error };
        Self { start, end: start + length, counts: counts.into() }
    }

    pub fn counts(&self) -> MutexGuard<'_, Counts> {
        self.counts.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn covers(&self, time: Instant) -> bool {
        (self.start..self.end).contains(&time)
    }

    /// An operation of a closed loop.
    pub fn record(&self, sent: Instant, answered: Instant) {
        if self.covers(answered) {
            let mut counts = self.counts();
            counts.operations += 1;
            counts.record_waits(answered - sent, 1);
        }
    }

    /// An operation of an open loop. Leaving out those answered after the end would hide a stall.
    pub fn record_due(&self, due: Instant, answered: Instant) {
        let mut counts = self.counts();
        counts.operations += u64::from(self.covers(answered));
        if self.covers(due) {
            counts.record_waits(answered - due, 1);
        }
    }

    /// Each counts with its wait until the end, which its latency would have exceeded.
    pub fn record_unsent(&self, numbers: Range<u64>, due: impl Fn(u64) -> Instant) {
        let mut counts = self.counts();
        counts.unsent = numbers.end - numbers.start;
        let group = counts.unsent.div_ceil(UNSENT_GROUPS).max(1);
        for first in numbers.clone().step_by(group as usize) {
            let size = group.min(numbers.end - first);
            let latest = due(first + size - 1);
            if self.covers(latest) {
                counts.record_waits(self.end - latest, size);
            }
        }
    }

    /// Counts what a workload saw just now, if that is measured.
    pub fn note(&self, count: impl FnOnce(&mut Counts)) {
        if self.covers(Instant::now()) {
            count(&mut self.counts());
        }
    }

    pub fn record_error(&self, error: anyhow::Error) {
        let mut counts = self.counts();
        counts.errors += 1;
        counts.first_error.get_or_insert(error);
    }

    pub fn verdict(&self) -> anyhow::Result<()> {
        let Counts { operations, errors, first_error, .. } = &mut *self.counts();
        if let Some(error) = first_error.take() {
            return Err(error.context(format!("the first of {errors} errors")));
        }
        ensure!(
            *operations > 0,
            "no operation finished in time; raise --seconds or lower --in-flight"
        );
        Ok(())
    }
}

impl Counts {
    fn record_waits(&mut self, wait: Duration, count: u64) {
        self.microseconds.saturating_record_n(wait.as_micros() as u64, count);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Measures from 100 to 600 microseconds.
    fn tally() -> (Tally, impl Fn(u64) -> Instant) {
        let origin = Instant::now();
        let at = move |microseconds| origin + Duration::from_micros(microseconds);
        (Tally::new(at(100), Duration::from_micros(500)), at)
    }

    fn summary(tally: &Tally) -> [u64; 5] {
        let Counts { operations, unsent, microseconds, .. } = &*tally.counts();
        [*operations, *unsent, microseconds.len(), microseconds.min(), microseconds.max()]
    }

    #[test]
    fn only_answers_between_the_warm_up_and_the_end_count() {
        let (tally, at) = tally();
        for (sent, answered) in [(0, 99), (70, 100), (199, 599), (599, 600)] {
            tally.record(at(sent), at(answered));
        }
        assert_eq!(summary(&tally), [2, 0, 2, 30, 400]);
    }

    #[test]
    fn an_open_loop_times_all_that_fell_due_whether_answered_late_or_never_sent() {
        let (tally, at) = tally();
        for (due, answered) in [(0, 150), (100, 250), (200, 900)] {
            tally.record_due(at(due), at(answered));
        }
        tally.record_unsent(3..6, |number| at(100 * number));
        assert_eq!(summary(&tally), [2, 3, 5, 100, 700]);
    }

    #[test]
    fn a_huge_backlog_is_counted_in_full() {
        let ((tally, at), backlog) = (tally(), 30_000_000_007);
        tally.record_unsent(0..backlog, |_| at(400));
        assert_eq!(summary(&tally), [0, backlog, backlog, 200, 200]);
    }
}
