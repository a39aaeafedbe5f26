//! What hosts cannot read, and whom nodes and clients refuse.

mod changed_module;
#[path = "../common/mod.rs"]
mod common;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use common::{Cluster, Signal, eventually, files, run, signal, splitbft};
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

    let status = run(&mut command_with(&cluster, "status", &config, &["status"])).exits(0).text();
    assert!(status.contains("Replica 3 is down: evidence refused"), "{status}");
}
