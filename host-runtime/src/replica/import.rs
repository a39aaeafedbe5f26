//! Gives Execution a snapshot's records, from wherever they were fetched.

use super::epochs::Standing;
use super::execution::Release;
use super::{Asked, Millis, Replica};
use crate::log::Entry;
use splitbft_wire::frame::{self, Input, Output};
use splitbft_wire::history::{Fetch, History};
use splitbft_wire::record::Record;
use splitbft_wire::roster::Compartment;
use splitbft_wire::vote::{StableCheckpoint, Vote};
use splitbft_wire::{Height, Seat};
use std::sync::Arc;

/// More records are fetched while fewer bytes of them wait for Execution.
const QUEUED_BYTES: usize = 4 << 20;
/// Likewise for the disk.
const UNSYNCED_BYTES: usize = 32 << 20;
const REPORT_EVERY: Millis = 5000;

pub struct Import {
    pub history: History,
    target: StableCheckpoint,
    /// The last record given to Execution.
    submitted: Height,
    /// Execution refused a record, so the run must begin again.
    spoilt: bool,
    /// Where the last record that Execution took came from.
    last_sender: Option<Seat>,
    reported: Millis,
}

impl Replica {
    pub(super) fn is_importing(&self) -> bool {
        self.catch_up.import.is_some() || self.is_beginning_import()
    }

    pub(super) fn is_beginning_import(&self) -> bool {
        self.outstanding(Compartment::Execution).any(|asked| matches!(asked, Asked::ImportBegin(_)))
    }

    /// The records done, and their total.
    pub(super) fn import_progress(&self) -> Option<(u64, u64)> {
        let Import { target, submitted, .. } = self.catch_up.import.as_ref()?;
        let base = target.checkpoint.base.height;
        Some((submitted - base, target.checkpoint.head.height - base))
    }

    /// Whether Execution would take a history: one from its epoch on, or what its recovery kept.
    pub(super) fn can_import(&self, history: &History) -> bool {
        let epoch = &self.execution.epoch;
        let replay = matches!(self.execution.standing, Standing::Blank | Standing::Replaying)
            && epoch.roster().kept.is_some()
            && epoch.roster().predecessor == history.roster;
        let ahead = self.chain.since(&epoch.hash).iter().any(|later| later.hash == history.roster);
        (replay || ahead && history.snapshot.is_some()) && self.chain.vouches_for(history)
    }

    pub(super) fn begin_import(&mut self, history: History) {
        let replay = history.roster == self.execution.epoch.roster().predecessor;
        while !replay && self.execution.epoch.hash != history.roster {
            let Some(next) = self.next_epoch() else { return };
            self.advance(next, Standing::Blank);
        }
        let closing = history.snapshot.as_ref().is_some_and(|it| it.checkpoint.next.is_some());
        let earlier = self
            .chain
            .epochs()
            .iter()
            .rev()
            .skip(self.chain.since(&self.execution.epoch.hash).len());
        let past = earlier.take(usize::from(replay) + usize::from(closing));
        let past = past.map(|epoch| epoch.roster().clone()).collect();
        let input =
            Input::ImportBegin(frame::Import { past, snapshot: history.snapshot.clone() }.into());
        self.ask(Compartment::Execution, input, Asked::ImportBegin(history.into()));
    }

    pub(super) fn on_import_begin_output(&mut self, history: History, output: Output) {
        match (output, history.snapshot.clone()) {
            (Output::Accepted, Some(target)) => {
                let (base, head) = (target.checkpoint.base.height, target.checkpoint.head.height);
                tracing::info!(first = base + 1, last = head, "importing a snapshot");
                self.append(Entry::ImportBegin);
                self.execution.standing = Standing::Blank;
                let reported = self.now.steady;
                self.catch_up.restart(Some(Import {
                    history,
                    target,
                    submitted: base,
                    spoilt: false,
                    last_sender: None,
                    reported,
                }));
            }
            (Output::Imported { deadline, .. }, None) => self.resume(&history, deadline),
            (output, _) => {
                tracing::warn!("Execution refused a snapshot: {output:?}");
                return self.distrust_last_answer();
            }
        }
        self.catch_up();
    }

    /// The records to fetch next, and the height that a peer needs to have them.
    pub(super) fn next_records(&mut self) -> Option<(Fetch, Height)> {
        let import = self.catch_up.import.as_ref()?;
        let queued = self.outstanding(Compartment::Execution).filter_map(|asked| match asked {
            Asked::ImportRecord { record, .. } => Some(record.ciphertext.len() + 1),
            _ => None,
        });
        let queued: usize = queued.sum();
        if import.spoilt {
            if queued == 0 {
                self.begin_import(import.history.clone());
            }
            return None;
        }
        let (after, until) = (import.submitted, import.target.checkpoint.head.height);
        let room = queued < QUEUED_BYTES && self.catch_up.unsynced < UNSYNCED_BYTES;
        (after < until && room).then_some((Fetch::Records { after, until }, until))
    }

    pub(super) fn take_records(&mut self, records: Vec<Arc<Record>>, sender: Option<Seat>) -> bool {
        let Some(import) = self.catch_up.import.as_mut().filter(|import| !import.spoilt) else {
            return false;
        };
        let wanted = import.submitted..import.target.checkpoint.head.height;
        let heights = records.iter().map(|record| record.header.previous.height);
        if records.is_empty() || !heights.eq(wanted.take(records.len())) {
            return false;
        }
        import.submitted += records.len() as u64;
        if self.now.steady >= import.reported + REPORT_EVERY {
            import.reported = self.now.steady;
            self.import_progress()
                .inspect(|(done, total)| tracing::info!(done, total, "imported records"));
        }
        for record in records {
            let input = Input::ImportRecord(record.clone());
            self.ask(Compartment::Execution, input, Asked::ImportRecord { record, sender });
        }
        true
    }

    pub(super) fn on_import_record_output(
        &mut self,
        record: Arc<Record>,
        sender: Option<Seat>,
        output: Output,
    ) {
        if sender.is_some() && !matches!(output, Output::Refused(_)) {
            let (bytes, height) = (record.ciphertext.len(), record.header.previous.height + 1);
            self.catch_up.unsynced += bytes;
            self.append(Entry::Imported(self.chain.at(height).hash, record));
            self.hold(Release::Written(bytes));
        }
        match (output, &mut self.catch_up.import) {
            (Output::Imported { deadline, vote }, _) => self.end_import(deadline, vote),
            (Output::Refused(_), Some(import)) if !import.spoilt => {
                tracing::warn!("a record was bad, so the import starts again");
                import.spoilt = true;
                // A faulty Execution can seal a record that only the next one shows to be false.
                self.catch_up.suspects.extend([sender, import.last_sender]);
                self.distrust_last_answer();
            }
            (_, Some(import)) => import.last_sender = sender,
            _ => {}
        }
        self.catch_up();
    }

    pub(super) fn on_import_written(&mut self, bytes: usize) {
        self.catch_up.unsynced -= bytes;
        self.catch_up();
    }

    fn end_import(&mut self, deadline: Option<Millis>, vote: Option<Vote>) {
        let Some(Import { history, target, .. }) = self.catch_up.import.take() else { return };
        let head = history.head();
        tracing::info!(height = head, "imported the snapshot");
        self.append(Entry::ImportEnd(self.chain.at(head).hash, target.clone().into()));
        self.checkpoints.snapshot = Some(target.clone());
        self.resume(&history, deadline);
        self.hold(Release::Import(history.roster, target.into(), vote));
    }

    fn resume(&mut self, history: &History, deadline: Option<Millis>) {
        let replay = history.roster == self.execution.epoch.roster().predecessor;
        // A newer import that is queued behind this one sets the standing in its turn.
        self.execution.standing = if replay { Standing::Replaying } else { Standing::Running };
        (self.execution.submitted, self.execution.executed) = (history.head(), history.head());
        self.catch_up.restart(None);
        // Requests that ran inside the snapshot have no answer here until they are ordered again.
        if !self.is_primary() {
            self.pool.requeue();
        }
        self.set_deadline(deadline);
    }
}
