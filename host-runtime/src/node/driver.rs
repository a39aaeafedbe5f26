//! The loop that gives a [`Host`] its events and carries out its effects.

use super::Error;
use super::disk::LogSender;
use super::keep::KeepSender;
use super::metrics::{Membership, Reading, Tallies};
use super::network::Network;
use super::pace::Pace;
use crate::Host;
use crate::event::{ClientId, Effect, Event, Now};
use bytes::Bytes;
use splitbft_channels::Outbox;
use splitbft_wire::link::ToClient;
use splitbft_wire::{Digest, Seat, encode, frame};
use std::collections::BTreeMap;
use std::time::{Duration, Instant, SystemTime};
use tokio::sync::{mpsc, oneshot};

/// Peers send heartbeats, so a channel this quiet is dead, and is closed to be dialled again.
const SILENCE: Duration = Duration::from_secs(20);

pub enum Inbound {
    Event(Event),
    /// These two name the roster under which the channel was opened.
    Peer(Digest, Seat, Outbox),
    FromPeer(Digest, Event),
    Client(ClientId, Outbox),
    Owner(ClientId, Outbox),
    Probe(oneshot::Sender<Reading>),
    Failed(Error),
}

pub type Inbox = mpsc::Sender<Inbound>;

pub struct Driver {
    host: Host,
    keeps: [KeepSender; 3],
    log: LogSender,
    network: Network,
    tallies: Tallies,
    membership: Option<Membership>,
    /// The roster in which this node has a seat.
    roster: Option<Digest>,
    /// Each with the time that it was last heard.
    peers: BTreeMap<Seat, (Outbox, Instant)>,
    clients: BTreeMap<ClientId, Outbox>,
    owners: BTreeMap<ClientId, Outbox>,
}

fn send(outbox: Option<&Outbox>, message: &impl borsh::BorshSerialize) {
    if let Some(outbox) = outbox {
        outbox.send(encode(message).into());
    }
}

impl Driver {
    pub fn new(
        host: Host,
        keeps: [KeepSender; 3],
        log: LogSender,
        network: Network,
        tallies: Tallies,
    ) -> Self {
        let (membership, roster, peers, clients, owners) = Default::default();
        Self { host, keeps, log, network, tallies, membership, roster, peers, clients, owners }
    }

    pub async fn run(mut self, mut inputs: mpsc::Receiver<Inbound>) -> Error {
        let started = Instant::now();
        let mut pace = Pace::new();
        let mut burst = Vec::new();
        loop {
            if let Err(error) = self.carry_out() {
                return error;
            }
            tokio::select! {
                biased;
                () = pace.tick() => burst.push(Inbound::Event(Event::Tick)),
                _ = inputs.recv_many(&mut burst, super::INBOX) => {}
            }
            let instant = Instant::now();
            let wall = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
            let now = Now {
                steady: (instant - started).as_millis() as u64,
                wall: wall.as_millis() as u64,
            };
            for inbound in burst.drain(..) {
                // The channels change with the roster, before any more is read from them.
                let entering =
                    matches!(inbound, Inbound::Event(Event::Log(crate::log::Report::Adopted(..))));
                match self.admit(inbound, instant) {
                    Ok(Some(event)) => {
                        pace.note(&event);
                        self.host.handle(now, event)
                    }
                    Ok(None) => {}
                    Err(error) => return error,
                }
                if entering && let Err(error) = self.carry_out() {
                    return error;
                }
            }
        }
    }

    /// Keeps track of the channels, and drops what comes from an earlier roster's.
    fn admit(&mut self, inbound: Inbound, now: Instant) -> Result<Option<Event>, Error> {
        let event = match inbound {
            Inbound::Event(event) => Some(event),
            Inbound::FromPeer(roster, event) => Some(event).filter(|_| self.roster == Some(roster)),
            Inbound::Peer(roster, seat, outbox) => (self.roster == Some(roster)).then(|| {
                self.peers.insert(seat, (outbox, now));
                Event::PeerUp(seat)
            }),
            Inbound::Client(id, outbox) => self.clients.insert(id, outbox).and(None),
            Inbound::Owner(id, outbox) => self.owners.insert(id, outbox).and(None),
            Inbound::Probe(reply) => reply.send(self.reading()).ok().and(None),
            Inbound::Failed(error) => return Err(error),
        };
        match &event {
            Some(Event::Peer(seat, _)) => {
                self.peers.entry(*seat).and_modify(|(_, heard)| *heard = now);
            }
            Some(Event::ClientGone(id)) => drop((self.clients.remove(id), self.owners.remove(id))),
            Some(Event::Tick) => {
                self.peers.retain(|_, (_, heard)| now - *heard < SILENCE);
                self.network.poll_chains(self.host.wants_chain());
            }
            _ => {}
        }
        Ok(event)
    }

    fn reading(&self) -> Reading {
        Reading {
            tallies: self.tallies.clone(),
            membership: self.membership.clone(),
            seated: self.host.status().zip(self.host.vitals()),
            clients: self.clients.len(),
        }
    }

    fn carry_out(&mut self) -> Result<(), Error> {
        let mut frames: [Vec<u8>; 3] = Default::default();
        let mut commands = Vec::new();
        for effect in self.host.take_effects() {
            match effect {
                Effect::Keep(compartment, input) => {
                    self.tallies.keep_inputs[compartment as usize].inc();
                    frame::put(&mut frames[compartment as usize], &input)
                }
                Effect::Log(command) => commands.push(command),
                Effect::Client(id, message) => send(self.clients.get(&id), &message),
                Effect::Owner(id, message) => send(self.owners.get(&id), &message),
                Effect::Send(seat, message) => {
                    send(self.peers.get(&seat).map(|(outbox, _)| outbox), &message)
                }
                Effect::Broadcast(message) => {
                    let bytes = Bytes::from(encode(&message));
                    self.peers.values().for_each(|(outbox, _)| outbox.send(bytes.clone()));
                }
                Effect::Enter(chain, seat) => {
                    let roster = chain.last().hash;
                    self.roster = seat.map(|_| roster);
                    self.membership = Some(Membership::of(&chain));
                    self.peers.clear();
                    self.network.enter(chain, seat)?;
                    self.clients
                        .values()
                        .for_each(|client| send(Some(client), &ToClient::Roster(roster)));
                }
                Effect::Retire => return Err(Error::Unseated),
            }
        }
        // A keep or a log that has stopped has also put its failure in the inbox.
        for (keep, frames) in frames.into_iter().enumerate().filter(|(_, it)| !it.is_empty()) {
            self.tallies.keep_writes[keep].inc();
            let _ = self.keeps[keep].send(frames);
        }
        if !commands.is_empty() {
            let _ = self.log.send(commands);
        }
        Ok(())
    }
}
