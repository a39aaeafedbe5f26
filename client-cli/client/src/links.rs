//! A channel to each host, judged by one roster.

use bytes::Bytes;
use splitbft_channels::{Error, Outbox, Pump, Trust, connect_client};
use splitbft_wire::link::ToClient;
use splitbft_wire::{Digest, Seat, decode};
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::sleep;

const REDIAL: Duration = Duration::from_millis(250);

pub enum Event {
    Connected(Seat),
    /// A handshake failed in a way that a newer roster might explain.
    Doubt,
    Message(Seat, ToClient),
}

/// From the task of the link at an index.
enum Inbound {
    Changed(usize, State),
    Message(Seat, ToClient),
}

enum State {
    Dialling,
    Open(Seat, Outbox),
    Failed(Error),
}

/// Dropping it closes the channels.
pub struct Links {
    trust: Trust,
    links: Vec<(String, State)>,
    inbound: mpsc::Receiver<Inbound>,
    _tasks: JoinSet<()>,
}

/// Keeps a channel open to one address. Sends fail only once the links are gone.
async fn link(index: usize, address: String, trust: Trust, inbox: mpsc::Sender<Inbound>) {
    let report = |state| inbox.send(Inbound::Changed(index, state));
    loop {
        let ended = match connect_client(&address, &trust).await {
            Ok((node, channel)) => {
                let (outbox, pump) = Pump::new(channel);
                let _ = report(State::Open(node.seat, outbox)).await;
                let parse = |frame: &[u8]| Some(Inbound::Message(node.seat, decode(frame)?));
                let _ = pump.run(&inbox, parse).await;
                State::Dialling
            }
            Err(error) => State::Failed(error),
        };
        let _ = report(ended).await;
        sleep(REDIAL).await;
    }
}

impl Links {
    pub fn dial(trust: Trust, addresses: BTreeSet<String>) -> Self {
        let ((inbox, inbound), mut tasks) = (mpsc::channel(64), JoinSet::new());
        for (index, address) in addresses.iter().enumerate() {
            tasks.spawn(link(index, address.clone(), trust.clone(), inbox.clone()));
        }
        let links = addresses.into_iter().map(|address| (address, State::Dialling)).collect();
        Self { trust, links, inbound, _tasks: tasks }
    }

    pub fn roster(&self) -> Digest {
        self.trust.chain().last().hash
    }

    /// It loses nothing if it is cancelled.
    pub async fn next(&mut self) -> Option<Event> {
        loop {
            let (index, state) = match self.inbound.recv().await? {
                Inbound::Message(seat, message) => return Some(Event::Message(seat, message)),
                Inbound::Changed(index, state) => (index, state),
            };
            let before = std::mem::replace(&mut self.links[index].1, state);
            match &self.links[index].1 {
                State::Open(seat, _) => return Some(Event::Connected(*seat)),
                State::Failed(_) if !self.has_quorum() => return Some(Event::Doubt),
                // One replica that stays down must not keep every client fetching.
                now if now.is_refused() && !before.is_refused() => return Some(Event::Doubt),
                _ => {}
            }
        }
    }

    pub fn send(&self, seat: Seat, frame: Bytes) {
        if let Some((_, outbox)) = self.open().find(|(held, _)| *held == seat) {
            outbox.send(frame);
        }
    }

    /// How many replicas it has a channel to. Two addresses may lead to one.
    pub fn reached(&self) -> usize {
        self.open().map(|(seat, _)| seat).collect::<BTreeSet<_>>().len()
    }

    pub fn has_quorum(&self) -> bool {
        self.reached() >= self.trust.roster().rules().quorum
    }

    /// Why each address that has no channel has none.
    pub fn causes(&self) -> BTreeMap<String, String> {
        let causes = self.links.iter().filter_map(|(address, state)| match state {
            State::Open(..) => None,
            State::Dialling => Some((address.clone(), "no answer".into())),
            State::Failed(error) => Some((address.clone(), error.to_string())),
        });
        causes.collect()
    }

    fn open(&self) -> impl Iterator<Item = (Seat, &Outbox)> {
        self.links.iter().filter_map(|(_, state)| match state {
            State::Open(seat, outbox) => Some((*seat, outbox)),
            _ => None,
        })
    }
}

impl State {
    fn is_refused(&self) -> bool {
        matches!(self, Self::Failed(error) if error.is_trust_failure() || matches!(error, Error::Unseated))
    }
}
