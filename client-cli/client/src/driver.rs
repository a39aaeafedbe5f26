//! The task behind a [`crate::Client`]: channels, a clock and a file around the [`Protocol`].

use crate::discovery::{self, addresses};
use crate::hints::Hints;
use crate::ledger::Replies;
use crate::links::{Event, Links};
use crate::protocol::{Effect, Millis, Protocol, Report, TICK};
use crate::recorder::Recorder;
use crate::scouts::Scouts;
use crate::{Config, Error, Response};
use splitbft_wire::chain::Chain;
use splitbft_wire::link::{ToClient, ToHost};
use splitbft_wire::operation::Operation;
use splitbft_wire::{Height, encode};
use std::time::Duration;
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, Interval, MissedTickBehavior, interval, timeout};

const BURST: usize = 4096;

type Caller = oneshot::Sender<Result<Response, Error>>;

pub enum Command {
    Call(Operation, Option<Replies>, Caller),
    Changed(Height, oneshot::Sender<()>),
}

pub struct Driver {
    config: Config,
    protocol: Protocol<Caller>,
    hints: Hints,
    links: Links,
    scouts: Scouts,
    recorder: Recorder,
    started: Instant,
    ticks: Interval,
}

fn dial(config: &Config, chain: &Chain) -> Result<Links, Error> {
    Ok(Links::dial(discovery::trust(chain)?, addresses(config, [chain])))
}

impl Driver {
    /// Returns once a quorum of some roster's replicas has passed the handshake.
    pub async fn connect(config: &Config) -> Result<Self, Error> {
        let started = Instant::now();
        let mut seed = [0; 32];
        getrandom::fill(&mut seed)
            .map_err(|error| Error::Config(format!("no randomness: {error}")))?;
        let (chain, point) = discovery::begin(config).await?;
        let mut ticks = interval(Duration::from_millis(TICK));
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut driver = Self {
            config: config.clone(),
            hints: Hints::new(&chain.last().roster().rules()),
            links: dial(config, &chain)?,
            scouts: Scouts::default(),
            recorder: Recorder::new(config, point),
            protocol: Protocol::new(chain, point, &config.principal_seed, seed),
            started,
            ticks,
        };
        let patience = config.timeout.saturating_sub(started.elapsed());
        timeout(patience, driver.gather()).await.unwrap_or_else(|_| Err(driver.shortfall()))?;
        Ok(driver)
    }

    async fn gather(&mut self) -> Result<(), Error> {
        while !self.links.has_quorum() {
            self.attend().await;
            if let Some(rollback) = self.protocol.rollback() {
                if !self.config.accept_rollback {
                    return Err(Error::Rollback(rollback));
                }
                self.protocol.accept_rollback();
                discovery::record_acceptance(&self.config, self.protocol.lines(), &rollback);
                self.redial();
            }
            self.carry_out();
            // Until then, some node may yet name the addresses that the cluster has moved to.
            if self.scouts.have_heard_all() && self.too_many_are_refused() {
                return Err(self.shortfall());
            }
        }
        Ok(())
    }

    fn too_many_are_refused(&self) -> bool {
        let refusals = self.scouts.refusals();
        let quorum = self.protocol.chain().last().roster().rules().quorum;
        let known = addresses(&self.config, self.protocol.lines().candidates());
        let others = known.iter().filter(|address| !refusals.contains_key(*address));
        !refusals.is_empty() && others.count() < quorum
    }

    /// Why there are no channels to a quorum.
    fn shortfall(&self) -> Error {
        let mut causes = self.links.causes();
        causes.extend(self.scouts.refusals());
        let causes: String =
            causes.iter().map(|(address, cause)| format!("\n  {address}: {cause}")).collect();
        let rules = self.protocol.chain().last().roster().rules();
        let (reached, quorum, replicas) = (self.links.reached(), rules.quorum, rules.replicas);
        if self.too_many_are_refused() {
            Error::Trust(format!("fewer than {quorum} replicas pass the handshake{causes}"))
        } else {
            Error::Unavailable(format!(
                "reached {reached} of {replicas} replicas, and {quorum} are needed; see `splitbft status`{causes}"
            ))
        }
    }

    /// Runs until the last handle is dropped.
    pub async fn run(mut self, mut commands: mpsc::UnboundedReceiver<Command>) {
        let patience = self.config.timeout.as_millis().try_into().unwrap_or(Millis::MAX);
        let mut burst = Vec::new();
        loop {
            tokio::select! {
                count = commands.recv_many(&mut burst, BURST) => {
                    if count == 0 {
                        return;
                    }
                    let deadline = self.now().saturating_add(patience);
                    for command in burst.drain(..) {
                        match command {
                            Command::Call(operation, replies, caller) => {
                                self.protocol.submit(caller, operation, replies, deadline);
                            }
                            Command::Changed(after, waiter) => self.hints.wait(after, waiter),
                        }
                    }
                }
                () = self.attend() => {}
            }
            self.carry_out();
        }
    }

    fn now(&self) -> Millis {
        self.started.elapsed().as_millis() as Millis
    }

    /// Takes one input from the network or the clock. It loses nothing if it is cancelled.
    async fn attend(&mut self) {
        let busy = self.protocol.is_busy() || self.recorder.is_behind(self.protocol.point());
        tokio::select! {
            Some(event) = self.links.next() => self.on_link(event),
            Some((address, report)) = self.scouts.next() => self.on_report(&address, report),
            _ = self.ticks.tick(), if busy => self.protocol.tick(self.now()),
            // The runtime is shutting down, and has dropped the links before this task.
            else => std::future::pending().await,
        }
    }

    fn on_link(&mut self, event: Event) {
        match event {
            Event::Connected(seat) => {
                self.protocol.on_connected(seat);
                self.hints.on_connected(seat);
            }
            Event::Doubt => self.protocol.want_chain(),
            Event::Message(seat, ToClient::Changed(height)) => self.hints.on_changed(seat, height),
            Event::Message(seat, message) => self.protocol.on_message(self.now(), seat, &message),
        }
    }

    fn on_report(&mut self, address: &str, report: Option<Report>) {
        self.protocol.on_chain(address, report);
        let mut learnt = addresses(&self.config, self.protocol.lines().candidates());
        learnt.retain(|address| !self.scouts.knows(address));
        self.scouts.send(learnt, self.protocol.chain());
        self.redial();
    }

    /// Judges every host anew once the roster has changed, since seats may have shifted.
    fn redial(&mut self) {
        let chain = self.protocol.chain();
        // A line whose policy is unreadable is never reported, so the dial cannot fail.
        if chain.last().hash != self.links.roster()
            && let Ok(links) = dial(&self.config, chain)
        {
            self.links = links;
            self.hints.on_roster(&chain.last().roster().rules());
        }
    }

    fn carry_out(&mut self) {
        // First, so that a command which makes one call has stored its point when it has its result.
        self.recorder.note(self.protocol.chain(), self.protocol.point());
        for (seat, after) in self.hints.settle() {
            self.links.send(seat, encode(&ToHost::Wait(after)).into());
        }
        for effect in self.protocol.take_effects(self.now()) {
            match effect {
                Effect::Send(seats, frame) => {
                    seats.into_iter().for_each(|seat| self.links.send(seat, frame.clone()));
                }
                // The caller may have stopped waiting.
                Effect::Finish(caller, result) => drop(caller.send(result)),
                Effect::FetchChain => {
                    let addresses = addresses(&self.config, self.protocol.lines().candidates());
                    self.scouts.send(addresses, self.protocol.chain());
                }
            }
        }
    }
}

/// This also runs when the runtime shuts down, as it does before a command exits.
impl Drop for Driver {
    fn drop(&mut self) {
        self.recorder.finish(self.protocol.chain(), self.protocol.point());
    }
}
