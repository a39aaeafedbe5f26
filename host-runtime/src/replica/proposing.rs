//! When the primary closes a batch: at once when idle, and larger under load.

use super::agreement::Body;
use super::execution::CHECKPOINT_PAUSE;
use super::pool::{Pending, Stage};
use super::{Asked, Replica};
use splitbft_wire::Digest;
use splitbft_wire::batch::{Batch, CHECKPOINT_REQUEST, batch_digest, request_digest};
use splitbft_wire::frame::Input;
use splitbft_wire::roster::Compartment;
use splitbft_wire::vote::Claim;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

/// Slots in flight for batches of any size: one is agreed on while one executes.
const EAGER_PIPELINE: u64 = 2;
/// Further slots open only for batches large enough to repay their signatures.
const MAX_PIPELINE: u64 = 8;
const WORTHWHILE_BYTES: usize = 128 * 1024;
/// With one more batch this still fits a peer's send queue, so that no proposal is dropped.
const MAX_BYTES_IN_FLIGHT: usize = 8 << 20;

/// The first request may spend the batch's fuel and so defer the rest. Each address, and each
/// connection within it, therefore has the same chance to be first.
fn shuffle_senders(batch: &mut [&Pending]) {
    let hasher = BuildHasherDefault::<DefaultHasher>::new();
    let lot = hasher.hash_one(batch.iter().map(|pending| pending.digest).collect::<Vec<_>>());
    batch.sort_by_cached_key(|pending| {
        let sender = pending.sources[0];
        [sender.queue(), sender].map(|it| hasher.hash_one((lot, it)))
    });
}

impl Replica {
    pub(super) fn propose(&mut self) {
        while self.is_primary() && self.is_ready() && !self.is_closed() && self.has_free_slot() {
            let now = self.now.steady;
            if self.execution.checkpoint_due.is_some_and(|due| due <= now) {
                // Its execution clears this. Until then it is asked for again only if that is slow.
                self.execution.checkpoint_due = Some(now + 10 * CHECKPOINT_PAUSE);
                let digest = request_digest(CHECKPOINT_REQUEST);
                self.propose_batch(vec![digest], vec![CHECKPOINT_REQUEST.into()]);
            } else if self.is_time_to_propose() {
                let mut waiting: Vec<_> = self.pool.next_batch().collect();
                shuffle_senders(&mut waiting);
                let (digests, requests): (Vec<_>, _) =
                    waiting.iter().map(|pending| (pending.digest, pending.bytes.clone())).unzip();
                self.pool.mark(&digests, Stage::Proposed);
                self.propose_batch(digests, requests);
            } else {
                break;
            }
        }
    }

    fn propose_batch(&mut self, digests: Vec<Digest>, requests: Vec<Vec<u8>>) {
        self.views.last_proposed = self.last_slot_taken() + 1;
        let batch = Batch { stamp: self.now.wall, requests };
        let claim = Claim {
            view: self.views.started,
            slot: self.views.last_proposed,
            digest: batch_digest(batch.stamp, &digests),
        };
        self.hold_body(claim, Body { batch: batch.into(), requests: digests.into() });
        self.ask(Compartment::Preparation, Input::Propose(claim), Asked::Prepare);
    }

    fn last_slot_taken(&self) -> u64 {
        self.views.last_proposed.max(self.checkpoints.stable())
    }

    fn slots_in_flight(&self) -> u64 {
        self.last_slot_taken().saturating_sub(self.executed_slot())
    }

    /// Half the window, so that backups whose checkpoint lags can still take the proposal.
    fn has_free_slot(&self) -> bool {
        self.slots_in_flight() < MAX_PIPELINE
            && self.last_slot_taken() < self.checkpoints.stable() + self.rules.window() / 2
    }

    fn is_time_to_propose(&self) -> bool {
        let in_flight = self.slots_in_flight();
        match self.pool.next_batch().map(|pending| pending.bytes.len()).sum() {
            0 => {
                in_flight == 0 && self.execution.tick_due.is_some_and(|due| due <= self.now.steady)
            }
            _ if in_flight < EAGER_PIPELINE => true,
            bytes => bytes >= WORTHWHILE_BYTES && self.unexecuted_bytes() <= MAX_BYTES_IN_FLIGHT,
        }
    }
}
