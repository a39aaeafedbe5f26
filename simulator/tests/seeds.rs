//! A quick subset of `make simulate`.

use splitbft_simulator::{Build, Counts, Modules, Violation, simulate};
use std::sync::LazyLock;

static SHIPPED: LazyLock<Modules> = LazyLock::new(|| Modules::compile(Build::Shipped).unwrap());

#[test]
fn seeds_pass_while_every_kind_of_fault_happens() {
    let mut totals = Counts::new();
    for seed in 0..80 {
        let run = simulate(&SHIPPED, seed, false);
        assert_eq!(run.violation, None, "seed {seed}: {:?}", run.scenario);
        for (what, count) in run.counts {
            *totals.entry(what).or_default() += count;
        }
    }
    for what in [
        "calls answered",
        "calls timed out",
        "messages lost",
        "messages duplicated",
        "partitions",
        "crashes",
        "equivocations",
        "lying answers",
        "requests ignored",
        "inputs forged for a keep",
        "bad signers named",
        "views started by a keep",
        "checkpoints taken by a keep",
        "snapshots imported",
        "unordered answers",
    ] {
        assert!(totals.contains_key(what), "no run had {what}");
    }
}

#[test]
fn a_seed_replays_its_run() {
    for seed in 0..3 {
        assert_eq!(simulate(&SHIPPED, seed, false), simulate(&SHIPPED, seed, false));
    }
    assert_ne!(simulate(&SHIPPED, 0, false).counts, simulate(&SHIPPED, 1, false).counts);
}

#[test]
fn a_quorum_lowered_by_one_breaks_agreement_and_the_seed_replays_it() {
    let weak = Modules::compile(Build::WeakQuorum).unwrap();
    let (seed, run) = (0..80)
        .map(|seed| (seed, simulate(&weak, seed, false)))
        .find(|(_, run)| matches!(run.violation, Some(Violation::Agreement(_))))
        .expect("no seed noticed the weak quorum");
    assert_eq!(simulate(&weak, seed, false), run);
}
