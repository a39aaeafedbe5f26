//! Requests that wait to be executed, in order of arrival.

use super::{ClientId, Millis};
use splitbft_wire::limits::{MAX_BATCH, MAX_BATCH_REQUESTS, SESSION_WINDOW};
use splitbft_wire::{Digest, Seat};
use std::collections::BTreeMap;

/// Past these, requests are dropped, and their clients send them again.
const MAX_REQUESTS: usize = 8192;
const MAX_BYTES: usize = 128 << 20;
const MAX_PER_SOURCE: usize = 2 * SESSION_WINDOW as usize;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Source {
    Client(ClientId),
    Peer(Seat),
    /// A Replace, which must be alone in its batch (R17).
    Owners,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    Queued,
    Proposed,
    /// Handed to Execution, so any further delay is not the primary's fault.
    Committed,
}

pub struct Pending {
    pub digest: Digest,
    pub bytes: Vec<u8>,
    pub stage: Stage,
    /// Everyone who sent it. Each gets the answer, so a copier cannot divert it.
    pub sources: Vec<Source>,
}

impl Pending {
    fn is_replace(&self) -> bool {
        self.sources == [Source::Owners]
    }
}

#[derive(Default)]
pub struct Pool {
    by_arrival: BTreeMap<u64, Pending>,
    by_digest: BTreeMap<Digest, u64>,
    per_source: BTreeMap<Source, usize>,
    arrivals: u64,
    bytes: usize,
    /// The oldest uncommitted request when last looked at, and since when it has been.
    head: Option<(u64, Millis)>,
}

impl Pool {
    pub fn add(&mut self, source: Source, digest: Digest, bytes: Vec<u8>) {
        if self.per_source.get(&source).is_some_and(|count| *count >= MAX_PER_SOURCE) {
            return;
        }
        if let Some(pending) = self.get_mut(&digest) {
            if pending.sources.contains(&source) {
                return;
            }
            pending.sources.push(source);
        } else if source == Source::Owners
            || self.by_arrival.len() < MAX_REQUESTS && self.bytes + bytes.len() <= MAX_BYTES
        {
            self.arrivals += 1;
            self.bytes += bytes.len();
            self.by_digest.insert(digest, self.arrivals);
            let pending = Pending { digest, bytes, stage: Stage::Queued, sources: vec![source] };
            self.by_arrival.insert(self.arrivals, pending);
        } else {
            return;
        }
        *self.per_source.entry(source).or_default() += 1;
    }

    fn get_mut(&mut self, digest: &Digest) -> Option<&mut Pending> {
        self.by_arrival.get_mut(self.by_digest.get(digest)?)
    }

    pub fn remove(&mut self, digest: &Digest) -> Option<Pending> {
        let pending = self.by_arrival.remove(&self.by_digest.remove(digest)?)?;
        self.bytes -= pending.bytes.len();
        for source in &pending.sources {
            match self.per_source.get_mut(source) {
                Some(count) if *count > 1 => *count -= 1,
                _ => drop(self.per_source.remove(source)),
            }
        }
        Some(pending)
    }

    pub fn mark(&mut self, digests: &[Digest], stage: Stage) {
        for digest in digests {
            if let Some(pending) = self.get_mut(digest) {
                pending.stage = stage;
            }
        }
    }

    /// A new view may have dropped any proposal. Ordering one twice does no harm (R14).
    pub fn requeue(&mut self) {
        for pending in
            self.by_arrival.values_mut().filter(|pending| pending.stage == Stage::Proposed)
        {
            pending.stage = Stage::Queued;
        }
    }

    /// The epoch's Replaces are void, and so is all that was proposed after the one that ran.
    pub fn begin_epoch(&mut self) {
        let replaces = self.by_arrival.values().filter(|pending| pending.is_replace());
        for digest in replaces.map(|pending| pending.digest).collect::<Vec<_>>() {
            self.remove(&digest);
        }
        self.requeue();
        self.head = None;
    }

    /// The oldest queued requests, as many as fit in a batch.
    pub fn next_batch(&self) -> impl Iterator<Item = &Pending> {
        let mut queued =
            self.by_arrival.values().filter(|pending| pending.stage == Stage::Queued).peekable();
        let replace = queued.peek().is_some_and(|first| first.is_replace());
        let mut bytes = 0;
        queued.take(if replace { 1 } else { MAX_BATCH_REQUESTS }).take_while(move |pending| {
            bytes += pending.bytes.len();
            bytes <= MAX_BATCH && pending.is_replace() == replace
        })
    }

    /// Since when the same request has been the oldest uncommitted one. It shows a
    /// stalled primary and one that starves a client alike, but not a long queue that moves.
    pub fn stuck_since(&mut self, now: Millis) -> Option<Millis> {
        let oldest = self.by_arrival.iter().find(|(_, pending)| pending.stage != Stage::Committed);
        self.head = oldest.map(|(arrival, _)| {
            self.head.filter(|(head, _)| head == arrival).unwrap_or((*arrival, now))
        });
        self.head.map(|(_, since)| since)
    }
}
