//! Runs operations and ticks: all or nothing, within the quota (R21).

use crate::map::Map;
use crate::runner::{self, Exit};
use crate::services::Call;
use crate::tables::{APPLICATIONS, Application, Code, DATA};
use splitbft_app::interface::EntryPoint;
use splitbft_wire::limits::{BATCH_BUDGET, READ_BUDGET, REPLY_BUDGET};
use splitbft_wire::request::{Operation, Outcome};

/// Milliseconds until a failed tick is tried again.
const TICK_RETRY: u64 = 1000;

/// The most that applications may hold: the quota, and a reserve for freeing space.
pub fn ceiling(quota: u64) -> u64 {
    quota + quota / 8
}

/// Milliseconds until the next tick is due.
pub fn deadline(map: &Map) -> Option<u64> {
    let wakes =
        map.rows::<Application>(APPLICATIONS).filter_map(|(_, application)| application.wake_at);
    wakes.min().map(|time| time.saturating_sub(map.clock().now))
}

/// The applications' turn in one batch or one Read.
pub struct Turn {
    quota: u64,
    now: u64,
    ordered: bool,
    read: u64,
    /// The entry of the application called last. Most batches call only one.
    last: Option<(Vec<u8>, Application)>,
    /// Whether any application has written.
    pub changed: bool,
}

impl Turn {
    /// Resets memory, which could otherwise carry a Read's traces into a batch on one replica.
    pub fn begin(map: &Map, quota: u64, ordered: bool) -> Self {
        runner::reset();
        Self { quota, now: map.clock().now, ordered, read: 0, last: None, changed: false }
    }

    /// Bounds a batch's time and its record, whatever is asked in it (R4).
    fn is_spent(&self, map: &Map) -> bool {
        self.read > READ_BUDGET || map.journal_length() > BATCH_BUDGET
    }

    /// R22: one tick for each application that is due, in order of name.
    pub fn tick(&mut self, map: &mut Map) {
        let due: Vec<(Vec<u8>, Application)> = map
            .rows::<Application>(APPLICATIONS)
            .filter(|(_, application)| application.wake_at.is_some_and(|time| time <= self.now))
            .map(|(name, application)| (name.to_vec(), application))
            .collect();
        for (name, mut application) in due {
            if self.is_spent(map) {
                break;
            }
            application.wake_at = None;
            self.store(map, &name, application);
            if !matches!(self.call(map, &name, EntryPoint::Tick, &[]), Outcome::Done(_)) {
                // Its request for the next tick was undone too, and leases would never expire.
                application.wake_at = Some(self.now + TICK_RETRY);
                self.store(map, &name, application);
            }
        }
    }

    pub fn run(&mut self, map: &mut Map, operations: &[Operation]) -> Vec<Outcome> {
        let mut replied = 0;
        let outcomes = operations.iter().map(|operation| {
            if replied > REPLY_BUDGET || self.is_spent(map) {
                return Outcome::Deferred;
            }
            let outcome = match operation {
                Operation::Query { application, input } => {
                    self.call(map, application, EntryPoint::Query, input)
                }
                Operation::Execute { application, input } if self.ordered => {
                    self.call(map, application, EntryPoint::Execute, input)
                }
                Operation::Execute { .. } => Outcome::Failed,
            };
            if let Outcome::Done(output) | Outcome::Refused(output) = &outcome {
                replied += output.len();
            }
            outcome
        });
        outcomes.collect()
    }

    fn load(&mut self, map: &Map, name: &[u8]) -> Option<Application> {
        if self.last.as_ref().is_none_or(|(last, _)| last != name) {
            self.last = Some((name.to_vec(), map.load(APPLICATIONS, name)?));
        }
        self.last.as_ref().map(|(_, application)| *application)
    }

    fn store(&mut self, map: &mut Map, name: &[u8], application: Application) {
        self.last = None;
        map.store(APPLICATIONS, name, &application);
    }

    fn call(&mut self, map: &mut Map, name: &[u8], entry: EntryPoint, input: &[u8]) -> Outcome {
        let Some(mut application) = self.load(map, name) else {
            return Outcome::NoSuchApplication;
        };
        map.keep();
        let (held_before, journal_before) = (map.usage(DATA).bytes, map.journal_length());
        let Code::Builtin { version } = application.code;
        let call = Call::new(entry, std::mem::take(map), application.number, self.now);
        let (exit, call) = runner::run(name, version, input, call);
        *map = call.map;
        self.read += call.read;

        let held = map.usage(DATA).bytes;
        let allowed = if call.reclaims { ceiling(self.quota) } else { self.quota };
        let outcome = match exit {
            Exit::Done if held > allowed && held > held_before => Outcome::OverQuota,
            Exit::Done => Outcome::Done(call.output),
            Exit::Refused => Outcome::Refused(call.output),
            Exit::Stopped => call.fault.unwrap_or(Outcome::Failed),
            Exit::ArgumentsTooLarge => Outcome::TooLarge,
        };
        if !matches!(outcome, Outcome::Done(_)) {
            map.undo();
            return outcome;
        }
        self.changed |= map.journal_length() > journal_before;
        if call.wake_at.is_some_and(|time| application.wake_at.is_none_or(|due| time < due)) {
            application.wake_at = call.wake_at;
            self.store(map, name, application);
        }
        outcome
    }
}
