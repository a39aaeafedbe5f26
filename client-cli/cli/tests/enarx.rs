//! Keeps on Enarx's runtime, by the launcher that `make enarx` builds. There is no TEE.

mod common;

use common::{Cluster, Load, Signal};

#[test]
fn a_diverse_cluster_on_enarx_outlives_its_primary_a_restart_and_a_recovery() {
    let mut cluster = Cluster::start_with(&["--mix=diverse", "--backend=enarx"]);
    for keep in cluster.replicas().iter().flat_map(|replica| replica["keeps"].as_array().unwrap()) {
        assert_eq!([&keep["backend"], &keep["protection"]], ["enarx", "none"]);
    }
    assert!(cluster.ok("status").contains("No hardware protection"));
    let counter = cluster.scratch().join("counter.wasm");
    std::fs::write(&counter, splitbft_example_modules::COUNTER).unwrap();
    cluster.run(&["app", "deploy", "counter", counter.to_str().unwrap(), "--timeout=120"]).exits(0);
    assert_eq!(cluster.ok("call counter increment --timeout=120"), "1\n");

    let load = Load::start(&cluster, 2000);
    load.wait_for_more(200);
    let primary = cluster.primary();
    cluster.kill_replica(primary);
    load.wait_for_more(200);
    let mut node = cluster.start_node(primary);
    cluster.wait_until_all_serve();
    let written = load.stop();
    cluster.wait_until_digests_agree();

    node.stop(Signal::KILL);
    cluster.crash();
    cluster.resume();
    written.assert_kept(&cluster.config());
    assert_eq!(cluster.ok("call counter increment --timeout=120"), "2\n");
}
