//! The workloads. docs/bench.md says where each departs from the paper that it follows.

mod applications;
mod store;
mod tpcc;
mod ycsb;

pub use applications::{Blockchain, Securities, SupplyChain};
pub use store::{Get, Mix, Put};
pub use tpcc::Tpcc;
pub use ycsb::Ycsb;

use super::Run;
use super::tally::Tally;
use anyhow::Result;
use splitbft_client::Client;
use splitbft_client::kv::{self, Kv, Transaction};
use std::sync::Arc;
use std::time::Instant;

pub trait Work: Send + Sync + 'static {
    async fn prepare(&mut self, run: &Run) -> Result<()>;

    /// Performs one operation, and checks its answer.
    fn operate(&self, worker: &Worker) -> impl Future<Output = Result<()>> + Send;

    /// Judges what a run without errors has left.
    async fn check(&self, _run: &Run) -> Result<()> {
        Ok(())
    }

    /// Runs whatever failed before it.
    async fn clean_up(&self, run: &Run) -> Result<()> {
        run.scratch().delete().await
    }
}

/// What one operation at a time goes through.
pub struct Worker {
    pub client: Client,
    pub store: Kv,
    pub tally: Arc<Tally>,
}

impl Worker {
    /// Repeats a transaction until it commits, and counts the retries. `None` means that the run
    /// ended first, and that nothing was written.
    async fn transact<T, F: Future<Output = Result<T>>>(
        &self,
        body: impl Fn(Transaction) -> F,
    ) -> Result<Option<T>> {
        let mut is_retry = false;
        loop {
            let attempt = |txn| {
                let is_late = is_retry && Instant::now() >= self.tally.end;
                self.tally.note(|counts| counts.conflicts += u64::from(is_retry));
                is_retry = true;
                let attempt = body(txn);
                async move { if is_late { Ok(None) } else { attempt.await.map(Some) } }
            };
            match self.store.transact(attempt).await {
                Err(error) if matches!(error.downcast_ref(), Some(kv::Error::Contended)) => {}
                outcome => return outcome,
            }
        }
    }
}

fn chance(percent: usize) -> bool {
    rand::random_range(0..100) < percent
}
