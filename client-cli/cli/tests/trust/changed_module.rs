//! The test plays the owner, so that it can seat the keys of a replica whose module is not allowed.
//! The module's hash is then the only thing wrong with it.

use crate::common::{Node, Signal, eventually, execution, mix, run, splitbft, take_turn};
use futures_util::{SinkExt, StreamExt};
use splitbft_channels::connect_owner;
use splitbft_client::Config;
use splitbft_evidence::{Evidence, Implementation, Policy, Replica};
use splitbft_owner::{Candidate, Charter, member};
use splitbft_wire::crypto::{SigningKey, sha256};
use splitbft_wire::encode;
use splitbft_wire::link::ToNode;
use std::fs;
use std::path::Path;
use std::sync::Arc;

/// A custom section named `x`. It changes the hash, and nothing that the module does.
const CUSTOM_SECTION: &[u8] = &[0, 2, 1, b'x'];

fn start_node(directory: &Path, execution: Option<&[u8]>) -> Node {
    fs::create_dir(directory).unwrap();
    let mut settings =
        format!("version = 1\nlisten = \"127.0.0.1:0\"\nmix = {:?}\n", mix().language(0).name());
    if let Some(module) = execution {
        fs::write(directory.join("changed.wasm"), module).unwrap();
        settings += "[modules]\nexecution = \"changed.wasm\"\n";
    }
    fs::write(directory.join("node.toml"), settings).unwrap();
    Node::start(directory, &[])
}

/// Seats every replica's keys, but allows only the modules of the first.
async fn found(nodes: &[Node]) -> Config {
    let endpoints: Vec<String> = nodes.iter().map(|node| node.address().into()).collect();
    let mut evidence = Vec::new();
    for address in &endpoints {
        evidence.push(connect_owner(address).await.unwrap().0);
    }
    let allowed = evidence[0].each_ref().map(|keep| Implementation {
        compartment: keep.hello.compartment,
        language: mix().language(0).name().into(),
        measurement: keep.measurement,
    });
    let candidates = |keeps: &[Evidence; 3]| {
        [0, 1, 2]
            .map(|at| Candidate { hello: keeps[at].hello, measurement: allowed[at].measurement })
    };
    let replicas = (0..).zip(endpoints.clone()).map(|(id, address)| Replica::new(id, address));
    let principal_seed = [1; 32];
    let charter = Charter {
        owners: vec![SigningKey::from_seed(&[2; 32]).public()],
        owner_threshold: 1,
        root_principal: SigningKey::from_seed(&principal_seed).public(),
        policy: Policy::unprotected(allowed.to_vec(), replicas.collect()).to_document(),
        checkpoint_interval: 32,
        quota: 1 << 20,
        members: evidence.iter().map(|keeps| member(&candidates(keeps))).collect(),
    };
    let genesis = splitbft_owner::genesis(&charter, &[3; 32], &mut rand::rng()).unwrap();
    let cluster_id = genesis.decision.roster.hash();
    let offer = encode(&ToNode::Offer(vec![Arc::new(genesis)]));
    for address in &endpoints {
        let (_, mut channel) = connect_owner(address).await.unwrap();
        channel.send(offer.clone().into()).await.unwrap();
        channel.next().await;
    }
    Config::new(cluster_id, endpoints, principal_seed)
}

#[test]
fn a_node_with_another_module_is_refused_by_peers_and_clients() {
    const SUSPECT: usize = 2;
    let _turn = take_turn();
    let scratch = tempfile::tempdir().unwrap();
    let changed = [execution(0), CUSTOM_SECTION].concat();
    let hash = hex::encode(sha256(&[&changed]));

    let replicas = [0, 1, 2, 3].map(|index| scratch.path().join(format!("replica-{index}")));
    let mut nodes = [0, 1, 2, 3]
        .map(|index| start_node(&replicas[index], (index == SUSPECT).then_some(&changed)));
    let runtime = tokio::runtime::Runtime::new().unwrap();
    runtime.block_on(found(&nodes)).save(scratch.path().join("client")).unwrap();
    let client = |arguments: &[&str]| run(splitbft(arguments).arg("--cluster").arg(scratch.path()));
    client(&["put", "key", "value", "--timeout", "60"]).exits(0);

    eventually("a client refuses it by its hash", || {
        let status = client(&["status", "--json"]).json();
        let suspect = &status["replicas"][SUSPECT];
        assert_eq!(suspect["up"], false);
        suspect["error"].as_str()?.contains(&hash).then_some(())
    });
    for peer in [0, 1, 3] {
        nodes[peer].wait_for_log(&hash);
    }

    // It still runs and has valid keys, but cannot stand in for a lost replica.
    nodes[3].stop(Signal::KILL);
    client(&["put", "key", "again", "--timeout", "2"]).exits(3);
    assert!(nodes[SUSPECT].is_running());
}
