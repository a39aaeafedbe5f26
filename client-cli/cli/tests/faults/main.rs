//! Real replicas are killed and stopped under load.

#[path = "../common/mod.rs"]
mod common;

use common::{Cluster, Load, Signal, eventually, signal};
use std::time::Duration;

#[test]
fn killing_the_primary_loses_and_repeats_no_write() {
    let cluster = Cluster::start(4);
    let pids = cluster.pids();
    let load = Load::start(&cluster, 16);
    load.wait_for_more(1000);

    let primary = cluster.primary();
    signal(pids[primary], Signal::KILL);
    load.wait_for_more(1000);
    let pause = load.finish();
    println!("writes paused for {pause:?}");
    assert!(pause < Duration::from_secs(20), "writes paused for {pause:?}");

    assert_ne!(cluster.primary(), primary);
    let status = cluster.run(&["status"]).exits(0).text();
    let health =
        format!("degraded: 3 of 4 replicas serve, and no more may fail. Check replica {primary}.");
    assert!(status.starts_with(&health), "{status}");
    assert!(status.contains(&format!("Replica {primary} is down: Connection refused")), "{status}");
    assert!(cluster.dev_stderr().contains(&format!("replica {primary} ended")));
}

#[test]
fn a_frozen_primary_is_replaced_and_rejoins_as_a_backup() {
    let cluster = Cluster::start(4);
    let pids = cluster.pids();
    let load = Load::start(&cluster, 16);
    load.wait_for_more(1000);

    // Its channels stay open, so only the timers can find it out.
    let primary = cluster.primary();
    signal(pids[primary], Signal::STOP);
    load.wait_for_more(1000);
    signal(pids[primary], Signal::CONT);
    eventually("it joins the new view", || {
        let replicas = cluster.replicas();
        let view = |replica: usize| replicas[replica % 4]["view"].as_u64();
        (view(primary) > Some(0) && view(primary) == view(primary + 1)).then_some(())
    });
    println!("writes paused for {:?}", load.finish());
}

fn one_down_is_survived_and_two_are_not(replicas: usize) {
    let cluster = Cluster::start(replicas);
    let pids = cluster.pids();
    signal(pids[1], Signal::KILL);
    cluster.run(&["put", "key", "one down", "--timeout", "60"]).exits(0);

    signal(pids[2], Signal::KILL);
    cluster.run(&["put", "key", "two down", "--timeout", "1"]).exits(3);
    cluster.run(&["get", "key", "--timeout", "1"]).exits(3);
    let summary = format!("{} of {replicas} replicas are up", replicas - 2);
    let status = cluster.run(&["status", "--json"]).exits(3).says(&summary).json();
    for index in 0..replicas {
        assert_eq!(status["replicas"][index]["up"], index != 1 && index != 2);
    }
}

#[test]
fn two_of_four_down_is_unavailable() {
    one_down_is_survived_and_two_are_not(4);
}

#[test]
fn two_of_five_down_is_unavailable() {
    one_down_is_survived_and_two_are_not(5);
}

#[test]
fn a_stopped_replica_catches_up_under_load_and_then_carries_a_quorum() {
    const VALUE_SIZE: usize = 16 * 1024;
    /// More than a peer queues for it and the sockets between them hold.
    const MISSED_BYTES: usize = 64 << 20;
    let cluster = Cluster::start(4);
    let pids = cluster.pids();
    let load = Load::start(&cluster, VALUE_SIZE);
    load.wait_for_more(100);

    let sleeper = (cluster.primary() + 2) % 4;
    let height = |replica: usize, field| cluster.replicas()[replica][field].as_u64();
    let asleep_at = eventually("it tells its height", || height(sleeper, "executed"));
    signal(pids[sleeper], Signal::STOP);
    load.wait_for_more(MISSED_BYTES / VALUE_SIZE);
    let missed = eventually("many checkpoints pass", || {
        height((sleeper + 1) % 4, "checkpoint").filter(|height| *height > asleep_at + 10 * 32)
    });
    assert_eq!(cluster.replicas()[sleeper]["up"], false);

    signal(pids[sleeper], Signal::CONT);
    eventually("it catches up", || height(sleeper, "executed").filter(|height| *height > missed));
    assert!(cluster.log(sleeper).contains("importing a snapshot"));
    eventually("all four have one state", || {
        let replicas = cluster.replicas();
        let same = |field| replicas.iter().all(|replica| replica[field] == replicas[0][field]);
        let is_new = replicas[0]["checkpoint"].as_u64() > Some(missed);
        (is_new && same("checkpoint") && same("state_digest")).then_some(())
    });

    // From here no write is acknowledged without the sleeper's own answer matching the others'.
    let primary = cluster.primary();
    signal(pids[if primary == sleeper { (sleeper + 1) % 4 } else { primary }], Signal::KILL);
    load.wait_for_more(400);
    load.finish();
}
