//! When the primary closes a batch: at once when idle, and larger under load.

use super::agreement::Body;
use super::pool::Stage;
use super::{Asked, Replica};
use splitbft_wire::batch::{Batch, batch_digest};
use splitbft_wire::frame::Input;
use splitbft_wire::roster::Compartment;
use splitbft_wire::vote::Claim;

/// Slots in flight for batches of any size: one is agreed on while one executes.
const EAGER_PIPELINE: u64 = 2;
/// Further slots open only for batches large enough to repay their signatures.
const MAX_PIPELINE: u64 = 8;
const WORTHWHILE_BYTES: usize = 128 * 1024;
/// With one more batch this still fits a peer's send queue, so that no proposal is dropped.
const MAX_BYTES_IN_FLIGHT: usize = 8 << 20;

impl Replica {
    pub(super) fn propose(&mut self) {
        while self.is_primary() && self.is_ready() && !self.is_closed() && self.is_time_to_propose()
        {
            let (digests, requests): (Vec<_>, _) = self
                .pool
                .next_batch()
                .map(|pending| (pending.digest, pending.bytes.clone()))
                .unzip();
            self.pool.mark(&digests, Stage::Proposed);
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
    }

    fn last_slot_taken(&self) -> u64 {
        self.views.last_proposed.max(self.checkpoints.stable())
    }

    fn is_time_to_propose(&self) -> bool {
        let taken = self.last_slot_taken();
        let in_flight = taken.saturating_sub(self.executed_slot());
        // Half the window, so that backups whose checkpoint lags can still take the proposal.
        if in_flight >= MAX_PIPELINE || taken >= self.checkpoints.stable() + self.rules.window() / 2
        {
            return false;
        }
        match self.pool.next_batch().map(|pending| pending.bytes.len()).sum() {
            0 => {
                in_flight == 0 && self.execution.tick_due.is_some_and(|due| due <= self.now.steady)
            }
            _ if in_flight < EAGER_PIPELINE => true,
            bytes => bytes >= WORTHWHILE_BYTES && self.unexecuted_bytes() <= MAX_BYTES_IN_FLIGHT,
        }
    }
}
