//! A quick subset of `make simulate`.

use splitbft_evidence::{Language, Mix};
use splitbft_simulator::{
    Build, Counts, Modules, Moment, Plan, SIEGE_BATCHES, Violation, simulate,
};
use splitbft_wire::roster::Compartment;
use std::sync::LazyLock;

static SHIPPED: LazyLock<Modules> = LazyLock::new(|| Modules::compile(Build::Shipped).unwrap());

#[test]
fn seeds_pass_while_every_kind_of_fault_happens() {
    let mut totals = Counts::new();
    for seed in 0..120 {
        let run = simulate(&SHIPPED, Plan::Mishaps, seed, false);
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
        "equivocations in a PrePrepare",
        "lying answers",
        "requests of a starved client ignored",
        "inputs forged for a keep",
        "bad signers named",
        "views started by a host",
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
fn at_the_full_budget_every_adversary_acts_and_none_succeeds() {
    let mut totals = Counts::new();
    for seed in 100..116 {
        let run = simulate(&SHIPPED, Plan::Siege { beyond: None }, seed, false);
        assert_eq!(run.violation, None, "seed {seed}: {:?}", run.scenario);
        assert!(run.counts["batches under attack"] >= SIEGE_BATCHES);
        assert!(run.counts["attempts to fork"] >= 3);
        totals.extend(run.counts);
    }
    for what in [
        "clusters of 4",
        "clusters of 5",
        "clusters of 7",
        "equivocations in a PrePrepare",
        "equivocations in a Prepare",
        "equivocations in a Commit",
        "attempts to fork",
        "twins of a preparation",
        "twins of a confirmation",
        "messages withheld",
        "messages replayed",
        "forged view changes",
        "stripped view changes",
        "false checkpoints",
        "false records",
        "lying answers",
        "stale reads",
        "clones",
        "older disks",
        "invented rosters",
        "requests of a starved client ignored",
        "wild clocks",
        "malicious clients: two bundles under one number",
        "malicious clients: void bundles",
        "malicious clients: writes forged in another's session",
    ] {
        assert!(totals.contains_key(what), "no run had {what}");
    }
}

#[test]
fn a_view_started_early_does_not_vouch_for_a_checkpoint_replayed_from_the_last_epoch() {
    assert_eq!(simulate(&SHIPPED, Plan::Siege { beyond: None }, 3371, false).violation, None);
}

#[test]
fn a_quorum_that_needs_a_replica_many_views_ahead_reaches_it_soon() {
    assert_eq!(simulate(&SHIPPED, Plan::Siege { beyond: None }, 7815, false).violation, None);
}

#[test]
fn an_import_returns_to_suspected_sources_when_the_last_other_one_is_silent() {
    assert_eq!(simulate(&SHIPPED, Plan::Siege { beyond: None }, 8533, false).violation, None);
}

#[test]
fn one_faulty_seat_more_than_the_budget_breaks_the_promise_whichever_its_kind() {
    for compartment in Compartment::ALL {
        let plan = Plan::Siege { beyond: Some(compartment) };
        let found = (0..20).find_map(|seed| simulate(&SHIPPED, plan, seed, false).violation);
        match (compartment, found) {
            (Compartment::Execution, Some(Violation::Linearizability(_))) => {}
            (
                Compartment::Preparation | Compartment::Confirmation,
                Some(Violation::Agreement(_)),
            ) => {}
            other => panic!("{other:?}"),
        }
    }
}

#[test]
fn a_seed_replays_its_run() {
    for seed in 0..3 {
        assert_eq!(
            simulate(&SHIPPED, Plan::Mishaps, seed, false),
            simulate(&SHIPPED, Plan::Mishaps, seed, false)
        );
    }
    assert_ne!(
        simulate(&SHIPPED, Plan::Mishaps, 0, false).counts,
        simulate(&SHIPPED, Plan::Mishaps, 1, false).counts
    );
}

fn assert_caught(build: Build, is_expected: fn(&Violation) -> bool) {
    let modules = Modules::compile(build).unwrap();
    let (seed, run) = (0..80)
        .map(|seed| (seed, simulate(&modules, Plan::Mishaps, seed, false)))
        .find(|(_, run)| run.violation.as_ref().is_some_and(is_expected))
        .expect("no seed noticed the fault");
    assert_eq!(simulate(&modules, Plan::Mishaps, seed, false), run);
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
        let violation = simulate(&alike, Plan::Mishaps, seed, false).violation;
        fooled += usize::from(matches!(violation, Some(Violation::Linearizability(_))));
        let run = simulate(&diverse, Plan::Mishaps, seed, false);
        assert_eq!(run.violation, None, "seed {seed}");
        answered += run.counts.get("calls answered").unwrap_or(&0);
    }
    assert!(fooled > 0 && answered > 100, "{fooled} fooled, {answered} answered");
}
