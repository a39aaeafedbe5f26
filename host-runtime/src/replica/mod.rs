//! The host's logic as a state machine: events in, effects out, and no I/O or clock.
//!
//! There is one epoch so far, so a slot's number is also its height.

mod agreement;
mod catch_up;
mod checkpoints;
mod clients;
mod execution;
mod peers;
mod pool;
mod proposing;
mod serving;
mod tally;
mod views;

use crate::log;
use crate::message::{Certified, Message, Progress};
use splitbft_wire::frame::{Input, Output};
use splitbft_wire::link::{ToClient, ToHost};
use splitbft_wire::record::Record;
use splitbft_wire::roster::{Compartment, Rules};
use splitbft_wire::vote::{Certificate, Claim, StableCheckpoint, ViewChange};
use splitbft_wire::{Digest, Seat};
use std::collections::VecDeque;
use std::sync::Arc;

/// How often the driver must send [`Event::Tick`].
pub const TICK: Millis = 50;

pub type Millis = u64;
pub type ClientId = u64;

#[derive(Clone, Copy, Debug, Default)]
pub struct Now {
    /// For timers. It never goes back.
    pub steady: Millis,
    /// Since 1970, for stamps.
    pub wall: Millis,
}

#[derive(Debug)]
pub enum Event {
    Tick,
    Client(ClientId, ToHost),
    ClientGone(ClientId),
    Peer(Seat, Message),
    /// The channel to this peer broke.
    PeerGone(Seat),
    /// Each keep's outputs must arrive in order.
    Keep(Compartment, Output),
    Log(log::Report),
}

/// Effects on the network may be lost. Those on a keep or the log must all happen, in order.
#[derive(Debug)]
pub enum Effect {
    Client(ClientId, ToClient),
    Send(Seat, Message),
    /// To every other replica.
    Broadcast(Message),
    Keep(Compartment, Input),
    Log(log::Command),
}

/// What an input was for, kept until its output arrives.
enum Asked {
    Prepare,
    Commit(Claim),
    /// `source` is the peer that sent the certificate, or this seat if it was collected here.
    Stable {
        certificate: Certificate,
        source: Seat,
    },
    Timeout,
    NewView(Vec<ViewChange>),
    Execute {
        certified: Certified,
        requests: Arc<[Digest]>,
        fetched: bool,
    },
    Read {
        client: ClientId,
        request: Digest,
    },
    ImportBegin(StableCheckpoint),
    ImportRecord(Arc<Record>),
    Nothing,
}

pub struct Replica {
    rules: Rules,
    seat: Seat,
    pid: u32,
    now: Now,
    effects: Vec<Effect>,
    asked: [VecDeque<Asked>; 3],
    pool: pool::Pool,
    clients: clients::Clients,
    peers: peers::Peers,
    slots: agreement::Slots,
    views: views::Views,
    checkpoints: checkpoints::Checkpoints,
    execution: execution::Execution,
    catch_up: catch_up::CatchUp,
    serving: serving::Serving,
}

impl Replica {
    /// A replica at genesis, whose keeps have taken their seats. `pid` is only reported.
    pub fn new(rules: Rules, seat: Seat, pid: u32) -> Self {
        Self {
            rules,
            seat,
            pid,
            now: Now::default(),
            effects: Vec::new(),
            asked: Default::default(),
            pool: Default::default(),
            clients: Default::default(),
            peers: peers::Peers::new(rules.replicas),
            slots: Default::default(),
            views: Default::default(),
            checkpoints: Default::default(),
            execution: Default::default(),
            catch_up: Default::default(),
            serving: Default::default(),
        }
    }

    pub fn handle(&mut self, now: Now, event: Event) {
        self.now = now;
        match event {
            Event::Tick => self.on_tick(),
            Event::Client(client, message) => self.on_client(client, message),
            Event::ClientGone(client) => self.on_client_gone(client),
            Event::Peer(from, message) if self.is_peer(from) => self.on_peer(from, message),
            Event::PeerGone(seat) if self.is_peer(seat) => self.on_peer_gone(seat),
            Event::Peer(..) | Event::PeerGone(_) => {}
            Event::Keep(compartment, output) => self.on_output(compartment, output),
            Event::Log(log::Report::Synced(entries)) => self.on_synced(entries),
            Event::Log(log::Report::Served(seat, message)) => self.on_served(seat, message),
        }
    }

    /// Call this after a burst of events, so that requests which came together share a batch.
    pub fn take_effects(&mut self) -> Vec<Effect> {
        self.execute_ready();
        self.propose();
        std::mem::take(&mut self.effects)
    }

    pub fn progress(&self) -> Progress {
        Progress {
            view: self.views.view,
            started: self.views.started,
            wanted: self.views.wanted(),
            executed: self.execution.durable,
            stable: self.checkpoints.stable(),
        }
    }

    fn is_peer(&self, seat: Seat) -> bool {
        seat != self.seat && usize::from(seat) < self.rules.replicas
    }

    fn on_tick(&mut self) {
        self.watch_primary();
        self.send_heartbeat_if_due();
        self.catch_up();
        self.expire_pins();
    }

    fn on_peer(&mut self, from: Seat, message: Message) {
        self.peers[from].gone = false;
        match message {
            Message::Progress(progress) => self.on_progress(from, progress),
            Message::Proposal { vote, batch } => self.on_proposal(from, vote, batch),
            Message::Prepare(vote) => self.on_prepare(from, vote),
            Message::Commit(vote) => self.on_commit(from, vote),
            Message::Checkpoint(vote) => self.on_checkpoint_vote(from, vote),
            Message::Stable(certificate) => self.check_stable(from, certificate),
            Message::ViewChange(change) => self.on_view_change(from, change),
            Message::NewView(changes) => self.on_new_view(from, changes),
            Message::Forward(request) => self.on_forward(from, request),
            Message::Fetch(fetch) => self.on_fetch(from, fetch),
            Message::Batches(_) | Message::Records(_) | Message::Snapshot(_) => {
                self.on_fetched(from, message)
            }
        }
    }

    fn on_output(&mut self, compartment: Compartment, output: Output) {
        let Some(asked) = self.asked[compartment as usize].pop_front() else {
            return tracing::warn!("{} wrote a frame unasked", compartment.name());
        };
        match asked {
            Asked::Prepare => self.on_prepare_output(output),
            Asked::Commit(claim) => self.on_commit_output(claim, output),
            Asked::Stable { certificate, source } => {
                self.on_stable_output(certificate, source, output)
            }
            Asked::Timeout => self.on_timeout_output(output),
            Asked::NewView(changes) => self.on_new_view_output(changes, output),
            Asked::Execute { certified, requests, fetched } => {
                self.on_execute_output(certified, &requests, fetched, output)
            }
            Asked::Read { client, request } => self.on_read_output(client, request, output),
            Asked::ImportBegin(stable) => self.on_import_begin_output(stable, output),
            Asked::ImportRecord(record) => self.on_import_record_output(record, output),
            Asked::Nothing => {}
        }
    }

    fn ask(&mut self, compartment: Compartment, input: Input, asked: Asked) {
        self.asked[compartment as usize].push_back(asked);
        self.effects.push(Effect::Keep(compartment, input));
    }

    /// The inputs that a keep has yet to answer.
    fn outstanding(&self, compartment: Compartment) -> impl Iterator<Item = &Asked> {
        self.asked[compartment as usize].iter()
    }

    fn send(&mut self, to: Seat, message: Message) {
        self.effects.push(Effect::Send(to, message));
    }

    fn broadcast(&mut self, message: Message) {
        self.effects.push(Effect::Broadcast(message));
    }

    fn elapsed(&self, since: Millis) -> Millis {
        self.now.steady.saturating_sub(since)
    }
}
