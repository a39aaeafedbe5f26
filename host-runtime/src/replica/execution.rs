//! Feeds Execution in order, and holds back what it says until the disk has it (R19).

use super::pool::Stage;
use super::{Asked, ClientId, Effect, Millis, Replica};
use crate::log::{Command, Entry};
use crate::message::Certified;
use splitbft_wire::frame::{Executed, Input, Output, Refusal};
use splitbft_wire::limits::MAX_CLOCK_STEP;
use splitbft_wire::link::ToClient;
use splitbft_wire::request::Answer;
use splitbft_wire::roster::Compartment;
use splitbft_wire::vote::{Checkpoint, StableCheckpoint, Vote};
use splitbft_wire::{Digest, Height, Slot};
use std::collections::VecDeque;
use std::sync::Arc;

/// Batches given to Execution and not yet on disk.
const MAX_UNSYNCED: u64 = 16;
/// The least pause between batches that only move the clock.
const MIN_TICK_PAUSE: Millis = 5;

pub enum Release {
    Batch {
        height: Height,
        changed: bool,
        requests: Arc<[Digest]>,
        answers: Vec<Answer>,
        checkpoint: Option<Box<(Checkpoint, Vote)>>,
    },
    Read(ClientId, Answer),
    Import(Box<StableCheckpoint>),
}

#[derive(Default)]
pub struct Execution {
    /// The last slot given to Execution, answered by it, and synced.
    pub submitted: Slot,
    pub executed: Slot,
    pub durable: Slot,
    pub last_submission: Millis,
    last_execution: Millis,
    /// When the primary owes a batch so that the clock reaches a deadline (R22).
    pub tick_due: Option<Millis>,
    /// Log entries written, and synced.
    appended: u64,
    synced: u64,
    /// Each with the number of entries that it rests on.
    held: VecDeque<(u64, Release)>,
}

impl Execution {
    pub fn idle_since(&self) -> Option<Millis> {
        (self.submitted == self.executed).then_some(self.last_execution)
    }
}

impl Replica {
    pub(super) fn execute_ready(&mut self) {
        while !self.is_importing()
            && self.execution.submitted < self.execution.durable + MAX_UNSYNCED
        {
            let slot = self.execution.submitted + 1;
            let (certified, requests, fetched) =
                if let Some((certified, requests)) = self.committed(slot) {
                    (certified, requests, false)
                } else if let Some(certified) = self.catch_up.take(slot) {
                    let requests = certified.batch.request_digests().into();
                    (certified, requests, true)
                } else {
                    break;
                };
            self.execution.submitted = slot;
            self.execution.last_submission = self.now.steady;
            self.pool.mark(&requests, Stage::Committed);
            let Certified { certificate, batch } = certified.clone();
            let asked = Asked::Execute { certified, requests, fetched };
            self.ask(Compartment::Execution, Input::Execute { certificate, batch }, asked);
        }
    }

    pub(super) fn on_execute_output(
        &mut self,
        certified: Certified,
        requests: &Arc<[Digest]>,
        fetched: bool,
        output: Output,
    ) {
        let claim = certified.certificate.claim;
        let Output::Executed(Executed { height, changed, deadline, checkpoint, answers, record }) =
            output
        else {
            self.pool.mark(requests, Stage::Queued);
            // The slots that were queued behind a refused one are refused in turn.
            if claim.slot == self.execution.executed + 1 {
                self.execution.submitted = self.execution.executed;
                match output {
                    _ if fetched => self.distrust_last_answer(),
                    Output::Refused(Refusal::BadSigner(seat)) => self.ban_commit(claim.slot, seat),
                    _ => {
                        tracing::warn!(
                            "Execution refused committed slot {}: {output:?}",
                            claim.slot
                        );
                        self.slots.remove(&claim.slot);
                    }
                }
            }
            return;
        };
        self.execution.executed = claim.slot;
        self.execution.last_execution = self.now.steady;
        self.views.note_commit(claim.view);
        self.set_deadline(deadline);
        self.append(Entry::Batch(height, certified));
        self.append(Entry::Record(record));
        let checkpoint = checkpoint.map(Box::new);
        self.hold(Release::Batch {
            height,
            changed,
            requests: requests.clone(),
            answers,
            checkpoint,
        });
        if fetched {
            self.catch_up();
        }
    }

    /// The clock gains at most one step a batch, so a distant deadline needs batches on the way.
    pub(super) fn set_deadline(&mut self, deadline: Option<Millis>) {
        let pause = deadline.map(|deadline| deadline.clamp(MIN_TICK_PAUSE, MAX_CLOCK_STEP / 2));
        self.execution.tick_due = pause.map(|pause| self.now.steady + pause);
    }

    pub(super) fn append(&mut self, entry: Entry) {
        self.execution.appended += 1;
        self.effects.push(Effect::Log(Command::Append(entry)));
    }

    pub(super) fn hold(&mut self, release: Release) {
        self.execution.held.push_back((self.execution.appended, release));
        self.on_synced(self.execution.synced);
    }

    pub(super) fn on_synced(&mut self, entries: u64) {
        self.execution.synced = entries;
        while let Some((_, release)) =
            self.execution.held.pop_front_if(|(needs, _)| *needs <= entries)
        {
            self.release(release);
        }
    }

    fn release(&mut self, release: Release) {
        match release {
            Release::Batch { height, changed, requests, answers, checkpoint } => {
                self.execution.durable = height;
                self.deliver(&requests, answers);
                if changed {
                    self.announce_change(height);
                }
                if let Some(own) = checkpoint {
                    self.cast_checkpoint(own.0, own.1);
                }
            }
            Release::Read(client, answer) => self.reply(client, ToClient::Answer(answer)),
            Release::Import(stable) => {
                self.execution.durable = stable.checkpoint.head.height;
                self.announce_change(self.execution.durable);
                self.adopt_imported(*stable);
            }
        }
    }
}
