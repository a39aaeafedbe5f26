//! What a run measured.

use hdrhistogram::Histogram;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

/// The operations that were answered from `start` to `end`, and the errors at any time.
pub struct Tally {
    start: Instant,
    pub end: Instant,
    counts: Mutex<Counts>,
}

pub struct Counts {
    pub microseconds: Histogram<u64>,
    pub errors: u64,
    pub first_error: Option<anyhow::Error>,
}

impl Tally {
    pub fn new(start: Instant, length: Duration) -> Self {
        let microseconds = Histogram::new_with_max(u64::MAX / 2, 3).expect("the bounds are valid");
        let counts = Mutex::new(Counts { microseconds, errors: 0, first_error: None });
        Self { start, end: start + length, counts }
    }

    pub fn counts(&self) -> MutexGuard<'_, Counts> {
        self.counts.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn record(&self, sent: Instant, answered: Instant) {
        if (self.start..self.end).contains(&answered) {
            self.counts().microseconds.saturating_record((answered - sent).as_micros() as u64);
        }
    }

    pub fn record_error(&self, error: anyhow::Error) {
        let mut counts = self.counts();
        counts.errors += 1;
        counts.first_error.get_or_insert(error);
    }
}

#[test]
fn only_answers_between_the_warm_up_and_the_end_count() {
    let origin = Instant::now();
    let at = |microseconds| origin + Duration::from_micros(microseconds);
    let tally = Tally::new(at(100), Duration::from_micros(500));
    for (sent, answered) in [(0, 99), (70, 100), (199, 599), (599, 600)] {
        tally.record(at(sent), at(answered));
    }
    let latencies = &tally.counts().microseconds;
    assert_eq!((latencies.len(), latencies.min(), latencies.max()), (2, 30, 400));
}
