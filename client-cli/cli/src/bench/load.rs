//! The workers of a run.

use super::Workload;
use super::tally::Tally;
use anyhow::ensure;
use splitbft_client::kv::api::{DeleteRange, KeyRange};
use splitbft_client::kv::{self, Kv};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

/// Keeps an operation that fails at once from spinning.
const PAUSE_AFTER_ERROR: Duration = Duration::from_millis(100);
/// Deleting this many keys fits in what one request may write.
const KEYS_PER_DELETE: i64 = 10_000;

/// What the workers share.
pub struct Load {
    pub store: Kv,
    pub keys: Vec<String>,
    pub value: Vec<u8>,
    pub next: AtomicUsize,
    pub is_stopped: AtomicBool,
}

impl Load {
    pub async fn write_keys(self: Arc<Self>) -> Result<(), kv::Error> {
        while !self.is_stopped.load(Relaxed)
            && let Some(key) = self.keys.get(self.next.fetch_add(1, Relaxed))
        {
            self.store.put(key.as_str(), self.value.as_slice()).await?;
        }
        Ok(())
    }

    pub async fn repeat(self: Arc<Self>, workload: Workload, tally: Arc<Tally>) {
        let mut sent = Instant::now();
        while sent < tally.end && !self.is_stopped.load(Relaxed) {
            let outcome = self.operate(workload).await;
            let answered = Instant::now();
            sent = match outcome {
                Ok(()) => {
                    tally.record(sent, answered);
                    answered
                }
                Err(error) => {
                    tally.record_error(error);
                    tokio::time::sleep(PAUSE_AFTER_ERROR).await;
                    Instant::now()
                }
            };
        }
    }

    async fn operate(&self, workload: Workload) -> anyhow::Result<()> {
        let key = self.keys[self.next.fetch_add(1, Relaxed) % self.keys.len()].as_str();
        match workload {
            Workload::Put => {
                self.store.put(key, self.value.as_slice()).await?;
            }
            Workload::Get => {
                let found = self.store.get(key).await?;
                ensure!(found.is_some_and(|kv| kv.value == self.value), "{key} lost its value");
            }
        }
        Ok(())
    }

    pub async fn delete_keys(&self, prefix: &str) -> Result<(), kv::Error> {
        let part =
            DeleteRange { limit: KEYS_PER_DELETE, ..DeleteRange::new(KeyRange::prefix(prefix)) };
        while self.store.delete_range(part.clone()).await?.deleted > 0 {}
        Ok(())
    }
}
