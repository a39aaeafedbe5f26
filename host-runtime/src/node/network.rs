//! Accepts and dials channels, and feeds what arrives on them to the driver.

use super::driver::{Inbound, Inbox};
use crate::replica::{ClientId, Event};
use splitbft_channels::{Accepted, Acceptor, Channel, Error, Identity, Pump, Trust, connect_peer};
use splitbft_wire::{Seat, decode};
use std::time::Duration;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio::time::sleep;

/// Open channels and handshakes together. It stays under the usual limit of 1,024 descriptors.
const MAX_CONNECTIONS: usize = 900;
const FIRST_REDIAL: Duration = Duration::from_millis(20);
const LAST_REDIAL: Duration = Duration::from_secs(1);

pub async fn listen(listener: TcpListener, acceptor: Acceptor, inbox: Inbox) {
    let mut connections = JoinSet::new();
    for id in 0.. {
        let accepted = listener.accept().await;
        while connections.try_join_next().is_some() {}
        match accepted {
            Ok((socket, _)) if connections.len() < MAX_CONNECTIONS => {
                connections.spawn(accept(socket, id, acceptor.clone(), inbox.clone()));
            }
            Ok((_, from)) => {
                tracing::warn!("refused {from}: {MAX_CONNECTIONS} connections are open")
            }
            Err(error) => {
                tracing::warn!("cannot accept a connection: {error}");
                sleep(LAST_REDIAL).await;
            }
        }
    }
}

async fn accept(socket: TcpStream, id: ClientId, acceptor: Acceptor, inbox: Inbox) {
    let from = socket.peer_addr().map_or("a caller".into(), |address| address.to_string());
    match acceptor.accept(socket).await {
        Ok(Accepted::Peer(node, channel)) => run_peer(node.seat, channel, &inbox).await,
        Ok(Accepted::Client(channel)) => run_client(id, channel, &inbox).await,
        Ok(Accepted::RosterServed) => {}
        Err(error) => note_failure(&from, &error),
    }
}

fn note_failure(address: &str, error: &Error) {
    if error.is_trust_failure() {
        tracing::warn!("refused {address} in the handshake: {error}");
    } else {
        tracing::debug!("no channel with {address}: {error}");
    }
}

pub async fn dial(address: String, identity: Identity, trust: Trust, inbox: Inbox) {
    let mut pause = FIRST_REDIAL;
    loop {
        match connect_peer(&address, &identity, &trust).await {
            Ok((node, channel)) => {
                run_peer(node.seat, channel, &inbox).await;
                pause = FIRST_REDIAL;
            }
            Err(error) => note_failure(&address, &error),
        }
        sleep(pause).await;
        pause = LAST_REDIAL.min(pause * 2);
    }
}

// Sends to the inbox fail only when the node is stopping.

async fn run_peer(seat: Seat, channel: Channel, inbox: &Inbox) {
    let (outbox, pump) = Pump::new(channel);
    let _ = inbox.send(Inbound::Peer(seat, outbox)).await;
    tracing::info!("connected to replica {seat}");
    let parse = |frame: &[u8]| Some(Inbound::Event(Event::Peer(seat, decode(frame)?)));
    let cause =
        pump.run(inbox, parse).await.err().map_or("closed".into(), |error| error.to_string());
    tracing::info!("lost replica {seat}: {cause}");
    let _ = inbox.send(Inbound::Event(Event::PeerGone(seat))).await;
}

async fn run_client(id: ClientId, channel: Channel, inbox: &Inbox) {
    let (outbox, pump) = Pump::new(channel);
    let _ = inbox.send(Inbound::Client(id, outbox)).await;
    let _ = pump.run(inbox, |frame| Some(Inbound::Event(Event::Client(id, decode(frame)?)))).await;
    let _ = inbox.send(Inbound::Event(Event::ClientGone(id))).await;
}
