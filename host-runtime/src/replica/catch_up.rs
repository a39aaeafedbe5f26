//! A replica that lags or lacks the state fetches certified batches, or a snapshot's records.

use super::epochs::Standing;
use super::import::Import;
use super::{Effect, Millis, Replica};
use crate::log::{Asker, Command, SERVED_BYTES, SERVED_ENTRIES};
use crate::message::Message;
use splitbft_wire::history::{Certified, Fetch, History, Served};
use splitbft_wire::{Height, Seat};
use std::collections::{BTreeSet, VecDeque};

/// Votes that are on their way get this long before anything is fetched.
const GRACE: Millis = 100;
/// After this, another peer is asked. It doubles while none answers, as an entry may be large.
pub const FETCH_TIMEOUT: Millis = 1000;
const MAX_DOUBLINGS: u32 = 4;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum OwnDisk {
    #[default]
    Untried,
    Asked,
    /// It lacks what is needed next.
    Tried,
}

#[derive(Default)]
pub struct CatchUp {
    /// The peer in use. It stays while it delivers in full and promptly.
    source: Seat,
    asked_at: Option<Millis>,
    /// The last fetch's `after`, from which a list of batches counts its heights.
    asked_after: Height,
    doublings: u32,
    last_to_answer: Seat,
    own_disk: OwnDisk,
    /// Sources that may have spoilt an import, and are used only when no other is left.
    /// `None` is this replica's disk.
    pub suspects: BTreeSet<Option<Seat>>,
    /// Whether the last fetch delivered, so that the next need not wait.
    streaming: bool,
    /// Snapshots declined for a short gap, since a batch was last fetched.
    declined: usize,
    batches: VecDeque<(Height, Certified)>,
    pub import: Option<Import>,
    /// Imported bytes that are not on disk yet.
    pub unsynced: usize,
}

impl CatchUp {
    pub fn take(&mut self, height: Height) -> Option<Certified> {
        while self.batches.pop_front_if(|(at, _)| *at < height).is_some() {}
        self.batches.pop_front_if(|(at, _)| *at == height).map(|(_, batch)| batch)
    }

    /// Seats may have shifted, and no answer will come on an old channel.
    pub fn begin_epoch(&mut self) {
        (self.source, self.last_to_answer, self.asked_at, self.streaming) = (0, 0, None, true);
        self.suspects.clear();
    }

    /// An import begins or ends.
    pub fn restart(&mut self, import: Option<Import>) {
        (self.import, self.streaming, self.declined) = (import, true, 0);
        self.batches.clear();
        self.retry_own_disk();
    }

    fn retry_own_disk(&mut self) {
        if self.own_disk == OwnDisk::Tried {
            self.own_disk = OwnDisk::Untried;
        }
    }
}

impl Replica {
    /// Sends the next fetch, if one is needed and none is under way.
    pub(super) fn catch_up(&mut self) {
        if let Some(asked_at) = self.catch_up.asked_at {
            if self.elapsed(asked_at) < FETCH_TIMEOUT << self.catch_up.doublings {
                return;
            }
            self.catch_up.doublings = MAX_DOUBLINGS.min(self.catch_up.doublings + 1);
            self.give_up_on_source();
        }
        if self.catch_up.own_disk == OwnDisk::Asked {
            return;
        }
        let Some((fetch, needed)) = self.next_fetch() else { return };
        if let Fetch::Batches { after } = fetch {
            self.catch_up.asked_after = after;
        }
        // Only an earlier life's Execution can have left more on this disk than this one has run.
        let from_scratch = matches!(self.execution.standing, Standing::Blank | Standing::Replaying);
        let has_it = |seat: &Seat| {
            let peer = &self.peers[*seat];
            *seat != self.seat && !peer.gone && peer.progress.stored >= needed
        };
        let sources: Vec<_> = self.seats_from(self.catch_up.source).filter(has_it).collect();
        let suspects = &mut self.catch_up.suspects;
        if sources.iter().all(|seat| suspects.contains(&Some(*seat))) {
            suspects.clear();
        }
        let source = sources.into_iter().find(|seat| !suspects.contains(&Some(*seat)));
        if from_scratch && !suspects.contains(&None) && self.catch_up.own_disk == OwnDisk::Untried {
            self.catch_up.own_disk = OwnDisk::Asked;
            return self.effects.push(Effect::Log(Command::Serve(Asker::Own, fetch)));
        }
        match source {
            Some(source) => {
                self.catch_up.source = source;
                self.catch_up.asked_at = Some(self.now.steady);
                self.send(source, Message::Fetch(fetch));
            }
            None => self.catch_up.streaming = false,
        }
    }

    /// Every seat once, beginning with `first`.
    pub(super) fn seats_from(&self, first: Seat) -> impl Iterator<Item = Seat> + use<> {
        let replicas = self.rules.replicas as Seat;
        (0..replicas).map(move |step| (first + step) % replicas)
    }

    /// What to fetch, and the height that a peer needs to have it.
    fn next_fetch(&mut self) -> Option<(Fetch, Height)> {
        if self.is_beginning_import() {
            return None;
        }
        if self.catch_up.import.is_some() {
            return self.next_records();
        }
        let last = self.chain.last();
        match (&self.execution.standing, &last.step.closing) {
            (Standing::Blank, Some(closing)) => {
                let (snapshot, top) = (Some(closing.clone()), last.start());
                self.begin_import(History { roster: last.hash, snapshot, top });
                return None;
            }
            (Standing::Blank, None) => return Some((Fetch::History, last.start().max(1))),
            (Standing::Closed(_), _) => return None,
            (Standing::Replaying, _)
                if self.execution.submitted >= self.execution.epoch.start() =>
            {
                return None;
            }
            (Standing::Replaying | Standing::Running, _) => {}
        }
        let after = self.execution.submitted;
        self.catch_up.batches.retain(|(height, _)| *height > after);
        let stalled =
            self.catch_up.streaming || self.elapsed(self.execution.last_submission) >= GRACE;
        // A refusal can move `after` back below what was fetched, which leaves a gap.
        let fetched = self.catch_up.batches.front().map(|(height, _)| *height);
        let missing = fetched != Some(after + 1) && self.committed_at(after + 1).is_none();
        (stalled && missing).then_some((Fetch::Batches { after }, after + 1))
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
        self.catch_up.retry_own_disk();
    }

    /// It gave nothing of use. Were it the only one above suspicion, no other would ever be asked.
    fn give_up_on_source(&mut self) {
        let CatchUp { suspects, source, .. } = &mut self.catch_up;
        if !suspects.is_empty() {
            suspects.insert(Some(*source));
        }
        self.distrust_source();
    }

    /// Execution refused what was fetched. Its sender may have lost its place already, and
    /// to move on twice could skip, every time, the one peer that has what is needed.
    pub(super) fn distrust_last_answer(&mut self) {
        self.catch_up.source = self.catch_up.last_to_answer;
        self.distrust_source();
    }

    pub(super) fn on_own_disk(&mut self, answer: Served) {
        let taken = self.take_served(answer, None);
        self.catch_up.own_disk = if taken { OwnDisk::Untried } else { OwnDisk::Tried };
        self.catch_up();
    }

    /// Takes the source's answer. Whatever it says, the source loses its place unless it sent all
    /// that an answer holds, promptly: otherwise a faulty one could stall or dribble for ever.
    pub(super) fn on_fetched(&mut self, from: Seat, answer: Served) {
        let CatchUp { source, asked_at, .. } = self.catch_up;
        let Some(asked_at) = asked_at.filter(|_| from == source) else { return };
        self.catch_up.last_to_answer = from;
        let prompt = self.elapsed(asked_at) < FETCH_TIMEOUT / 2;
        let count = match &answer {
            Served::Batches(batches) => batches.len(),
            Served::Records(records) => records.len(),
            // A source that makes an import start again must not be able to do so twice in a row.
            Served::History(_) if self.catch_up.import.is_none() => SERVED_ENTRIES,
            _ => 0,
        };
        let bytes = borsh::object_length(&answer).unwrap_or(0);
        // The log's own framing counts towards its limit.
        let full = count >= SERVED_ENTRIES || bytes >= SERVED_BYTES / 2;
        if !self.take_served(answer, Some(from)) {
            return self.give_up_on_source();
        }
        self.catch_up.asked_at = None;
        self.catch_up.retry_own_disk();
        if prompt {
            self.catch_up.doublings = 0;
        }
        if !(prompt && full) {
            self.next_source();
        }
        self.catch_up();
    }

    fn take_served(&mut self, answer: Served, sender: Option<Seat>) -> bool {
        match answer {
            _ if self.is_beginning_import() => false,
            Served::Batches(batches) => self.take_batches(batches),
            Served::Records(records) => self.take_records(records, sender),
            Served::History(history) => self.take_history(*history),
            Served::Leaves(_) => false,
        }
    }

    fn take_batches(&mut self, batches: Vec<Certified>) -> bool {
        let submitted = self.execution.submitted;
        let numbered = (self.catch_up.asked_after + 1..).zip(batches);
        let batches: VecDeque<_> = numbered.filter(|(height, _)| *height > submitted).collect();
        let in_place = |(height, batch): &(Height, Certified)| {
            batch.certificate.claim.slot == height - self.chain.at(*height).start()
        };
        let usable = !batches.is_empty()
            && batches.iter().all(in_place)
            && !matches!(self.execution.standing, Standing::Blank);
        if usable {
            self.catch_up.streaming = true;
            self.catch_up.declined = 0;
            self.catch_up.batches = batches;
        }
        usable
    }

    fn take_history(&mut self, history: History) -> bool {
        let (head, submitted) = (history.head(), self.execution.submitted);
        let wanted = match (&self.catch_up.import, &self.execution.standing) {
            (Some(import), _) => head > import.history.head(),
            (None, Standing::Blank) => true,
            (None, _) if head <= submitted => false,
            // Importing empties the map, so for a short gap every peer is first asked for batches.
            (None, _) => {
                self.catch_up.declined += 1;
                head >= submitted + self.rules.checkpoint_interval
                    || self.catch_up.declined > self.rules.replicas
            }
        };
        let usable = wanted && self.can_import(&history);
        if usable {
            self.begin_import(history);
        }
        usable
    }
}
