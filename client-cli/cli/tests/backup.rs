//! `backup`, `backup verify` and `backup restore`, on real clusters.

mod common;

use common::{Cluster, Load, Node, Output, Signal, files, run, signal, splitbft};
use serde_json::Value;
use splitbft_example_modules::COUNTER;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

const SECRET: &str = "a value that no backup shows";

fn text(path: &Path) -> &str {
    path.to_str().unwrap()
}

#[track_caller]
fn ask(cluster: &Cluster, arguments: &[&str]) -> Value {
    cluster.run(&[arguments, &["--json", "--timeout", "120"]].concat()).exits(0).json()
}

fn revision(cluster: &Cluster) -> u64 {
    ask(cluster, &["get", "", "--prefix", "--count-only"])["revision"].as_u64().unwrap()
}

fn restore(old: &Cluster, file: &Path, options: &[&str]) -> Cluster {
    old.start_beside(|new| {
        ask(old, &[&["backup", "restore", text(file), "--dir", text(new)], options].concat());
        ask(old, &["ledger", "audit", text(&new.join("replica-0")), "--cluster", text(new)]);
    })
}

/// Runs a command with the key in the client directory `client`, at `cluster`.
fn run_as(client: &Path, cluster: &Cluster, arguments: &[&str]) -> Output {
    fs::copy(cluster.directory().join("client/client.toml"), client.join("client.toml")).unwrap();
    run(splitbft(arguments).args(["--timeout", "120", "--cluster"]).arg(client))
}

#[test]
fn a_backup_taken_under_load_restores_every_key_revision_lease_principal_and_application() {
    let old = Cluster::start(4);
    let [file, module, alice, reply] =
        ["b", "counter.wasm", "alice", "reply"].map(|it| old.scratch().join(it));
    fs::write(&module, COUNTER).unwrap();
    ask(&old, &["app", "deploy", "counter", text(&module)]);
    ask(&old, &["call", "counter", "increment"]);
    ask(&old, &["principal", "add", "alice", "--dir", text(&alice), "--read", "k/"]);
    let lease = ask(&old, &["lease", "grant", "9000"])["id"].as_str().unwrap().to_owned();
    ask(&old, &["put", "k/leased", "x", "--lease", &lease]);
    let early = ask(&old, &["put", "k/twice", "first"])["revision"].to_string();
    ask(&old, &["put", "k/twice", SECRET]);
    ask(&old, &["put", "k/deleted", "x"]);
    ask(&old, &["del", "k/deleted"]);
    old.run_with_input(&["put", "k/large"], &[b'v'; 1 << 20]).exits(0);

    old.kill_replica(1);
    let _restarted = old.start_node(1);
    old.wait_until_all_serve();
    let (load, background) = (Load::start(&old, 2000), Load::start(&old, 2000));
    load.wait_for_more(1500);
    let acknowledged = load.stop();
    ask(&old, &["put", "k/last", "just before", "--save-reply", text(&reply)]);
    let saved = ask(&old, &["backup", text(&file)]);
    background.wait_for_more(50);
    ask(&old, &["put", "later", "x"]);
    background.finish();

    assert!(saved["epoch"].as_u64().unwrap() > 0);
    assert_eq!(run(&mut splitbft(&["backup", "verify", text(&file), "--json"])).json(), saved);
    assert!(!common::read(&file).contains(SECRET));
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);

    let owner_before = files(&old.directory().join("owner"));
    let new = restore(&old, &file, &["--revision-floor", "0"]);
    assert_ne!(new.config().cluster_id, old.config().cluster_id);
    assert_eq!(new.config().principal_seed, old.config().principal_seed);
    acknowledged.assert_kept(&new.config());
    let same = |arguments: &[&str], field: &str| {
        let [was, is] = [&old, &new].map(|cluster| ask(cluster, arguments));
        assert!(was.pointer(field).is_some(), "no {field} in {was}");
        assert!(was.pointer(field) == is.pointer(field), "{arguments:?} differs");
    };
    same(&["get", "k/", "--prefix"], "/kvs/3");
    same(&["get", "k/", "--prefix"], "/kvs");
    same(&["get", "k/twice", "--rev", &early], "/kvs/0");
    same(&["lease", "timetolive", &lease, "--keys"], "/keys/0");
    same(&["principal", "list"], "");
    same(&["app", "list"], "");
    ask(&new, &["ledger", "complete", text(&reply)]);
    let receipt = ask(&new, &["ledger", "verify", text(&reply)]);
    assert_eq!(receipt["operation"]["put"]["value"], "just before");
    old.run(&["ledger", "verify", text(&reply)]).exits(4);
    new.run(&["get", "later"]).exits(1);
    assert_eq!(new.run(&["call", "counter", "increment"]).exits(0).text(), "2\n");
    assert_eq!(run_as(&alice, &new, &["get", "k/twice", "--raw"]).exits(0).text(), SECRET);
    run_as(&alice, &new, &["put", "k/twice", "no"]).exits(1);

    assert_eq!(old.run(&["call", "counter", "get"]).exits(0).text(), "1\n");
    ask(&old, &["put", "unharmed", "x"]);
    old.wait_until_all_serve();
    assert!(files(&old.directory().join("owner")) == owner_before);
}

#[test]
fn revisions_never_go_back_even_on_restoring_twice_or_from_a_restored_cluster() {
    let mut old = Cluster::start(4);
    let file = old.scratch().join("b");
    let written = ask(&old, &["put", "k", "v"])["revision"].clone();
    ask(&old, &["backup", text(&file)]);
    let mut highest = ask(&old, &["put", "k", "after the backup"])["revision"].as_u64().unwrap();
    old.stop(Signal::TERM);

    let mut restore_above = |from: &Cluster| {
        let new = restore(from, &file, &[]);
        assert!(revision(&new) > highest);
        let entry = &ask(&new, &["get", "k"])["kvs"][0];
        assert_eq!((&entry["value"], &entry["mod_revision"]), (&"v".into(), &written));
        highest = ask(&new, &["put", "k", "restored"])["revision"].as_u64().unwrap();
        new
    };
    drop(restore_above(&old));
    // Without root's key, the restore makes a new one.
    fs::remove_dir_all(old.directory().join("client")).unwrap();
    let new = restore_above(&old);

    ask(&new, &["backup", text(&file), "--force"]);
    let floor = highest + 1000;
    let newer = restore(&new, &file, &["--revision-floor", &floor.to_string()]);
    assert_eq!(revision(&newer), floor);
    assert_eq!(newer.run(&["get", "k"]).exits(0).text(), "restored\n");
}

#[test]
fn a_damaged_or_foreign_backup_is_refused_before_anything_is_written() {
    let cluster = Cluster::start(4);
    let [file, bad, new] = ["good", "bad", "new"].map(|name| cluster.scratch().join(name));
    let load = Load::start(&cluster, 100);
    load.wait_for_more(1000);
    load.finish();
    let id = ask(&cluster, &["backup", text(&file)])["cluster_id"].as_str().unwrap().to_owned();
    let good = fs::read(&file).unwrap();

    let flipped = |offset: usize| {
        let mut bytes = good.clone();
        bytes[offset] ^= 0x20;
        bytes
    };
    let damaged = [
        (Vec::new(), "not a SplitBFT backup"),
        (flipped(10), "header is damaged"),
        (flipped(100), "checksum"),
        (flipped(good.len() / 2), "damaged"),
        (flipped(good.len() - 1), "checksum"),
        (good[..good.len() / 2].to_vec(), "cut short"),
        // Exactly the last part.
        (good[..good.len() - 74].to_vec(), "cut short"),
        ([&good[..], b"\n"].concat(), "bytes after it"),
    ];
    for (bytes, cause) in damaged {
        fs::write(&bad, bytes).unwrap();
        cluster.run(&["backup", "verify", text(&bad)]).exits(4).says(cause);
        for command in ["restore", "seed"] {
            cluster.run(&["backup", command, text(&bad), "--dir", text(&new)]).exits(4).says(cause);
            assert!(!new.exists());
        }
    }

    let verify = |id: &str| cluster.run(&["backup", "verify", text(&file), "--cluster-id", id]);
    assert!(verify(&id.to_uppercase()).exits(0).text().contains(&id));
    verify(&"00".repeat(32)).exits(4).says(&id);
    cluster.run(&["backup", "verify", text(&new)]).exits(2).says("cannot read");
    let other = cluster.start_another(4);
    other.run(&["backup", "restore", text(&file), "--dir", text(&new)]).exits(4).says(&id);
    assert!(!new.exists());
    let occupied = other.directory();
    let arguments = ["backup", "restore", text(&file), "--dir", text(&occupied)];
    cluster.run(&arguments).exits(1).says("is running");
    ask(&other, &["put", "k", "v"]);
}

#[test]
fn a_backup_needs_a_quorum_and_replaces_no_file_unasked() {
    let cluster = Cluster::start(4);
    let folder = cluster.scratch().join("backups");
    let file = folder.join("b");
    cluster.run(&["backup", text(&file)]).exits(1).says("cannot write");
    fs::create_dir(&folder).unwrap();
    fs::write(&file, "precious").unwrap();
    cluster.run(&["backup", text(&file)]).exits(1).says("--force");

    let pids = cluster.pids();
    cluster.kill_replica(3);
    ask(&cluster, &["put", "k", "v"]);
    let executed = cluster.replicas().iter().filter_map(|it| it["executed"].as_u64()).max();
    let other = cluster.scratch().join("from three");
    assert!(ask(&cluster, &["backup", text(&other)])["height"].as_u64() >= executed);

    signal(pids[2], Signal::KILL);
    let arguments = ["backup", text(&file), "--force", "--timeout", "0.1"];
    cluster.run(&arguments).exits(3).says("needs 3 replicas").says("replica 3:");
    assert_eq!(files(&folder), [(file, b"precious".to_vec())]);
}

#[test]
fn two_of_three_owners_restore_onto_one_seeded_node_and_three_blank_ones() {
    let _turn = common::take_turn();
    let scratch = tempfile::tempdir().unwrap();
    let root = scratch.path();
    let at =
        |line: &str| run(splitbft(&["--timeout", "120"]).args(line.split(' ')).current_dir(root));
    let start =
        |name: &str| [0, 1, 2, 3].map(|id| Node::on_free_port(&root.join(format!("{name}-{id}"))));
    let old = start("old");
    let mut cluster =
        "version = 1\nthreshold = 2\naccept_unprotected = true\nmix = 'rust'\n".to_owned();
    for name in ["alice", "bob", "carol"] {
        let key = &at(&format!("owner new {name} --json")).json()["key"];
        cluster += &format!("[[owner]]\nname = \"{name}\"\nkey = {key}\n");
    }
    for node in &old {
        cluster += &format!("[[replica]]\naddress = \"{}\"\n", node.address());
    }
    fs::write(root.join("cluster.toml"), cluster).unwrap();
    at("init --owner alice").exits(0);
    at("owner join alice/cluster.pub --owner bob").exits(0);
    at("put k older --cluster client").exits(0);
    at("backup older --owner bob").exits(0);
    at("put k v --cluster client").exits(0);
    at("backup b --owner bob").exits(0);
    drop(old);

    at("backup restore b --owner alice --dir dev").exits(2).says("takes 2 owners");
    at("backup seed b --dir new-2").exits(0);
    at("backup seed b --dir new-2").exits(1).says("already holds a log");
    let new = start("new");
    let addresses = new.each_ref().map(Node::address);
    let propose = format!("--owner alice --propose p --nodes {}", addresses.join(","));
    at(&format!("backup restore older {propose}")).exits(1).says("which is not older");
    at(&format!("backup restore b {propose}")).exits(0).says("recover --sign p");
    let apply = "recover --apply p --owner alice --into alice-2 --json";
    at(apply).exits(1).says("takes 2 owners");
    at("recover --sign p --owner bob").exits(0);
    let id = &at(apply).exits(0).json()["cluster_id"];

    let settings = format!("version = 1\ncluster_id = {id}\nendpoints = {addresses:?}\n");
    fs::write(root.join("client/client.toml"), settings).unwrap();
    assert_eq!(at("get k --cluster client").exits(0).text(), "v\n");
}
