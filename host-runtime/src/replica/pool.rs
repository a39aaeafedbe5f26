//! Requests that wait to be executed, by fair queueing: each address's in order of arrival, and
//! the addresses in turn, by bytes.

use super::{ClientId, Millis};
use crate::event::{client_id, origin};
use splitbft_wire::limits::{MAX_BATCH, MAX_BATCH_REQUESTS, SESSION_WINDOW};
use splitbft_wire::{Digest, Seat};
use std::collections::BTreeMap;

/// Past these, the last in turn are dropped, and their clients send them again.
const MAX_REQUESTS: usize = 8192;
const MAX_BYTES: usize = 128 << 20;
const MAX_PER_SOURCE: usize = 2 * SESSION_WINDOW as usize;
/// A request's share of a batch, beyond its bytes.
const OVERHEAD: usize = MAX_BATCH / MAX_BATCH_REQUESTS;

/// The bytes that its address will have had by then, and then its number by arrival.
type Turn = (u64, u64);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Source {
    Client(ClientId),
    Peer(Seat),
    /// A Replace, which must be alone in its batch (R17).
    Owners,
}

impl Source {
    /// The same for all connections from one address.
    pub fn queue(self) -> Self {
        match self {
            Self::Client(client) => Self::Client(client_id(origin(client), 0)),
            _ => self,
        }
    }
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
    by_turn: BTreeMap<Turn, Pending>,
    by_digest: BTreeMap<Digest, Turn>,
    per_source: BTreeMap<Source, usize>,
    arrivals: u64,
    /// The latest turn that was committed, and each queue's last beyond it.
    served: u64,
    last_turns: BTreeMap<Source, u64>,
    bytes: usize,
    /// The request that is being timed, and since when.
    head: Option<(Digest, Millis)>,
}

impl Pool {
    pub fn add(&mut self, source: Source, digest: Digest, bytes: Vec<u8>) {
        if self.per_source.get(&source).is_some_and(|count| *count >= MAX_PER_SOURCE) {
            return;
        }
        let last =
            self.last_turns.get(&source.queue()).map_or(self.served, |last| self.served.max(*last));
        let mut turn = (last + (bytes.len() + OVERHEAD) as u64, self.arrivals);
        let mut pending = match self.by_digest.get(&digest).copied() {
            Some(known) if self.by_turn[&known].sources.contains(&source) => return,
            // The better turn counts, or a copier could put a request behind its own backlog.
            Some(known) => {
                turn = turn.min(known);
                self.by_turn.remove(&known).expect("each digest has its turn")
            }
            None if source == Source::Owners || self.make_room(turn, bytes.len()) => {
                self.bytes += bytes.len();
                Pending { digest, bytes, stage: Stage::Queued, sources: Vec::new() }
            }
            None => return,
        };
        pending.sources.push(source);
        self.arrivals += 1;
        self.last_turns.insert(source.queue(), turn.0.max(last));
        self.by_digest.insert(digest, turn);
        self.by_turn.insert(turn, pending);
        *self.per_source.entry(source).or_default() += 1;
    }

    fn make_room(&mut self, turn: Turn, bytes: usize) -> bool {
        while self.by_turn.len() >= MAX_REQUESTS || self.bytes + bytes > MAX_BYTES {
            let mut later = self.by_turn.range(turn..).rev().map(|(_, pending)| pending);
            let Some(last) = later.find(|it| it.stage == Stage::Queued && !it.is_replace()) else {
                return false;
            };
            let digest = last.digest;
            self.remove(&digest);
        }
        true
    }

    pub fn count(&self) -> usize {
        self.by_turn.len()
    }

    fn get_mut(&mut self, digest: &Digest) -> Option<&mut Pending> {
        self.by_turn.get_mut(self.by_digest.get(digest)?)
    }

    pub fn remove(&mut self, digest: &Digest) -> Option<Pending> {
        let pending = self.by_turn.remove(&self.by_digest.remove(digest)?)?;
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
        if stage == Stage::Committed {
            let turns = digests.iter().filter_map(|digest| self.by_digest.get(digest));
            self.served = turns.fold(self.served, |served, turn| served.max(turn.0));
            self.last_turns.retain(|_, last| *last > self.served);
        }
    }

    /// A new view may have dropped any proposal. Ordering one twice does no harm (R14).
    pub fn requeue(&mut self) {
        for pending in self.by_turn.values_mut().filter(|pending| pending.stage == Stage::Proposed)
        {
            pending.stage = Stage::Queued;
        }
    }

    /// The epoch's Replaces are void, and so is all that was proposed after the one that ran.
    pub fn begin_epoch(&mut self) {
        let replaces = self.by_turn.values().filter(|pending| pending.is_replace());
        for digest in replaces.map(|pending| pending.digest).collect::<Vec<_>>() {
            self.remove(&digest);
        }
        self.requeue();
        self.head = None;
    }

    /// The first queued requests, as many as fit in a batch.
    pub fn next_batch(&self) -> impl Iterator<Item = &Pending> {
        let mut queued =
            self.by_turn.values().filter(|pending| pending.stage == Stage::Queued).peekable();
        let replace = queued.peek().is_some_and(|first| first.is_replace());
        let mut bytes = 0;
        queued.take(if replace { 1 } else { MAX_BATCH_REQUESTS }).take_while(move |pending| {
            bytes += pending.bytes.len();
            bytes <= MAX_BATCH && pending.is_replace() == replace
        })
    }

    fn timed(&self) -> Option<&Pending> {
        let pending = self.by_turn.get(self.by_digest.get(&self.head?.0)?)?;
        (pending.stage != Stage::Committed).then_some(pending)
    }

    /// Times the first uncommitted request until it is committed, even if others overtake it. That
    /// shows a stalled primary and one that starves a client alike, but not a long queue that moves.
    pub fn stuck_since(&mut self, now: Millis) -> Option<Millis> {
        if self.timed().is_none() {
            let first = self.by_turn.values().find(|pending| pending.stage != Stage::Committed);
            self.head = first.map(|pending| (pending.digest, now));
        }
        self.head.map(|(_, since)| since)
    }

    /// The queued requests that the primary may never have got, beginning with the timed one.
    pub fn overdue(&self) -> impl Iterator<Item = &Pending> {
        let timed = self.timed().filter(|pending| pending.stage == Stage::Queued);
        let others =
            self.next_batch().filter(move |it| timed.is_none_or(|timed| timed.digest != it.digest));
        timed.into_iter().chain(others)
    }
}
