//! Four real hosts with their logs and the Rust modules. The caller is their network and clock.

use super::files::{Disk, work};
use super::founding::{REPLICAS, found};
use crate::dice::Dice;
use splitbft_conformance::harness::COMPARTMENTS;
use splitbft_conformance::{Instance, Subject, Wasm};
use splitbft_host::Host;
use splitbft_host::event::{ClientId, Effect, Event, Millis, Now, Setup, TICK};
use splitbft_host::log::Log;
use splitbft_host::message::Message;
use splitbft_wire::chain::Chain;
use splitbft_wire::frame::{self, Hello, Input, Output};
use splitbft_wire::link::ToClient;
use splitbft_wire::roster::{Compartment, Roster};
use splitbft_wire::{Digest, Seat, decode};
use std::collections::VecDeque;
use std::time::Duration;

/// Any date will do.
const DATE: Millis = 1_800_000_000_000;
const CHAIN_POLL: Millis = 300;

pub struct Node {
    pub host: Host,
    pub hellos: [Hello; 3],
    keeps: [Box<dyn Instance>; 3],
    disk: Disk,
    log: Log<Disk>,
    /// Those of the host's last `Enter`.
    pub chain: Option<Chain>,
    is_seated: bool,
}

fn exchange<T: borsh::BorshDeserialize>(keep: &mut dyn Instance, input: &[u8]) -> T {
    let written = keep.exchange(input, 1, Duration::MAX).expect("no host halts its keep");
    decode(&written[4..]).expect("a keep writes one frame")
}

impl Node {
    fn boot(dice: &mut Dice, disk: Disk) -> Self {
        let boot = |it| Wasm::reference(it).boot(dice.digest()).expect("a built-in module boots");
        let mut keeps = COMPARTMENTS.map(boot);
        let hellos = keeps.each_mut().map(|keep| exchange(&mut **keep, &[]));
        let log = disk.open().expect("a host's own log opens");
        let setup = Setup { keeps: hellos, pid: 0, cluster_id: None, rules: Roster::rules };
        let host = Host::new(setup, log.chain().cloned(), log.holdings());
        Self { host, hellos, keeps, disk, log, chain: None, is_seated: false }
    }

    pub fn ask(&mut self, compartment: Compartment, input: &Input) -> Output {
        let mut bytes = Vec::new();
        frame::put(&mut bytes, input);
        exchange(&mut *self.keeps[compartment as usize], &bytes)
    }

    /// The one under which it has channels to its peers.
    pub fn roster(&self) -> Option<Digest> {
        self.chain.as_ref().filter(|_| self.is_seated).map(|chain| chain.last().hash)
    }
}

/// A channel between peers. Seats never shift here.
#[derive(Clone, Copy)]
pub struct Route {
    pub roster: Digest,
    pub from: Seat,
    pub to: Seat,
}

/// What a host did that can be seen from outside it.
pub enum Seen {
    Peer(Route, Message),
    Client(Seat, ClientId, ToClient),
    Keep(Output),
}

pub struct Cluster {
    pub genesis: Chain,
    pub nodes: [Node; REPLICAS],
    pub now: Millis,
    /// With a roster's hash, an event comes on a channel under that roster.
    queue: VecDeque<(Seat, Option<Digest>, Event)>,
    seen: VecDeque<Seen>,
}

pub fn seats() -> impl Iterator<Item = Seat> {
    0..REPLICAS as Seat
}

impl Cluster {
    pub fn new(dice: &mut Dice, addresses: &[String]) -> Self {
        let nodes = [(); REPLICAS].map(|()| Node::boot(dice, Disk::default()));
        let genesis = found(dice, nodes.each_ref().map(|node| node.hellos), addresses);
        let queue = seats().map(|seat| (seat, None, Event::Chain(genesis.clone()))).collect();
        let mut cluster = Self { genesis, nodes, now: 0, queue, seen: VecDeque::new() };
        while cluster.run().is_some() {}
        cluster
    }

    pub fn node(&self, seat: Seat) -> &Node {
        &self.nodes[usize::from(seat)]
    }

    /// With fresh keeps, on the same disk. Nothing may be under way.
    pub fn restart(&mut self, dice: &mut Dice, seat: Seat) {
        self.nodes[usize::from(seat)] = Node::boot(dice, self.node(seat).disk.clone());
    }

    pub fn tell(&mut self, seat: Seat, event: Event) {
        self.queue.push_back((seat, None, event));
    }

    pub fn deliver(&mut self, Route { roster, from, to }: Route, message: Message) {
        self.queue.push_back((to, Some(roster), Event::Peer(from, message)));
    }

    pub fn tick(&mut self) {
        self.now += TICK;
        for seat in seats() {
            self.tell(seat, Event::Tick);
            if self.now.is_multiple_of(CHAIN_POLL) && self.node(seat).host.wants_chain() {
                let chains = self.nodes.iter().filter_map(|node| node.chain.clone());
                self.queue.extend(chains.map(|chain| (seat, None, Event::Chain(chain))));
            }
        }
    }

    /// Runs the hosts until there is something to see, or nothing to do.
    pub fn run(&mut self) -> Option<Seen> {
        while self.seen.is_empty() {
            let (seat, roster, event) = self.queue.pop_front()?;
            let node = &mut self.nodes[usize::from(seat)];
            if roster.is_none() || roster == node.roster() {
                node.host.handle(Now { steady: self.now, wall: DATE + self.now }, event);
                node.host.take_effects().into_iter().for_each(|it| self.carry_out(seat, it));
            }
        }
        self.seen.pop_front()
    }

    fn carry_out(&mut self, from: Seat, effect: Effect) {
        let node = &mut self.nodes[usize::from(from)];
        let roster = node.roster().unwrap_or_default();
        let send = |to, message| Seen::Peer(Route { roster, from, to }, message);
        match effect {
            Effect::Send(to, message) => self.seen.push_back(send(to, message)),
            Effect::Broadcast(message) => self
                .seen
                .extend(seats().filter(|to| *to != from).map(|to| send(to, message.clone()))),
            Effect::Client(id, message) => self.seen.push_back(Seen::Client(from, id, message)),
            Effect::Owner(..) => {}
            Effect::Keep(compartment, input) => {
                let output = node.ask(compartment, &input);
                self.seen.push_back(Seen::Keep(output.clone()));
                self.tell(from, Event::Keep(compartment, output));
            }
            Effect::Log(command) => {
                let reports = work(&mut node.log, command);
                reports.into_iter().for_each(|report| self.tell(from, Event::Log(report)));
            }
            Effect::Enter(chain, seat) => {
                (node.chain, node.is_seated) = (Some(chain), seat.is_some())
            }
            Effect::Retire => panic!("replica {from} gave up seats that no owner took from it"),
        }
    }
}
