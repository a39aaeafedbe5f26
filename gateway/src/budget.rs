//! Counts the memory that requests and unsent responses hold, so that overload is refused.

use crate::failure::Failure;
use crate::limits::{MAX_CONNECTIONS, MEMORY};
use bytes::Bytes;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use tokio::sync::Notify;

/// Bytes that some requests share: those of a connection, of a principal, or all.
pub struct Pool {
    held: AtomicUsize,
    limit: usize,
    refusal: Failure,
}

/// What one connection holds, and how its responses leave.
pub struct Line {
    pool: Pool,
    frames_queued: AtomicUsize,
    frames_sent: AtomicUsize,
    overdraft: Notify,
}

/// Where one request's bytes count.
pub struct Account {
    line: Arc<Line>,
    shared: Vec<Arc<Pool>>,
}

/// Bytes that count until this is dropped.
pub struct Charge {
    account: Arc<Account>,
    bytes: AtomicUsize,
}

struct Unsent {
    data: Bytes,
    charge: Charge,
}

impl Pool {
    pub fn new(limit: usize, refusal: Failure) -> Self {
        Self { held: AtomicUsize::default(), limit, refusal }
    }
}

impl Line {
    pub fn new(pool: Pool) -> Self {
        Self { pool, frames_queued: 0.into(), frames_sent: 0.into(), overdraft: Notify::new() }
    }

    /// Returns once bytes that could not be refused have taken a pool to twice its limit.
    pub async fn overdrawn(&self) {
        self.overdraft.notified().await;
    }

    /// How many frames have been sent, if another is waiting.
    pub fn backlog(&self) -> Option<usize> {
        let sent = self.frames_sent.load(Relaxed);
        (self.frames_queued.load(Relaxed) > sent).then_some(sent)
    }
}

impl Account {
    pub fn new(line: Arc<Line>, shared: Vec<Arc<Pool>>) -> Arc<Self> {
        Arc::new(Self { line, shared })
    }

    fn pools(&self) -> impl Iterator<Item = &Pool> {
        [&self.line.pool].into_iter().chain(self.shared.iter().map(Arc::as_ref))
    }

    pub fn check_room(&self, bytes: usize) -> Result<(), Failure> {
        let full = self.pools().find(|pool| pool.held.load(Relaxed) + bytes > pool.limit);
        full.map_or(Ok(()), |pool| Err(pool.refusal.clone()))
    }

    /// Counts bytes that are already there, whether or not they fit.
    pub fn charge(self: &Arc<Self>, bytes: usize) -> Charge {
        let charge = Charge { account: self.clone(), bytes: AtomicUsize::default() };
        charge.force(bytes);
        charge
    }

    /// The same bytes, which count until they have been written to the socket.
    pub fn track(self: &Arc<Self>, data: Bytes) -> Bytes {
        self.line.frames_queued.fetch_add(1, Relaxed);
        Bytes::from_owner(Unsent { charge: self.charge(data.len()), data })
    }
}

impl Charge {
    pub fn account(&self) -> &Arc<Account> {
        &self.account
    }

    pub fn add(&self, bytes: usize) -> Result<(), Failure> {
        self.account.check_room(bytes)?;
        self.force(bytes);
        Ok(())
    }

    pub fn force(&self, bytes: usize) {
        self.bytes.fetch_add(bytes, Relaxed);
        let mut is_overdrawn = false;
        for pool in self.account.pools() {
            is_overdrawn |= pool.held.fetch_add(bytes, Relaxed) + bytes > 2 * pool.limit;
        }
        // A connection that holds no more than its even part is not the cause.
        let line = &self.account.line;
        if is_overdrawn && line.pool.held.load(Relaxed) > MEMORY / MAX_CONNECTIONS {
            line.overdraft.notify_one();
        }
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        for pool in self.account.pools() {
            pool.held.fetch_sub(*self.bytes.get_mut(), Relaxed);
        }
    }
}

impl AsRef<[u8]> for Unsent {
    fn as_ref(&self) -> &[u8] {
        &self.data
    }
}

impl Drop for Unsent {
    fn drop(&mut self) {
        self.charge.account.line.frames_sent.fetch_add(1, Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use futures_util::FutureExt;

    const MIB: usize = 1 << 20;

    fn account(shared: &[Arc<Pool>]) -> Arc<Account> {
        Account::new(Line::new(Pool::new(2 * MIB, Failure::TooMany(""))).into(), shared.into())
    }

    #[test]
    fn one_connection_is_refused_before_all_are_and_only_a_greedy_one_is_closed() {
        let all = [Arc::new(Pool::new(3 * MIB, Failure::Overloaded("")))];
        let (greedy, modest) = (account(&all).charge(2 * MIB), account(&all).charge(0));
        assert_eq!((greedy.add(1), modest.add(1)), (Err(Failure::TooMany("")), Ok(())));
        let other = account(&all).charge(3 * MIB);
        assert_eq!(modest.add(1), Err(Failure::Overloaded("")));

        let is_closed = |charge: &Charge| charge.account.line.overdrawn().now_or_never().is_some();
        assert!(!is_closed(&other));
        greedy.force(MIB);
        modest.force(1);
        assert!(is_closed(&greedy) && !is_closed(&modest));
        drop((greedy, other));
        assert_eq!(all[0].held.load(Relaxed), 2);
    }

    #[test]
    fn a_frame_counts_until_its_last_part_is_gone() {
        let account = account(&[]);
        let state = || (account.line.pool.held.load(Relaxed), account.line.backlog());
        let rest = account.track(vec![0; 100].into()).split_off(99);
        assert_eq!(state(), (100, Some(0)));
        drop(rest);
        assert_eq!(state(), (0, None));
    }
}
