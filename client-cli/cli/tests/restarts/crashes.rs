//! Every process is killed at once, and `dev` resumes the directory.

use crate::common::{Cluster, Load, Node, Signal, eventually, read};
use std::time::{Duration, Instant};

/// `SPLITBFT_CRASH_ROUNDS` asks for more.
fn rounds() -> u32 {
    std::env::var("SPLITBFT_CRASH_ROUNDS").map_or(3, |rounds| rounds.parse().unwrap())
}

#[test]
fn killing_every_process_under_load_loses_no_acknowledged_write() {
    let mut cluster = Cluster::start(4);
    let mut all = Vec::new();
    for round in 1..=rounds() {
        let load = Load::start(&cluster, rand::random_range(8..4096));
        load.wait_for_more(rand::random_range(1..600));
        cluster.crash();
        let written = load.abandon();

        cluster.resume();
        written.assert_kept(&cluster.config());
        println!("round {round}: {} acknowledged writes are kept", written.acknowledged());
        all.push(written);
    }
    all.iter().for_each(|written| written.assert_kept(&cluster.config()));
}

#[test]
fn a_kill_during_the_first_start_leaves_a_directory_that_starts() {
    let mut cluster = Cluster::spawn(&[]);
    for file in ["unfinished-start", "replica-1/log", "cluster.toml", "replica-0/log/chain"] {
        let path = cluster.directory().join(file);
        let deadline = Instant::now() + crate::common::PATIENCE;
        // Polls without the usual pause, in which a whole step could pass.
        while !path.metadata().is_ok_and(|found| found.len() > 0) {
            assert!(Instant::now() < deadline, "{file} never came");
            std::thread::sleep(Duration::from_millis(1));
        }
        cluster.crash();
        cluster.respawn(&[]);
    }
    cluster.wait_until_ready();
    cluster.run(&["put", "key", "value", "--timeout", "60"]).exits(0);
}

#[test]
fn a_kill_during_a_recovery_loses_no_acknowledged_write() {
    let mut cluster = Cluster::start(4);
    let load = Load::start(&cluster, 1024);
    load.wait_for_more(300);
    cluster.crash();
    let written = load.abandon();

    let chain = cluster.replica_directory(0).join("log/chain");
    for round in 0..rounds() {
        let before = read(&chain);
        cluster.respawn(&[]);
        // Either while the nodes start, or once the first of them has the new roster.
        let longest_delay = if round % 3 == 0 {
            1500
        } else {
            eventually("a node has the roster", || (read(&chain) != before).then_some(()));
            100
        };
        std::thread::sleep(Duration::from_millis(rand::random_range(0..longest_delay)));
        cluster.crash();
    }
    cluster.resume();
    written.assert_kept(&cluster.config());
}

#[test]
fn a_cluster_is_resumed_with_the_replicas_that_it_last_had() {
    let mut cluster = Cluster::start(4);
    cluster.run(&["put", "key", "value"]).exits(0);
    let newcomer = Node::on_free_port(&cluster.replica_directory(4));
    cluster.run(&["admit", "4", "--add", newcomer.address()]).exits(0);
    cluster.run(&["admit", "--remove", "1"]).exits(0);
    // A node that is started by hand finds its address there.
    let listing = cluster.directory().join("cluster.toml");
    eventually("it is listed", || read(&listing).contains(newcomer.address()).then_some(()));
    drop(newcomer);
    cluster.stop(Signal::KILL);

    cluster.resume();
    let replicas = cluster.replicas();
    assert!(replicas.iter().all(|replica| replica["ready"] == true));
    assert_eq!(replicas.iter().map(|replica| &replica["id"]).collect::<Vec<_>>(), [0, 2, 3, 4]);
    assert_eq!(cluster.run(&["get", "key"]).exits(0).text(), "value\n");
}
