//! Old copies of disks: beside the original, and in its place.

#[path = "../common/mod.rs"]
mod common;
mod following;

use common::{Cluster, Node, Signal, copy_directory, files, run, splitbft};
use splitbft_client::{Config, Error, status};
use std::fs;
use std::path::Path;

const REPLICAS: [&str; 4] = ["replica-0", "replica-1", "replica-2", "replica-3"];

/// A client command that uses `directory`, with time enough for a loaded machine.
fn client(directory: &Path, arguments: &[&str]) -> common::Output {
    run(splitbft(&["--timeout", "120", "--cluster"]).arg(directory).args(arguments))
}

fn keep_copies(cluster: &Cluster, names: &[&str]) {
    for name in names {
        copy_directory(&cluster.directory().join(name), &cluster.scratch().join(name));
    }
}

/// Stops the cluster, puts the copies back, and starts it again.
fn put_back(cluster: &mut Cluster, names: &[&str]) {
    cluster.stop(Signal::TERM);
    for name in names {
        fs::remove_dir_all(cluster.directory().join(name)).unwrap();
        copy_directory(&cluster.scratch().join(name), &cluster.directory().join(name));
    }
    cluster.resume();
}

#[tokio::test]
async fn a_copy_of_a_replica_beside_the_original_has_no_vote() {
    let cluster = Cluster::start(4);
    client(&cluster.directory(), &["put", "key", "value"]).exits(0);
    keep_copies(&cluster, &["replica-3", "cluster.toml"]);
    let clone = Node::on_free_port(&cluster.scratch().join("replica-3"));

    // It has the cluster's rosters, but no seat in them.
    let mut config = cluster.config();
    let trust = status(&config).await.unwrap().trust;
    let chain = splitbft_channels::fetch_chain(clone.address(), None).await.unwrap();
    assert_eq!(chain.last().hash, trust.chain().last().hash);
    let refused = splitbft_channels::connect_client(clone.address(), &trust).await.unwrap_err();
    assert!(matches!(refused, splitbft_channels::Error::Unseated), "{refused}");

    config.endpoints.push(clone.address().into());
    let with_clone = cluster.scratch().join("client");
    config.save(&with_clone).unwrap();
    cluster.kill_replica(3);
    client(&with_clone, &["put", "key", "three are enough"]).exits(0);
    cluster.kill_replica(2);
    let mut put =
        splitbft(&["put", "key", "two and a copy are not", "--timeout", "3", "--cluster"]);
    run(put.arg(&with_clone)).exits(3).says("waiting for admission");
}

#[test]
fn a_client_that_saw_more_exits_4_until_the_user_accepts_the_rollback() {
    let mut cluster = Cluster::start(4);
    let (saw_more, saw_less) = (cluster.directory(), cluster.scratch().join("client"));
    client(&saw_more, &["put", "key", "old"]).exits(0);
    keep_copies(&cluster, &REPLICAS);
    keep_copies(&cluster, &["client"]);
    client(&saw_more, &["put", "key", "new"]).exits(0);

    let runtime = tokio::runtime::Runtime::new().unwrap();
    let forgetful = Config { directory: None, ..cluster.config() };
    let running = runtime.block_on(splitbft_client::Client::connect(&forgetful)).unwrap();
    let seen = runtime.block_on(running.checkpoint()).unwrap().height;
    put_back(&mut cluster, &REPLICAS);

    let Err(Error::Rollback(rollback)) = runtime.block_on(running.checkpoint()) else { panic!() };
    assert_eq!(rollback.seen_height, seen);
    let kept = format!("kept only up to height {}", rollback.kept.unwrap());
    for arguments in [&["get", "key"][..], &["put", "key", "newer"], &["status"]] {
        let refused = client(&saw_more, arguments).exits(4);
        refused.says("this client saw height").says(&kept).says("--accept-rollback");
    }
    assert_eq!(client(&saw_less, &["get", "key"]).exits(0).text(), "old\n");

    let accepted = client(&saw_more, &["get", "key", "--accept-rollback"]).exits(0);
    assert_eq!(accepted.says("accepted a rollback").text(), "old\n");
    assert_eq!(client(&saw_more, &["put", "key", "newer"]).exits(0).stderr, "");

    // Accepting one rollback does not accept the next.
    put_back(&mut cluster, &REPLICAS);
    client(&saw_more, &["get", "key"]).exits(4).says("roster that this client saw");
}

#[test]
fn a_rollback_of_the_owner_too_is_noticed_and_an_abandoned_line_misleads_nobody() {
    let mut cluster = Cluster::start(4);
    let (directory, all) = (cluster.directory(), [&REPLICAS[..], &["owner"]].concat());
    client(&directory, &["put", "key", "old"]).exits(0);
    keep_copies(&cluster, &all);
    for _ in 0..2 {
        cluster.stop(Signal::TERM);
        cluster.resume();
    }
    client(&directory, &["put", "key", "new"]).exits(0);
    let stale = cluster.scratch().join("stale");
    copy_directory(&cluster.replica_directory(0), &stale);
    put_back(&mut cluster, &all);

    client(&directory, &["get", "key"]).exits(4).says("rolled back");
    let status = client(&directory, &["status", "--json", "--accept-rollback"]).exits(0).json();
    assert_eq!((&status["recoveries"], &status["rollback"]), (&1.into(), &().into()));
    assert_eq!(client(&directory, &["get", "key"]).exits(0).text(), "old\n");

    // Its only endpoint serves the abandoned line, which has had two recoveries.
    let stale = Node::on_free_port(&stale);
    let misled = cluster.scratch().join("misled");
    Config { endpoints: vec![stale.address().into()], ..cluster.config() }.save(&misled).unwrap();
    for _ in 0..2 {
        assert_eq!(client(&misled, &["get", "key"]).exits(0).text(), "old\n");
        assert_eq!(client(&misled, &["status", "--json"]).exits(0).json()["recoveries"], 1);
    }
}

#[test]
fn a_damaged_record_of_the_last_point_exits_4_until_it_is_accepted() {
    let cluster = Cluster::start(4);
    let directory = cluster.directory().join("client");
    client(&directory, &["put", "key", "value"]).exits(0);
    let is_record = |path: &Path| path.file_name().unwrap().to_string_lossy().starts_with("seen-");
    let (record, _) = files(&directory).into_iter().find(|(path, _)| is_record(path)).unwrap();
    fs::write(&record, "").unwrap();
    client(&directory, &["get", "key"]).exits(4).says(record.to_str().unwrap());
    client(&directory, &["get", "key", "--accept-rollback"]).exits(0);
    client(&directory, &["get", "key"]).exits(0);
}
