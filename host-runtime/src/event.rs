//! What goes into a [`crate::Host`], and what comes out.

use crate::log;
use crate::message::Message;
use splitbft_wire::chain::Chain;
use splitbft_wire::frame::{Hello, Input, Output};
use splitbft_wire::link::{FromNode, ToClient, ToHost, ToNode};
use splitbft_wire::roster::{Compartment, Roster, Rules};
use splitbft_wire::{Digest, Seat};

/// How often the driver must send [`Event::Tick`], while anything is going on.
pub const TICK: Millis = 50;

pub type Millis = u64;
/// Names a client's or an owner's channel.
pub type ClientId = u64;
/// The address that a channel comes from. What is scarce is shared out among these.
pub type Origin = u32;

pub const fn client_id(origin: Origin, number: u32) -> ClientId {
    (origin as u64) << 32 | number as u64
}

pub fn origin(client: ClientId) -> Origin {
    (client >> 32) as Origin
}

#[derive(Clone, Copy, Debug)]
pub struct Setup {
    /// What the three fresh keeps said at boot.
    pub keeps: [Hello; 3],
    /// It is only reported.
    pub pid: u32,
    /// The only cluster that this node may join, if its operator named one.
    pub cluster_id: Option<Digest>,
    /// [`Roster::rules`], except where the simulator weakens them.
    pub rules: fn(&Roster) -> Rules,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Now {
    /// For timers. It never goes back.
    pub steady: Millis,
    /// Since 1970, for stamps.
    pub wall: Millis,
}

#[derive(Debug)]
pub enum Event {
    Tick,
    Client(ClientId, ToHost),
    Owner(ClientId, ToNode),
    ClientGone(ClientId),
    /// These three come only from a peer under the roster of the last [`Effect::Enter`].
    Peer(Seat, Message),
    PeerUp(Seat),
    PeerGone(Seat),
    /// Another node's line of rosters, verified. See [`crate::Host::wants_chain`].
    Chain(Chain),
    /// Each keep's outputs must arrive in order.
    Keep(Compartment, Output),
    Log(log::Report),
}

/// Effects on the network may be lost. Those on a keep or the log must all happen, in order.
#[derive(Debug)]
pub enum Effect {
    Client(ClientId, ToClient),
    Owner(ClientId, FromNode),
    Send(Seat, Message),
    /// To every other replica.
    Broadcast(Message),
    Keep(Compartment, Input),
    Log(log::Command),
    /// Serve this chain, close all channels to peers, and tell clients of its last roster.
    /// With a seat, open channels under that roster.
    Enter(Chain, Option<Seat>),
    /// These keeps can never hold a seat again. Start fresh ones, and a new host on the same log.
    Retire,
}
