//! `dev`, `node` and `status`, as a user meets them.

mod common;

use common::processes::{family, is_dead, state_and_parent};
use common::{Cluster, Node, Signal, eventually, files, run, signal, splitbft};
use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

/// The nodes and their keeps.
fn processes(cluster: &Cluster) -> Vec<u32> {
    let found = family(cluster.dev_pid()).split_off(1);
    assert_eq!(found.len(), cluster.pids().len() * 4);
    found
}

#[test]
fn the_first_command_works_when_pasted_into_an_empty_store() {
    let cluster = Cluster::start(4);
    let first_command = cluster.dev_stdout().lines().last().unwrap().to_owned();
    run(Command::new("sh").args(["-c", &first_command]).current_dir("/")).exits(0);
    assert_eq!(cluster.run(&["get", "greeting"]).exits(0).text(), "hello\n");
    assert_eq!(cluster.run(&["get", "greeting", "--json"]).json()["revision"], 2);
    assert!(cluster.dev_stderr().contains("No hardware protection"));

    for (secret, expected) in [
        ("owner", 0o700),
        ("owner/owner.key", 0o600),
        ("client", 0o700),
        ("client/principal.key", 0o600),
    ] {
        let mode = fs::metadata(cluster.directory().join(secret)).unwrap().permissions().mode();
        assert_eq!(mode & 0o777, expected, "{secret}");
    }
}

#[test]
fn status_names_each_keep_and_its_lack_of_protection() {
    let cluster = Cluster::start(4);
    let client_directory = cluster.directory().join("client");
    let options_first = ["--json", "--cluster", client_directory.to_str().unwrap(), "status"];
    let status = run(&mut splitbft(&options_first)).exits(0).json();
    assert_eq!(status["cluster_id"], hex::encode(cluster.config().cluster_id));
    assert!(cluster.dev_stdout().contains(status["gateway"].as_str().unwrap()));

    let replicas = status["replicas"].as_array().unwrap();
    assert_eq!(replicas.iter().filter(|replica| replica["primary"] == true).count(), 1);
    let execution = |id| {
        serde_json::json!({
            "compartment": "execution", "language": common::mix().language(id).name(),
            "backend": common::backend().name(), "protection": "none",
            "measurement": hex::encode(splitbft_wire::crypto::sha256(&[common::execution(id)])),
        })
    };
    assert_eq!(replicas.len(), 4);
    for (index, replica) in replicas.iter().enumerate() {
        assert!(replica["id"] == index && replica["up"] == true, "{replica}");
        assert_eq!(replica["keeps"][2], execution(index as u16));
    }
    let table = cluster.run(&["status"]).exits(0).text();
    assert!(
        table.contains("No hardware protection") && table.contains(common::backend().name()),
        "{table}"
    );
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
    eventually("all have died", || all.iter().all(|pid| is_dead(*pid)).then_some(()));
}

#[test]
fn a_directory_is_resumed_on_its_ports_by_one_dev_at_a_time() {
    let mut cluster = Cluster::start(5);
    let (config, first_line) = (cluster.config(), cluster.dev_stdout());
    cluster.run(&["put", "key", "value"]).exits(0);
    cluster.run(&["dev", "--port", "0"]).exits(1).says("another `splitbft dev` is running");
    let mut node = splitbft(&["node", "--listen", "127.0.0.1:0", "--dir"]);
    run(node.arg(cluster.replica_directory(0))).exits(1).says("replica-0");
    cluster.stop(Signal::TERM);

    let before = files(&cluster.directory());
    for (flag, value, fact) in [
        ("--replicas", "4", "5 replicas"),
        ("--port", "7", "127.0.0.1:"),
        ("--quota", "4MiB", "quota"),
    ] {
        cluster.run(&["dev", flag, value]).exits(2).says(flag).says(fact);
    }
    assert!(files(&cluster.directory()) == before);
    let taken = TcpListener::bind(&config.endpoints[0]).unwrap();
    cluster.run(&["dev"]).exits(1).says(&config.endpoints[0]);
    drop(taken);

    let earlier_log = cluster.log(0);
    cluster.resume();
    assert_eq!(cluster.dev_stdout(), first_line);
    assert!(cluster.dev_stderr().contains("weaker mode"));
    assert!(cluster.replicas().iter().all(|replica| replica["ready"] == true));
    assert_eq!(cluster.run(&["get", "key"]).exits(0).text(), "value\n");
    assert!(cluster.log(0).strip_prefix(&earlier_log).is_some_and(|rest| !rest.is_empty()));
}

#[test]
fn a_cluster_that_lost_every_disk_or_its_owner_is_not_started_empty() {
    let mut cluster = Cluster::start(4);
    cluster.run(&["put", "key", "value"]).exits(0);
    cluster.stop(Signal::TERM);

    let (owner, aside) = (cluster.directory().join("owner"), cluster.scratch().join("owner"));
    fs::rename(&owner, &aside).unwrap();
    cluster.run(&["dev"]).exits(1).says("has no owner/");
    fs::rename(&aside, &owner).unwrap();
    (0..4).for_each(|id| fs::remove_dir_all(cluster.replica_directory(id)).unwrap());
    cluster.run(&["dev"]).exits(1).says("no replica has a log");
}

#[test]
fn the_quota_refuses_writes_until_there_is_room() {
    let cluster = Cluster::start_with(&["--quota", "4MiB"]);
    let value = vec![b'x'; 1500 << 10];
    cluster.run_with_input(&["put", "other"], &value).exits(0);
    cluster.run_with_input(&["put", "first"], &value).exits(0);
    cluster.run_with_input(&["put", "second"], &value).exits(1).says("quota");
    cluster.run(&["del", "first"]).exits(0);
    cluster.run(&["compact"]).exits(0);
    eventually("there is room", || {
        (cluster.run_with_input(&["put", "second"], &value).code == Some(0)).then_some(())
    });
}

#[test]
fn a_node_makes_its_directory_and_takes_its_keeps_with_it() {
    let scratch = tempfile::tempdir().unwrap();
    let mut node = Node::on_free_port(&scratch.path().join("not/there"));
    node.wait_for_log("starts blank");
    let all = eventually("it has keeps", || Some(family(node.pid())).filter(|all| all.len() == 4));
    assert!(node.stop(Signal::TERM).success());
    eventually("all have died", || all.iter().all(|pid| is_dead(*pid)).then_some(()));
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
        ("dev --mix go", "diverse, rust"),
        ("dev --module execution=c", "a replica's id"),
        ("dev --module 0:executor=c", "is not preparation"),
        ("dev --module 4:execution=c", "0 to 3"),
        ("dev --module 0:execution=gone.wasm", "gone.wasm"),
        ("node --dir new --mix diverse", "rust, c or assemblyscript"),
        ("admit --allow execution=new.wasm", "--language"),
        ("build", "name a folder"),
        ("build .", "compile_flags.txt"),
        ("dev --backend gramine-sgx", "wasmtime or enarx"),
        ("dev --backend 9:wasmtime", "0 to 3"),
        ("dev --cluster elsewhere", "--dir"),
        ("dev --quota 2GiB", "1024MiB"),
        ("dev --quota lots", "--quota"),
        ("node --dir .", "node.toml"),
        ("node --dir replica-0", "cluster.toml"),
        ("node --dir new --listen 7400", "an IP address and a port"),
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
        ("version = 1\nlisen = ''", "unknown field `lisen`; did you mean `listen`?"),
        ("version = 1\ncluster_id = 'abc'", "64 hexadecimal digits"),
        ("version = 1\nmix = 'go'", "rust, c or assemblyscript"),
        ("version = 1\nlisten = '7400'", "an IP address and a port"),
        ("version = 1\nlisten = '127.0.0.1:0'\nmodules.execution = 'gone.wasm'", "gone.wasm"),
    ] {
        let typed = format!("\u{feff}{text}\n\n").replace('\n', "\r\n");
        fs::write(scratch.path().join("node.toml"), typed).unwrap();
        run(splitbft(&["node", "--dir"]).arg(scratch.path())).exits(2).says(cause);
    }
}
