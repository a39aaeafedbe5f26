//! What hosts cannot read, and whom nodes and clients refuse.

mod changed_module;
#[path = "../common/mod.rs"]
mod common;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use common::{Cluster, Node, Signal, copy_directory, eventually, files, run, signal, splitbft};
use splitbft_client::Config;
use std::process::{Command, Stdio};
use std::time::Duration;

/// `marker` raw, in hex, and in base64 at each of the three offsets that it could have.
fn spellings(marker: &str) -> Vec<String> {
    let base64 = (0..3).map(|skip| {
        let rest = &marker.as_bytes()[skip..];
        STANDARD_NO_PAD.encode(&rest[..rest.len() / 3 * 3])
    });
    base64.chain([marker.into(), hex::encode(marker), hex::encode_upper(marker)]).collect()
}

#[test]
fn keys_and_values_are_in_no_file_or_log() {
    let (key, value) = ("marker-key-quince", "marker-value-tamarind");
    let mut cluster = Cluster::start(4);
    // Enough batches for a checkpoint, whose sweep writes the entry again.
    eventually("a checkpoint passes", || {
        cluster.run(&["put", key, &value.repeat(100)]).exits(0);
        cluster.replicas().iter().all(|one| one["checkpoint"].as_u64() > Some(0)).then_some(())
    });
    assert!(cluster.run(&["get", key]).exits(0).text().contains(value));
    cluster.stop(Signal::TERM);

    let stored = files(&cluster.directory().join("replica-0/log"));
    assert!(stored.iter().map(|(_, bytes)| bytes.len()).sum::<usize>() > 100 * value.len());
    for (path, bytes) in files(cluster.scratch()) {
        let text = String::from_utf8_lossy(&bytes);
        for spelling in [key, value].into_iter().flat_map(spellings) {
            assert!(!text.contains(&spelling), "{spelling} is in {}", path.display());
        }
    }
}

/// A client command under `config`, which is saved as `name` beside the cluster.
fn command_with(cluster: &Cluster, name: &str, config: &Config, arguments: &[&str]) -> Command {
    let directory = cluster.scratch().join(name);
    config.save(&directory).unwrap();
    let mut command = splitbft(arguments);
    command.args(["--timeout", "3600", "--cluster"]).arg(directory);
    command
}

#[test]
fn a_wrong_cluster_id_exits_4_without_waiting_for_the_timeout() {
    let cluster = Cluster::start(4);
    let right = hex::encode(cluster.config().cluster_id);
    let wrong = Config { cluster_id: [0x55; 32], ..cluster.config() };
    run(&mut command_with(&cluster, "put", &wrong, &["put", "a", "b"])).exits(4).says(&right);
    run(&mut command_with(&cluster, "status", &wrong, &["status"])).exits(4).says(&right);
    // A silent replica does not hold the verdict up.
    signal(cluster.pids()[3], Signal::STOP);
    run(&mut command_with(&cluster, "get", &wrong, &["get", "a"])).exits(4).says(&right);
}

#[test]
fn an_impostor_that_answers_first_does_not_stop_a_client() {
    let cluster = Cluster::start(4);
    let other = cluster.start_another(4);
    let mut config = cluster.config();
    config.endpoints[3] = other.config().endpoints[3].clone();

    let pids = cluster.pids();
    pids.iter().for_each(|pid| signal(*pid, Signal::STOP));
    let mut put = command_with(&cluster, "put", &config, &["put", "a", "b"]);
    let put = put.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    std::thread::sleep(Duration::from_millis(1500));
    pids.iter().for_each(|pid| signal(*pid, Signal::CONT));
    common::Output::from(put.wait_with_output().unwrap()).exits(0);

    // The roster names the replica that the configuration lacks.
    let status = run(&mut command_with(&cluster, "status", &config, &["status", "--json"]));
    assert_eq!(status.exits(0).json()["replicas"][3]["pid"], pids[3]);
}

#[test]
fn a_client_whose_cluster_was_replaced_by_another_exits_4() {
    let mut cluster = Cluster::start(4);
    cluster.run(&["put", "a", "b", "--timeout", "120"]).exits(0);
    let other = cluster.start_another(4);
    cluster.stop(Signal::TERM);
    other.kill_replica(0);
    let endpoints = cluster.config().endpoints;
    // Nodes of the other cluster take over its addresses.
    let _nodes = [0, 1].map(|index| {
        let copy = cluster.scratch().join(format!("copy-{index}"));
        copy_directory(&other.replica_directory(0), &copy);
        Node::start(&copy, &["--listen", &endpoints[index]])
    });
    let id = hex::encode(other.config().cluster_id);
    cluster.run(&["get", "a", "--timeout", "3600"]).exits(4).says(&id);
    assert!(cluster.run(&["status"]).exits(4).text().contains(&id));
}
