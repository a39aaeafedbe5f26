//! What `status` and sleeping clients make of replicas that restart.

use crate::client;
use crate::common::{Cluster, Node, Signal, copy_directory, eventually, signal};
use splitbft_client::Config;
use std::fs;

#[test]
fn clients_follow_restarts_from_one_endpoint_or_from_addresses_that_they_learnt() {
    let cluster = Cluster::start(4);
    let [one_endpoint, learnt] = ["one", "learnt"].map(|name| cluster.scratch().join(name));
    let endpoint = cluster.config().endpoints.remove(0);
    Config { endpoints: vec![endpoint.clone()], ..cluster.config() }.save(&one_endpoint).unwrap();
    copy_directory(&one_endpoint, &learnt);
    client(&learnt, &["put", "key", "value"]).exits(0);

    let blank = Node::on_free_port(&cluster.scratch().join("blank"));
    let settings = learnt.join("client.toml");
    let text = fs::read_to_string(&settings).unwrap();
    fs::write(settings, text.replace(&endpoint, blank.address())).unwrap();

    let _nodes = [1, 2, 3].map(|id| {
        cluster.kill_replica(id);
        let node = cluster.start_node(id);
        cluster.wait_until_all_serve();
        node
    });
    for directory in [one_endpoint, learnt] {
        assert_eq!(client(&directory, &["get", "key"]).exits(0).text(), "value\n");
        assert_eq!(client(&directory, &["status", "--json"]).exits(0).json()["epoch"], 3);
    }
}

#[test]
fn a_replica_is_safe_to_stop_only_while_a_quorum_of_the_others_is_ready() {
    let cluster = Cluster::start(4);
    let ask = |id| cluster.run(&["status", "--safe-to-stop", id, "--json"]);
    let wait_until_safe = |id| eventually("it is safe", || (ask(id).code == Some(0)).then_some(()));
    wait_until_safe("0");
    ask("4").exits(2).says("the roster has 0, 1, 2, 3");

    cluster.kill_replica(3);
    assert_eq!(ask("0").exits(1).says("Replica 3 is down").json()["safe_to_stop"], false);
    wait_until_safe("3");

    // While `dev` is suspended, nobody admits it.
    signal(cluster.dev_pid(), Signal::STOP);
    let _node = cluster.start_node(3);
    let (refused, replica) = (ask("0"), cluster.replica(3));
    signal(cluster.dev_pid(), Signal::CONT);
    refused.exits(1).says("Replica 3 is waiting for admission");
    assert_eq!((&replica["up"], &replica["waiting"]), (&false.into(), &true.into()));
    wait_until_safe("0");
}
