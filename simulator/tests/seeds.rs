//! A quick subset of `make simulate`.

use splitbft_evidence::{Language, Mix};
use splitbft_simulator::{Build, Counts, Modules, Moment, Violation, simulate};
use std::sync::LazyLock;

static SHIPPED: LazyLock<Modules> = LazyLock::new(|| Modules::compile(Build::Shipped).unwrap());

#[test]
fn seeds_pass_while_every_kind_of_fault_happens() {
    let mut totals = Counts::new();
    for seed in 0..120 {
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
        "calls answered by the counter",
        "older disks",
        "damaged disks",
        "blank disks",
        "disks that lost unsynced bytes",
        "writes to a full disk",
        "clones",
        "replicas added",
        "replicas removed",
        "nodes retired",
        "admissions during a view change",
        "admissions during an import",
        "recoveries replayed by an Execution",
        "recoveries that end before an executed Replace",
        "recoveries that abandon a roster",
        "disks misreported to the owners",
        "fetches answered falsely",
        "old chains served",
        "bad wraps refused",
    ] {
        assert!(totals.contains_key(what), "no run had {what}");
    }
    for language in Language::ALL.map(Language::name) {
        for what in ["preparation", "confirmation", "execution"] {
            assert!(totals.contains_key(&format!("{what} keeps in {language}")));
        }
    }
    for moment in Moment::ALL.map(Moment::name) {
        for what in ["restarts", "power cuts"].map(|blows| format!("{blows} during {moment}")) {
            assert!(totals.contains_key(&what), "no run had {what}");
        }
    }
}

#[test]
fn a_seed_replays_its_run() {
    for seed in 0..3 {
        assert_eq!(simulate(&SHIPPED, seed, false), simulate(&SHIPPED, seed, false));
    }
    assert_ne!(simulate(&SHIPPED, 0, false).counts, simulate(&SHIPPED, 1, false).counts);
}

fn assert_caught(build: Build, is_expected: fn(&Violation) -> bool) {
    let modules = Modules::compile(build).unwrap();
    let (seed, run) = (0..80)
        .map(|seed| (seed, simulate(&modules, seed, false)))
        .find(|(_, run)| run.violation.as_ref().is_some_and(is_expected))
        .expect("no seed noticed the fault");
    assert_eq!(simulate(&modules, seed, false), run);
}

#[test]
fn a_quorum_lowered_by_one_breaks_agreement_and_the_seed_replays_it() {
    assert_caught(Build::WeakQuorum, |violation| matches!(violation, Violation::Agreement(_)));
}

#[test]
fn without_syncs_a_power_cut_loses_what_was_acknowledged_and_the_seed_replays_it() {
    assert_caught(Build::NoSync, |violation| matches!(violation, Violation::Loss(_)));
}

#[test]
fn a_backdoor_in_one_language_fools_a_cluster_of_that_language_and_not_a_diverse_one() {
    let alike = Modules::compile(Build::Backdoor(Mix::Only(Language::C))).unwrap();
    let diverse = Modules::compile(Build::Backdoor(Mix::Diverse)).unwrap();
    let (mut fooled, mut answered) = (0, 0);
    for seed in 0..12 {
        let violation = simulate(&alike, seed, false).violation;
        fooled += usize::from(matches!(violation, Some(Violation::Linearizability(_))));
        let run = simulate(&diverse, seed, false);
        assert_eq!(run.violation, None, "seed {seed}");
        answered += run.counts.get("calls answered").unwrap_or(&0);
    }
    assert!(fooled > 0 && answered > 100, "{fooled} fooled, {answered} answered");
}
