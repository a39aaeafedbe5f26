//! When each operation of an open loop is due.
//!
//! One timer serves all the workers, and each of its ticks releases all that has fallen due. An
//! operation's number gives its time, so a backlog of any length is only a count.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::time::{Duration, Instant};
use tokio::sync::Semaphore;

const NANOSECONDS: u128 = 1_000_000_000;

pub struct Schedule {
    origin: Instant,
    rate: u128,
    /// A permit for each operation that is due, and that no worker has taken.
    waiting: Semaphore,
    released: AtomicU64,
    taken: AtomicU64,
    /// The first number that is not to be sent.
    limit: AtomicU64,
}

impl Schedule {
    pub fn new(origin: Instant, rate: usize) -> Self {
        let (released, taken, limit) = (0.into(), 0.into(), u64::MAX.into());
        Self { origin, rate: rate as u128, waiting: Semaphore::new(0), released, taken, limit }
    }

    pub fn due(&self, number: u64) -> Instant {
        let after = (u128::from(number) * NANOSECONDS).div_ceil(self.rate);
        self.origin + Duration::from_nanos(after as u64)
    }

    /// Releases those that are due by `time`, and returns when the next one is.
    fn release(&self, time: Instant) -> Instant {
        let count = ((time - self.origin).as_nanos() * self.rate / NANOSECONDS) as u64 + 1;
        self.waiting.add_permits((count - self.released.swap(count, SeqCst)) as usize);
        self.due(count)
    }

    pub async fn release_until(&self, end: Instant, is_stopped: &AtomicBool) {
        let last = end - Duration::from_nanos(1);
        while !is_stopped.load(SeqCst) {
            let now = Instant::now();
            let next = self.release(now.min(last));
            if now >= end {
                return;
            }
            tokio::time::sleep_until(next.min(end).into()).await;
        }
    }

    /// Waits for an operation, and returns when it was due. `None` ends the worker.
    pub async fn next(&self) -> Option<Instant> {
        self.waiting.acquire().await.ok()?.forget();
        let number = self.taken.fetch_add(1, SeqCst);
        (number < self.limit.load(SeqCst)).then(|| self.due(number))
    }

    /// Ends the workers, and returns the numbers of the operations that none was free for.
    pub fn close(&self, workers: usize) -> Range<u64> {
        // Closing the semaphore would also drop those that a worker has just been woken for.
        let released = self.released.load(SeqCst);
        let limit = released - self.waiting.forget_permits(usize::MAX) as u64;
        self.limit.store(limit, SeqCst);
        self.waiting.add_permits(workers);
        limit..released
    }
}

#[tokio::test]
async fn late_operations_keep_their_times_and_the_rest_are_left_unsent() {
    let origin = Instant::now();
    let at = |microseconds| origin + Duration::from_micros(microseconds);
    let schedule = Schedule::new(origin, 200_000);
    assert_eq!(schedule.release(at(999)), at(1_000));
    assert_eq!(schedule.release(at(1_000)), at(1_005));
    for microseconds in [0, 5, 10] {
        assert_eq!(schedule.next().await, Some(at(microseconds)));
    }
    assert_eq!(schedule.close(1), 3..201);
    assert_eq!(schedule.next().await, None);
}

#[tokio::test]
async fn a_worker_that_was_free_sends_the_last_operation() {
    let origin = Instant::now();
    let schedule = Schedule::new(origin, 3);
    let mut free = std::pin::pin!(schedule.next());
    assert!(futures_util::FutureExt::now_or_never(&mut free).is_none());
    schedule.release(origin);
    assert!(schedule.close(1).is_empty());
    assert_eq!((free.await, schedule.next().await), (Some(origin), None));
}
