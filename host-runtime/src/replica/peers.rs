//! Heartbeats, and retransmission of what they show a peer to lack.

use super::{Millis, Replica};
use crate::message::{Message, Progress};
use splitbft_wire::Seat;
use splitbft_wire::chain::Chain;
use splitbft_wire::roster::Member;
use std::ops::{Index, IndexMut};

const HEARTBEAT: Millis = 200;
/// A peer that has been silent for this long is not heard.
const HEARING: Millis = 2000;
/// How long a peer's bad vote can keep its good one from counting.
const PARDON: Millis = 2000;

#[derive(Clone, Default)]
pub struct Peer {
    /// As the peer claims. Views move only on what a correct replica must have claimed.
    pub progress: Progress,
    /// Whether its channel broke since it was last heard.
    pub gone: bool,
    heard: Option<Millis>,
    helped: Option<Millis>,
}

pub struct Peers {
    by_seat: Vec<Peer>,
    last_heartbeat: Millis,
    last_pardon: Millis,
}

impl Peers {
    /// A replica that the last roster brought in has no state yet, so nobody waits for it to lead.
    pub fn new(chain: &Chain) -> Self {
        let roster = chain.last().roster();
        let before = chain.find(&roster.predecessor).filter(|_| roster.kept.is_none());
        let peer = |member: &Member| {
            let same = |old: &Member| old.exchange_key == member.exchange_key;
            let ready = before.is_none_or(|before| before.roster().members.iter().any(same));
            Peer { progress: Progress { ready, ..Progress::default() }, ..Peer::default() }
        };
        Self {
            by_seat: roster.members.iter().map(peer).collect(),
            last_heartbeat: 0,
            last_pardon: 0,
        }
    }
}

impl Index<Seat> for Peers {
    type Output = Peer;

    fn index(&self, seat: Seat) -> &Peer {
        &self.by_seat[usize::from(seat)]
    }
}

impl IndexMut<Seat> for Peers {
    fn index_mut(&mut self, seat: Seat) -> &mut Peer {
        &mut self.by_seat[usize::from(seat)]
    }
}

impl Replica {
    /// The highest value that at least `count` replicas, this one included, have reached.
    pub(super) fn reached_by(&self, count: usize, field: impl Fn(&Progress) -> u64) -> u64 {
        let progress =
            |seat| if seat == self.seat { self.progress() } else { self.peers[seat].progress };
        let mut values: Vec<u64> = self.rules.seats().map(|seat| field(&progress(seat))).collect();
        values.sort_unstable();
        values[values.len() - count]
    }

    /// The highest value that a correct replica has reached, if at most `n - q` are faulty.
    /// That is `f` of them, except at n = 6, 9, 12 and 15, where it is one more.
    pub(super) fn vouched(&self, field: impl Fn(&Progress) -> u64) -> u64 {
        self.reached_by(self.rules.replicas - self.rules.quorum + 1, field)
    }

    pub(super) fn hears(&self) -> impl Iterator<Item = Seat> {
        let recent = |heard| self.elapsed(heard) < HEARING;
        self.rules.seats().filter(move |seat| self.peers[*seat].heard.is_some_and(recent))
    }

    /// Peers may stop misbehaving, and a slot or a view that needs them must then go through.
    pub(super) fn pardon_if_due(&mut self) {
        if self.elapsed(self.peers.last_pardon) >= PARDON {
            self.peers.last_pardon = self.now.steady;
            // The next view's messages may well have come early.
            let view = self.views.view.max(self.views.started).saturating_add(1);
            self.slots.values_mut().for_each(|slot| slot.pardon(view));
            self.checkpoints.pardon();
            self.views.pardon(view);
        }
    }

    pub(super) fn send_heartbeat_if_due(&mut self) {
        if self.elapsed(self.peers.last_heartbeat) >= HEARTBEAT {
            self.send_heartbeat();
        }
    }

    pub(super) fn send_heartbeat(&mut self) {
        self.peers.last_heartbeat = self.now.steady;
        self.broadcast(Message::Progress(self.progress()));
    }

    pub(super) fn on_peer_gone(&mut self, seat: Seat) {
        let peer = &mut self.peers[seat];
        (peer.gone, peer.heard) = (true, None);
        // A complaint that can no longer be withdrawn must not count for ever.
        peer.progress.wanted = peer.progress.view;
        self.watch_primary();
    }

    pub(super) fn on_progress(&mut self, from: Seat, progress: Progress) {
        let before = std::mem::replace(&mut self.peers[from].progress, progress);
        let first = self.peers[from].heard.replace(self.now.steady).is_none();
        self.follow_complaints();
        // A flood of heartbeats must not draw a flood of bodies.
        if self.peers[from].helped.is_some_and(|helped| self.elapsed(helped) < HEARTBEAT / 2) {
            return;
        }
        self.peers[from].helped = Some(self.now.steady);
        if first || progress.stable == before.stable {
            self.resend_checkpoints(from, progress.stable);
        }
        self.resend_view_change(from, &progress);
        if first || progress.executed == before.executed {
            self.resend_votes(from, self.slot_at(progress.executed), first);
        }
    }
}
