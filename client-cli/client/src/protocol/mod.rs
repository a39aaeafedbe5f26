//! The client's logic as a state machine with no I/O or clock, so that the simulator runs it.
//!
//! It is not part of this crate's stable interface.

mod flight;
mod following;
mod lines;
mod pacer;
mod panel;
mod session;
mod survey;

pub(crate) use lines::Lines;
pub use lines::Report;
pub use session::Session;

use crate::error::result_of;
use crate::ledger::Replies;
use crate::{Error, LeafPlace, Response, Rollback};
use flight::{Call, Flight};
use pacer::Pacer;
use panel::Panel;
use rand::rngs::ChaCha20Rng;
use rand::{RngExt, SeedableRng};
use splitbft_wire::chain::Chain;
use splitbft_wire::crypto::SigningKey;
use splitbft_wire::limits::{MAX_INPUT, MAX_OPERATIONS, SESSION_WINDOW};
use splitbft_wire::link::{ToClient, ToHost};
use splitbft_wire::operation::{Operation, Outcome};
use splitbft_wire::request::{Answer, Purpose, Reply, SessionId};
use splitbft_wire::roster::{Point, Rules};
use splitbft_wire::{Digest, Seat, encode};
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
/// An encoded operation: the largest input, with its names and idempotency key.
const MAX_OPERATION: usize = MAX_INPUT + 512;
/// An idle session may have been evicted, which would make the next write's outcome unknown.
const SESSION_IDLE: Millis = 60_000;
/// The first and the longest time for which reads are ordered after an unordered one fails.
const READ_PAUSE: (Millis, Millis) = (10, 2000);

pub enum Effect<T> {
    /// An encoded [`ToHost`], for these seats of the chain's last roster.
    Send(Vec<Seat>, bytes::Bytes),
    Finish(T, Result<Response, Error>),
    /// Ask every node for its chain, and give each result to [`Protocol::on_chain`].
    FetchChain,
}

struct Open {
    session: Arc<Session>,
    id: SessionId,
    next_number: u64,
    last_ordered: Millis,
}

/// `T` names a call to whoever waits for it.
pub struct Protocol<T> {
    lines: Lines,
    /// Those of the current line's last roster.
    rules: Rules,
    fetches: Pacer,
    /// What every call fails with, once the cluster is known to be rolled back.
    rollback: Option<Rollback>,
    principal: SigningKey,
    random: ChaCha20Rng,
    open: Option<Open>,
    survey: Option<Survey>,
    ordered: VecDeque<Call<T>>,
    reads: VecDeque<Call<T>>,
    flights: BTreeMap<Digest, Flight<T>>,
    panel: Panel,
    read_pause: Millis,
    reads_resume: Millis,
    effects: Vec<Effect<T>>,
}

impl<T> Protocol<T> {
    /// `chain` must hold `point`. `seed` must be fresh and secret: session keys and nonces come from it.
    pub fn new(chain: Chain, point: Option<Point>, principal: &[u8; 32], seed: [u8; 32]) -> Self {
        Self {
            rules: chain.last().roster().rules(),
            lines: Lines::new(chain, point),
            fetches: Pacer::default(),
            rollback: None,
            principal: SigningKey::from_seed(principal),
            random: ChaCha20Rng::from_seed(seed),
            open: None,
            survey: None,
            ordered: VecDeque::new(),
            reads: VecDeque::new(),
            flights: BTreeMap::new(),
            panel: Panel::default(),
            read_pause: READ_PAUSE.0,
            reads_resume: 0,
            effects: Vec::new(),
        }
    }

    pub fn is_busy(&self) -> bool {
        self.is_waiting() || self.fetches.is_wanted()
    }

    fn is_waiting(&self) -> bool {
        !(self.flights.is_empty() && self.ordered.is_empty() && self.reads.is_empty())
    }

    /// With `replies`, even a read is ordered, and its reply is saved there.
    pub fn submit(
        &mut self,
        token: T,
        operation: Operation,
        replies: Option<Replies>,
        deadline: Millis,
    ) {
        let size = borsh::object_length(&operation).unwrap_or(usize::MAX);
        if let Some(rollback) = self.rollback {
            self.effects.push(Effect::Finish(token, Err(Error::Rollback(rollback))));
        } else if size > MAX_OPERATION {
            self.effects.push(Effect::Finish(token, Err(Error::TooLarge)));
        } else {
            let call = Call { token: Some(token), operation, replies, size, deadline };
            if call.is_query() { &mut self.reads } else { &mut self.ordered }.push_back(call);
        }
    }

    /// Call this after a burst of inputs, so that calls which came together share a bundle.
    pub fn take_effects(&mut self, now: Millis) -> Vec<Effect<T>> {
        self.keep_up(now);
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
        if self.fetches.is_due(now, self.is_waiting()) && self.rollback.is_none() {
            self.effects.push(Effect::FetchChain);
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
        match Session::new(self.lines.current().last().roster(), &self.random.random()) {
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
        let mut flight = Flight::new(now, session, purpose, frame.clone(), calls);
        if !flight.is_read() {
            self.panel.dissolve();
        }
        flight.reserve = self.panel.reserve();
        flight.is_open_race = flight.reserve.is_none();
        let is_asked = |seat: &Seat| flight.reserve.iter().all(|it| !it.seats.contains(seat));
        self.effects.push(Effect::Send(self.rules.seats().filter(is_asked).collect(), frame));
        self.flights.insert(digest, flight);
    }

    /// Sends a host whose channel has just opened what it has not answered.
    pub fn on_connected(&mut self, seat: Seat) {
        let unanswered = self.flights.values().filter(|flight| !flight.has_heard(seat));
        self.effects
            .extend(unanswered.map(|flight| Effect::Send(vec![seat], flight.frame.clone())));
    }

    /// Takes a message from the host that holds `seat` in the chain's last roster.
    pub fn on_message(&mut self, now: Millis, seat: Seat, message: &ToClient) {
        self.keep_up(now);
        if usize::from(seat) >= self.rules.replicas {
            return;
        }
        match message {
            ToClient::Answer(answer) => self.on_answer(now, answer),
            ToClient::NoAnswer(request) => self.on_no_answer(now, seat, request),
            ToClient::Status(host) => {
                self.on_mention(&host.roster);
                if let Some(survey) = &mut self.survey {
                    survey.note(seat, host.executed);
                }
            }
            // What it was sent while it was behind may be gone.
            ToClient::Roster(roster) if *roster == self.rules.roster => self.on_connected(seat),
            ToClient::Roster(roster) => self.on_mention(roster),
            ToClient::Changed(_) | ToClient::Ledger(_) => {}
        }
    }

    fn on_answer(&mut self, now: Millis, answer: &Answer) {
        self.on_mention(&answer.header.roster);
        let digest = answer.header.request;
        let Some(flight) = self.flights.get_mut(&digest) else { return };
        match flight.count(now, answer, self.rules.quorum) {
            Some(reply) => self.settle(now, &digest, reply),
            None => self.rescue_read(now, &digest),
        }
    }

    fn on_no_answer(&mut self, now: Millis, seat: Seat, request: &Digest) {
        if let Some(flight) = self.flights.get_mut(request) {
            flight.decline(now, seat);
            self.rescue_read(now, request);
        }
    }

    /// Sends a read in trouble to the seats that it spared, or orders it if it is hopeless (R15).
    fn rescue_read(&mut self, now: Millis, digest: &Digest) {
        let Some(flight) = self.flights.get_mut(digest) else { return };
        if let Some(seats) = flight.call_reserve(now) {
            self.effects.push(Effect::Send(seats, flight.frame.clone()));
            self.panel.dissolve();
        }
        if flight.is_hopeless_read(now, &self.rules)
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
        self.fetches.on_reply();
        let mut again = Vec::new();
        match reply {
            Reply::Opened(id) => {
                self.open =
                    Some(Open { session: flight.session, id, next_number: 0, last_ordered: now });
            }
            Reply::Denied => {
                self.open.take_if(|open| open.session.is(&flight.session));
                self.fail(flight.calls, &Error::Denied);
                self.fail_queued(&Error::Denied);
            }
            Reply::Outcomes { height, outcomes, leaf } if outcomes.len() == flight.calls.len() => {
                self.lines.advance(height);
                let is_still = flight.is_read() && self.panel.note_height(height);
                if is_still && flight.is_open_race {
                    let (reserve, taken) = flight.losers(&self.rules);
                    self.panel.elect(reserve, taken);
                }
                if let Some(ticket) = &leaf {
                    flight.record(self.chain().cluster_id(), ticket, &outcomes);
                }
                let place = leaf.map(|ticket| LeafPlace { ticket: ticket.into() });
                for (mut call, outcome) in flight.calls.into_iter().zip(outcomes) {
                    let respond = |output| Response { output, height, leaf: place.clone() };
                    match outcome {
                        Outcome::Deferred => again.push(call),
                        _ => self.effects.extend(call.finish(result_of(outcome).map(respond))),
                    }
                }
            }
            Reply::Unknown | Reply::Outcomes { .. } => {
                self.open.take_if(|open| open.session.is(&flight.session));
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
        let calls = self.ordered.drain(..).chain(self.reads.drain(..)).collect();
        self.fail(calls, error);
    }

    fn fail(&mut self, calls: Vec<Call<T>>, error: &Error) {
        let finish = |mut call: Call<T>| call.finish(Err(error.clone()));
        self.effects.extend(calls.into_iter().filter_map(finish));
    }

    /// Ends calls that are past their deadline, and sends unanswered requests again.
    pub fn tick(&mut self, now: Millis) {
        self.keep_up(now);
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
            self.rescue_read(now, &digest);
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
        bytes += call.size;
        if count > 0 && bytes > MAX_INPUT {
            break;
        }
        count += 1;
    }
    let worthwhile = count >= WORTHWHILE_CALLS || bytes >= WORTHWHILE_BYTES;
    (in_flight < EAGER_REQUESTS || worthwhile).then(|| queue.drain(..count).collect())
}
