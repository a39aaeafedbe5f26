//! The cluster and the faults of one run.

use crate::{Millis, Random};
use rand::RngExt;
use rand::seq::{IndexedRandom, SliceRandom};
use splitbft_wire::Seat;
use std::collections::{BTreeMap, BTreeSet};

/// The network heals, and the test of progress begins, at this time.
pub const CALM: Millis = 10_000;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Scenario {
    pub replicas: usize,
    pub checkpoint_interval: u32,
    /// Chances in 100, for each message before [`CALM`].
    pub loss: u32,
    pub duplication: u32,
    pub max_delay: Millis,
    /// Chance in 100 that a stretch of time has a partition.
    pub partitions: u32,
    /// When each of these replicas stops for good.
    pub crashes: BTreeMap<Seat, Millis>,
    /// Replicas whose host is hostile and knows the keys of all three keeps. They never relent.
    pub traitors: BTreeSet<Seat>,
    /// Then only safety is promised, and checked.
    pub every_host_hostile: bool,
}

impl Scenario {
    pub fn draw(random: &mut Random) -> Self {
        let mut pick = |choices: &[u32]| *choices.choose(random).expect("there are choices");
        let replicas = match pick(&[4, 4, 4, 4, 4, 4, 4, 4, 4, 5, 5, 5, 5, 6, 7, 0]) {
            0 => pick(&[7, 8, 9, 10, 11, 12, 13, 14, 15, 16]),
            usual => usual,
        } as usize;
        let mut scenario = Self {
            replicas,
            checkpoint_interval: pick(&[1, 2, 4, 8]),
            loss: pick(&[0, 1, 5, 15]),
            duplication: pick(&[0, 2, 10]),
            max_delay: pick(&[2, 10, 40, 150]).into(),
            partitions: pick(&[0, 30, 60]),
            crashes: BTreeMap::new(),
            traitors: BTreeSet::new(),
            every_host_hostile: pick(&[0, 0, 0, 1]) == 1,
        };

        // Worked out here, not taken from the product, whose arithmetic is under test.
        let quorum = (replicas + (replicas - 1) / 3) / 2 + 1;
        let faulty =
            if scenario.every_host_hostile { 2 * quorum - replicas - 1 } else { replicas - quorum };
        let mut seats: Vec<Seat> = (0..replicas as Seat).collect();
        // The first primary is among the faulty more often than chance would have it.
        let shuffled = usize::from(random.random_bool(0.6));
        seats[shuffled..].shuffle(random);
        for seat in seats.into_iter().take(faulty) {
            match random.random_range(0..10) {
                // At n = 6, 9, 12 and 15, more may fail than may betray.
                0..6 if scenario.traitors.len() < 2 * quorum - replicas - 1 => {
                    scenario.traitors.insert(seat);
                }
                0..9 => drop(scenario.crashes.insert(seat, random.random_range(0..CALM))),
                _ => {}
            }
        }
        scenario
    }

    pub fn is_hostile(&self, seat: Seat) -> bool {
        self.every_host_hostile || self.traitors.contains(&seat)
    }

    pub fn is_correct(&self, seat: Seat) -> bool {
        !self.is_hostile(seat) && !self.crashes.contains_key(&seat)
    }
}
