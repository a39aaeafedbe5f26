//! What a host that held every key would know of a keep, from its frames alone.

use crate::harness::*;
use std::collections::BTreeMap;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Phase {
    Unseated,
    Blank,
    Importing(Checkpoint),
    Replaying,
    Serving,
    Closed,
}

/// How the record at one height came about.
pub struct Step {
    pub cluster: Cluster,
    pub slot: u64,
    pub input: Input,
    pub record: Record,
    /// The roster that it names, if it ran a Replace.
    pub next: Option<Cluster>,
    base: Link,
    leaves: Vec<Bytes>,
}

pub struct Observer {
    /// The roster that last seated a keep.
    pub cluster: Cluster,
    /// Its predecessor, while Execution imports or replays that one's history.
    past: Option<Cluster>,
    pub phase: Phase,
    pub slot: u64,
    pub model: Model,
    /// By height. It outlives a keep, as a host's disk does.
    pub history: BTreeMap<u64, Step>,
}

impl Observer {
    pub fn new(cluster: Cluster) -> Self {
        let (model, history) = (Model::new(&cluster), BTreeMap::new());
        Self { cluster, past: None, phase: Phase::Unseated, slot: 0, model, history }
    }

    /// The roster whose Commits Execution takes now.
    pub fn committing(&self) -> &Cluster {
        self.past.as_ref().unwrap_or(&self.cluster)
    }

    pub fn see(&mut self, input: &Input, output: &Output) {
        match (input, output, self.phase) {
            (Input::Roster(roster), Output::Accepted, _) => self.seat(roster, true),
            (Input::Provision(roster, ..), Output::Accepted, _) => {
                self.seat(roster, Cluster { roster: roster.clone() }.is_genesis());
                self.model = Model::new(&self.cluster);
            }
            (Input::Advance(closing, roster), Output::Accepted, phase) => {
                self.seat(roster, phase == Phase::Closed && self.model.head == closing.0.head);
            }
            (Input::ImportBegin(past, None), Output::Imported(..), _) => {
                self.past = Some(Cluster { roster: past[0].clone() });
                (self.phase, self.slot) = (Phase::Replaying, 0);
                self.model = Model::new(self.committing());
            }
            (Input::ImportBegin(past, Some((target, certificate))), Output::Accepted, _) => {
                let closes = target.next.is_some();
                let in_predecessor = past.len() > usize::from(closes);
                self.past = in_predecessor.then(|| Cluster { roster: past[0].clone() });
                self.slot = if closes { 0 } else { certificate.claim.slot };
                self.begin_import(*target);
            }
            (_, Output::Refused(Refusal::BadRecord), Phase::Importing(target)) => {
                self.begin_import(target);
            }
            (Input::ImportRecord(record), Output::Accepted, _) => self.apply(record),
            (Input::ImportRecord(record), Output::Imported(..), _) => {
                self.phase = if self.past.is_some() { Phase::Replaying } else { Phase::Serving };
                self.keep(input, record, None, &[]);
            }
            (Input::Execute(certificate, batch), Output::Executed(executed), _) => {
                self.slot = certificate.claim.slot;
                let replace = batch.requests.first().filter(|_| !executed.wraps.is_empty());
                let decision = replace.and_then(|request| Decision::in_request(request));
                let next = decision.map(|decision| Cluster { roster: decision.roster });
                if next.is_some() {
                    self.phase = Phase::Closed;
                }
                self.keep(input, &executed.record, next, &executed.leaves);
            }
            (Input::Reopen, Output::Executed(executed), _) => {
                (self.past, self.phase, self.slot) = (None, Phase::Serving, 1);
                self.keep(input, &executed.record, None, &[]);
            }
            _ => {}
        }
    }

    /// The checkpoint at a height of the history, certified whether or not a keep signed it.
    pub fn snapshot(&self, height: u64) -> Option<(Checkpoint, Certificate)> {
        let Step { cluster, slot, record, next, base, .. } = self.history.get(&height)?;
        let (head, next) = (record.link(), next.as_ref().map(Cluster::hash));
        let checkpoint =
            Checkpoint { version: 1, base: *base, head, ledger: self.ledger(height), next };
        Some(cluster.certified(*slot, checkpoint))
    }

    /// The frames that import the present map with these changes. They skip a slot, so that it
    /// shows if a slot is used for a height.
    pub fn planting(&self, changes: Vec<Item>) -> [Input; 2] {
        let (checkpoint, record) = self.model.planted(changes);
        let checkpoint = Checkpoint { ledger: self.ledger(self.model.head.height), ..checkpoint };
        let begin = self.cluster.import_begin(self.slot.wrapping_add(2), checkpoint);
        [begin, Input::ImportRecord(record)]
    }

    fn ledger(&self, height: u64) -> (u64, Digest) {
        let steps = self.history.range(..=height);
        let leaves: Vec<_> = steps.flat_map(|(_, step)| step.leaves.clone()).collect();
        (leaves.len() as u64, tree_root(&leaves))
    }

    fn seat(&mut self, roster: &Roster, has_state: bool) {
        (self.cluster, self.past, self.slot) = (Cluster { roster: roster.clone() }, None, 0);
        self.phase = if has_state { Phase::Serving } else { Phase::Blank };
    }

    fn begin_import(&mut self, target: Checkpoint) {
        self.model.map.clear();
        (self.phase, self.model.head) = (Phase::Importing(target), target.base);
    }

    fn apply(&mut self, record: &Record) {
        self.model.apply(record, open_record(record).expect("the reference took or made it"));
    }

    /// A record that the history lacks forks it there.
    fn keep(&mut self, input: &Input, record: &Record, next: Option<Cluster>, leaves: &[Bytes]) {
        self.apply(record);
        let height = self.model.head.height;
        if self.history.get(&height).is_none_or(|step| step.record != *record) {
            self.history.split_off(&height);
            let step = Step {
                cluster: self.committing().clone(),
                slot: self.slot,
                input: input.clone(),
                record: record.clone(),
                next,
                base: self.model.sweep.snapshot_base,
                leaves: leaves.into(),
            };
            self.history.insert(height, step);
        }
    }
}
