//! Runs seeds and reports what they did.

use clap::Parser;
use splitbft_simulator::{Build, Modules, Plan, Run, simulate};
use splitbft_wire::roster::Compartment;
use std::collections::BTreeMap;
use std::process::ExitCode;
use std::sync::Mutex;
use std::thread;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// A keep runtime holds 64 Executions, and a run needs up to 16.
const MAX_JOBS: usize = 4;

/// Runs the real compartments, hosts and clients against seeded faults.
#[derive(Parser)]
#[command(after_help = "Example:\n  splitbft-simulator --seed 17 --verbose")]
struct Options {
    /// The first seed.
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// How many seeds to run.
    #[arg(long, default_value_t = 1)]
    seeds: u64,
    /// Print each event, and the hosts' logs, on stderr.
    #[arg(long, conflicts_with = "seeds")]
    verbose: bool,
    /// Print only the first failure's cause, the calls answered and the verdict.
    #[arg(long, conflicts_with = "verbose")]
    quiet: bool,
    /// Lower the quorum by one, to see the checks fail.
    #[arg(long)]
    weak_quorum: bool,
    /// Make the disks ignore syncs, to see the checks fail.
    #[arg(long, conflicts_with = "weak_quorum")]
    no_sync: bool,
    /// Put a backdoor in every C Execution of this mix, on five hostile hosts.
    #[arg(long, value_name = "MIX", conflicts_with_all = ["weak_quorum", "no_sync"])]
    backdoor: Option<splitbft_evidence::Mix>,
    /// Spend the whole fault budget: every host hostile, and the most faulty seats of each kind.
    #[arg(long, conflicts_with_all = ["weak_quorum", "no_sync", "backdoor"])]
    siege: bool,
    /// Add one faulty seat more than the budget, to see the checks fail.
    #[arg(long, value_name = "COMPARTMENT", requires = "siege", value_parser = compartment)]
    beyond: Option<Compartment>,
}

fn compartment(name: &str) -> Result<Compartment, &'static str> {
    let found = Compartment::ALL.into_iter().find(|it| it.name().eq_ignore_ascii_case(name));
    found.ok_or("give preparation, confirmation or execution")
}

/// For each thing that happened: how often, in how many seeds, and the least in any of those.
fn print_counts(runs: &[Run]) {
    let mut totals = BTreeMap::new();
    for (what, count) in runs.iter().flat_map(|run| &run.counts) {
        let (times, seeds, least) = totals.entry(what).or_insert((0, 0, *count));
        (*times, *seeds, *least) = (*times + count, *seeds + 1, *count.min(least));
    }
    println!("{:>10} {:>6} {:>6}", "times", "seeds", "least");
    for (what, (times, seeds, least)) in totals {
        println!("{times:>10} {seeds:>6} {least:>6} {what}");
    }
}

/// Keeps run in lock step with their caller, and hand over fastest on one core.
fn stay_on_one_core(job: usize) {
    #[cfg(target_os = "linux")]
    if let Ok(allowed) = rustix::thread::sched_getaffinity(None) {
        let mut one = rustix::thread::CpuSet::new();
        let cores = (0..rustix::thread::CpuSet::MAX_CPU).filter(|core| allowed.is_set(*core));
        cores.skip(job).take(1).for_each(|core| one.set(core));
        let _ = rustix::thread::sched_setaffinity(None, &one);
    }
}

fn main() -> Result<ExitCode, splitbft_keep::Error> {
    let options = Options::parse();
    if options.verbose {
        tracing_subscriber::fmt().without_time().with_writer(std::io::stderr).init();
    }
    let modules = Modules::compile(match options {
        Options { weak_quorum: true, .. } => Build::WeakQuorum,
        Options { no_sync: true, .. } => Build::NoSync,
        Options { backdoor: Some(mix), .. } => Build::Backdoor(mix),
        _ => Build::Shipped,
    })?;
    let plan = if options.siege { Plan::Siege { beyond: options.beyond } } else { Plan::Mishaps };
    let seeds = Mutex::new(options.seed..options.seed.saturating_add(options.seeds));
    let next_seed = || seeds.lock().ok()?.next();
    let work = |job| {
        stay_on_one_core(job);
        let runs = std::iter::from_fn(next_seed).map(|seed| {
            let run = simulate(&modules, plan, seed, options.verbose);
            if let Some(violation) = run.violation.as_ref().filter(|_| !options.quiet) {
                println!("seed {seed} failed: {violation}\n  {:?}\n  replay it with --seed {seed} --verbose in place of --seeds", run.scenario);
            }
            run
        });
        runs.collect::<Vec<_>>()
    };
    let jobs = thread::available_parallelism().map_or(1, |cores| cores.get().min(MAX_JOBS));
    let runs: Vec<_> = thread::scope(|scope| {
        let workers: Vec<_> = (0..jobs).map(|job| scope.spawn(move || work(job))).collect();
        workers.into_iter().flat_map(|worker| worker.join().expect("a run panicked")).collect()
    });

    if options.quiet {
        let first = runs.iter().find_map(|run| run.violation.as_ref());
        first.inspect(|violation| println!("{:.100}", violation.to_string().replace('\n', " ")));
        let answered: u64 = runs.iter().filter_map(|run| run.counts.get("calls answered")).sum();
        println!("{answered:>10} calls answered");
    } else {
        print_counts(&runs);
    }
    let failed = runs.iter().filter(|run| run.violation.is_some()).count();
    println!("{} passed, {failed} failed", runs.len() - failed);
    Ok(if failed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
