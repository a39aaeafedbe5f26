//! Puts a [`Cluster`] on loopback, where the gateway's client reaches it over real channels.

use crate::dice::Dice;
use crate::samples::cluster::{Cluster, Node, Seen};
use crate::samples::founding::{REPLICAS, evidence};
use futures_util::{SinkExt, StreamExt};
use splitbft_channels::{Accepted, Acceptor, Identity, TlsKey, Trust};
use splitbft_host::event::{Event, TICK};
use splitbft_wire::frame::{Input, Output};
use splitbft_wire::link::{ToClient, ToHost};
use splitbft_wire::{Digest, Seat, decode, encode};
use std::collections::BTreeMap;
use std::time::Duration;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};

/// A message, the host and the channel that it came to, and the way back.
type Inbound = (Seat, u64, ToHost, UnboundedSender<ToClient>);

/// Returns the cluster's id, its addresses, and what runs it for ever.
pub fn start(dice: &mut Dice) -> (Digest, Vec<String>, impl Future<Output = ()> + use<>) {
    let (listeners, addresses): (Vec<_>, Vec<_>) =
        (0..REPLICAS).map(|_| super::listen()).map(|(it, at)| (it, at.to_string())).unzip();
    let mut cluster = Cluster::new(dice, &addresses);
    let trust = Trust::new(cluster.genesis.clone()).expect("the policy fits");
    let (inbox, mut inbound) = unbounded_channel::<Inbound>();
    for ((seat, node), listener) in (0..).zip(&mut cluster.nodes).zip(listeners) {
        let acceptor = Acceptor::new(&identity(node), Some(&trust)).expect("the keeps bound it");
        let (listener, inbox) =
            (TcpListener::from_std(listener).expect("it listens"), inbox.clone());
        tokio::spawn(async move {
            for id in 0.. {
                let (socket, _) = listener.accept().await.expect("a connection is taken");
                tokio::spawn(serve(acceptor.clone(), socket, (seat, id), inbox.clone()));
            }
        });
    }
    let run = async move {
        let mut ticks = tokio::time::interval(Duration::from_millis(TICK));
        let mut callers = BTreeMap::new();
        loop {
            tokio::select! {
                _ = ticks.tick() => cluster.tick(),
                Some((seat, id, message, caller)) = inbound.recv() => {
                    callers.insert((seat, id), caller);
                    cluster.tell(seat, Event::Client(id, message));
                }
            }
            while let Some(seen) = cluster.run() {
                match seen {
                    Seen::Peer(route, message) => cluster.deliver(route, message),
                    // The caller may have hung up.
                    Seen::Client(seat, id, message) => drop(callers[&(seat, id)].send(message)),
                    Seen::Keep(_) => {}
                }
            }
        }
    };
    (trust.chain().cluster_id(), addresses, run)
}

fn identity(node: &mut Node) -> Identity {
    let key = TlsKey::generate();
    let bound = node.hellos.map(evidence).map(|evidence| {
        let input = Input::Bind(key.binding_digest(&evidence));
        match node.ask(evidence.hello.compartment, &input) {
            Output::Bound(signature) => (evidence, signature),
            other => panic!("a keep answered a Bind with {other:?}"),
        }
    });
    Identity::new(key, bound).expect("a certificate is made")
}

async fn serve(
    acceptor: Acceptor,
    socket: TcpStream,
    (seat, id): (Seat, u64),
    inbox: UnboundedSender<Inbound>,
) -> Option<()> {
    let Accepted::Client(mut channel) = acceptor.accept(socket).await.ok()? else { return None };
    let (caller, mut answers) = unbounded_channel();
    loop {
        tokio::select! {
            frame = channel.next() => {
                inbox.send((seat, id, decode(&frame?.ok()?)?, caller.clone())).ok()?;
            }
            answer = answers.recv() => channel.send(encode(&answer?).into()).await.ok()?,
        }
    }
}
