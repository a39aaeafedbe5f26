//! Fetches the ledger's leaves that an import skipped, or that the disk lost.

use super::catch_up::FETCH_TIMEOUT;
use super::{Effect, Millis, Replica};
use crate::log::Command;
use crate::message::Message;
use splitbft_wire::Seat;
use splitbft_wire::history::{Fetch, Stretch};
use splitbft_wire::ledger::TreeHead;

#[derive(Default)]
pub struct Backfill {
    source: Seat,
    /// When the source was asked, and the certified head that its answer must prove.
    asked: Option<(Millis, TreeHead)>,
    /// Whether the log is checking an answer.
    filling: bool,
}

impl Replica {
    /// The snapshot's ledger and the next peer that claims all its leaves, if this disk lacks some.
    pub(super) fn missing_leaves(&self) -> Option<(TreeHead, Seat)> {
        let head = self.checkpoints.snapshot.as_ref()?.checkpoint.ledger;
        let has_them = |seat: &Seat| {
            let peer = &self.peers[*seat];
            *seat != self.seat && !peer.gone && peer.progress.leaves >= head.size
        };
        (self.holdings.leaves < head.size).then_some(())?;
        Some((head, self.seats_from(self.backfill.source).find(has_them)?))
    }

    pub(super) fn backfill(&mut self) {
        let Backfill { asked, filling, .. } = self.backfill;
        if filling || asked.is_some_and(|(since, _)| self.elapsed(since) < 4 * FETCH_TIMEOUT) {
            return;
        }
        self.backfill.asked = None;
        if let Some((head, source)) = self.missing_leaves() {
            // Each answer comes from another peer, so none can dribble.
            self.backfill.source = source + 1;
            self.backfill.asked = Some((self.now.steady, head));
            let fetch = Fetch::Leaves { from: self.holdings.leaves, size: head.size };
            self.send(source, Message::Fetch(fetch));
        }
    }

    pub(super) fn on_leaves(&mut self, from: Seat, stretch: Stretch) {
        let source = self.backfill.source;
        if let Some((_, head)) = self.backfill.asked.take_if(|_| from + 1 == source) {
            self.backfill.filling = true;
            self.effects.push(Effect::Log(Command::Fill(stretch, head)));
        }
    }

    /// After a bad answer, the next fetch waits for a tick.
    pub(super) fn on_filled(&mut self, good: bool) {
        self.backfill.filling = false;
        if good {
            self.backfill();
        }
    }
}
