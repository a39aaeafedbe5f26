//! Drops, delays, reorders, duplicates and partitions messages.

use crate::scenario::Scenario;
use crate::trace::Trace;
use crate::{Address, Millis, Random};
use rand::RngExt;
use splitbft_wire::limits::MAX_REPLICAS;
use std::collections::BTreeSet;

/// From and to, so that a cut can be one-way. `None` stands for the users and the owners.
pub type Link = (Option<Address>, Option<Address>);

#[derive(Default)]
pub struct Network {
    cut: BTreeSet<Link>,
    until: Millis,
}

impl Network {
    fn repartition(
        &mut self,
        now: Millis,
        scenario: &Scenario,
        random: &mut Random,
        trace: &mut Trace,
    ) {
        self.cut.clear();
        self.until = now + random.random_range(200..4000);
        if !random.random_ratio(scenario.partitions, 100) {
            return;
        }
        trace.count("partitions");
        let everyone = || (0..MAX_REPLICAS as Address).map(Some).chain([None]);
        let apart: BTreeSet<_> = everyone().filter(|_| random.random_bool(0.3)).collect();
        let both_ways = random.random_bool(0.7);
        for outside in everyone().filter(|end| !apart.contains(end)) {
            for inside in &apart {
                self.cut.insert((outside, *inside));
                self.cut.extend(both_ways.then_some((*inside, outside)));
            }
        }
        trace.narrate(now, &("partition", apart, both_ways, self.until));
    }

    /// Whether a user or an owner could hold a conversation with this machine.
    pub fn reaches(&self, address: Address) -> bool {
        let links = [(None, Some(address)), (Some(address), None)];
        !links.iter().any(|link| self.cut.contains(link))
    }

    /// When the copies of a message arrive: never, once or twice.
    pub fn arrivals(
        &mut self,
        now: Millis,
        link: Link,
        scenario: &Scenario,
        random: &mut Random,
        trace: &mut Trace,
    ) -> Vec<Millis> {
        if now >= self.until {
            self.repartition(now, scenario, random, trace);
        }
        if self.cut.contains(&link) || random.random_ratio(scenario.loss, 100) {
            trace.count("messages lost");
            return Vec::new();
        }
        let mut arrivals = vec![now + random.random_range(1..=scenario.max_delay)];
        if random.random_ratio(scenario.duplication, 100) {
            trace.count("messages duplicated");
            arrivals.push(now + random.random_range(1..=20 * scenario.max_delay));
        }
        arrivals
    }
}
