//! Replicas and keeps restart while clients count.

use crate::common::processes::{keep_of, kill_all};
use crate::common::{Cluster, Load, Signal, Work, eventually, signal};

fn start_counting(cluster: &Cluster) -> Load {
    let module = cluster.scratch().join("counter.wasm");
    std::fs::write(&module, splitbft_example_modules::COUNTER).unwrap();
    let deploy = ["app", "deploy", "counter", module.to_str().unwrap(), "--timeout", "60"];
    cluster.run(&deploy).exits(0);
    let increment = Work::Execute { application: "counter".into(), input: b"increment".into() };
    let load = Load::on(&cluster.config(), increment);
    load.wait_for_more(100);
    load
}

#[track_caller]
fn assert_counted_exactly(cluster: &Cluster, load: Load) {
    load.wait_for_more(100);
    let written = load.stop();
    assert_eq!(written.errors, []);
    let count = cluster.run(&["call", "counter", "get", "--timeout", "60"]).exits(0).text();
    assert_eq!(count, format!("{}\n", written.acknowledged()));
}

fn epoch(cluster: &Cluster) -> u64 {
    eventually("a replica tells its epoch", || {
        cluster.replicas().iter().filter_map(|replica| replica["epoch"].as_u64()).max()
    })
}

fn wait_until_all_serve_after(cluster: &Cluster, earlier: u64) {
    eventually("an epoch begins", || (epoch(cluster) > earlier).then_some(()));
    cluster.wait_until_all_serve();
}

#[test]
fn every_replica_restarts_in_turn_and_one_keep_alone_without_an_error() {
    let cluster = Cluster::start(4);
    let load = start_counting(&cluster);
    let is_safe_to_stop =
        |id: usize| cluster.run(&["status", "--safe-to-stop", &id.to_string()]).code == Some(0);
    let mut restarted = Vec::new();
    for id in 0..4 {
        eventually("it is safe to stop", || is_safe_to_stop(id).then_some(()));
        cluster.kill_replica(id);
        assert!(!is_safe_to_stop((id + 1) % 4));
        load.wait_for_more(50);
        restarted.push(cluster.start_node(id));
    }
    cluster.wait_until_all_serve();

    let (earlier, node) = (epoch(&cluster), restarted[cluster.primary()].pid());
    signal(keep_of(node, "confirmation"), Signal::KILL);
    wait_until_all_serve_after(&cluster, earlier);
    assert!(cluster.pids().contains(&node), "the node outlives its keep");

    assert_counted_exactly(&cluster, load);
    assert_eq!(epoch(&cluster), 5, "each restart takes one admission");
    assert!(!cluster.dev_stderr().contains("weaker mode"), "it took a recovery");
}

#[test]
fn dev_recovers_by_itself_when_two_replicas_lose_a_keep_at_once() {
    let cluster = Cluster::start(4);
    let load = start_counting(&cluster);
    let pids = cluster.pids();
    kill_all(&[keep_of(pids[0], "execution"), keep_of(pids[2], "preparation")]);

    wait_until_all_serve_after(&cluster, 0);
    assert!(cluster.dev_stderr().contains("weaker mode"));
    assert_counted_exactly(&cluster, load);
}

#[test]
fn dev_says_what_to_restart_when_it_cannot_recover_by_itself() {
    let cluster = Cluster::start(4);
    let load = start_counting(&cluster);
    let told = |text: &str| eventually(text, || cluster.dev_stderr().contains(text).then_some(()));
    cluster.kill_replica(0);
    let mut by_hand = cluster.start_node(0);
    wait_until_all_serve_after(&cluster, 0);

    cluster.kill_replica(1);
    cluster.kill_replica(2);
    told("Start 1 more of these");
    let _second = cluster.start_node(1);
    told(&format!("replica 0 (process {})", by_hand.pid()));
    by_hand.stop(Signal::TERM);
    let _again = cluster.start_node(0);

    // Replica 2 is still down, and is admitted when it comes back.
    load.wait_for_more(100);
    let _third = cluster.start_node(2);
    cluster.wait_until_all_serve();
    assert_counted_exactly(&cluster, load);
}
