//! Long runs: memory must stay flat, and Execution must hold its quota.

mod agreement;
mod execution;

use crate::harness::*;
use crate::pair::{Pair, Side};
use crate::{Failure, Progress, Subject};

/// After the first quarter of a run, the memory in use may grow by this and an eighth. Allocators
/// settle slowly; a leak goes on.
const SLACK: usize = MIB;

type Endured<T = ()> = Result<T, Box<Failure>>;

#[derive(Clone, Copy)]
pub struct Scale {
    /// Frames for Preparation and Confirmation, and clients' operations for Execution.
    pub operations: u64,
    pub quota: u64,
}

impl Scale {
    pub const FULL: Self = Self { operations: 1_000_000, quota: 1 << 30 };
}

#[derive(Debug, serde::Serialize)]
pub struct Trial {
    pub name: &'static str,
    /// Operations, or entries held.
    pub count: u64,
    pub module: Cost,
    pub reference: Cost,
}

#[derive(Debug, serde::Serialize)]
pub struct Cost {
    pub seconds: f64,
    /// In bytes, as [`MemoryUse`](crate::MemoryUse) has them, at the end.
    pub memory_size: Option<usize>,
    pub memory_used: Option<usize>,
    /// After the first quarter, in a trial of flatness.
    pub memory_used_early: Option<usize>,
}

/// Runs the compartment's trials. Every output is still compared with the reference's.
pub fn run(
    subject: &dyn Subject,
    compartment: Compartment,
    scale: Scale,
    progress: Progress,
) -> Endured<Vec<Trial>> {
    let trial = |name, work: &dyn Fn(&mut Run) -> Endured<u64>| {
        let perform = || {
            let pair = Pair::boot(subject, compartment, IDENTITY)?;
            let mut run = Run { name, pair, progress, early: None };
            let count = work(&mut run)?;
            run.finish(count)
        };
        perform().map_err(|failure| {
            let rule = if name == STEADY { "R4" } else { "R21" };
            let failure = failure.during(format!("{rule}, endurance: {name}"));
            Box::new(Failure { rules: vec![rule.into()], ..*failure })
        })
    };
    Ok(match compartment {
        Execution => vec![
            trial(STEADY, &|run| execution::steady(run, scale.operations))?,
            trial("small entries", &|run| execution::fill(run, scale.quota, execution::SMALL))?,
            trial("large entries", &|run| execution::fill(run, scale.quota, execution::LARGE))?,
        ],
        _ => vec![trial(STEADY, &|run| agreement::steady(run, compartment, scale.operations))?],
    })
}

const STEADY: &str = "steady load";
/// Its seat too. It is the primary of view 0.
const IDENTITY: u8 = 0;

struct Run<'a> {
    name: &'static str,
    pair: Pair,
    progress: Progress<'a>,
    /// The subject's memory in use, and the reference's.
    early: Option<[Option<usize>; 2]>,
}

impl Run<'_> {
    fn report(&self, done: u64, total: u64) {
        (self.progress)(self.name, done.min(total), total);
    }

    /// Reports, and takes the measure that the last one is held to.
    fn pass(&mut self, done: u64, total: u64) {
        self.report(done, total);
        if self.early.is_none() && done >= total / 4 {
            let sides = [&mut self.pair.subject, &mut self.pair.reference];
            self.early = Some(sides.map(|side| Some(side.instance.memory()?.used)));
        }
    }

    fn finish(mut self, count: u64) -> Endured<Trial> {
        let cost = |side: &mut Side, memory_used_early| {
            let memory = side.instance.memory();
            let (memory_size, memory_used) = (memory.map(|it| it.size), memory.map(|it| it.used));
            Cost { seconds: side.time.as_secs_f64(), memory_size, memory_used, memory_used_early }
        };
        let [theirs, ours] = self.early.unwrap_or_default();
        let module = cost(&mut self.pair.subject, theirs);
        let reference = cost(&mut self.pair.reference, ours);
        if let Some((early, late)) = module.memory_used_early.zip(module.memory_used)
            && late > early + early / 8 + SLACK
        {
            let (early, late) = (early / KIB, late / KIB);
            return Err(Failure::new(format!(
                "its memory in use grew from {early} KiB to {late} KiB over the last three \
                 quarters of {count} operations"
            )));
        }
        self.pair.close()?;
        Ok(Trial { name: self.name, count, module, reference })
    }
}
