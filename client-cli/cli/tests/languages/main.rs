//! Clusters in each language, and in mixes of them.

#[path = "../common/mod.rs"]
mod common;

mod builds;

use common::{Cluster, Load, Node, Signal, eventually, run};
use serde_json::{Value, json};
use splitbft_modules::{Language, compartments};
use splitbft_wire::crypto::sha256;
use std::fs;
use std::process::Command;

/// For each replica, the initials of its three keeps' languages.
fn layout(cluster: &Cluster) -> String {
    cluster.wait_until_all_serve();
    let initials = |replica: &Value| -> String {
        let keeps = replica["keeps"].as_array().unwrap().iter();
        let initial = |name| if name == "custom" { "?" } else { &str::trim(name)[..1] };
        keeps.map(|keep| initial(keep["language"].as_str().unwrap())).collect()
    };
    cluster.replicas().iter().map(initials).collect::<Vec<_>>().join(" ")
}

fn verdicts(cluster: &Cluster, language: &str) -> Value {
    let status = cluster.ok_json("status");
    assert_eq!(status["diversity"]["whole_history"], true);
    let mut failures = status["diversity"]["failures"].as_array().unwrap().iter();
    let it = failures.find(|it| it["languages"] == json!([language])).unwrap();
    json!([it["replicas"], it["correctness"], it["progress"], it["secrecy"]])
}

fn changes_views_restarts_and_recovers(mix: &str, expected: &str) {
    let mut cluster = Cluster::start_with(&["--mix", mix]);
    let load = Load::start(&cluster, 64);
    let mut restarted = Vec::new();
    // The first is the primary, so its end forces a view change.
    for id in 0..4 {
        load.wait_for_more(100);
        cluster.wait_until_all_serve();
        cluster.kill_replica(id);
        load.wait_for_more(100);
        restarted.push(cluster.start_node(id));
    }
    cluster.wait_until_all_serve();
    let written = load.stop();
    assert_eq!(written.errors, []);

    cluster.crash();
    drop(restarted);
    cluster.resume();
    written.assert_kept(&cluster.config());
    assert_eq!(layout(&cluster), expected);
}

#[test]
fn an_all_c_cluster_changes_views_restarts_and_recovers() {
    changes_views_restarts_and_recovers("c", "ccc ccc ccc ccc");
}

#[test]
fn an_all_assemblyscript_cluster_changes_views_restarts_and_recovers() {
    changes_views_restarts_and_recovers("assemblyscript", "aaa aaa aaa aaa");
}

#[test]
fn seats_change_language_under_load_but_only_when_an_owner_says_so() {
    let cluster = Cluster::start_with(&["--mix", "rust", "--replicas", "5"]);
    assert_eq!(verdicts(&cluster, "rust"), json!([[0, 1, 2, 3, 4], "lost", "lost", "lost"]));
    let load = Load::start(&cluster, 64);
    let mut nodes = Vec::new();
    for (id, language) in [(1, "c"), (2, "assemblyscript"), (4, "c")] {
        cluster.kill_replica(id);
        nodes.push(Node::start(&cluster.replica_directory(id), &["--mix", language]));
        let refusal = format!("not admitting replica {id}");
        eventually("dev holds back", || cluster.dev_stderr().contains(&refusal).then_some(()));
        cluster.ok(&format!("admit {id}"));
        load.wait_for_more(100);
    }
    load.finish();
    assert_eq!(layout(&cluster), "rrr ccc aaa rrr ccc");
    // This makes the client store a late roster, so that `status` must fetch the earlier ones.
    cluster.ok("put k v");
    assert_eq!(verdicts(&cluster, "rust"), json!([[0, 3], "exposed_earlier", "lost", "lost"]));
    assert_eq!(verdicts(&cluster, "assemblyscript"), json!([[2], "survives", "survives", "lost"]));
    let text = cluster.ok("status");
    assert!(text.contains("LLVM (c and rust)") && text.contains("All seats share"), "{text}");
}

#[test]
fn exceptions_to_a_mix_outlast_a_resume_and_the_users_own_file() {
    let scratch = tempfile::tempdir().unwrap();
    let (file, module) = (scratch.path().join("my module.wasm"), compartments(Language::C)[0]);
    let module = [module, b"\0\x03\x02v2"].concat();
    fs::write(&file, &module).unwrap();
    let own = format!("--module=3:preparation={}", file.display());
    let mut cluster =
        Cluster::start_with(&["--mix", "Diverse", "--module=all:execution=rust", &own]);
    assert_eq!(layout(&cluster), "rrr ccr aar ?rr");
    assert_eq!(verdicts(&cluster, "c"), json!([[1], "survives", "survives", "survives"]));
    cluster.stop(Signal::TERM);

    for flag in ["--mix=c", "--module=0:execution=c"] {
        let refused = run(common::splitbft(&["dev", flag, "--dir"]).arg(cluster.directory()));
        refused.exits(2).says("has other modules");
    }
    fs::remove_file(file).unwrap();
    cluster.resume();
    assert_eq!(layout(&cluster), "rrr ccr aar ?rr");
    assert_eq!(cluster.replica(3)["keeps"][0]["measurement"], hex::encode(sha256(&[&module])));
    cluster.stop(Signal::TERM);

    fs::remove_file(cluster.directory().join("cluster.toml")).unwrap();
    cluster.resume();
    assert_eq!(layout(&cluster), "rrr ccr aar rrr");
}

#[test]
fn the_backdoor_example_fools_one_language_and_not_three() {
    let _turn = common::take_turn();
    let mut script = Command::new("python3");
    script.arg(builds::checkout().join("examples/backdoor/show.py"));
    let shown = run(script.args(["--splitbft", env!("CARGO_BIN_EXE_splitbft")])).exits(0).text();
    let verdicts: Vec<_> = shown.lines().filter_map(|line| line.split_once("=> ")).collect();
    let verdicts: Vec<_> = verdicts.iter().map(|(_, verdict)| *verdict).collect();
    assert_eq!(verdicts, ["WRONG", "right", "no answer"], "{shown}");
}
