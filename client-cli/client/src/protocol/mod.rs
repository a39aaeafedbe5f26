//! The client's logic as a state machine with no I/O or clock, so that the simulator runs it.
//!
//! It is not part of this crate's stable interface.

mod flight;
mod session;
mod survey;

pub use session::Session;

use crate::{Error, Response};
use flight::{Call, Flight};
use rand::rngs::ChaCha20Rng;
use rand::{RngExt, SeedableRng};
use splitbft_wire::crypto::SigningKey;
use splitbft_wire::limits::{MAX_APPLICATION_NAME, MAX_INPUT, MAX_OPERATIONS, SESSION_WINDOW};
use splitbft_wire::link::ToHost;
use splitbft_wire::request::{Answer, Operation, Outcome, Purpose, Reply, SessionId};
use splitbft_wire::roster::{Roster, Rules};
use splitbft_wire::{Digest, Height, Seat, encode};
use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use survey::Survey;

pub type Millis = u64;

/// How often the driver must call [`Protocol::tick`] while [`Protocol::is_busy`].
pub const TICK: Millis = 20;
/// Requests in flight whatever their size. Later calls wait, and so share a bundle.
const EAGER_REQUESTS: usize = 2;
const MAX_REQUESTS: usize = 8;
/// A bundle of this many calls or bytes is worth sending without waiting.
const WORTHWHILE_CALLS: usize = 1024;
const WORTHWHILE_BYTES: usize = 128 * 1024;
/// An idle session may have been evicted, which would make the next write's outcome unknown.
const SESSION_IDLE: Millis = 60_000;
/// The first and the longest time for which reads are ordered after an unordered one fails.
const READ_PAUSE: (Millis, Millis) = (10, 2000);

pub enum Effect<T> {
    /// An encoded [`ToHost`], for the seats listed.
    Send(Vec<Seat>, bytes::Bytes),
    Finish(T, Result<Response, Error>),
}

struct Open {
    session: Arc<Session>,
    id: SessionId,
    next_number: u64,
    last_ordered: Millis,
}

/// `T` names a call to whoever waits for it.
pub struct Protocol<T> {
    roster: Roster,
    rules: Rules,
    principal: SigningKey,
    random: ChaCha20Rng,
    open: Option<Open>,
    survey: Option<Survey>,
    ordered: VecDeque<Call<T>>,
    reads: VecDeque<Call<T>>,
    flights: BTreeMap<Digest, Flight<T>>,
    read_pause: Millis,
    reads_resume: Millis,
    effects: Vec<Effect<T>>,
}

impl<T> Protocol<T> {
    /// `seed` must be fresh and secret: session keys and nonces come from it.
    pub fn new(roster: Roster, rules: Rules, principal: &[u8; 32], seed: [u8; 32]) -> Self {
        Self {
            roster,
            rules,
            principal: SigningKey::from_seed(principal),
            random: ChaCha20Rng::from_seed(seed),
            open: None,
            survey: None,
            ordered: VecDeque::new(),
            reads: VecDeque::new(),
            flights: BTreeMap::new(),
            read_pause: READ_PAUSE.0,
            reads_resume: 0,
            effects: Vec::new(),
        }
    }

    pub fn is_busy(&self) -> bool {
        !(self.flights.is_empty() && self.ordered.is_empty() && self.reads.is_empty())
    }

    pub fn submit(&mut self, token: T, operation: Operation, deadline: Millis) {
        let (Operation::Execute { application, input } | Operation::Query { application, input }) =
            &operation;
        if application.len() > MAX_APPLICATION_NAME {
            self.effects.push(Effect::Finish(token, Err(Error::NoSuchApplication)));
        } else if input.len() > MAX_INPUT {
            self.effects.push(Effect::Finish(token, Err(Error::TooLarge)));
        } else {
            let call = Call { token: Some(token), operation, deadline };
            if call.is_query() { &mut self.reads } else { &mut self.ordered }.push_back(call);
        }
    }

    /// Call this after a burst of inputs, so that calls which came together share a bundle.
    pub fn take_effects(&mut self, now: Millis) -> Vec<Effect<T>> {
        if now < self.reads_resume {
            self.ordered.append(&mut self.reads);
        }
        if !self.ordered.is_empty() && self.flights.is_empty() {
            self.open.take_if(|open| now - open.last_ordered > SESSION_IDLE);
        }
        if self.open.is_some() {
            while self.send_bundle(now).is_some() {}
            while self.send_read(now).is_some() {}
        } else if !(self.ordered.is_empty() && self.reads.is_empty()) {
            self.send_open(now);
        }
        std::mem::take(&mut self.effects)
    }

    fn send_open(&mut self, now: Millis) {
        if self.flights.values().any(|flight| matches!(flight.purpose, Purpose::Open { .. })) {
            return;
        }
        let survey = self.survey.get_or_insert_default();
        let Some(seen) = survey.height(&self.rules) else {
            let unheard = survey.seats_to_ask(now, &self.rules);
            let ask = |seats| Effect::Send(seats, encode(&ToHost::Status).into());
            return self.effects.extend(unheard.map(ask));
        };
        self.survey = None;
        match Session::new(&self.roster, &self.random.random()) {
            Some(session) => {
                let purpose = Purpose::Open { principal: self.principal.public(), seen };
                self.launch(now, session.into(), purpose, Vec::new());
            }
            None => self.fail_queued(&Error::Trust("its roster holds a key of small order".into())),
        }
    }

    fn send_bundle(&mut self, now: Millis) -> Option<()> {
        let open = self.open.as_mut()?;
        let numbers = || self.flights.values().filter_map(|flight| flight.number_in(&open.id));
        let (number, floor) = (open.next_number, numbers().min().unwrap_or(open.next_number));
        (number - floor < SESSION_WINDOW).then_some(())?;
        let calls = next_calls(&mut self.ordered, numbers().count())?;
        open.next_number += 1;
        open.last_ordered = now;
        let (session, purpose) =
            (open.session.clone(), Purpose::Bundle { session: open.id, number, floor });
        self.launch(now, session, purpose, calls);
        Some(())
    }

    fn send_read(&mut self, now: Millis) -> Option<()> {
        let open = self.open.as_ref()?;
        let calls = next_calls(
            &mut self.reads,
            self.flights.values().filter(|flight| flight.is_read()).count(),
        )?;
        let purpose = Purpose::Read { session: open.id, nonce: self.random.random() };
        self.launch(now, open.session.clone(), purpose, calls);
        Some(())
    }

    fn launch(
        &mut self,
        now: Millis,
        session: Arc<Session>,
        purpose: Purpose,
        calls: Vec<Call<T>>,
    ) {
        let operations: Vec<&Operation> = calls.iter().map(|call| &call.operation).collect();
        let request = session.request(&self.principal, purpose, &operations);
        let digest = splitbft_wire::batch::request_digest(&request);
        let frame = bytes::Bytes::from(encode(&ToHost::Request(request)));
        self.effects.push(Effect::Send(self.rules.seats().collect(), frame.clone()));
        self.flights.insert(digest, Flight::new(now, session, purpose, frame, calls));
    }

    /// Sends a host whose channel has just opened what it has not answered.
    pub fn on_connected(&mut self, seat: Seat) {
        let unanswered = self.flights.values().filter(|flight| !flight.has_heard(seat));
        self.effects
            .extend(unanswered.map(|flight| Effect::Send(vec![seat], flight.frame.clone())));
    }

    pub fn on_height(&mut self, seat: Seat, height: Height) {
        if let Some(survey) = &mut self.survey {
            survey.note(seat, height);
        }
    }

    pub fn on_answer(&mut self, now: Millis, answer: &Answer) {
        let digest = answer.header.request;
        let Some(flight) = self.flights.get_mut(&digest) else { return };
        match flight.count(now, answer, self.rules.quorum) {
            Some(reply) => self.settle(now, &digest, reply),
            None => self.order_read_if_hopeless(now, &digest),
        }
    }

    pub fn on_no_answer(&mut self, now: Millis, seat: Seat, request: &Digest) {
        if let Some(flight) = self.flights.get_mut(request) {
            flight.decline(now, seat);
            self.order_read_if_hopeless(now, request);
        }
    }

    /// R15.
    fn order_read_if_hopeless(&mut self, now: Millis, digest: &Digest) {
        if self.flights.get(digest).is_some_and(|flight| flight.is_hopeless_read(now, &self.rules))
            && let Some(flight) = self.flights.remove(digest)
        {
            self.ordered.extend(flight.calls.into_iter().filter(Call::is_waiting));
            self.reads_resume = now + self.read_pause;
            self.read_pause = (self.read_pause * 2).min(READ_PAUSE.1);
        }
    }

    /// Acts on a reply that a quorum has given.
    fn settle(&mut self, now: Millis, digest: &Digest, reply: Reply) {
        let Some(flight) = self.flights.remove(digest) else { return };
        if flight.is_read() {
            self.read_pause = (self.read_pause / 2).max(READ_PAUSE.0);
        }
        let mut again = Vec::new();
        match reply {
            Reply::Opened(id) => {
                self.open =
                    Some(Open { session: flight.session, id, next_number: 0, last_ordered: now });
            }
            Reply::Denied => self.fail_queued(&Error::Denied),
            Reply::Outcomes { height, outcomes } if outcomes.len() == flight.calls.len() => {
                for (mut call, outcome) in flight.calls.into_iter().zip(outcomes) {
                    let result = match outcome {
                        Outcome::Deferred => {
                            again.push(call);
                            continue;
                        }
                        Outcome::Done(output) => Ok(Response { output, height }),
                        Outcome::Refused(output) => Err(Error::Refused(output)),
                        Outcome::NoSuchApplication => Err(Error::NoSuchApplication),
                        Outcome::OverQuota => Err(Error::OverQuota),
                        Outcome::TooLarge => Err(Error::TooLarge),
                        Outcome::Failed => Err(Error::Failed),
                    };
                    self.effects.extend(call.finish(result));
                }
            }
            Reply::Unknown | Reply::Outcomes { .. } => {
                self.open.take_if(|open| Arc::ptr_eq(&open.session, &flight.session));
                let lost =
                    Error::OutcomeUnknown("the cluster no longer has this session's reply".into());
                for mut call in flight.calls {
                    // R14: only what changes nothing is sent again.
                    if call.is_query() {
                        again.push(call);
                    } else {
                        self.effects.extend(call.finish(Err(lost.clone())));
                    }
                }
            }
        }
        for call in again.into_iter().rev().filter(Call::is_waiting) {
            if call.is_query() { &mut self.reads } else { &mut self.ordered }.push_front(call);
        }
    }

    fn fail_queued(&mut self, error: &Error) {
        let calls = self.ordered.drain(..).chain(self.reads.drain(..));
        self.effects.extend(calls.filter_map(|mut call| call.finish(Err(error.clone()))));
    }

    /// Ends calls that are past their deadline, and sends unanswered requests again.
    pub fn tick(&mut self, now: Millis) {
        let Rules { quorum, replicas, .. } = self.rules;
        let cause = || {
            format!(
                "{quorum} of the {replicas} replicas must answer alike, and in time they did not"
            )
        };
        let queued = self.ordered.iter_mut().chain(&mut self.reads).map(|call| (call, false));
        let sent =
            self.flights.values_mut().flat_map(|flight| &mut flight.calls).map(|call| (call, true));
        for (call, sent) in
            queued.chain(sent).filter(|(call, _)| call.deadline <= now && call.is_waiting())
        {
            let error =
                if sent && !call.is_query() { Error::OutcomeUnknown } else { Error::Unavailable };
            self.effects.extend(call.finish(Err(error(cause()))));
        }
        self.ordered.retain(Call::is_waiting);
        self.reads.retain(Call::is_waiting);
        let needs_session = !(self.ordered.is_empty() && self.reads.is_empty());
        self.survey.take_if(|_| !needs_session);
        self.flights.retain(|_, flight| match flight.purpose {
            Purpose::Open { .. } => needs_session,
            _ => flight.calls.iter().any(Call::is_waiting),
        });

        for digest in self.flights.keys().copied().collect::<Vec<_>>() {
            self.order_read_if_hopeless(now, &digest);
        }
        for flight in self.flights.values_mut() {
            if flight.is_time_to_repeat(now) {
                let unheard = self.rules.seats().filter(|seat| !flight.has_heard(*seat));
                self.effects.push(Effect::Send(unheard.collect(), flight.frame.clone()));
            }
        }
    }
}

/// Takes the next request's calls, unless they should wait for one of those `in_flight`.
fn next_calls<T>(queue: &mut VecDeque<Call<T>>, in_flight: usize) -> Option<Vec<Call<T>>> {
    if queue.is_empty() || in_flight >= MAX_REQUESTS {
        return None;
    }
    let (mut count, mut bytes) = (0, 0);
    for call in queue.iter().take(MAX_OPERATIONS) {
        bytes += call.size();
        if count > 0 && bytes > MAX_INPUT {
            break;
        }
        count += 1;
    }
    let worthwhile = count >= WORTHWHILE_CALLS || bytes >= WORTHWHILE_BYTES;
    (in_flight < EAGER_REQUESTS || worthwhile).then(|| queue.drain(..count).collect())
}
