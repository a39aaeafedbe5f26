//! The test plays the owner, so that it can seat the keys of a replica whose module is not allowed.
//! The module's hash is then the only thing wrong with it.

use crate::common::{Process, eventually, run, splitbft, take_turn};
use serde_json::{Value, json};
use splitbft_client::Config;
use splitbft_evidence::{Evidence, Implementation, Policy};
use splitbft_owner::{Candidate, Charter};
use splitbft_wire::crypto::{SigningKey, sha256};
use splitbft_wire::{decode, encode};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Stdio;

/// A custom section named `x`. It changes the hash, and nothing that the module does.
const CUSTOM_SECTION: &[u8] = &[0, 2, 1, b'x'];

fn start_node(directory: &Path, execution: Option<&[u8]>) -> Process {
    fs::create_dir(directory).unwrap();
    let mut settings = "version = 1\nlisten = \"127.0.0.1:0\"\n".to_owned();
    if let Some(module) = execution {
        fs::write(directory.join("changed.wasm"), module).unwrap();
        settings += "[modules]\nexecution = \"changed.wasm\"\n";
    }
    fs::write(directory.join("node.toml"), settings).unwrap();
    let log = File::create(directory.join("node.log")).unwrap();
    let mut node = splitbft(&["node", "--dir"]);
    Process(node.arg(directory).stdout(Stdio::null()).stderr(log).spawn().unwrap())
}

fn announcement(directory: &Path) -> (String, [Evidence; 3]) {
    let file = eventually("the node has booted", || fs::read(directory.join("evidence.json")).ok());
    let json: Value = serde_json::from_slice(&file).unwrap();
    let evidence = decode(&hex::decode(json["evidence"].as_str().unwrap()).unwrap()).unwrap();
    (json["address"].as_str().unwrap().into(), evidence)
}

/// Seats every replica's keys, but allows only the modules of the first.
fn found(replicas: &[PathBuf]) -> Config {
    let (endpoints, evidence): (Vec<_>, Vec<_>) =
        replicas.iter().map(|directory| announcement(directory)).unzip();
    let allowed = evidence[0].map(|keep| Implementation {
        compartment: keep.hello.compartment,
        language: "rust".into(),
        measurement: keep.measurement,
    });
    let candidates = |keeps: &[Evidence; 3]| {
        [0, 1, 2]
            .map(|at| Candidate { hello: keeps[at].hello, measurement: allowed[at].measurement })
    };
    let policy = String::from_utf8(Policy::unprotected(allowed.to_vec()).to_document()).unwrap();
    let principal_seed = [1; 32];
    let charter = Charter {
        owners: vec![SigningKey::from_seed(&[2; 32]).public()],
        owner_threshold: 1,
        root_principal: SigningKey::from_seed(&principal_seed).public(),
        policy: sha256(&[policy.as_bytes()]),
        checkpoint_interval: 32,
        quota: 1 << 20,
        replicas: evidence.iter().map(candidates).collect(),
    };
    let genesis = splitbft_owner::genesis(&charter, &[3; 32], &mut rand::rng()).unwrap();
    for (directory, wrap) in replicas.iter().zip(&genesis.wraps) {
        let file = json!({
            "version": 1,
            "roster": hex::encode(encode(&genesis.roster)),
            "policy": policy,
            "wrap": hex::encode(encode(wrap)),
            "peers": endpoints,
        });
        fs::write(directory.join("draft"), file.to_string()).unwrap();
        fs::rename(directory.join("draft"), directory.join("genesis.json")).unwrap();
    }
    let (cluster_id, timeout) = (genesis.roster.hash(), Config::DEFAULT_TIMEOUT);
    Config { cluster_id, endpoints, principal_seed, timeout }
}

#[test]
fn a_node_with_another_module_is_refused_by_peers_and_clients() {
    const SUSPECT: usize = 2;
    let _turn = take_turn();
    let scratch = tempfile::tempdir().unwrap();
    let changed = [splitbft_modules::EXECUTION, CUSTOM_SECTION].concat();
    let hash = hex::encode(sha256(&[&changed]));

    let replicas = [0, 1, 2, 3].map(|index| scratch.path().join(format!("replica-{index}")));
    let mut nodes = [0, 1, 2, 3]
        .map(|index| start_node(&replicas[index], (index == SUSPECT).then_some(&changed)));
    found(&replicas).save(scratch.path().join("client")).unwrap();
    let client = |arguments: &[&str]| run(splitbft(arguments).arg("--cluster").arg(scratch.path()));
    client(&["put", "key", "value", "--timeout", "60"]).exits(0);

    eventually("a client refuses it by its hash", || {
        let status = client(&["status", "--json"]).json();
        let suspect = &status["replicas"][SUSPECT];
        assert_eq!(suspect["up"], false);
        suspect["error"].as_str()?.contains(&hash).then_some(())
    });
    for peer in [0, 1, 3] {
        eventually("each peer refuses it by its hash", || {
            fs::read_to_string(replicas[peer].join("node.log")).ok()?.contains(&hash).then_some(())
        });
    }

    // It still runs and has valid keys, but cannot stand in for a lost replica.
    nodes[3].0.kill().unwrap();
    nodes[3].0.wait().unwrap();
    client(&["put", "key", "again", "--timeout", "2"]).exits(3);
    assert!(nodes[SUSPECT].0.try_wait().unwrap().is_none());
}
