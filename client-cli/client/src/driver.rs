//! The task behind a [`crate::Client`]: channels and a clock around the [`Protocol`].

use crate::hints::Hints;
use crate::protocol::{Effect, Millis, Protocol, TICK};
use crate::{Config, Error, Response};
use splitbft_channels::{Outbox, Pump, Trust, connect_client};
use splitbft_wire::link::{ToClient, ToHost};
use splitbft_wire::request::Operation;
use splitbft_wire::{Height, Seat, decode, encode};
use std::collections::BTreeMap;
use std::time::Duration;
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinSet;
use tokio::time::{Instant, MissedTickBehavior, interval, sleep, timeout};

const REDIAL: Duration = Duration::from_millis(250);
const BURST: usize = 4096;

type Caller = oneshot::Sender<Result<Response, Error>>;

pub enum Command {
    Call(Operation, Caller),
    Changed(Height, oneshot::Sender<()>),
}

enum Inbound {
    Connected(Seat, Outbox),
    /// The endpoint at this index failed its handshake.
    Unreachable(usize, splitbft_channels::Error),
    Message(Seat, ToClient),
}

pub struct Driver {
    protocol: Protocol<Caller>,
    hints: Hints,
    hosts: BTreeMap<Seat, Outbox>,
    inbound: mpsc::Receiver<Inbound>,
    timeout: Millis,
    /// Dropping these closes the channels.
    _links: JoinSet<()>,
}

/// Keeps a channel open to one endpoint. Sends fail only once the driver is gone.
async fn link(index: usize, address: String, trust: Trust, inbox: mpsc::Sender<Inbound>) {
    loop {
        match connect_client(&address, &trust).await {
            Ok((node, channel)) => {
                let (outbox, pump) = Pump::new(channel);
                let _ = inbox.send(Inbound::Connected(node.seat, outbox)).await;
                let _ = pump
                    .run(&inbox, |frame| Some(Inbound::Message(node.seat, decode(frame)?)))
                    .await;
            }
            Err(error) => drop(inbox.send(Inbound::Unreachable(index, error)).await),
        }
        sleep(REDIAL).await;
    }
}

impl Driver {
    /// Returns once a quorum of replicas has passed the handshake.
    pub async fn connect(
        config: &Config,
        trust: &Trust,
        patience: Duration,
    ) -> Result<Self, Error> {
        let rules = trust.roster().rules();
        let mut seed = [0; 32];
        getrandom::fill(&mut seed)
            .map_err(|error| Error::Config(format!("no randomness: {error}")))?;
        let (inbox, mut inbound) = mpsc::channel(64);
        let mut links = JoinSet::new();
        for (index, address) in config.endpoints.iter().enumerate() {
            links.spawn(link(index, address.clone(), trust.clone(), inbox.clone()));
        }

        let mut hosts = BTreeMap::new();
        let mut failures = BTreeMap::<usize, splitbft_channels::Error>::new();
        let hopeless = |failures: &BTreeMap<_, splitbft_channels::Error>| {
            let refused = failures.values().filter(|error| error.is_trust_failure()).count();
            refused > 0 && config.endpoints.len() - refused < rules.quorum
        };
        let gather = async {
            while hosts.len() < rules.quorum && !hopeless(&failures) {
                match inbound.recv().await {
                    Some(Inbound::Connected(seat, outbox)) => drop(hosts.insert(seat, outbox)),
                    Some(Inbound::Unreachable(index, error)) => drop(failures.insert(index, error)),
                    Some(Inbound::Message(..)) => {}
                    None => break,
                }
            }
        };
        // Running out of time shows below, as too few hosts.
        let _ = timeout(patience, gather).await;
        if hosts.len() < rules.quorum {
            let causes = failures
                .iter()
                .map(|(index, error)| format!("\n  {}: {error}", config.endpoints[*index]));
            let (quorum, replicas, causes) =
                (rules.quorum, rules.replicas, causes.collect::<String>());
            return Err(if hopeless(&failures) {
                Error::Trust(format!("fewer than {quorum} replicas pass the handshake{causes}"))
            } else {
                let reached = hosts.len();
                Error::Unavailable(format!(
                    "reached {reached} of {replicas} replicas, and {quorum} are needed; see `splitbft status`{causes}"
                ))
            });
        }
        Ok(Self {
            protocol: Protocol::new(trust.roster().clone(), rules, &config.principal_seed, seed),
            hints: Hints::new(&rules),
            hosts,
            inbound,
            timeout: config.timeout.as_millis().try_into().unwrap_or(Millis::MAX),
            _links: links,
        })
    }

    /// Runs until the last handle is dropped.
    pub async fn run(mut self, mut commands: mpsc::UnboundedReceiver<Command>) {
        let started = Instant::now();
        let now = || started.elapsed().as_millis() as Millis;
        let mut ticks = interval(Duration::from_millis(TICK));
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut burst = Vec::new();
        loop {
            tokio::select! {
                count = commands.recv_many(&mut burst, BURST) => {
                    if count == 0 {
                        return;
                    }
                    let deadline = now().saturating_add(self.timeout);
                    for command in burst.drain(..) {
                        match command {
                            Command::Call(operation, caller) => self.protocol.submit(caller, operation, deadline),
                            Command::Changed(after, waiter) => self.hints.wait(after, waiter),
                        }
                    }
                }
                Some(inbound) = self.inbound.recv() => self.on_inbound(now(), inbound),
                _ = ticks.tick(), if self.protocol.is_busy() => self.protocol.tick(now()),
            }
            self.carry_out(now());
        }
    }

    fn on_inbound(&mut self, now: Millis, inbound: Inbound) {
        match inbound {
            Inbound::Connected(seat, outbox) => {
                self.hosts.insert(seat, outbox);
                self.protocol.on_connected(seat);
                self.hints.on_connected(seat);
            }
            Inbound::Message(_, ToClient::Answer(answer)) => self.protocol.on_answer(now, &answer),
            Inbound::Message(seat, ToClient::NoAnswer(request)) => {
                self.protocol.on_no_answer(now, seat, &request)
            }
            Inbound::Message(seat, ToClient::Changed(height)) => {
                self.hints.on_changed(seat, height)
            }
            Inbound::Message(seat, ToClient::Status(host)) => {
                self.protocol.on_height(seat, host.executed)
            }
            Inbound::Unreachable(..) => {}
        }
    }

    fn carry_out(&mut self, now: Millis) {
        let waits = self.hints.settle().into_iter();
        let waits = waits
            .map(|(seat, after)| Effect::Send(vec![seat], encode(&ToHost::Wait(after)).into()));
        for effect in waits.chain(self.protocol.take_effects(now)) {
            match effect {
                Effect::Send(seats, frame) => {
                    seats
                        .iter()
                        .filter_map(|seat| self.hosts.get(seat))
                        .for_each(|host| host.send(frame.clone()));
                }
                // The caller may have stopped waiting.
                Effect::Finish(caller, result) => drop(caller.send(result)),
            }
        }
    }
}
