//! Hostile hosts and traitors. They collude, and remember all that they have seen.

mod meddling;
mod tampering;
mod treason;

use crate::modules::Keep;
use crate::trace::Trace;
use crate::{Address, Random, Scenario};
use rand::RngExt;
use rand::seq::IteratorRandom;
use splitbft_host::event::Event;
use splitbft_host::message::Message;
use splitbft_wire::batch::request_digest;
use splitbft_wire::chain::Chain;
use splitbft_wire::history::{History, Served};
use splitbft_wire::link::ToClient;
use splitbft_wire::record::Record;
use splitbft_wire::request::Request;
use splitbft_wire::roster::{Compartment, Rules};
use splitbft_wire::seal::Key;
use splitbft_wire::{Digest, PublicKey, Seat, decode};
use std::collections::BTreeMap;
use std::sync::Arc;
use treason::Traitor;

/// A roster's hash, and a seat in it.
type Post = (Digest, Seat);

/// What it has under one roster.
struct Front {
    rules: Rules,
    traitors: BTreeMap<Seat, Traitor>,
    memory: meddling::Memory,
}

pub struct Adversary {
    random: Random,
    /// Chance in 1,000 that a hostile host tampers with a message.
    boldness: u32,
    /// Whether traitors ignore all that the first user asks.
    starving: bool,
    /// The boot seeds of every keep that a traitor has run, by its Execution's key.
    stolen: BTreeMap<PublicKey, [Key; 3]>,
    fronts: BTreeMap<Digest, Front>,
    /// One for each roster, abandoned ones too.
    chains: Vec<Chain>,
    histories: Vec<History>,
    records: Vec<Arc<Record>>,
    requests: BTreeMap<Digest, Vec<u8>>,
    /// What each hostile host has sent, under any roster, to send again.
    sent: BTreeMap<Address, Vec<Message>>,
    answered: Vec<ToClient>,
}

impl Adversary {
    pub fn new(scenario: &Scenario, mut random: Random) -> Self {
        // If every host tampered often, too little would be committed to check.
        let boldness =
            random.random_range(if scenario.every_host_hostile { 1..40 } else { 10..400 });
        let starving = random.random_bool(0.3);
        let (stolen, fronts, chains, histories, records, requests, sent, answered) =
            Default::default();
        Self {
            random,
            boldness,
            starving,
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

    pub fn steal(&mut self, keeps: &[Keep; 3]) {
        self.stolen.insert(keeps[2].hello.key, keeps.each_ref().map(|keep| keep.seed));
    }

    /// `rules` are those of the chain's last roster.
    pub fn overhear_chain(&mut self, chain: &Chain, rules: Rules) {
        if self.fronts.contains_key(&rules.roster) {
            return;
        }
        let last = chain.last();
        let traitors = (0..).zip(&last.roster().members).filter_map(|(seat, member)| {
            let seeds = self.stolen.get(&member.holder(Compartment::Execution).key)?;
            Some((seat, Traitor::new(seat, rules, *seeds)))
        });
        let front = Front { rules, traitors: traitors.collect(), memory: Default::default() };
        self.fronts.insert(last.hash, front);
        self.chains.push(chain.clone());
        let snapshot = last.step.closing.clone();
        self.histories.push(History { roster: last.hash, snapshot, top: last.start() });
    }

    pub fn overhear(&mut self, roster: &Digest, message: &Message) {
        if let Message::Served(served) = message {
            self.overhear_served(served);
        } else if let Some(front) = self.fronts.get_mut(roster) {
            front.memory.note_message(message);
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
    }

    /// An old request, to be sent again as if by its user.
    pub fn old_request(&mut self) -> Option<Vec<u8>> {
        self.requests.values().choose(&mut self.random).cloned()
    }

    fn session_key(&self, request: &Digest) -> Option<PublicKey> {
        Some(decode::<Request>(self.requests.get(request)?)?.header.session_key)
    }

    fn dares(&mut self) -> bool {
        self.random.random_ratio(self.boldness, 1000)
    }

    /// Whether a traitor's host acts as if the event had not happened.
    pub fn starves(&self, event: &Event, trace: &mut Trace) -> bool {
        let request = matches!(event, Event::Client(0, _) | Event::Peer(_, Message::Forward(_)));
        if self.starving && request {
            trace.count("requests ignored");
        }
        self.starving && request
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
        let message = self.lie(message, trace);
        self.answered.push(message.clone());
        if self.dares() { self.tamper_with_answer(message, trace) } else { vec![message] }
    }
}
