//! Counts the memory that requests and unsent responses hold, so that overload is refused.

use crate::failure::Failure;
use crate::limits::{MAX_CONNECTIONS, MEMORY, MEMORY_PER_CONNECTION};
use bytes::Bytes;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use tokio::sync::Notify;

/// The bytes held for all connections.
#[derive(Clone, Default)]
pub struct Budget(Arc<AtomicUsize>);

/// One connection's part of the budget.
pub struct Account {
    budget: Budget,
    held: AtomicUsize,
    frames_queued: AtomicUsize,
    frames_sent: AtomicUsize,
    overdraft: Notify,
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

impl Budget {
    pub fn open_account(&self) -> Arc<Account> {
        let zero = AtomicUsize::default;
        let budget = self.clone();
        Arc::new(Account {
            budget,
            held: zero(),
            frames_queued: zero(),
            frames_sent: zero(),
            overdraft: Notify::new(),
        })
    }
}

impl Account {
    pub fn check_room(&self, bytes: usize) -> Result<(), Failure> {
        if self.held.load(Relaxed) + bytes > MEMORY_PER_CONNECTION {
            Err(Failure::TooMany("requests and unread responses on this connection"))
        } else if self.budget.0.load(Relaxed) + bytes > MEMORY {
            Err(Failure::Overloaded("memory"))
        } else {
            Ok(())
        }
    }

    /// Returns once results that could not be refused have taken this connection far past its part.
    pub async fn overdrawn(&self) {
        self.overdraft.notified().await;
    }

    /// Counts bytes that are already there, whether or not they fit.
    pub fn charge(self: &Arc<Self>, bytes: usize) -> Charge {
        let charge = Charge { account: self.clone(), bytes: AtomicUsize::default() };
        charge.force(bytes);
        charge
    }

    /// The same bytes, which count until they have been written to the socket.
    pub fn track(self: &Arc<Self>, data: Bytes) -> Bytes {
        self.frames_queued.fetch_add(1, Relaxed);
        Bytes::from_owner(Unsent { charge: self.charge(data.len()), data })
    }

    /// How many frames have been sent, if another is waiting.
    pub fn backlog(&self) -> Option<usize> {
        let sent = self.frames_sent.load(Relaxed);
        (self.frames_queued.load(Relaxed) > sent).then_some(sent)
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
        let counters = [&self.bytes, &self.account.held, &self.account.budget.0];
        let [_, own, all] = counters.map(|counter| counter.fetch_add(bytes, Relaxed) + bytes);
        if own > 2 * MEMORY_PER_CONNECTION || (all > 2 * MEMORY && own > MEMORY / MAX_CONNECTIONS) {
            self.account.overdraft.notify_one();
        }
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        for counter in [&self.account.held, &self.account.budget.0] {
            counter.fetch_sub(*self.bytes.get_mut(), Relaxed);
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
        self.charge.account.frames_sent.fetch_add(1, Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_connection_is_refused_before_all_are_and_dropping_makes_room() {
        let budget = Budget::default();
        let full = || budget.open_account().charge(MEMORY_PER_CONNECTION);
        let (greedy, modest) = (full(), budget.open_account().charge(0));
        assert!(matches!(greedy.add(1), Err(Failure::TooMany(_))));
        assert_eq!(modest.add(1), Ok(()));

        let others = [full(), full(), full()];
        assert_eq!(modest.add(1), Err(Failure::Overloaded("memory")));
        drop((greedy, others));
        assert_eq!(budget.0.load(Relaxed), 1);
    }

    #[test]
    fn a_frame_counts_until_its_last_part_is_gone() {
        let account = Budget::default().open_account();
        let rest = account.track(vec![0; 100].into()).split_off(99);
        assert_eq!((account.held.load(Relaxed), account.backlog()), (100, Some(0)));
        drop(rest);
        assert_eq!((account.held.load(Relaxed), account.backlog()), (0, None));
    }
}
