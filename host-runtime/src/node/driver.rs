//! The loop that gives a [`Replica`] its events and carries out its effects.

use super::Error;
use super::disk::LogSender;
use super::keep::KeepSender;
use crate::replica::{ClientId, Effect, Event, Now, Replica, TICK};
use bytes::Bytes;
use splitbft_channels::Outbox;
use splitbft_wire::{Seat, encode, frame};
use std::collections::BTreeMap;
use std::time::{Duration, Instant, SystemTime};
use tokio::sync::mpsc;
use tokio::time::{MissedTickBehavior, interval};

/// Peers send heartbeats, so a channel this quiet is dead, and is closed to be dialled again.
const SILENCE: Duration = Duration::from_secs(20);

#[expect(clippy::large_enum_variant, reason = "nearly all of them are events")]
pub enum Inbound {
    Event(Event),
    Peer(Seat, Outbox),
    Client(ClientId, Outbox),
    Failed(Error),
}

pub type Inbox = mpsc::Sender<Inbound>;

pub struct Driver {
    replica: Replica,
    keeps: [KeepSender; 3],
    log: LogSender,
    /// Each with the time that it was last heard.
    peers: BTreeMap<Seat, (Outbox, Instant)>,
    clients: BTreeMap<ClientId, Outbox>,
}

impl Driver {
    pub fn new(replica: Replica, keeps: [KeepSender; 3], log: LogSender) -> Self {
        Self { replica, keeps, log, peers: BTreeMap::new(), clients: BTreeMap::new() }
    }

    pub async fn run(mut self, mut inputs: mpsc::Receiver<Inbound>) -> Error {
        let started = Instant::now();
        let mut ticks = interval(Duration::from_millis(TICK));
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut burst = Vec::new();
        loop {
            tokio::select! {
                biased;
                _ = ticks.tick() => burst.push(Inbound::Event(Event::Tick)),
                _ = inputs.recv_many(&mut burst, super::INBOX) => {}
            }
            let instant = Instant::now();
            let wall = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
            let now = Now {
                steady: (instant - started).as_millis() as u64,
                wall: wall.as_millis() as u64,
            };
            for inbound in burst.drain(..) {
                match inbound {
                    Inbound::Event(event) => {
                        self.track_channels(&event, instant);
                        self.replica.handle(now, event);
                    }
                    Inbound::Peer(seat, outbox) => drop(self.peers.insert(seat, (outbox, instant))),
                    Inbound::Client(id, outbox) => drop(self.clients.insert(id, outbox)),
                    Inbound::Failed(error) => return error,
                }
            }
            self.carry_out();
        }
    }

    fn track_channels(&mut self, event: &Event, now: Instant) {
        match event {
            Event::Peer(seat, _) => {
                self.peers.entry(*seat).and_modify(|(_, heard)| *heard = now);
            }
            Event::ClientGone(id) => drop(self.clients.remove(id)),
            Event::Tick => self.peers.retain(|_, (_, heard)| now - *heard < SILENCE),
            _ => {}
        }
    }

    fn carry_out(&mut self) {
        let mut frames: [Vec<u8>; 3] = Default::default();
        let mut commands = Vec::new();
        for effect in self.replica.take_effects() {
            match effect {
                Effect::Keep(compartment, input) => {
                    frame::put(&mut frames[compartment as usize], &input)
                }
                Effect::Log(command) => commands.push(command),
                Effect::Client(id, message) => {
                    if let Some(outbox) = self.clients.get(&id) {
                        outbox.send(encode(&message).into());
                    }
                }
                Effect::Send(seat, message) => {
                    if let Some((outbox, _)) = self.peers.get(&seat) {
                        outbox.send(encode(&message).into());
                    }
                }
                Effect::Broadcast(message) => {
                    let bytes = Bytes::from(encode(&message));
                    self.peers.values().for_each(|(outbox, _)| outbox.send(bytes.clone()));
                }
            }
        }
        // A keep or a log that has stopped has also put its failure in the inbox.
        for (keep, frames) in self.keeps.iter().zip(frames).filter(|(_, frames)| !frames.is_empty())
        {
            let _ = keep.send(frames);
        }
        if !commands.is_empty() {
            let _ = self.log.send(commands);
        }
    }
}
