//! A node's channels under one roster: it dials peers, polls their chains, and opens the door.

use super::driver::{Inbound, Inbox};
use super::listener::{Door, Doorway};
use super::metrics::Tallies;
use crate::event::Event;
use splitbft_channels::{
    Acceptor, Channel, Error, Identity, Pump, Trust, connect_peer, fetch_chain,
};
use splitbft_wire::chain::Chain;
use splitbft_wire::{Digest, Seat, decode};
use std::time::Duration;
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::sleep;

const FIRST_REDIAL: Duration = Duration::from_millis(10);
const LAST_REDIAL: Duration = Duration::from_millis(500);
/// The pauses between fetches of one node's chain.
const FIRST_POLL: Duration = Duration::from_millis(50);
const LAST_POLL: Duration = Duration::from_secs(1);

/// Dropping it closes every channel.
pub struct Network {
    identity: Identity,
    inbox: Inbox,
    tallies: Tallies,
    doorway: Doorway,
    polling: watch::Sender<bool>,
    /// The dialling and polling under one roster.
    epoch: JoinSet<()>,
}

impl Network {
    pub fn new(
        doorway: Doorway,
        identity: Identity,
        inbox: Inbox,
        tallies: Tallies,
    ) -> Result<Self, Error> {
        let polling = watch::Sender::new(false);
        let network = Self { identity, inbox, tallies, doorway, polling, epoch: JoinSet::new() };
        network.open_door(None).map(|()| network)
    }

    fn open_door(&self, trust: Option<&Trust>) -> Result<(), Error> {
        self.doorway.send_replace(Some(Door {
            acceptor: Acceptor::new(&self.identity, trust)?,
            roster: trust.map(|trust| trust.chain().last().hash).unwrap_or_default(),
            inbox: self.inbox.clone(),
        }));
        Ok(())
    }

    pub fn enter(&mut self, chain: Chain, seat: Option<Seat>) -> Result<(), Error> {
        let trust = Trust::new(chain.clone())?;
        self.open_door(Some(&trust))?;
        self.epoch = JoinSet::new();
        let others = (0..).zip(&trust.policy().replicas).filter(|(other, _)| Some(*other) != seat);
        for (other, replica) in others {
            let (address, inbox) = (replica.address.clone(), self.inbox.clone());
            self.epoch.spawn(poll(
                address.clone(),
                chain.clone(),
                self.polling.subscribe(),
                inbox.clone(),
            ));
            // One channel for each pair: the lower seat dials.
            if seat.is_some_and(|seat| seat < other) {
                self.epoch.spawn(dial(
                    address,
                    self.identity.clone(),
                    trust.clone(),
                    inbox,
                    self.tallies.clone(),
                ));
            }
        }
        Ok(())
    }

    pub fn poll_chains(&self, wanted: bool) {
        self.polling.send_if_modified(|polling| std::mem::replace(polling, wanted) != wanted);
    }
}

impl Drop for Network {
    fn drop(&mut self) {
        self.doorway.send_replace(None);
    }
}

pub fn note_failure(address: &str, error: &Error, tallies: &Tallies) {
    if error.is_trust_failure() {
        tallies.refused_handshakes.inc();
        tracing::warn!(address, %error, "refused in the handshake");
    } else {
        tracing::debug!(address, %error, "no channel");
    }
}

async fn dial(address: String, identity: Identity, trust: Trust, inbox: Inbox, tallies: Tallies) {
    let mut pause = FIRST_REDIAL;
    loop {
        match connect_peer(&address, &identity, &trust).await {
            Ok((node, channel)) => {
                run_peer(trust.chain().last().hash, node.seat, channel, &inbox).await;
                pause = FIRST_REDIAL;
            }
            Err(error) => note_failure(&address, &error, &tallies),
        }
        sleep(pause).await;
        pause = LAST_REDIAL.min(pause * 2);
    }
}

// Sends to the inbox fail only when the keeps are ending.

async fn poll(address: String, known: Chain, mut polling: watch::Receiver<bool>, inbox: Inbox) {
    let mut pause = FIRST_POLL;
    loop {
        sleep(pause).await;
        pause = if *polling.borrow() { LAST_POLL.min(pause * 2) } else { FIRST_POLL };
        if polling.wait_for(|wanted| *wanted).await.is_err() {
            return;
        }
        if let Ok(chain) = fetch_chain(&address, Some(&known)).await {
            let _ = inbox.send(Inbound::Event(Event::Chain(chain))).await;
        }
    }
}

pub async fn run_peer(roster: Digest, seat: Seat, channel: Channel, inbox: &Inbox) {
    let (outbox, pump) = Pump::new(channel);
    let _ = inbox.send(Inbound::Peer(roster, seat, outbox)).await;
    tracing::debug!(seat, "connected to a peer");
    let parse = |frame: &[u8]| Some(Inbound::FromPeer(roster, Event::Peer(seat, decode(frame)?)));
    let cause =
        pump.run(inbox, parse).await.err().map_or("closed".into(), |error| error.to_string());
    tracing::info!(seat, %cause, "lost the channel to a peer");
    let _ = inbox.send(Inbound::FromPeer(roster, Event::PeerGone(seat))).await;
}
