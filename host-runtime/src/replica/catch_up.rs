//! A lagging replica fetches certified batches, or a snapshot if its peers have trimmed them.

use super::execution::Release;
use super::{Asked, Millis, Replica};
use crate::log::Entry;
use crate::message::{Certified, Fetch, Message};
use splitbft_wire::frame::{Input, Output};
use splitbft_wire::record::Record;
use splitbft_wire::roster::Compartment;
use splitbft_wire::vote::StableCheckpoint;
use splitbft_wire::{Height, Seat, Slot};
use std::collections::VecDeque;
use std::sync::Arc;

/// Votes that are on their way get this long before anything is fetched.
const GRACE: Millis = 100;
/// After this, another peer is asked.
const FETCH_TIMEOUT: Millis = 1000;
/// More records are fetched while Execution has fewer bytes of them queued.
const IMPORT_QUEUE: usize = 4 << 20;

#[derive(Default)]
pub struct CatchUp {
    /// The peer in use. It stays until it fails to deliver.
    source: Seat,
    asked_at: Option<Millis>,
    /// Whether the last fetch delivered, so that the next need not wait.
    streaming: bool,
    batches: VecDeque<Certified>,
    import: Option<Import>,
}

struct Import {
    target: StableCheckpoint,
    /// The last record given to Execution.
    submitted: Height,
    /// Execution refused a record, so the run must begin again.
    spoilt: bool,
}

impl CatchUp {
    pub fn take(&mut self, slot: Slot) -> Option<Certified> {
        while self.batches.pop_front_if(|batch| batch.certificate.claim.slot < slot).is_some() {}
        self.batches.pop_front_if(|batch| batch.certificate.claim.slot == slot)
    }
}

impl Replica {
    pub(super) fn is_importing(&self) -> bool {
        self.catch_up.import.is_some() || self.is_beginning_import()
    }

    fn is_beginning_import(&self) -> bool {
        self.outstanding(Compartment::Execution).any(|asked| matches!(asked, Asked::ImportBegin(_)))
    }

    /// Sends the next fetch, if one is needed and none is under way.
    pub(super) fn catch_up(&mut self) {
        match self.catch_up.asked_at {
            Some(asked_at) if self.elapsed(asked_at) < FETCH_TIMEOUT => return,
            Some(_) => self.distrust_source(),
            None => {}
        }
        let Some((fetch, needed)) = self.next_fetch() else { return };
        let replicas = self.rules.replicas as Seat;
        let mut candidates = (0..replicas).map(|step| (self.catch_up.source + step) % replicas);
        let has_it = |seat: &Seat| {
            let peer = &self.peers[*seat];
            *seat != self.seat && !peer.gone && peer.progress.executed >= needed
        };
        match candidates.find(has_it) {
            Some(source) => {
                self.catch_up.source = source;
                self.catch_up.asked_at = Some(self.now.steady);
                self.send(source, Message::Fetch(fetch));
            }
            None => self.catch_up.streaming = false,
        }
    }

    /// What to fetch, and the height that a peer needs to have it.
    fn next_fetch(&mut self) -> Option<(Fetch, Height)> {
        if self.is_beginning_import() {
            return None;
        }
        let Some(import) = &self.catch_up.import else {
            let after = self.execution.submitted;
            self.catch_up.batches.retain(|batch| batch.certificate.claim.slot > after);
            let stalled =
                self.catch_up.streaming || self.elapsed(self.execution.last_submission) >= GRACE;
            let missing = self.catch_up.batches.is_empty() && self.committed(after + 1).is_none();
            return (stalled && missing).then_some((Fetch::Batches { after }, after + 1));
        };
        let queued = self.outstanding(Compartment::Execution).filter_map(|asked| match asked {
            Asked::ImportRecord(record) => Some(record.ciphertext.len() + 1),
            _ => None,
        });
        let queued: usize = queued.sum();
        if import.spoilt {
            if queued == 0 {
                self.begin_import(import.target.clone());
            }
            return None;
        }
        let (after, until) = (import.submitted, import.target.checkpoint.head.height);
        (after < until && queued < IMPORT_QUEUE).then_some((Fetch::Records { after, until }, until))
    }

    /// Drops what the source sent, and moves on to the next peer.
    pub(super) fn distrust_source(&mut self) {
        let catch_up = &mut self.catch_up;
        catch_up.source = (catch_up.source + 1) % self.rules.replicas as Seat;
        catch_up.asked_at = None;
        catch_up.streaming = false;
        catch_up.batches.clear();
    }

    /// Whether a fetch to `from` was under way. It no longer is.
    fn take_fetch(&mut self, from: Seat) -> bool {
        from == self.catch_up.source && self.catch_up.asked_at.take().is_some()
    }

    pub(super) fn on_batches(&mut self, from: Seat, mut batches: Vec<Certified>) {
        if !self.take_fetch(from) || self.is_importing() {
            return;
        }
        let first = batches.first().map(|batch| batch.certificate.claim.slot);
        let consecutive = batches.is_sorted_by(|a, b| {
            a.certificate.claim.slot.checked_add(1) == Some(b.certificate.claim.slot)
        });
        batches.retain(|batch| batch.certificate.claim.slot > self.execution.submitted);
        if batches.is_empty() || !consecutive || first > Some(self.execution.submitted + 1) {
            return self.distrust_source();
        }
        self.catch_up.streaming = true;
        self.catch_up.batches = batches.into();
    }

    pub(super) fn on_snapshot(&mut self, from: Seat, stable: StableCheckpoint) {
        if !self.take_fetch(from) {
            return;
        }
        let current =
            self.catch_up.import.as_ref().map(|import| import.target.certificate.claim.slot);
        // Importing empties the map, so it is not done on one peer's word for a short gap.
        let needed = self.execution.submitted + self.rules.checkpoint_interval;
        if stable.certificate.claim.slot < needed || Some(stable.certificate.claim.slot) == current
        {
            return self.distrust_source();
        }
        self.begin_import(stable);
    }

    fn begin_import(&mut self, stable: StableCheckpoint) {
        self.ask(
            Compartment::Execution,
            Input::ImportBegin(stable.clone()),
            Asked::ImportBegin(stable),
        );
    }

    pub(super) fn on_import_begin_output(&mut self, target: StableCheckpoint, output: Output) {
        if output != Output::Accepted {
            return self.distrust_source();
        }
        let (base, head) = (target.checkpoint.base.height, target.checkpoint.head.height);
        tracing::info!("importing a snapshot: records {} to {head}", base + 1);
        self.append(Entry::ImportBegin(target.clone().into()));
        self.catch_up.batches.clear();
        self.catch_up.import = Some(Import { target, submitted: base, spoilt: false });
        self.catch_up();
    }

    pub(super) fn on_records(&mut self, from: Seat, records: Vec<Arc<Record>>) {
        if !self.take_fetch(from) || self.is_beginning_import() {
            return;
        }
        let Some(import) = self.catch_up.import.as_mut().filter(|import| !import.spoilt) else {
            return;
        };
        let wanted = import.submitted..import.target.checkpoint.head.height;
        let heights = records.iter().map(|record| record.header.previous.height);
        if records.is_empty() || !heights.eq(wanted.take(records.len())) {
            return self.distrust_source();
        }
        import.submitted += records.len() as u64;
        for record in records {
            self.ask(
                Compartment::Execution,
                Input::ImportRecord(record.clone()),
                Asked::ImportRecord(record),
            );
        }
        self.catch_up();
    }

    pub(super) fn on_import_record_output(&mut self, record: Arc<Record>, output: Output) {
        let Some(mut import) = self.catch_up.import.take() else { return };
        match output {
            Output::Imported { deadline } => {
                let slot = import.target.certificate.claim.slot;
                tracing::info!("imported the snapshot at slot {slot}");
                self.append(Entry::Record(record));
                self.append(Entry::Checkpoint(import.target.clone().into()));
                self.execution.submitted = slot;
                self.execution.executed = slot;
                self.catch_up.streaming = true;
                // Requests that ran inside the snapshot have no answer here until they are ordered again.
                if !self.is_primary() {
                    self.pool.requeue();
                }
                self.set_deadline(deadline);
                self.hold(Release::Import(import.target.into()));
                return self.catch_up();
            }
            Output::Accepted => self.append(Entry::Record(record)),
            _ if import.spoilt => {}
            _ => {
                tracing::warn!("replica {} sent a bad snapshot", self.catch_up.source);
                import.spoilt = true;
                self.distrust_source();
            }
        }
        self.catch_up.import = Some(import);
        self.catch_up();
    }
}
