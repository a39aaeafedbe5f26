//! The cluster and the faults of one run.

use crate::modules::SUBVERTED;
use crate::{Address, Build, Millis, Random};
use rand::RngExt;
use rand::seq::{IndexedRandom, SliceRandom};
use splitbft_evidence::Mix;
use splitbft_wire::Height;
use splitbft_wire::limits::{MAX_REPLICAS, MIN_REPLICAS};
use splitbft_wire::roster::Compartment;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

/// Outside a siege, the network heals and the test of progress begins at this time.
pub const CALM: Millis = 10_000;
/// A siege lasts for at least this many batches.
pub const SIEGE_BATCHES: Height = 200;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Plan {
    /// Clusters of any size, with restarts, power cuts and recoveries at delicate moments.
    Mishaps,
    /// The whole fault budget at once, and perhaps one more seat of some kind. Then all relent.
    Siege { beyond: Option<Compartment> },
}

/// What the hosts of a siege do together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Plot {
    Fork {
        twins: bool,
    },
    StaleReads,
    /// Whoever is primary ignores the first user.
    Starve,
    WildClocks,
    /// It ends in a restart.
    InventRoster,
    Strike(Blow),
}

/// Something that befalls machines, or that the owners do to them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Blow {
    Restart,
    /// Of all machines, or of more than the cluster can spare.
    PowerCut,
    FullDisk,
    Clone,
    /// The owners add or remove a replica, or renew the roster as an upgrade would.
    Reshape,
}

/// A delicate time for a blow.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Moment {
    ViewChange,
    Import,
    /// A Replace has been executed, and this many disks have its closing certificate.
    Closing {
        disks: usize,
    },
    Recovery,
}

impl Moment {
    pub const ALL: [Self; 5] = [
        Self::ViewChange,
        Self::Import,
        Self::Closing { disks: 0 },
        Self::Closing { disks: 1 },
        Self::Recovery,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::ViewChange => "a view change",
            Self::Import => "an import",
            Self::Closing { disks: 0 } => "an epoch change that is on no disk",
            Self::Closing { .. } => "an epoch change that is on one disk",
            Self::Recovery => "a recovery",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Scenario {
    pub replicas: usize,
    /// The sizes that rosters may have. The faults are within the budget of each.
    pub sizes: RangeInclusive<usize>,
    pub owners: u8,
    pub owner_threshold: u8,
    pub checkpoint_interval: u32,
    /// Whether the users also deploy the counter example, and call it.
    pub counter: bool,
    /// Chances in 100, for each message before [`CALM`].
    pub loss: u32,
    pub duplication: u32,
    pub max_delay: Millis,
    /// Chance in 100 that a stretch of time has a partition.
    pub partitions: u32,
    /// When each of these machines stops for good.
    pub crashes: BTreeMap<Address, Millis>,
    /// Machines whose host is hostile and knows the keys of all its keeps. They never relent.
    pub traitors: BTreeSet<Address>,
    /// By compartment, the machines whose keep of that kind gives its keys away at every boot.
    pub faulty: [BTreeSet<Address>; 3],
    /// Then only safety between recoveries is promised. A siege's hosts still keep their logs.
    pub every_host_hostile: bool,
    /// With a moment, that is brought about at the time given, and the blow waits for it.
    pub blows: Vec<(Millis, Blow, Option<Moment>)>,
    /// A siege's, each with the height at which it is due.
    pub plots: Vec<(Height, Plot)>,
}

/// Worked out here, not taken from the product, whose arithmetic is under test.
pub fn quorum(replicas: usize) -> usize {
    (replicas + (replicas - 1) / 3) / 2 + 1
}

impl Scenario {
    pub fn draw(random: &mut Random, build: Build) -> Self {
        let mut pick = |choices: &[u32]| *choices.choose(random).expect("there are choices");
        let replicas = match pick(&[4, 4, 4, 4, 4, 4, 4, 4, 4, 5, 5, 5, 5, 6, 7, 0]) {
            0 => pick(&[7, 8, 9, 10, 11, 12, 13, 14, 15, 16]),
            usual => usual,
        } as usize;
        // A chain holds only real quorums, so a weak build stays in its first epoch.
        let blows = if build == Build::WeakQuorum { 0 } else { pick(&[0, 1, 2, 3, 3, 4, 4, 5]) };
        let leeway = if blows == 0 { 0 } else { pick(&[0, 1, 1]) as usize };
        let owners = pick(&[1, 2, 3]);
        let mut scenario = Self {
            replicas,
            sizes: (replicas - leeway).max(MIN_REPLICAS)..=(replicas + leeway).min(MAX_REPLICAS),
            owners: owners as u8,
            owner_threshold: pick(&[1, 2]).min(owners) as u8,
            checkpoint_interval: pick(&[1, 2, 4, 8]),
            counter: pick(&[0, 0, 0, 0, 0, 1]) == 1,
            loss: pick(&[0, 1, 5, 15]),
            duplication: pick(&[0, 2, 10]),
            max_delay: pick(&[2, 10, 40, 150]).into(),
            partitions: pick(&[0, 30, 60]),
            crashes: BTreeMap::new(),
            traitors: BTreeSet::new(),
            faulty: Default::default(),
            plots: Vec::new(),
            every_host_hostile: pick(&[0, 0, 0, 0, 1]) == 1,
            blows: (0..blows).map(|_| draw_blow(random)).collect(),
        };
        match build {
            Build::Backdoor(mix) => scenario.subvert(mix),
            _ => scenario.draw_faulty(random),
        }
        scenario.faulty.fill(scenario.traitors.clone());
        scenario
    }

    pub fn draw_siege(random: &mut Random, beyond: Option<Compartment>) -> Self {
        let mut pick = |choices: &[u32]| *choices.choose(random).expect("there are choices");
        let replicas = pick(&[4, 4, 4, 4, 4, 5, 5, 7]) as usize;
        let mut scenario = Self {
            replicas,
            sizes: replicas..=replicas,
            owners: 1,
            owner_threshold: 1,
            checkpoint_interval: pick(&[2, 4, 8, 8, 16, 16, 32, 32]),
            counter: false,
            loss: pick(&[0, 0, 1, 3]),
            duplication: pick(&[0, 2]),
            max_delay: pick(&[2, 5, 20]).into(),
            partitions: pick(&[0, 0, 15]),
            crashes: BTreeMap::new(),
            traitors: BTreeSet::new(),
            faulty: Default::default(),
            every_host_hostile: true,
            blows: Vec::new(),
            plots: draw_plots(random),
        };
        // Dealt round the table, so that as few replicas as can be are free of faulty seats.
        let mut addresses: Vec<Address> = (0..replicas as Address).collect();
        addresses.shuffle(random);
        let mut table = addresses.into_iter().cycle();
        scenario.faulty = Compartment::ALL.map(|compartment| {
            let seats = scenario.betrayals() + usize::from(beyond == Some(compartment));
            table.by_ref().take(seats).collect()
        });
        scenario
    }

    pub fn is_siege(&self) -> bool {
        !self.plots.is_empty()
    }

    /// Where the budget allows, the backdoor's seats also give their keys to their hosts.
    fn subvert(&mut self, mix: Mix) {
        (self.replicas, self.sizes, self.every_host_hostile) = (5, 5..=5, true);
        self.blows.clear();
        self.traitors =
            (0..5).filter(|at: &Address| mix.language((*at).into()) == SUBVERTED).collect();
        if self.traitors.len() > self.betrayals() {
            self.traitors.clear();
        }
    }

    fn draw_faulty(&mut self, random: &mut Random) {
        let spare = self.sizes.clone().map(|size| size - quorum(size)).min().unwrap_or(0);
        let faulty = if self.every_host_hostile { self.betrayals() } else { spare };
        // Blows need room in the budget too: a lost disk counts as a traitor does.
        let (betray, fail) = if self.blows.is_empty() { (6, 9) } else { (4, 5) };
        let mut addresses: Vec<Address> = (0..self.replicas as Address).collect();
        // The first primary is among the faulty more often than chance would have it.
        let shuffled = usize::from(random.random_bool(0.6));
        addresses[shuffled..].shuffle(random);
        for address in addresses.into_iter().take(faulty) {
            let draw = random.random_range(0..10);
            // At n = 6, 9, 12 and 15, more may fail than may betray.
            if draw < betray && self.traitors.len() < self.betrayals() {
                self.traitors.insert(address);
            } else if draw < fail {
                self.crashes.insert(address, random.random_range(0..CALM));
            }
        }
    }

    /// How many machines may be traitors or have a degraded disk, together.
    pub fn betrayals(&self) -> usize {
        self.sizes.clone().map(|size| 2 * quorum(size) - size - 1).min().unwrap_or(0)
    }

    pub fn is_traitor(&self, address: Address) -> bool {
        self.traitors.contains(&address)
    }
}

fn draw_plots(random: &mut Random) -> Vec<(Height, Plot)> {
    use Plot::*;
    let forks = [false, false, true].map(|twins| Fork { twins });
    let blows =
        [Blow::Clone, Blow::Clone, Blow::Restart, Blow::Restart, Blow::Reshape, Blow::PowerCut];
    let blow = Strike(blows[random.random_range(0..blows.len())]);
    let plots = forks.into_iter().chain([StaleReads, Starve, WildClocks, InventRoster, blow]);
    let mut plots: Vec<_> =
        plots.map(|plot| (random.random_range(5..SIEGE_BATCHES * 3 / 4), plot)).collect();
    plots.sort_by_key(|(due, _)| *due);
    plots
}

fn draw_blow(random: &mut Random) -> (Millis, Blow, Option<Moment>) {
    let blow = match random.random_range(0..20) {
        0..6 => Blow::Restart,
        6..12 => Blow::PowerCut,
        12..14 => Blow::FullDisk,
        14..15 => Blow::Clone,
        _ => Blow::Reshape,
    };
    let moment = Moment::ALL.choose(random).copied().filter(|_| random.random_bool(0.7));
    (random.random_range(0..CALM * 9 / 10), blow, moment)
}
