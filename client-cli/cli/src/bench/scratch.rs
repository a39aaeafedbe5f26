//! The part of the store that a run has to itself.

use anyhow::{Context, ensure};
use futures_util::{StreamExt, stream};
use splitbft_client::Client;
use splitbft_client::kv::Kv;
use splitbft_client::kv::api::limits::MAX_TXN_OPERATIONS;
use splitbft_client::kv::api::{DeleteRange, KeyRange, KeyValue, Operation, Put, Range, Txn};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// Deleting this many keys fits in what one request may write.
const KEYS_PER_DELETE: i64 = 10_000;
/// A transaction that has this much takes no more. With the largest value, it still fits a request.
const FILL_BYTES: usize = 256 * 1024;
const FILLS_AT_ONCE: usize = 32;

pub struct Scratch {
    store: Kv,
    pub prefix: String,
    is_stopped: Arc<AtomicBool>,
}

impl Scratch {
    pub fn new(client: &Client, name: &str, is_stopped: Arc<AtomicBool>) -> Self {
        Self { store: Kv::new(client.clone()), prefix: format!("{name}/"), is_stopped }
    }

    /// Writes many keys to a transaction, so that its speed does not depend on `--in-flight`.
    pub async fn fill(&self, mut puts: impl Iterator<Item = Put>) -> anyhow::Result<()> {
        let has_failed = AtomicBool::new(false);
        let transactions = std::iter::from_fn(|| {
            let (mut success, mut bytes) = (Vec::new(), 0);
            while success.len() < MAX_TXN_OPERATIONS
                && bytes < FILL_BYTES
                && let Some(put) = puts.next()
            {
                bytes += put.value.len();
                success.push(Operation::Put(put));
            }
            let is_over = self.is_stopped.load(Relaxed) || has_failed.load(Relaxed);
            (!success.is_empty() && !is_over).then(|| Txn { success, ..Txn::default() })
        });
        let mut written =
            stream::iter(transactions).map(|txn| self.store.txn(txn)).buffered(FILLS_AT_ONCE);
        // Even after a failure, what is under way must land before the keys are deleted.
        let mut outcome = Ok(());
        while let Some(result) = written.next().await {
            has_failed.fetch_or(result.is_err(), Relaxed);
            outcome = outcome.and(result.map(drop));
        }
        outcome.context("could not write the keys before the run")
    }

    /// Visits every key at one revision.
    pub async fn scan(
        &self,
        keys_only: bool,
        mut visit: impl FnMut(KeyValue) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        let mut listing = self.store.list(Range { keys_only, ..Range::new(self.all()) });
        while let Some(page) = listing.next().await? {
            ensure!(!self.is_stopped.load(Relaxed), "interrupted");
            page.kvs.into_iter().try_for_each(&mut visit)?;
        }
        Ok(())
    }

    pub async fn delete(&self) -> anyhow::Result<()> {
        let part = DeleteRange { limit: KEYS_PER_DELETE, ..DeleteRange::new(self.all()) };
        while self.store.delete_range(part.clone()).await?.deleted > 0 {}
        Ok(())
    }

    fn all(&self) -> KeyRange {
        KeyRange::prefix(self.prefix.as_str())
    }
}
