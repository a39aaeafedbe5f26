//! Answers peers' fetches from the log, and decides how much of the log to keep.

use super::{Effect, Millis, Replica};
use crate::log::Command;
use crate::message::{Fetch, Message};
use splitbft_wire::vote::Checkpoint;
use splitbft_wire::{Height, Seat};
use std::collections::{BTreeMap, BTreeSet};

/// A fetch keeps what follows it from being trimmed for this long.
const PIN_LEASE: Millis = 3000;
/// No peer holds trimming back for longer, or it could fill the disk.
const MAX_PIN: Millis = 600_000;

struct Pin {
    height: Height,
    since: Millis,
    renewed: Millis,
}

#[derive(Default)]
pub struct Serving {
    /// The log has every batch above the one, and every record above the other.
    batch_floor: Height,
    record_floor: Height,
    pins: BTreeMap<Seat, Pin>,
    /// Peers whose fetch the log has yet to answer. Each gets one at a time.
    busy: BTreeSet<Seat>,
}

impl Serving {
    /// After an import the log has the run's records, and none of its batches.
    pub fn start_at(&mut self, imported: &Checkpoint) {
        self.batch_floor = imported.head.height;
        self.record_floor = imported.base.height;
    }
}

impl Replica {
    pub(super) fn on_fetch(&mut self, from: Seat, fetch: Fetch) {
        let (after, floor) = match fetch {
            Fetch::Batches { after } => (after, self.serving.batch_floor),
            Fetch::Records { after, .. } => (after, self.serving.record_floor),
        };
        if self.serving.busy.contains(&from) {
            return;
        }
        if self.is_importing() || after >= self.execution.durable {
            self.send(from, Message::Batches(Vec::new()));
        } else if after >= floor {
            self.pin(from, after);
            self.serving.busy.insert(from);
            self.effects.push(Effect::Log(Command::Serve(from, fetch)));
        } else if let Some(snapshot) = self.checkpoints.snapshot.clone() {
            self.pin(from, snapshot.checkpoint.base.height);
            self.send(from, Message::Snapshot(snapshot));
        }
    }

    pub(super) fn on_served(&mut self, peer: Seat, message: Message) {
        self.serving.busy.remove(&peer);
        self.send(peer, message);
    }

    fn pin(&mut self, peer: Seat, height: Height) {
        let renewed = self.now.steady;
        let since = self.serving.pins.get(&peer).map_or(renewed, |pin| pin.since);
        self.serving.pins.insert(peer, Pin { height, since, renewed });
    }

    pub(super) fn expire_pins(&mut self) {
        let (now, before) = (self.now.steady, self.serving.pins.len());
        self.serving
            .pins
            .retain(|_, pin| now - pin.renewed < PIN_LEASE && now - pin.since < MAX_PIN);
        if self.serving.pins.len() < before {
            self.trim();
        }
    }

    /// Keeps the snapshot's run, a window of batches for peers that lag a little, and all pins (R9).
    pub(super) fn trim(&mut self) {
        let Some(snapshot) = &self.checkpoints.snapshot else { return };
        let Checkpoint { base, head, .. } = snapshot.checkpoint;
        let needed = base.height.min(head.height.saturating_sub(self.rules.window()));
        let floor = self.serving.pins.values().map(|pin| pin.height).fold(needed, Height::min);
        self.serving.batch_floor = self.serving.batch_floor.max(floor);
        self.serving.record_floor = self.serving.record_floor.max(floor);
        self.effects.push(Effect::Log(Command::Trim(floor)));
    }
}
