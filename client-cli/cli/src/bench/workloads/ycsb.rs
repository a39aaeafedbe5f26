//! YCSB as Treaty runs it: transactions of ten reads and writes of uniformly chosen keys.

use super::store::Keys;
use super::{Run, Work, Worker, chance};
use anyhow::{Result, ensure};
use futures_util::future::try_join_all;
use splitbft_client::kv::Transaction;
use std::collections::BTreeSet;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

pub struct Ycsb {
    keys: Keys,
    read_percent: usize,
    /// The writes that were committed, with the first of each key.
    written: AtomicUsize,
}

/// The indexes of one transaction's keys.
#[derive(Default)]
struct Steps {
    reads: Vec<usize>,
    writes: BTreeSet<usize>,
}

impl Ycsb {
    pub const STEPS: usize = 10;

    pub fn new(run: &Run) -> Self {
        let (keys, read_percent) = (Keys::new(run), run.settings.read_percent.unwrap_or_default());
        Self { written: keys.names.len().into(), keys, read_percent }
    }

    async fn attempt(&self, txn: Transaction, steps: &Steps) -> Result<()> {
        let Keys { names, value, .. } = &self.keys;
        let mut reads = Vec::new();
        for index in &steps.reads {
            reads.push(txn.get(names[*index].as_str()));
        }
        for (index, found) in steps.reads.iter().zip(try_join_all(reads).await?) {
            ensure!(found.as_ref() == Some(value), "{} lost its value", names[*index]);
        }
        for index in &steps.writes {
            txn.put(names[*index].as_str(), value.as_slice());
        }
        Ok(())
    }
}

impl Work for Ycsb {
    async fn prepare(&mut self, run: &Run) -> Result<()> {
        self.keys.fill(run).await
    }

    async fn operate(&self, worker: &Worker) -> Result<()> {
        let mut steps = Steps::default();
        for _ in 0..Self::STEPS {
            if chance(self.read_percent) {
                steps.reads.push(self.keys.any_index());
            } else {
                steps.writes.insert(self.keys.any_index());
            }
        }
        if worker.transact(|txn| self.attempt(txn, &steps)).await?.is_some() {
            self.written.fetch_add(steps.writes.len(), Relaxed);
        }
        Ok(())
    }

    /// A commit that was lost or repeated, or an attempt that wrote despite a conflict, shows here.
    async fn check(&self, run: &Run) -> Result<()> {
        let (mut versions, written) = (0, self.written.load(Relaxed) as i64);
        let add = |kv: splitbft_client::kv::api::KeyValue| {
            versions += kv.version;
            Ok(())
        };
        run.scratch().scan(true, add).await?;
        ensure!(versions == written, "the keys have had {versions} writes, and not {written}");
        Ok(())
    }
}
