//! A lagging replica fetches certified batches, or a snapshot if its peers have trimmed them.

use super::execution::Release;
use super::{Asked, Millis, Replica};
use crate::log::{Entry, SERVED_BYTES, SERVED_ENTRIES};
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
/// After this, another peer is asked. It doubles while none answers, as an entry may be large.
const FETCH_TIMEOUT: Millis = 1000;
const MAX_DOUBLINGS: u32 = 4;
/// More records are fetched while Execution has fewer bytes of them queued.
const IMPORT_QUEUE: usize = 4 << 20;

#[derive(Default)]
pub struct CatchUp {
    /// The peer in use. It stays while it delivers in full and promptly.
    source: Seat,
    asked_at: Option<Millis>,
    doublings: u32,
    last_to_answer: Seat,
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
        if let Some(asked_at) = self.catch_up.asked_at {
            if self.elapsed(asked_at) < FETCH_TIMEOUT << self.catch_up.doublings {
                return;
            }
            self.catch_up.doublings = MAX_DOUBLINGS.min(self.catch_up.doublings + 1);
            self.distrust_source();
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
            // A refusal can move `after` back below what was fetched, which leaves a gap.
            let fetched = self.catch_up.batches.front().map(|batch| batch.certificate.claim.slot);
            let missing = fetched != Some(after + 1) && self.committed(after + 1).is_none();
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

    fn next_source(&mut self) {
        self.catch_up.source = (self.catch_up.source + 1) % self.rules.replicas as Seat;
        self.catch_up.asked_at = None;
    }

    /// Drops what the source sent, and moves on to the next peer.
    fn distrust_source(&mut self) {
        self.next_source();
        self.catch_up.streaming = false;
        self.catch_up.batches.clear();
    }

    /// Execution refused what was fetched. Its sender may have lost its place already, and
    /// to move on twice could skip, every time, the one peer that has what is needed.
    pub(super) fn distrust_last_answer(&mut self) {
        self.catch_up.source = self.catch_up.last_to_answer;
        self.distrust_source();
    }

    /// Takes the source's answer. Whatever it says, the source loses its place unless it sent all
    /// that an answer holds, promptly: otherwise a faulty one could stall or dribble for ever.
    pub(super) fn on_fetched(&mut self, from: Seat, answer: Message) {
        let CatchUp { source, asked_at, .. } = self.catch_up;
        let Some(asked_at) = asked_at.filter(|_| from == source) else { return };
        self.catch_up.last_to_answer = from;
        let prompt = self.elapsed(asked_at) < FETCH_TIMEOUT / 2;
        let count = match &answer {
            Message::Batches(batches) => batches.len(),
            Message::Records(records) => records.len(),
            _ => 0,
        };
        let bytes = borsh::object_length(&answer).unwrap_or(0);
        // The log's own framing counts towards its limit.
        let full = count >= SERVED_ENTRIES || bytes >= SERVED_BYTES / 2;
        let taken = match answer {
            _ if self.is_beginning_import() => false,
            Message::Batches(batches) => self.take_batches(batches),
            Message::Records(records) => self.take_records(records),
            Message::Snapshot(stable) => return self.on_snapshot(stable),
            _ => false,
        };
        if !taken {
            return self.distrust_source();
        }
        self.catch_up.asked_at = None;
        if prompt {
            self.catch_up.doublings = 0;
        }
        if !(prompt && full) {
            self.next_source();
        }
        self.catch_up();
    }

    fn take_batches(&mut self, mut batches: Vec<Certified>) -> bool {
        let submitted = self.execution.submitted;
        batches.retain(|batch| batch.certificate.claim.slot > submitted);
        let slots = batches.iter().map(|batch| batch.certificate.claim.slot);
        let usable = !batches.is_empty() && slots.eq((submitted + 1..).take(batches.len()));
        if usable && !self.is_importing() {
            self.catch_up.streaming = true;
            self.catch_up.batches = batches.into();
            return true;
        }
        false
    }

    fn on_snapshot(&mut self, stable: StableCheckpoint) {
        let current =
            self.catch_up.import.as_ref().map(|import| import.target.certificate.claim.slot);
        // Importing empties the map, so it is not done on one peer's word for a short gap.
        let least = current
            .map_or(self.execution.submitted + self.rules.checkpoint_interval, |slot| slot + 1);
        let usable = stable.certificate.claim.slot >= least;
        self.catch_up.asked_at = None;
        // A source that makes an import start again must not be able to do so twice in a row.
        if !usable || current.is_some() {
            self.distrust_source();
        }
        if usable {
            self.begin_import(stable);
        }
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
            return self.distrust_last_answer();
        }
        let (base, head) = (target.checkpoint.base.height, target.checkpoint.head.height);
        tracing::info!("importing a snapshot: records {} to {head}", base + 1);
        self.append(Entry::ImportBegin(target.clone().into()));
        self.catch_up.batches.clear();
        self.catch_up.import = Some(Import { target, submitted: base, spoilt: false });
        self.catch_up();
    }

    fn take_records(&mut self, records: Vec<Arc<Record>>) -> bool {
        let Some(import) = self.catch_up.import.as_mut().filter(|import| !import.spoilt) else {
            return false;
        };
        let wanted = import.submitted..import.target.checkpoint.head.height;
        let heights = records.iter().map(|record| record.header.previous.height);
        if records.is_empty() || !heights.eq(wanted.take(records.len())) {
            return false;
        }
        import.submitted += records.len() as u64;
        for record in records {
            let input = Input::ImportRecord(record.clone());
            self.ask(Compartment::Execution, input, Asked::ImportRecord(record));
        }
        true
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
                tracing::warn!("a peer sent a bad record, so the import starts again");
                import.spoilt = true;
                self.distrust_last_answer();
            }
        }
        self.catch_up.import = Some(import);
        self.catch_up();
    }
}
