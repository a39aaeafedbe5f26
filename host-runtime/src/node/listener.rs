//! Takes the connections on a node's port. It outlives the keeps, so probes are always answered.

use super::census::{Census, MAX_CONNECTIONS};
use super::driver::{Inbound, Inbox};
use super::metrics::Tallies;
use super::network::{note_failure, run_peer};
use super::probes;
use crate::event::{ClientId, Event};
use splitbft_channels::{Accepted, Acceptor, Channel, Outbox, Pump};
use splitbft_wire::{Digest, decode};
use std::net::SocketAddr;
use std::time::Duration;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{oneshot, watch};
use tokio::task::JoinSet;
use tokio::time::timeout;

/// Out of file descriptors, `accept` would fail again at once.
const ACCEPT_PAUSE: Duration = Duration::from_millis(500);
/// For keeps that start, and may never. A caller has given up on its handshake by then.
const DOOR_PATIENCE: Duration = Duration::from_secs(10);

/// How to open a channel, and where what arrives on it goes.
#[derive(Clone)]
pub struct Door {
    pub acceptor: Acceptor,
    /// The hash of the roster that `acceptor` goes by.
    pub roster: Digest,
    pub inbox: Inbox,
}

/// Empty while fresh keeps start.
pub type Doorway = watch::Sender<Option<Door>>;

struct Caller {
    id: ClientId,
    address: SocketAddr,
    /// Ends once the census gives its place to another.
    displaced: oneshot::Receiver<()>,
}

pub async fn listen(listener: TcpListener, doorway: Doorway, tallies: Tallies) {
    let (mut census, mut connections) = (Census::new(), JoinSet::new());
    loop {
        let accepted = listener.accept().await;
        while connections.try_join_next().is_some() {}
        // A task drops its end however it ends.
        census.retain(|place: &oneshot::Sender<()>| !place.is_closed());
        let (socket, address) = match accepted {
            Ok(accepted) => accepted,
            Err(error) => {
                tracing::warn!(%error, "cannot accept a connection");
                tokio::time::sleep(ACCEPT_PAUSE).await;
                continue;
            }
        };
        let (place, displaced) = oneshot::channel();
        let Some(id) = census.admit(address.ip(), place) else {
            tracing::warn!(%address, "refused: {MAX_CONNECTIONS} connections are open");
            continue;
        };
        let caller = Caller { id, address, displaced };
        connections.spawn(caller.serve(socket, doorway.subscribe(), tallies.clone()));
    }
}

impl Caller {
    async fn serve(
        mut self,
        socket: TcpStream,
        mut doorway: watch::Receiver<Option<Door>>,
        tallies: Tallies,
    ) {
        let opening = async {
            if probes::speaks_http(&socket).await.ok()? {
                let inbox = doorway.borrow().as_ref().map(|door| door.inbox.clone());
                probes::serve(socket, inbox.as_ref(), &tallies).await;
                return None;
            }
            let opened = timeout(DOOR_PATIENCE, doorway.wait_for(Option::is_some));
            let door = opened.await.ok()?.ok()?.clone()?;
            Some((door.acceptor.accept(socket).await, door))
        };
        let opened = tokio::select! {
            opened = opening => opened,
            _ = &mut self.displaced => None,
        };
        match opened {
            Some((Ok(accepted), door)) => tokio::select! {
                // A channel's evidence is that of keeps which end with this inbox.
                () = door.inbox.closed() => {}
                () = self.run(accepted, &door) => {}
            },
            Some((Err(error), _)) => note_failure(&self.address.to_string(), &error, &tallies),
            None => {}
        }
    }

    /// A peer's channel stays open even once it is displaced. Each seat has only one.
    async fn run(self, accepted: Accepted, Door { roster, inbox, .. }: &Door) {
        match accepted {
            Accepted::Peer(node, channel) => run_peer(*roster, node.seat, channel, inbox).await,
            Accepted::Client(channel) => {
                self.relay(channel, inbox, Inbound::Client, Event::Client).await
            }
            Accepted::Owner(channel) => {
                self.relay(channel, inbox, Inbound::Owner, Event::Owner).await
            }
            Accepted::RosterServed => {}
        }
    }

    async fn relay<M: borsh::BorshDeserialize>(
        self,
        channel: Channel,
        inbox: &Inbox,
        opened: fn(ClientId, Outbox) -> Inbound,
        said: fn(ClientId, M) -> Event,
    ) {
        let Self { id, displaced, .. } = self;
        let (outbox, pump) = Pump::new(channel);
        let _ = inbox.send(opened(id, outbox)).await;
        tokio::select! {
            _ = pump.run(inbox, |frame| Some(Inbound::Event(said(id, decode(frame)?)))) => {}
            _ = displaced => {}
        }
        let _ = inbox.send(Inbound::Event(Event::ClientGone(id))).await;
    }
}
