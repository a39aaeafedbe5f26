//! Single puts and gets: alone, as in the SplitBFT paper, and mixed, as in Troxy's.

use super::{Run, Work, Worker, chance};
use anyhow::{Result, bail, ensure};
use rand::seq::SliceRandom;
use splitbft_client::kv::api::{self, KeyRange, Range, Request, Response};
use std::sync::atomic::{AtomicI64, AtomicUsize, Ordering::Relaxed};

/// The keys of a run, and the value that each is given.
pub struct Keys {
    pub names: Vec<String>,
    pub value: Vec<u8>,
    next: AtomicUsize,
}

impl Keys {
    pub fn new(run: &Run) -> Self {
        let (prefix, count) = (run.scratch().prefix, run.settings.keys.unwrap_or_default());
        // Keys in order would flatter a store that remembers where it last looked.
        let mut indices: Vec<_> = (0..count).collect();
        indices.shuffle(&mut rand::rng());
        Self {
            names: indices.iter().map(|index| format!("{prefix}{index:06}")).collect(),
            value: vec![b'x'; run.settings.value_size.unwrap_or_default()],
            next: 0.into(),
        }
    }

    pub async fn fill(&self, run: &Run) -> Result<()> {
        let puts = self.names.iter().map(|key| api::Put::new(key.as_str(), self.value.as_slice()));
        run.scratch().fill(puts).await
    }

    pub fn any_index(&self) -> usize {
        rand::random_range(0..self.names.len())
    }

    fn in_turn(&self) -> &str {
        &self.names[self.next.fetch_add(1, Relaxed) % self.names.len()]
    }

    /// `newest` is the highest revision acknowledged so far, which a later put must pass.
    async fn put(&self, worker: &Worker, key: &str, newest: &AtomicI64) -> Result<()> {
        let before = newest.load(Relaxed);
        let revision = worker.store.put(key, self.value.as_slice()).await?;
        ensure!(revision > before, "{key} got revision {revision} after {before} was acknowledged");
        newest.fetch_max(revision, Relaxed);
        Ok(())
    }
}

pub struct Put {
    keys: Keys,
    newest: AtomicI64,
}

impl Put {
    pub fn new(run: &Run) -> Self {
        Self { keys: Keys::new(run), newest: 0.into() }
    }
}

impl Work for Put {
    async fn prepare(&mut self, run: &Run) -> Result<()> {
        if run.settings.fill { self.keys.fill(run).await } else { Ok(()) }
    }

    fn operate(&self, worker: &Worker) -> impl Future<Output = Result<()>> + Send {
        self.keys.put(worker, self.keys.in_turn(), &self.newest)
    }
}

pub struct Get(Keys);

impl Get {
    pub fn new(run: &Run) -> Self {
        Self(Keys::new(run))
    }
}

impl Work for Get {
    async fn prepare(&mut self, run: &Run) -> Result<()> {
        self.0.fill(run).await
    }

    async fn operate(&self, worker: &Worker) -> Result<()> {
        let key = self.0.in_turn();
        let found = worker.store.get(key).await?;
        ensure!(found.is_some_and(|kv| kv.value == self.0.value), "{key} lost its value");
        Ok(())
    }
}

pub struct Mix {
    keys: Keys,
    read_percent: usize,
    /// For each key, the revision of its last acknowledged put.
    newest: Vec<AtomicI64>,
}

impl Mix {
    pub fn new(run: &Run) -> Self {
        let keys = Keys::new(run);
        let newest = keys.names.iter().map(|_| 0.into()).collect();
        Self { keys, read_percent: run.settings.read_percent.unwrap_or_default(), newest }
    }
}

impl Work for Mix {
    async fn prepare(&mut self, run: &Run) -> Result<()> {
        self.keys.fill(run).await
    }

    async fn operate(&self, worker: &Worker) -> Result<()> {
        let index = self.keys.any_index();
        let (key, newest) = (self.keys.names[index].as_str(), &self.newest[index]);
        if !chance(self.read_percent) {
            return self.keys.put(worker, key, newest).await;
        }
        let before = newest.load(Relaxed);
        // `Kv::get` would drop the leaf, which only an ordered read has.
        let request = Request::Range(Range::new(KeyRange::key(key))).encode();
        let response = worker.client.query(api::APPLICATION, request).await;
        let response = response.map_err(splitbft_client::kv::Error::from)?;
        worker.tally.note(|counts| {
            counts.reads += 1;
            counts.conflicts += u64::from(response.leaf.is_some());
        });
        let Response::Range(found) = Response::decode(&response.output)? else {
            bail!("the answer for {key} is no range");
        };
        let is_right =
            |kv: &api::KeyValue| kv.value == self.keys.value && kv.mod_revision >= before;
        ensure!(found.kvs.first().is_some_and(is_right), "{key} lost its last value");
        Ok(())
    }
}
