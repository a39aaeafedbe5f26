//! One request in flight, and the count of its answers.

use super::panel::Reserve;
use super::{Effect, Millis, Session};
use crate::ledger::{Replies, SavedReply};
use crate::{Error, Response};
use bytes::Bytes;
use splitbft_wire::ledger::LeafTicket;
use splitbft_wire::operation::{Operation, Outcome};
use splitbft_wire::request::{Answer, Purpose, Reply, SessionId};
use splitbft_wire::roster::Rules;
use splitbft_wire::{Digest, Height, Seat, decode};
use std::collections::BTreeSet;
use std::sync::Arc;

/// The first and the longest wait before a request is sent again, byte for byte (R14).
const REPEAT_AFTER: (Millis, Millis) = (500, 2000);
/// Once a quorum has disagreed, a read waits as long again for the last seats, and at least this.
const READ_STRAGGLERS: Millis = 10;
const READ_TIMEOUT: Millis = 500;

pub struct Call<T> {
    /// `None` once the caller has its result.
    pub token: Option<T>,
    pub operation: Operation,
    pub replies: Option<Replies>,
    /// The operation's length when encoded.
    pub size: usize,
    pub deadline: Millis,
}

impl<T> Call<T> {
    pub fn is_query(&self) -> bool {
        let Operation { action, idempotency_key, .. } = &self.operation;
        action.is_read_only() && idempotency_key.is_none() && self.replies.is_none()
    }

    pub fn is_waiting(&self) -> bool {
        self.token.is_some()
    }

    pub fn finish(&mut self, result: Result<Response, Error>) -> Option<Effect<T>> {
        Some(Effect::Finish(self.token.take()?, result))
    }
}

/// One version of the reply, and the seats that gave it last.
struct Candidate {
    /// Part of the match for reads alone: an ordered request may be answered again later.
    height: Option<Height>,
    reply: Vec<u8>,
    seats: BTreeSet<Seat>,
}

pub struct Flight<T> {
    pub session: Arc<Session>,
    pub purpose: Purpose,
    pub frame: Bytes,
    pub calls: Vec<Call<T>>,
    pub reserve: Option<Reserve>,
    /// Whether every seat got it at once.
    pub is_open_race: bool,
    heard: BTreeSet<Seat>,
    candidates: Vec<Candidate>,
    sent: Millis,
    last_heard: Millis,
    /// The least wait for the last seats of a read.
    straggling: Millis,
    repeat_after: Millis,
}

impl<T> Flight<T> {
    pub fn new(
        now: Millis,
        session: Arc<Session>,
        purpose: Purpose,
        frame: Bytes,
        calls: Vec<Call<T>>,
    ) -> Self {
        let (heard, candidates) = Default::default();
        Self {
            session,
            purpose,
            frame,
            calls,
            reserve: None,
            is_open_race: true,
            heard,
            candidates,
            sent: now,
            last_heard: now,
            straggling: READ_STRAGGLERS,
            repeat_after: REPEAT_AFTER.0,
        }
    }

    /// The same bytes in flight, with no answer counted: no quorum spans two rosters (R1).
    pub fn recounted(self, now: Millis, session: Arc<Session>) -> Self {
        Self::new(now, session, self.purpose, self.frame, self.calls)
    }

    pub fn is_read(&self) -> bool {
        matches!(self.purpose, Purpose::Read { .. })
    }

    pub fn number_in(&self, id: &SessionId) -> Option<u64> {
        match self.purpose {
            Purpose::Bundle { session, number, .. } if session == *id => Some(number),
            _ => None,
        }
    }

    /// While seats disagree on an ordered request, all are asked again: one may stop lying.
    pub fn has_heard(&self, seat: Seat) -> bool {
        self.heard.contains(&seat) && (self.is_read() || self.candidates.len() < 2)
    }

    /// A host can always withhold its own seat's answer, so its word is enough for this.
    pub fn decline(&mut self, now: Millis, seat: Seat) {
        if self.is_read() && self.heard.insert(seat) {
            self.last_heard = now;
        }
    }

    /// Counts each seat once, and returns the reply when `quorum` of them match (R13, R15).
    pub fn count(&mut self, now: Millis, answer: &Answer, quorum: usize) -> Option<Reply> {
        if self.has_heard(answer.header.seat) {
            return None;
        }
        let reply = self.session.unseal(answer)?;
        self.heard.insert(answer.header.seat);
        self.last_heard = now;
        self.candidates.retain_mut(|known| {
            known.seats.remove(&answer.header.seat);
            !known.seats.is_empty()
        });
        let height = self.is_read().then_some(answer.header.height);
        let known =
            self.candidates.iter().position(|known| known.height == height && known.reply == reply);
        let index = known.unwrap_or_else(|| {
            self.candidates.push(Candidate { height, reply, seats: BTreeSet::new() });
            self.candidates.len() - 1
        });
        let candidate = &mut self.candidates[index];
        candidate.seats.insert(answer.header.seat);
        (candidate.seats.len() >= quorum).then(|| decode(&candidate.reply))?
    }

    /// Saves the replies of the calls that want theirs, one outcome for each call.
    pub fn record(&self, cluster_id: Digest, ticket: &LeafTicket, outcomes: &[Outcome]) {
        if self.calls.iter().all(|call| call.replies.is_none()) {
            return;
        }
        let bundle: Vec<_> = self.calls.iter().map(|call| &call.operation).zip(outcomes).collect();
        let open = SavedReply::opener(cluster_id, ticket, &bundle);
        for (position, call) in self.calls.iter().enumerate() {
            if let Some(replies) = &call.replies
                && outcomes[position] != Outcome::Deferred
            {
                replies.push(open(position));
            }
        }
    }

    /// The seats of the reply that most have given.
    fn leading(&self) -> Option<&BTreeSet<Seat>> {
        self.candidates.iter().map(|candidate| &candidate.seats).max_by_key(|seats| seats.len())
    }

    /// The other seats, and how long these took.
    pub fn losers(&self, rules: &Rules) -> (Vec<Seat>, Millis) {
        let lost = |seat: &Seat| self.leading().is_none_or(|seats| !seats.contains(seat));
        (rules.seats().filter(lost).collect(), self.last_heard.saturating_sub(self.sent))
    }

    /// The seats that were spared a read, once those that got it disagree, decline or are late.
    pub fn call_reserve(&mut self, now: Millis) -> Option<Vec<Seat>> {
        let is_split = self.leading().map_or(0, BTreeSet::len) < self.heard.len();
        let is_needed = |reserve: &mut Reserve| is_split || now - self.sent > reserve.patience;
        let reserve = self.reserve.take_if(is_needed)?;
        // They are the slower seats, and start only now.
        self.straggling = self.straggling.max(reserve.patience);
        Some(reserve.seats)
    }

    pub fn is_hopeless_read(&self, now: Millis, rules: &Rules) -> bool {
        let best = self.leading().map_or(0, BTreeSet::len);
        let taken = self.last_heard.saturating_sub(self.sent);
        let patience = if self.heard.len() >= rules.quorum {
            READ_TIMEOUT.min(taken + taken.max(self.straggling))
        } else {
            READ_TIMEOUT
        };
        self.is_read()
            && (best + rules.replicas - self.heard.len() < rules.quorum
                || now - self.sent >= patience)
    }

    pub fn is_time_to_repeat(&mut self, now: Millis) -> bool {
        let due = now - self.sent >= self.repeat_after;
        if due {
            self.sent = now;
            self.repeat_after = (self.repeat_after * 2).min(REPEAT_AFTER.1);
        }
        due
    }
}
