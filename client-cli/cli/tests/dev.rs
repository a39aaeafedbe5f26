//! `dev`, `node` and `status`, as a user meets them.

mod common;

use common::{Cluster, Signal, eventually, files, run, signal, splitbft};
use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

/// The nodes and their keeps.
fn processes(cluster: &Cluster) -> Vec<u32> {
    let nodes = cluster.pids();
    let entries = fs::read_dir("/proc").unwrap();
    let all = entries.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
    let is_keep =
        |pid: &u32| state_and_parent(*pid).is_some_and(|(_, parent)| nodes.contains(&parent));
    let found: Vec<_> = all.filter(is_keep).chain(nodes.clone()).collect();
    assert_eq!(found.len(), nodes.len() * 4);
    found
}

fn state_and_parent(pid: u32) -> Option<(String, u32)> {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    let mut fields = stat.rsplit_once(") ")?.1.split(' ');
    Some((fields.next()?.into(), fields.next()?.parse().ok()?))
}

#[test]
fn the_first_command_works_when_pasted_into_an_empty_store() {
    let cluster = Cluster::start(4);
    let first_command = cluster.dev_stdout().lines().last().unwrap().to_owned();
    run(Command::new("sh").args(["-c", &first_command]).current_dir("/")).exits(0);
    assert_eq!(cluster.run(&["get", "greeting"]).exits(0).text(), "hello\n");
    assert_eq!(cluster.run(&["get", "greeting", "--json"]).json()["revision"], 2);
    assert!(cluster.dev_stderr().contains("No hardware protection"));

    for secret in ["owner/owner.key", "owner/cluster.secret", "client/principal.key"] {
        let mode = fs::metadata(cluster.directory().join(secret)).unwrap().permissions().mode();
        assert_eq!(mode & 0o777, 0o600, "{secret}");
    }
}

#[test]
fn status_names_each_keep_and_its_lack_of_protection() {
    let cluster = Cluster::start(4);
    let client_directory = cluster.directory().join("client");
    let options_first = ["--json", "--cluster", client_directory.to_str().unwrap(), "status"];
    let status = run(&mut splitbft(&options_first)).exits(0).json();
    assert_eq!(status["cluster_id"], hex::encode(cluster.config().cluster_id));
    assert_eq!(status.get("gateway"), Some(&serde_json::Value::Null));

    let replicas = status["replicas"].as_array().unwrap();
    assert_eq!(replicas.iter().filter(|replica| replica["primary"] == true).count(), 1);
    let execution = serde_json::json!({
        "compartment": "execution", "language": "rust", "backend": "wasmtime", "protection": "none",
        "measurement": hex::encode(splitbft_wire::crypto::sha256(&[splitbft_modules::EXECUTION])),
    });
    assert_eq!(replicas.len(), 4);
    for (index, replica) in replicas.iter().enumerate() {
        assert!(replica["id"] == index && replica["up"] == true, "{replica}");
        assert_eq!(replica["keeps"][2], execution);
    }
    let table = cluster.run(&["status"]).exits(0).text();
    assert!(table.contains("No hardware protection") && table.contains("wasmtime"), "{table}");
}

#[test]
fn sigterm_and_ctrl_c_leave_no_process_even_a_stopped_one() {
    for how in [Signal::TERM, Signal::INT] {
        let mut cluster = Cluster::start(4);
        let (all, nodes) = (processes(&cluster), cluster.pids());
        signal(nodes[1], Signal::STOP);
        let status = cluster.run(&["status", "--timeout", "3600"]).exits(0).text();
        assert!(status.contains("Replica 1 is down: no answer"), "{status}");

        assert!(cluster.stop(how).success());
        assert!(all.into_iter().all(|pid| state_and_parent(pid).is_none()));
    }
}

#[test]
fn nodes_and_keeps_die_when_dev_is_killed() {
    let mut cluster = Cluster::start(4);
    let all = processes(&cluster);
    signal(all[0], Signal::STOP);
    cluster.stop(Signal::KILL);
    // Reaping them now falls to init, which a container may lack.
    let is_dead = |pid: &u32| state_and_parent(*pid).is_none_or(|(state, _)| state == "Z");
    eventually("all have died", || all.iter().all(is_dead).then_some(()));
}

#[test]
fn a_used_directory_is_refused_and_left_untouched() {
    let mut cluster = Cluster::start(4);
    cluster.run(&["put", "key", "value"]).exits(0);
    cluster.run(&["dev", "--port", "0"]).exits(1).says("already holds a cluster");
    assert_eq!(cluster.run(&["get", "key"]).exits(0).text(), "value\n");

    cluster.stop(Signal::TERM);
    let before = files(&cluster.directory());
    cluster.run(&["dev", "--port", "0"]).exits(1).says("--dir").says("rm -r");
    let replica = cluster.directory().join("replica-0");
    run(splitbft(&["node", "--dir"]).arg(replica)).exits(1).says("has been used");
    assert!(files(&cluster.directory()) == before);
}

#[test]
fn a_directory_of_other_files_is_refused_without_advice_to_delete_it() {
    let scratch = tempfile::tempdir().unwrap();
    fs::write(scratch.path().join("thesis.tex"), "mine").unwrap();
    let mut dev = splitbft(&["dev", "--port", "0", "--dir"]);
    let refusal = run(dev.arg(scratch.path())).exits(1).says("is not empty");
    assert!(!refusal.stderr.contains("rm -r"));
    assert_eq!(fs::read_dir(scratch.path()).unwrap().count(), 1);
}

#[test]
fn a_port_in_use_leaves_nothing_behind() {
    let scratch = tempfile::tempdir().unwrap();
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = taken.local_addr().unwrap().port().to_string();
    let mut dev = splitbft(&["dev", "--port", &port]);
    run(dev.current_dir(scratch.path())).exits(1).says(&port).says("--port 0");
    assert_eq!(fs::read_dir(scratch.path()).unwrap().count(), 0);
}

#[test]
fn mistakes_on_the_command_line_exit_2_and_name_the_cause() {
    let scratch = tempfile::tempdir().unwrap();
    for (line, cause) in [
        ("dev --replicas 3", "4..=16"),
        ("dev --replicas 17", "4..=16"),
        ("dev --port 65534", "65535"),
        ("dev --mix c", "rust"),
        ("dev --backend enarx", "wasmtime"),
        ("dev --cluster elsewhere", "--dir"),
        ("node --dir .", "node.toml"),
        ("status", "splitbft dev"),
        ("status --timeout 0", "seconds"),
        ("status --timeout nan", "seconds"),
    ] {
        let arguments: Vec<_> = line.split(' ').collect();
        run(splitbft(&arguments).current_dir(scratch.path())).exits(2).says(cause);
    }
    assert_eq!(fs::read_dir(scratch.path()).unwrap().count(), 0);
}

#[test]
fn mistakes_in_node_toml_are_named_also_after_a_bom_and_crlf() {
    let scratch = tempfile::tempdir().unwrap();
    for (text, cause) in [
        ("version = 2", "version 2"),
        ("version = 1\nlisen = ''", "unknown field `lisen`"),
        ("version = 1\nlisten = '7400'", "an IP address and a port"),
        ("version = 1\nlisten = '127.0.0.1:0'\nmodules.execution = 'gone.wasm'", "gone.wasm"),
    ] {
        let typed = format!("\u{feff}{text}\n\n").replace('\n', "\r\n");
        fs::write(scratch.path().join("node.toml"), typed).unwrap();
        run(splitbft(&["node", "--dir"]).arg(scratch.path())).exits(2).says(cause);
    }
}

#[test]
fn every_commands_help_has_an_example() {
    let help = run(&mut splitbft(&["--help"])).exits(0).text();
    let listing = help.split("Commands:\n").nth(1).unwrap().split("\n\n").next().unwrap();
    let names = listing.lines().filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
    let commands: Vec<_> = names.filter(|name| !["", "help"].contains(name)).collect();
    assert!(commands.contains(&"dev") && !commands.contains(&"keep"), "{commands:?}");
    for command in commands {
        let help = run(&mut splitbft(&[command, "--help"])).exits(0).text();
        assert!(help.contains("Example"), "{command}: {help}");
    }
}
