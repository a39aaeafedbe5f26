//! Ending an epoch, entering the next, and bringing Execution along (R17, R20).

use super::peers::Peers;
use super::{Asked, Replica};
use splitbft_wire::batch::Batch;
use splitbft_wire::chain::{Chain, Epoch, Step};
use splitbft_wire::decision::Decision;
use splitbft_wire::frame::{Input, Output, Wrap};
use splitbft_wire::roster::{Compartment, Point};
use splitbft_wire::vote::{Checkpoint, StableCheckpoint};
use splitbft_wire::{Height, Seat, Slot};

/// What Execution can do, once it has read its queued inputs.
pub enum Standing {
    /// It lacks the state, and must import.
    Blank,
    /// It runs what the recovery that seats it kept.
    Replaying,
    Running,
    /// It has run a Replace. The step lacks only its closing certificate.
    Closed(Box<Step>),
}

impl Replica {
    /// Takes `seat` in the chain's last roster. Slots and views start again; heights do not.
    pub fn enter(&mut self, chain: Chain, seat: Seat) {
        let roster = chain.last().roster();
        for compartment in [Compartment::Preparation, Compartment::Confirmation] {
            self.asked[compartment as usize].iter_mut().for_each(|asked| *asked = Asked::Nothing);
            self.ask(compartment, Input::Roster(roster.clone()), Asked::Nothing);
        }
        self.rules = (self.setup.rules)(roster);
        self.peers = Peers::new(&chain);
        (self.slots, self.views, self.backfill) = Default::default();
        (self.chain, self.seat, self.successor) = (chain, seat, None);
        self.checkpoints.begin_epoch();
        self.catch_up.begin_epoch();
        self.pool.begin_epoch();
        self.execute_ready();
        self.catch_up();
    }

    pub fn take_successor(&mut self) -> Option<Step> {
        self.successor.take()
    }

    /// The next roster and its wraps, as this replica's own Execution made them.
    pub fn closing_step(&self) -> Option<&Step> {
        if let Standing::Closed(step) = &self.execution.standing { Some(step) } else { None }
    }

    /// The slot of the last epoch at this height, or 0 for an earlier height.
    pub(super) fn slot_at(&self, height: Height) -> Slot {
        height.saturating_sub(self.chain.last().start())
    }

    pub(super) fn executed_slot(&self) -> Slot {
        self.slot_at(self.execution.executed)
    }

    /// Whether Execution has ended its epoch, and has yet to be given the next.
    pub(super) fn is_closed(&self) -> bool {
        matches!(self.execution.standing, Standing::Closed(_))
    }

    /// Whether the others may be under a roster that this replica has not seen.
    pub fn is_cut_off(&self) -> bool {
        self.is_closed() || self.hears().count() + 1 < self.rules.quorum
    }

    /// Whether this disk could serve another recovery with all that Execution now answers. After
    /// a recovery, that takes a checkpoint under the new roster.
    pub(super) fn has_opened(&self) -> bool {
        let snapshot = self.checkpoints.snapshot.as_ref();
        let head = snapshot.map_or(0, |stable| stable.checkpoint.head.height);
        self.execution.epoch.roster().kept.is_none_or(|kept| head > kept.height)
    }

    /// Whether this replica could lead, and its answers would count.
    pub(super) fn is_ready(&self) -> bool {
        matches!(self.execution.standing, Standing::Running | Standing::Closed(_))
            && self.execution.epoch.hash == self.rules.roster
            && self.has_opened()
            && !self.is_importing()
            && self.executed_slot() + self.rules.window() / 2 >= self.checkpoints.stable()
    }

    pub(super) fn close(
        &mut self,
        point: Point,
        batch: &Batch,
        closing: Checkpoint,
        wraps: Vec<Wrap>,
    ) {
        // An import that is queued behind this batch may have taken Execution further already.
        let epoch = &self.execution.epoch;
        if epoch.hash == point.roster
            && let Some(decision) = Decision::ending(batch, epoch.roster())
        {
            let height = closing.head.height;
            tracing::info!(epoch = epoch.roster().epoch, height, "the epoch ends");
            self.execution.standing =
                Standing::Closed(Step { decision, closing: None, wraps }.into());
        }
    }

    pub(super) fn note_closing(&mut self, stable: &StableCheckpoint) {
        if let Some(step) = self.closing_step()
            && stable.checkpoint.next.is_some()
        {
            self.successor = Some(Step { closing: Some(stable.clone()), ..step.clone() });
        }
    }

    /// The epoch after the one in which Execution has its seat.
    pub(super) fn next_epoch(&self) -> Option<Epoch> {
        self.chain.since(&self.execution.epoch.hash).get(1).cloned()
    }

    pub(super) fn advance(&mut self, next: Epoch, standing: Standing) {
        if let Some(closing) = &next.step.closing {
            let (closing, roster) = (closing.clone().into(), next.roster().clone());
            self.ask(Compartment::Execution, Input::Advance { closing, roster }, Asked::Nothing);
        }
        (self.execution.epoch, self.execution.standing) = (next, standing);
    }

    /// Takes Execution into its next epoch if it is due, and says whether it can take a batch.
    pub(super) fn cross_boundary(&mut self) -> bool {
        if self.is_importing() {
            return false;
        }
        let (submitted, executed) = (self.execution.submitted, self.execution.executed);
        match (&self.execution.standing, self.next_epoch()) {
            (Standing::Blank, _) | (Standing::Closed(_), None) => false,
            (Standing::Running, next) => next.is_none_or(|next| submitted < next.start()),
            (Standing::Replaying, _) => {
                let kept = self.execution.epoch.start();
                if executed == kept {
                    let point = self.execution.epoch.point(kept + 1);
                    self.ask(Compartment::Execution, Input::Reopen, Asked::Reopen(point));
                    (self.execution.standing, self.execution.submitted) =
                        (Standing::Running, kept + 1);
                }
                submitted < kept
            }
            (Standing::Closed(_), Some(next)) => {
                // The void slots behind the Replace must be refused first.
                let void = |asked: &Asked| matches!(asked, Asked::Execute { .. });
                if self.outstanding(Compartment::Execution).any(void) {
                    return false;
                }
                if let Some(closing) = next.step.closing.clone() {
                    self.keep_snapshot(self.execution.epoch.hash, closing);
                }
                self.advance(next, Standing::Running);
                self.cross_boundary()
            }
        }
    }

    pub(super) fn on_reopen_output(&mut self, point: Point, output: Output) {
        match output {
            Output::Executed(executed) => {
                tracing::info!(height = point.height - 1, "replayed the history that was kept");
                self.take_executed(point, [].into(), *executed);
            }
            _ => tracing::error!("Execution refused to end the recovery: {output:?}"),
        }
    }
}
