//! A host whose keeps hold seats: agreement, execution and catching up.
//!
//! Agreement goes by slots under the last roster. Execution goes by heights, and may lag by epochs.

mod agreement;
mod backfill;
mod catch_up;
mod checkpoints;
mod clients;
mod epochs;
mod execution;
mod import;
mod peers;
mod pool;
mod proposing;
mod tally;
mod trail;
mod views;

use crate::event::{ClientId, Effect, Event, Millis, Now, Setup};
use crate::host::Vitals;
use crate::log::{Holdings, Report};
use crate::message::{Message, Progress};
use splitbft_wire::chain::{Chain, Step};
use splitbft_wire::frame::{Input, Output};
use splitbft_wire::history::{Certified, History, Served};
use splitbft_wire::ledger::Frontier;
use splitbft_wire::link::HostStatus;
use splitbft_wire::record::Record;
use splitbft_wire::roster::{Compartment, Point, Rules};
use splitbft_wire::vote::{Certificate, Claim, ViewChange};
use splitbft_wire::{Digest, Seat};
use std::collections::VecDeque;
use std::sync::Arc;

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
        point: Point,
        certified: Certified,
        requests: Arc<[Digest]>,
        fetched: bool,
    },
    Read {
        client: ClientId,
        request: Digest,
    },
    ImportBegin(Box<History>),
    /// `sender` is absent if it came from this replica's disk.
    ImportRecord {
        record: Arc<Record>,
        sender: Option<Seat>,
    },
    Reopen(Point),
    Nothing,
}

pub struct Replica {
    setup: Setup,
    chain: Chain,
    /// Those of the chain's last roster.
    rules: Rules,
    seat: Seat,
    holdings: Holdings,
    now: Now,
    effects: Vec<Effect>,
    /// The next roster, once this replica has its certificate.
    successor: Option<Step>,
    asked: [VecDeque<Asked>; 3],
    pool: pool::Pool,
    clients: clients::Clients,
    peers: peers::Peers,
    slots: agreement::Slots,
    views: views::Views,
    checkpoints: checkpoints::Checkpoints,
    execution: execution::Execution,
    trail: trail::Trail,
    catch_up: catch_up::CatchUp,
    backfill: backfill::Backfill,
    divergences: u64,
}

impl Replica {
    /// A replica whose Execution has just taken `seat` in the chain's last roster.
    pub fn new(setup: Setup, chain: Chain, seat: Seat, holdings: Holdings, now: Now) -> Self {
        let mut replica = Self {
            setup,
            rules: (setup.rules)(chain.last().roster()),
            seat,
            holdings,
            now,
            effects: Vec::new(),
            successor: None,
            asked: Default::default(),
            pool: Default::default(),
            clients: Default::default(),
            peers: peers::Peers::new(&chain),
            slots: Default::default(),
            views: Default::default(),
            checkpoints: Default::default(),
            execution: execution::Execution::new(chain.last().clone()),
            trail: Default::default(),
            catch_up: Default::default(),
            backfill: Default::default(),
            divergences: 0,
            chain: chain.clone(),
        };
        replica.enter(chain, seat);
        replica
    }

    pub fn handle(&mut self, now: Now, event: Event) {
        self.now = now;
        match event {
            Event::Tick => self.on_tick(),
            Event::Client(client, message) => self.on_client(client, message),
            Event::ClientGone(client) => self.on_client_gone(client),
            Event::Peer(from, message) if self.is_peer(from) => self.on_peer(from, message),
            Event::PeerUp(seat) if self.is_peer(seat) => {
                self.send(seat, Message::Progress(self.progress()))
            }
            Event::PeerGone(seat) if self.is_peer(seat) => self.on_peer_gone(seat),
            Event::Keep(compartment, output) => self.on_output(compartment, output),
            Event::Log(Report::Synced(entries, holdings)) => {
                self.holdings = holdings;
                self.on_synced(entries)
            }
            Event::Log(Report::Filled(good, holdings)) => {
                self.holdings = holdings;
                self.on_filled(good)
            }
            Event::Log(Report::Served(_, _, served)) => self.on_own_disk(served),
            _ => {}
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
            ready: self.is_ready(),
            stored: self.holdings.top,
            leaves: self.holdings.leaves,
        }
    }

    pub fn status(&self) -> HostStatus {
        let snapshot = self.checkpoints.snapshot.as_ref().map(|stable| stable.checkpoint);
        HostStatus {
            pid: self.setup.pid,
            roster: self.rules.roster,
            epoch: self.chain.last().roster().epoch,
            view: self.views.started,
            primary: self.is_primary(),
            ready: self.is_ready() && self.missing_leaves().is_none(),
            executed: self.execution.durable,
            checkpoint: snapshot.map_or(0, |checkpoint| checkpoint.head.height),
            state_digest: snapshot
                .map_or(self.chain.first().hash, |checkpoint| checkpoint.head.digest),
            ledger: snapshot
                .map_or_else(|| Frontier::default().head(), |checkpoint| checkpoint.ledger),
            signed: self.checkpoints.signed,
            importing: self.import_progress(),
            hears: self.hears().collect(),
        }
    }

    pub fn vitals(&self) -> Vitals {
        Vitals { pending: self.pool.count(), divergences: self.divergences }
    }

    fn is_peer(&self, seat: Seat) -> bool {
        seat != self.seat && usize::from(seat) < self.rules.replicas
    }

    fn on_tick(&mut self) {
        self.pardon_if_due();
        self.watch_primary();
        self.send_heartbeat_if_due();
        self.catch_up();
        self.backfill();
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
            Message::Served(Served::Leaves(stretch)) => self.on_leaves(from, stretch),
            Message::Served(served) => self.on_fetched(from, served),
            // The log answers these.
            Message::Fetch(_) => {}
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
            Asked::Execute { point, certified, requests, fetched } => {
                self.on_execute_output(point, certified, requests, fetched, output)
            }
            Asked::Read { client, request } => self.on_read_output(client, request, output),
            Asked::ImportBegin(history) => self.on_import_begin_output(*history, output),
            Asked::ImportRecord { record, sender } => {
                self.on_import_record_output(record, sender, output)
            }
            Asked::Reopen(point) => self.on_reopen_output(point, output),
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
