//! Runs the real modules, host logic, log, client and owners' logic against faults that a seed chooses.
//!
//! Nothing here reads a clock or the system's randomness, so a seed replays its run exactly.
//! `docs/simulator.md` lists the faults and the checks.

mod adversary;
mod check;
mod disk;
mod early;
mod machine;
mod modules;
mod network;
mod scenario;
mod trace;
mod user;
mod witness;
mod world;

pub use check::Violation;
pub use modules::{Build, Modules};
pub use scenario::{Blow, Moment, Plan, SIEGE_BATCHES, Scenario};
pub use trace::Counts;

use rand::SeedableRng;

type Random = rand::rngs::ChaCha8Rng;
type Millis = u64;
/// Names a machine. The first roster's machines have their seats as addresses.
type Address = u8;

#[derive(Debug, PartialEq, Eq)]
pub struct Run {
    pub scenario: Scenario,
    /// How often each thing happened, to show that a pass was not idle.
    pub counts: Counts,
    pub violation: Option<Violation>,
}

/// Runs one seed. With `verbose`, it prints each event as a line on stderr.
pub fn simulate(modules: &Modules, plan: Plan, seed: u64, verbose: bool) -> Run {
    let mut random = Random::seed_from_u64(seed);
    let scenario = match plan {
        Plan::Mishaps => Scenario::draw(&mut random, modules.build),
        Plan::Siege { beyond } => Scenario::draw_siege(&mut random, beyond),
    };
    let mut trace = trace::Trace::new(verbose);
    trace.count(&format!("clusters of {}", scenario.replicas));
    let result =
        world::World::new(modules, &scenario, random, &mut trace).and_then(world::World::run);
    Run { scenario, counts: trace.counts, violation: result.err() }
}
