//! Wakes applications at the times that they asked for (R22).

use super::{KV, Turn, ceiling};
use crate::ledger::Leaves;
use crate::principals;
use crate::services::Caller;
use crate::tables::{APPLICATIONS, Application};
use splitbft_app::interface::EntryPoint;
use splitbft_wire::limits::TICK_FUEL;
use splitbft_wire::operation::Outcome;

/// Milliseconds until a failed tick is tried again.
const RETRY: u64 = 1000;

impl Turn<'_> {
    /// Ticks the store, and the one other application that has waited longest. That one's fuel
    /// also bounds its writes, so it can starve neither the store nor the requests.
    pub fn tick(&mut self, leaves: &mut Leaves) {
        for is_store in [true, false] {
            let due = self.map.rows::<Application>(APPLICATIONS).filter(|(name, application)| {
                (*name == KV) == is_store && application.wake_at.is_some_and(|at| at <= self.now)
            });
            if let Some((name, application)) = due.min_by_key(|(_, row)| row.wake_at)
                && !self.is_spent()
            {
                self.wake(&Vec::from(name), application);
                self.burnt = 0;
            }
        }
        if !self.published.is_empty() {
            leaves.add(&[], std::mem::take(&mut self.published));
        }
    }

    fn wake(&mut self, name: &[u8], mut application: Application) {
        application.wake_at = None;
        self.map.store(APPLICATIONS, name, &application);
        let nobody = principals::keyless(&[]);
        let outcome = self.attempt(TICK_FUEL, ceiling(self.place.quota, &application), |turn| {
            turn.call(name, application, EntryPoint::Tick, Caller::direct(&nobody), &[])
        });
        if !matches!(outcome, Outcome::Done(_)) {
            // Its request for the next tick was undone too, and leases would never expire.
            application.wake_at = Some(self.now + RETRY);
            self.map.store(APPLICATIONS, name, &application);
        }
    }
}
