//! Spoilt messages from peers, clients and owners to a working cluster, and from it to a client.

use crate::mutation::spoiled;
use crate::samples::cluster::{Cluster, Route, Seen, seats};
use crate::samples::founding::{REPLICAS, ROOT, member, nowhere, owner};
use crate::samples::requests::{fetch, ledger_query};
use crate::{Dice, Tally};
use borsh::{BorshDeserialize, BorshSerialize};
use splitbft_client::protocol::{Effect, Protocol, Report};
use splitbft_host::event::{ClientId, Event};
use splitbft_host::message::Message;
use splitbft_kv::api::{self, KeyRange, Put, Range};
use splitbft_owner::{approve, successor};
use splitbft_wire::chain::{Chain, Step};
use splitbft_wire::decision::{Approval, Decision};
use splitbft_wire::frame::Output;
use splitbft_wire::link::{ToClient, ToHost, ToNode, pass_statement};
use splitbft_wire::operation::Action;
use splitbft_wire::{Seat, decode, encode};
use std::collections::BTreeMap;
use std::sync::Arc;

/// A round is one tick of the hosts.
const ROUNDS: usize = 120;
const ROUNDS_TO_HEAL: usize = 2400;
/// A lie draws an answer, which draws a lie, so there must be an end to them.
const LIES_PER_ROUND: usize = 80;
const CLIENT: ClientId = 0;
const STRANGER: ClientId = 1;

struct World<'a> {
    dice: &'a mut Dice,
    tally: &'a mut Tally,
    cluster: Cluster,
    /// `None` is every host. Then the cluster owes no progress.
    liar: Option<Seat>,
    lies_left: usize,
    /// A replica that hears nothing and is not heard.
    cut_off: Option<Seat>,
    /// Seats the keeps of a replica that has restarted.
    replace: Option<Decision>,
    /// A restart and a liar are two faults, so one waits until the other is mended.
    is_restart_pending: bool,
    /// What has been sent, by its tag, so that rare kinds are drawn too.
    overheard: BTreeMap<u8, Vec<Message>>,
    last_request: ToHost,
    /// A call is named by the number that it writes, or by none if it reads.
    client: Protocol<Option<u8>>,
    acknowledged: Vec<u8>,
    has_read: bool,
}

pub fn case(dice: &mut Dice, tally: &mut Tally) {
    let cluster = Cluster::new(dice, &nowhere());
    let [liar, victim] = [0; 2].map(|_| dice.below(REPLICAS) as Seat);
    let (restarts, trouble) = (dice.percent(40), 10 + dice.below(20));
    let mended = trouble + dice.below(70);
    let mut world = World {
        client: Protocol::new(cluster.genesis.clone(), None, &ROOT, dice.digest()),
        liar: dice.percent(70).then_some(liar),
        dice,
        tally,
        cluster,
        lies_left: 0,
        cut_off: None,
        replace: None,
        is_restart_pending: restarts,
        overheard: BTreeMap::new(),
        last_request: ToHost::Status,
        acknowledged: Vec::new(),
        has_read: false,
    };
    for round in 0..ROUNDS {
        if restarts && round == trouble {
            world.restart(victim);
        }
        world.cut_off = (!restarts && (trouble..mended).contains(&round)).then_some(victim);
        world.lies_left = LIES_PER_ROUND;
        match world.dice.below(10) {
            0..3 => world.write(round as u8),
            3 => world.read(),
            _ => {}
        }
        (0..12).for_each(|_| world.intrude());
        world.round();
    }
    (world.lies_left, world.cut_off, world.has_read) = (0, None, false);
    if world.liar.is_some() {
        let is_served = (0..ROUNDS_TO_HEAL).any(|_| {
            if !world.client.is_busy() {
                world.write(u8::MAX);
                world.read();
            }
            world.round();
            world.has_read && world.acknowledged.contains(&u8::MAX)
        });
        let hosts = world.cluster.nodes.each_ref().map(|node| node.host.progress());
        assert!(is_served, "host {liar} has stopped the cluster with its lies: {hosts:#?}");
    }
}

impl World<'_> {
    fn write(&mut self, number: u8) {
        let input = api::Request::Put(Put::new([number], [number])).encode();
        let action = Action::Execute { application: api::APPLICATION.into(), input };
        self.client.submit(Some(number), action.into(), None, u64::MAX);
    }

    fn read(&mut self) {
        let input = api::Request::Range(Range::new(KeyRange::all())).encode();
        let action = Action::Query { application: api::APPLICATION.into(), input };
        self.client.submit(None, action.into(), None, u64::MAX);
    }

    fn restart(&mut self, seat: Seat) {
        self.cluster.restart(self.dice, seat);
        let epoch = self.cluster.genesis.last();
        let mut decision = successor(epoch);
        decision.roster.members[usize::from(seat)] = member(self.cluster.node(seat).hellos);
        approve(&mut decision, epoch.roster(), &owner()).expect("it is the owner");
        self.replace = Some(decision);
    }

    /// What is left of a spoilt `value` after decoding. No two encodings may have one meaning.
    fn spoil<T: BorshSerialize + BorshDeserialize>(
        &mut self,
        parser: &'static str,
        value: &T,
    ) -> Option<T> {
        self.lies_left = self.lies_left.checked_sub(1)?;
        let bytes = spoiled(self.dice, value);
        self.tally.trying(&bytes);
        let decoded = decode(&bytes).inspect(|value| assert_eq!(encode(value), bytes));
        self.tally.count(parser, decoded.is_some());
        decoded
    }

    fn lies(&self, seat: Seat) -> bool {
        self.lies_left > 0 && self.liar.is_none_or(|liar| liar == seat)
    }

    fn lies_on(&self, route: Route) -> bool {
        let is_early = self.is_restart_pending && route.roster == self.cluster.genesis.last().hash;
        self.lies(route.from) && !is_early
    }

    fn steps_at(&self, seat: Seat) -> Vec<Arc<Step>> {
        let epochs = self.cluster.node(seat).chain.iter().flat_map(Chain::epochs);
        epochs.map(|epoch| epoch.step.clone()).collect()
    }

    /// Sends a host something that nothing led up to.
    fn intrude(&mut self) {
        let [from, to] = [0; 2].map(|_| self.dice.below(REPLICAS) as Seat);
        let progress = self.cluster.node(to).host.progress().unwrap_or_default();
        let fetch = fetch(self.dice, progress.stored, progress.leaves);
        match self.dice.below(6) {
            0 => {
                let query = ToHost::Ledger(ledger_query(self.dice, progress.leaves));
                let wait = ToHost::Wait(progress.executed);
                let sample = self.dice.pick(&[&query, &query, &wait, &self.last_request]).clone();
                if let Some(message) = self.spoil("messages from clients", &sample) {
                    self.cluster.tell(to, Event::Client(STRANGER, message));
                }
            }
            1 => {
                let signature = owner().sign(&pass_statement(&self.cluster.node(to).hellos[2].key));
                let pass = ToNode::Pass(Approval { owner: 0, signature });
                let unsigned = || successor(self.cluster.genesis.last());
                let sample = match self.dice.below(4) {
                    0 => ToNode::Offer(self.steps_at(from)),
                    1 => ToNode::Approve(self.replace.clone().unwrap_or_else(unsigned).into()),
                    2 => pass.clone(),
                    _ => ToNode::Fetch(fetch),
                };
                if self.dice.percent(10) {
                    self.cluster.tell(to, Event::Owner(STRANGER, pass));
                }
                if let Some(message) = self.spoil("messages from owners", &sample) {
                    self.cluster.tell(to, Event::Owner(STRANGER, message));
                }
            }
            _ => {
                let roster = self.cluster.node(to).roster().unwrap_or_default();
                let route = Route { roster, from: self.liar.unwrap_or(from), to };
                let made_up = vec![Message::Fetch(fetch)];
                let kinds: Vec<_> = self.overheard.values().chain([&made_up]).collect();
                let kind = self.dice.pick(&kinds);
                let sample = self.dice.pick(kind);
                if route.from != to && self.lies_on(route) {
                    self.lie(route, &sample);
                }
            }
        }
    }

    fn lie(&mut self, route: Route, sample: &Message) {
        if let Some(message) = self.spoil("messages from peers", sample) {
            self.cluster.deliver(route, message);
        }
    }

    fn round(&mut self) {
        self.cluster.tick();
        self.client.tick(self.cluster.now);
        if let Some(decision) = self.replace.as_ref().filter(|_| self.dice.percent(20)) {
            let approval = || Event::Owner(CLIENT, ToNode::Approve(decision.clone().into()));
            seats().for_each(|seat| self.cluster.tell(seat, approval()));
        }
        self.drive_client();
        while let Some(seen) = self.cluster.run() {
            match seen {
                Seen::Peer(route, message) => self.on_peer(route, message),
                Seen::Client(seat, id, message) => self.on_answer(seat, id, &message),
                Seen::Keep(Output::Started { .. }) => self.tally.note("views started"),
                Seen::Keep(Output::Imported { .. }) => self.tally.note("snapshots imported"),
                Seen::Keep(Output::Executed(_)) => self.tally.note("batches executed"),
                Seen::Keep(Output::Refused(_)) => self.tally.note("inputs that a keep refused"),
                Seen::Keep(_) => {}
            }
        }
    }

    fn on_peer(&mut self, route: Route, message: Message) {
        if [Some(route.from), Some(route.to)].contains(&self.cut_off) {
            return;
        }
        self.overheard.entry(encode(&message)[0]).or_default().push(message.clone());
        // A cluster that all lie to all the time would never get anywhere.
        let is_rare = matches!(message, Message::Served(_) | Message::NewView(_));
        let chance = if is_rare || self.liar.is_some() { 60 } else { 5 };
        if self.lies_on(route) && self.dice.percent(chance) {
            self.lie(route, &message);
        }
        self.cluster.deliver(route, message);
    }

    fn on_answer(&mut self, seat: Seat, id: ClientId, message: &ToClient) {
        if self.lies(seat)
            && let Some(lie) = self.spoil("messages to the client", message)
        {
            self.client.on_message(self.cluster.now, seat, &lie);
        }
        if id == CLIENT {
            self.client.on_message(self.cluster.now, seat, message);
        }
        self.drive_client();
    }

    fn drive_client(&mut self) {
        for effect in self.client.take_effects(self.cluster.now) {
            match effect {
                Effect::Send(seats, frame) => {
                    self.last_request = decode(&frame).expect("the client's messages decode");
                    for seat in seats {
                        self.cluster.tell(seat, Event::Client(CLIENT, self.last_request.clone()));
                    }
                }
                Effect::FetchChain => seats().for_each(|seat| self.report_chain(seat)),
                Effect::Finish(call, Ok(response)) => self.check(call, &response.output),
                Effect::Finish(_, Err(splitbft_client::Error::OutcomeUnknown(_))) => {}
                Effect::Finish(_, Err(error)) => panic!("a call failed: {error}"),
            }
        }
    }

    fn report_chain(&mut self, seat: Seat) {
        let mut steps = self.steps_at(seat);
        if self.lies(seat) {
            steps = self.spoil("chains to the client", &steps).unwrap_or_default();
        }
        let report = Chain::from_genesis(steps).map(|chain| Report { chain, seat: Some(seat) });
        self.client.on_chain(&seat.to_string(), report.ok());
    }

    fn check(&mut self, call: Option<u8>, output: &[u8]) {
        match (call, api::Response::decode(output)) {
            (Some(number), Ok(api::Response::Put(put))) => {
                assert!(put.revision > 1, "a write was answered with {put:?}");
                self.acknowledged.push(number);
            }
            (None, Ok(api::Response::Range(range))) => {
                assert!(range.kvs.iter().all(|kv| kv.key == kv.value), "nobody wrote {range:?}");
                self.has_read = true;
            }
            wrong => panic!("the client believed {wrong:?}"),
        }
        self.tally.note("calls answered");
    }
}
