//! Hostile hosts, faulty seats and malicious clients. They collude, and remember all that they have seen.

mod front;
mod meddling;
mod rogue;
mod tampering;
mod treason;

pub use front::Front;
pub use rogue::Rogue;

use crate::modules::Keep;
use crate::trace::Trace;
use crate::{Address, Random, Scenario};
use rand::RngExt;
use rand::seq::IteratorRandom;
use splitbft_host::message::Message;
use splitbft_wire::batch::request_digest;
use splitbft_wire::chain::Chain;
use splitbft_wire::history::{History, Served};
use splitbft_wire::link::ToClient;
use splitbft_wire::record::Record;
use splitbft_wire::request::{Purpose, Request};
use splitbft_wire::roster::Rules;
use splitbft_wire::seal::Key;
use splitbft_wire::{Digest, PublicKey, Seat, decode};
use std::collections::BTreeMap;
use std::sync::Arc;

/// A roster's hash, and a seat in it.
type Post = (Digest, Seat);

pub struct Adversary {
    random: Random,
    /// Chance in 1,000 that a hostile host tampers with a message.
    boldness: u32,
    /// Chance in 256 that faulty seats lie about a slot or a request.
    treachery: u8,
    /// One in this many chains that a hostile host serves is old, and one has junk wraps.
    chains_per_lie: u32,
    /// Whether some hosts ignore all that the first user asks.
    pub starving: bool,
    /// Used only where some Execution is faulty.
    secret: Key,
    /// Every faulty keep's boot seed, by its signing key.
    stolen: BTreeMap<PublicKey, Key>,
    fronts: BTreeMap<Digest, Front>,
    /// One for each roster, abandoned ones too.
    chains: Vec<Chain>,
    histories: Vec<History>,
    records: Vec<Arc<Record>>,
    requests: BTreeMap<Digest, Vec<u8>>,
    last_bundle: Option<Request>,
    /// What each hostile host has sent, under any roster, to send again.
    sent: BTreeMap<Address, Vec<Message>>,
    answered: Vec<ToClient>,
}

impl Adversary {
    pub fn new(scenario: &Scenario, secret: Key, mut random: Random) -> Self {
        // If every host tampered often, too little would be committed to check.
        let (boldness, treachery) = match scenario {
            _ if scenario.is_siege() => (random.random_range(1..20), random.random_range(2..16)),
            Scenario { every_host_hostile: true, .. } => (random.random_range(1..40), 24),
            _ => (random.random_range(10..400), 64),
        };
        let starving = !scenario.is_siege() && random.random_bool(0.3);
        let (stolen, fronts, chains, histories, records, requests, sent, answered) =
            Default::default();
        Self {
            random,
            boldness,
            treachery,
            chains_per_lie: if scenario.is_siege() { 60 } else { 4 },
            starving,
            secret,
            last_bundle: None,
            stolen,
            fronts,
            chains,
            histories,
            records,
            requests,
            sent,
            answered,
        }
    }

    pub fn steal(&mut self, keep: &Keep) {
        self.stolen.insert(keep.hello.key, keep.seed);
    }

    pub fn front(&mut self, roster: &Digest) -> Option<&mut Front> {
        self.fronts.get_mut(roster)
    }

    /// `rules` are those of the chain's last roster.
    pub fn overhear_chain(&mut self, chain: &Chain, rules: Rules) {
        if self.fronts.contains_key(&rules.roster) {
            return;
        }
        let last = chain.last();
        self.fronts.insert(last.hash, Front::new(last.roster(), rules, &self.stolen));
        self.chains.push(chain.clone());
        let snapshot = last.step.closing.clone();
        self.histories.push(History { roster: last.hash, snapshot, top: last.start() });
    }

    pub fn overhear(&mut self, roster: &Digest, message: &Message) {
        if let Message::Served(served) = message {
            self.overhear_served(served);
        } else if let Some(front) = self.fronts.get_mut(roster) {
            front.note_message(message);
        }
    }

    pub fn overhear_served(&mut self, served: &Served) {
        match served {
            Served::History(history) => self.histories.push(History::clone(history)),
            Served::Records(records) => self.records.extend(records.iter().cloned()),
            Served::Batches(_) | Served::Leaves(_) => {}
        }
    }

    pub fn overhear_request(&mut self, request: &[u8]) {
        self.requests.insert(request_digest(request), request.to_vec());
        let is_bundle = |it: &Request| matches!(it.header.purpose, Purpose::Bundle { .. });
        self.last_bundle = decode(request).filter(is_bundle).or(self.last_bundle.take());
    }

    /// An old request, to be sent again as if by its user.
    pub fn old_request(&mut self) -> Option<Vec<u8>> {
        self.requests.values().choose(&mut self.random).cloned()
    }

    fn request(&self, digest: &Digest) -> Option<Request> {
        decode(self.requests.get(digest)?)
    }

    fn session_key(&self, request: &Digest) -> Option<PublicKey> {
        Some(self.request(request)?.header.session_key)
    }

    pub fn is_read(&self, request: &Digest) -> bool {
        self.request(request).is_some_and(|it| matches!(it.header.purpose, Purpose::Read { .. }))
    }

    fn dares(&mut self) -> bool {
        self.random.random_ratio(self.boldness, 1000)
    }

    /// What a hostile host sends to a peer in place of `message`.
    pub fn distort(
        &mut self,
        from: Address,
        post: Post,
        to: Seat,
        message: Message,
        trace: &mut Trace,
    ) -> Vec<Message> {
        self.sent.entry(from).or_default().push(message.clone());
        if let Some(forged) = self.betray(post, to, &message, trace) {
            return forged;
        }
        if self.dares() {
            self.tamper(from, message, trace).into_iter().collect()
        } else {
            vec![message]
        }
    }

    /// What a hostile host sends to a user in place of `message`.
    pub fn mislead(&mut self, message: ToClient, trace: &mut Trace) -> Vec<ToClient> {
        let lie = self.lie(&message).inspect(|_| trace.count("lying answers"));
        let message = lie.unwrap_or(message);
        self.answered.push(message.clone());
        if self.dares() { self.tamper_with_answer(message, trace) } else { vec![message] }
    }
}
