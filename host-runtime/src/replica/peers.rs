//! Heartbeats, and retransmission of what they show a peer to lack.

use super::{Millis, Replica};
use crate::message::{Message, Progress};
use splitbft_wire::Seat;
use std::ops::{Index, IndexMut};

const HEARTBEAT: Millis = 200;

#[derive(Clone, Default)]
pub struct Peer {
    /// As the peer claims. Views move only on what a correct replica must have claimed.
    pub progress: Progress,
    /// Whether its channel broke since it was last heard.
    pub gone: bool,
    helped: Millis,
}

pub struct Peers {
    by_seat: Vec<Peer>,
    last_heartbeat: Millis,
}

impl Peers {
    pub fn new(replicas: usize) -> Self {
        Self { by_seat: vec![Peer::default(); replicas], last_heartbeat: 0 }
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
        peer.gone = true;
        // A complaint that can no longer be withdrawn must not count for ever.
        peer.progress.wanted = peer.progress.view;
        self.watch_primary();
    }

    pub(super) fn on_progress(&mut self, from: Seat, progress: Progress) {
        let before = std::mem::replace(&mut self.peers[from].progress, progress);
        self.follow_complaints();
        // A flood of heartbeats must not draw a flood of bodies.
        if self.elapsed(self.peers[from].helped) < HEARTBEAT / 2 {
            return;
        }
        self.peers[from].helped = self.now.steady;
        if progress.stable == before.stable {
            self.resend_checkpoints(from, progress.stable);
        }
        self.resend_view_change(from, &progress);
        if progress.executed == before.executed {
            self.resend_votes(from, progress.executed);
        }
    }
}
