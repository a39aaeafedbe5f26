//! Accepts and dials channels, and feeds what arrives on them to the driver.

use super::census::{Census, MAX_CONNECTIONS};
use super::driver::{Inbound, Inbox};
use super::metrics::Tallies;
use super::probes;
use crate::event::{ClientId, Event};
use splitbft_channels::{
    Accepted, Acceptor, Channel, Error, Identity, Outbox, Pump, Trust, connect_peer, fetch_chain,
};
use splitbft_wire::chain::Chain;
use splitbft_wire::{Digest, Seat, decode};
use std::sync::Arc;
use std::time::Duration;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{oneshot, watch};
use tokio::task::JoinSet;
use tokio::time::sleep;

const FIRST_REDIAL: Duration = Duration::from_millis(10);
const LAST_REDIAL: Duration = Duration::from_millis(500);
/// The pauses between fetches of one node's chain.
const FIRST_POLL: Duration = Duration::from_millis(50);
const LAST_POLL: Duration = Duration::from_secs(1);

/// How to take a connection, and the hash of the roster that this goes by.
type Door = (Acceptor, Digest);

/// Dropping it closes every channel.
pub struct Network {
    identity: Identity,
    inbox: Inbox,
    tallies: Tallies,
    door: watch::Sender<Door>,
    polling: watch::Sender<bool>,
    _listening: JoinSet<()>,
    /// The dialling and polling under one roster.
    epoch: JoinSet<()>,
}

impl Network {
    pub fn new(
        listener: Arc<TcpListener>,
        identity: Identity,
        inbox: Inbox,
        tallies: Tallies,
    ) -> Result<Self, Error> {
        let door = watch::Sender::new((Acceptor::new(&identity, None)?, Digest::default()));
        let mut listening = JoinSet::new();
        listening.spawn(listen(listener, door.subscribe(), inbox.clone(), tallies.clone()));
        let polling = watch::Sender::new(false);
        Ok(Self {
            identity,
            inbox,
            tallies,
            door,
            polling,
            _listening: listening,
            epoch: JoinSet::new(),
        })
    }

    pub fn enter(&mut self, chain: Chain, seat: Option<Seat>) -> Result<(), Error> {
        let trust = Trust::new(chain.clone())?;
        self.door.send_replace((Acceptor::new(&self.identity, Some(&trust))?, chain.last().hash));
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

async fn listen(
    listener: Arc<TcpListener>,
    door: watch::Receiver<Door>,
    inbox: Inbox,
    tallies: Tallies,
) {
    let (mut census, mut connections) = (Census::new(), JoinSet::new());
    loop {
        let accepted = listener.accept().await;
        while connections.try_join_next().is_some() {}
        // A task drops its end however it ends.
        census.retain(|place: &oneshot::Sender<()>| !place.is_closed());
        let (socket, from) = match accepted {
            Ok(accepted) => accepted,
            Err(error) => {
                tracing::warn!("cannot accept a connection: {error}");
                sleep(LAST_REDIAL).await;
                continue;
            }
        };
        let (place, displaced) = oneshot::channel::<()>();
        let Some(id) = census.admit(from.ip(), place) else {
            tracing::warn!("refused {from}: {MAX_CONNECTIONS} connections are open");
            continue;
        };
        let door = door.borrow().clone();
        connections.spawn(accept(socket, id, door, inbox.clone(), tallies.clone(), displaced));
    }
}

/// A peer's channel stays open even once it is `displaced`. Each seat has only one.
async fn accept(
    socket: TcpStream,
    id: ClientId,
    (acceptor, roster): Door,
    inbox: Inbox,
    tallies: Tallies,
    mut displaced: oneshot::Receiver<()>,
) {
    let from = socket.peer_addr().map_or("a caller".into(), |address| address.to_string());
    let opening = async {
        if probes::speaks_http(&socket).await? {
            probes::serve(socket, &inbox).await;
            return Ok(None);
        }
        acceptor.accept(socket).await.map(Some)
    };
    let accepted = tokio::select! {
        accepted = opening => accepted.transpose(),
        _ = &mut displaced => None,
    };
    let Some(accepted) = accepted else { return };
    match accepted {
        Ok(Accepted::Peer(node, channel)) => run_peer(roster, node.seat, channel, &inbox).await,
        Ok(Accepted::Client(channel)) => {
            run_caller(id, channel, &inbox, displaced, Inbound::Client, Event::Client).await
        }
        Ok(Accepted::Owner(channel)) => {
            run_caller(id, channel, &inbox, displaced, Inbound::Owner, Event::Owner).await
        }
        Ok(Accepted::RosterServed) => {}
        Err(error) => note_failure(&from, &error, &tallies),
    }
}

fn note_failure(address: &str, error: &Error, tallies: &Tallies) {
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

async fn run_peer(roster: Digest, seat: Seat, channel: Channel, inbox: &Inbox) {
    let (outbox, pump) = Pump::new(channel);
    let _ = inbox.send(Inbound::Peer(roster, seat, outbox)).await;
    tracing::debug!(seat, "connected to a peer");
    let parse = |frame: &[u8]| Some(Inbound::FromPeer(roster, Event::Peer(seat, decode(frame)?)));
    let cause =
        pump.run(inbox, parse).await.err().map_or("closed".into(), |error| error.to_string());
    tracing::info!(seat, %cause, "lost the channel to a peer");
    let _ = inbox.send(Inbound::FromPeer(roster, Event::PeerGone(seat))).await;
}

/// A client's or an owner's channel.
async fn run_caller<M: borsh::BorshDeserialize>(
    id: ClientId,
    channel: Channel,
    inbox: &Inbox,
    displaced: oneshot::Receiver<()>,
    opened: fn(ClientId, Outbox) -> Inbound,
    said: fn(ClientId, M) -> Event,
) {
    let (outbox, pump) = Pump::new(channel);
    let _ = inbox.send(opened(id, outbox)).await;
    tokio::select! {
        _ = pump.run(inbox, |frame| Some(Inbound::Event(said(id, decode(frame)?)))) => {}
        _ = displaced => {}
    }
    let _ = inbox.send(Inbound::Event(Event::ClientGone(id))).await;
}
