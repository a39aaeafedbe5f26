//! `bench`: each workload, briefly. Nothing here judges a speed.

mod common;

use common::{Cluster, run};
use serde_json::{Value, json};
use std::path::Path;

const OUT_OF_TIME: &str = "no operation finished in time";

/// The report of a run that passed its checks, and has the `expected` fields.
#[track_caller]
fn bench(cluster: &Cluster, options: &str, expected: Value) -> Value {
    // A loaded machine may finish nothing in a short run.
    let attempt = |seconds| {
        cluster.line(&format!("bench --json --timeout=120 --seconds={seconds} {options}"))
    };
    let mut attempts = [0.3, 3.0, 30.0].into_iter().map(attempt);
    let output = attempts.find(|output| !output.stderr.contains(OUT_OF_TIME)).expect(OUT_OF_TIME);
    let report = output.exits(0).json();
    for (field, value) in expected.as_object().unwrap() {
        assert_eq!(&report[field], value, "{field} in {report}");
    }
    assert!(report["errors"] == 0 && report["operations"].as_u64() > Some(0), "{report}");
    assert!(report["p50_ms"].as_f64() <= report["p99_ms"].as_f64(), "{report}");
    report
}

/// Runs the commands that a workload asks for when its application is missing.
fn deploy_as_told(cluster: &Cluster, workload: &str) {
    let refusal = cluster.run(&["bench", "--timeout=120", "--workload", workload]).exits(1);
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let manual = common::read(&source.join("docs/bench.md"));
    for line in refusal.stderr.lines().filter_map(|line| line.strip_prefix("  splitbft ")) {
        assert!(manual.contains(line), "the manual lacks {line:?}");
        let mut command = cluster.command(&["--timeout=120"]);
        run(command.args(line.split(' ')).current_dir(&source)).exits(0);
    }
}

#[test]
fn each_workload_passes_its_checks_reports_its_figures_and_cleans_up() {
    let cluster = Cluster::start(4);
    let expected = json!({"workload": "put", "keys": 300, "value_size": 10, "clients": 3});
    bench(&cluster, "--keys=300 --fill --clients=3 --in-flight=7", expected);
    bench(&cluster, "--workload=get --keys=300", json!({"in_flight": 256, "unsent": null}));

    // There is room for all that falls due, however slowly it is answered.
    bench(&cluster, "--rate=100 --in-flight=4000", json!({"rate": 100, "unsent": 0}));
    // One at a time, no cluster answers ten million a second.
    let behind = bench(&cluster, "--rate=10000000 --in-flight=1", json!({}));
    assert!(behind["unsent"].as_u64() > Some(1_000_000), "{behind}");
    assert!(behind["p99_ms"].as_f64() > Some(250.0), "{behind}");

    let expected = json!({"read_percent": 50, "retries": null});
    let mix = bench(&cluster, "--workload=mix --read-percent=50 --keys=20", expected);
    assert!((0.0..=1.0).contains(&mix["conflict_rate"].as_f64().unwrap()), "{mix}");

    let expected = json!({"read_percent": 80, "value_size": 1000});
    let ycsb = bench(&cluster, "--workload=ycsb --keys=50 --in-flight=8", expected);
    let expected = json!({"warehouses": 2, "keys": null});
    let tpcc = bench(&cluster, "--workload=tpcc --warehouses=2 --in-flight=8", expected);
    assert!(ycsb["retries"].is_u64() && tpcc["retries"].is_u64(), "{ycsb} {tpcc}");

    assert_eq!(cluster.ok("get bench- --prefix"), "");

    for workload in ["blockchain", "supply-chain", "securities"] {
        deploy_as_told(&cluster, workload);
        let options = format!("--workload={workload} --clients=2 --in-flight=8");
        bench(&cluster, &options, json!({"workload": workload}));
    }
    assert!(!cluster.ok("principal list").contains("bench-"));
}
