//! Runs the real modules, host logic, log and client against faults that a seed chooses.
//!
//! Nothing here reads a clock or the system's randomness, so a seed replays its run exactly.
//! `docs/testing.md` lists the faults and the checks.

mod adversary;
mod check;
mod disk;
mod machine;
mod network;
mod scenario;
mod trace;
mod user;
mod world;

pub use check::Violation;
pub use machine::{Build, Modules};
pub use scenario::Scenario;
pub use trace::Counts;

use rand::SeedableRng;

type Random = rand::rngs::ChaCha8Rng;
type Millis = u64;

#[derive(Debug, PartialEq, Eq)]
pub struct Run {
    pub scenario: Scenario,
    /// How often each thing happened, to show that a pass was not idle.
    pub counts: Counts,
    pub violation: Option<Violation>,
}

/// Runs one seed. With `verbose`, it prints each event as a line on stderr.
pub fn simulate(modules: &Modules, seed: u64, verbose: bool) -> Run {
    let mut random = Random::seed_from_u64(seed);
    let scenario = Scenario::draw(&mut random);
    let mut trace = trace::Trace::new(verbose);
    let result =
        world::World::new(modules, &scenario, random, &mut trace).and_then(world::World::run);
    Run { scenario, counts: trace.counts, violation: result.err() }
}
