//! Hostile hosts and traitors. They collude, and remember all that they have seen.

mod meddling;
mod tampering;
mod treason;

use crate::trace::Trace;
use crate::{Random, Scenario};
use rand::RngExt;
use splitbft_host::message::Message;
use splitbft_host::replica::Event;
use splitbft_wire::Seat;
use splitbft_wire::link::ToClient;
use splitbft_wire::roster::Rules;
use splitbft_wire::seal::Key;
use std::collections::BTreeMap;

pub struct Adversary {
    rules: Rules,
    random: Random,
    /// Chance in 1,000 that a hostile host tampers with a message.
    boldness: u32,
    /// Whether traitors ignore all that the first user asks.
    starving: bool,
    traitors: BTreeMap<Seat, treason::Traitor>,
    memory: meddling::Memory,
    /// What each hostile host has sent, to send again.
    sent: BTreeMap<Seat, Vec<Message>>,
    answered: Vec<ToClient>,
}

impl Adversary {
    /// `seeds` gives a replica's three boot seeds, and is asked only of traitors.
    pub fn new(
        scenario: &Scenario,
        rules: Rules,
        mut random: Random,
        seeds: impl Fn(Seat) -> [Key; 3],
    ) -> Self {
        let traitors = scenario
            .traitors
            .iter()
            .map(|seat| (*seat, treason::Traitor::new(*seat, rules, seeds(*seat))));
        // If every host tampered often, too little would be committed to check.
        let boldness =
            random.random_range(if scenario.every_host_hostile { 1..40 } else { 10..400 });
        let (memory, sent, answered) = Default::default();
        let starving = random.random_bool(0.3);
        Self {
            rules,
            boldness,
            starving,
            traitors: traitors.collect(),
            random,
            memory,
            sent,
            answered,
        }
    }

    fn dares(&mut self) -> bool {
        self.random.random_ratio(self.boldness, 1000)
    }

    /// Whether this replica's host acts as if the event had not happened.
    pub fn starves(&self, seat: Seat, event: &Event, trace: &mut Trace) -> bool {
        let request = matches!(event, Event::Client(0, _) | Event::Peer(_, Message::Forward(_)));
        let starves = self.starving && request && self.traitors.contains_key(&seat);
        if starves {
            trace.count("requests ignored");
        }
        starves
    }

    /// What a hostile host sends to a peer in place of `message`.
    pub fn distort(
        &mut self,
        from: Seat,
        to: Seat,
        message: Message,
        trace: &mut Trace,
    ) -> Vec<Message> {
        self.sent.entry(from).or_default().push(message.clone());
        if let Some(forged) = self.betray(from, to, &message, trace) {
            return forged;
        }
        if self.dares() {
            self.tamper(from, message, trace).into_iter().collect()
        } else {
            vec![message]
        }
    }

    /// What a hostile host sends to a user in place of `message`.
    pub fn mislead(&mut self, from: Seat, message: ToClient, trace: &mut Trace) -> Vec<ToClient> {
        let message = self.lie(from, message, trace);
        self.answered.push(message.clone());
        if self.dares() { self.tamper_with_answer(message, trace) } else { vec![message] }
    }
}
