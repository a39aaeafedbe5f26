//! Deploying and calling applications, through the real binary.

#[path = "../common/mod.rs"]
mod common;
mod runaways;

use common::{Cluster, Output, eventually};
use serde_json::json;
use splitbft_client::{ask_ledger, status};
use splitbft_example_modules::{COUNTER, ORDERS, STOCK};
use splitbft_wire::crypto::sha256;
use splitbft_wire::ledger::{Leaf, Published};
use splitbft_wire::limits::MAX_INPUT;
use splitbft_wire::link::{LedgerAnswer, LedgerQuery};
use std::fs;

fn deploy(cluster: &Cluster, name: &str, module: &[u8], more: &[&str]) -> Output {
    let path = cluster.scratch().join("a module.wasm");
    fs::write(&path, module).unwrap();
    cluster.run(&[&["app", "deploy", name, path.to_str().unwrap()], more].concat())
}

#[test]
fn an_application_is_deployed_called_upgraded_and_removed() {
    let cluster = Cluster::start(4);
    assert_eq!(
        deploy(&cluster, "counter", COUNTER, &[]).exits(0).text(),
        "deployed counter, version 1\n"
    );
    assert_eq!(cluster.ok("call counter increment"), "1\n");
    assert_eq!(cluster.ok_json("call counter increment"), json!({ "result": "2" }));
    assert_eq!(cluster.ok("call counter get --query --raw"), "2");
    cluster.line("call counter increment --query").exits(1).says("which is no query");
    cluster.line("call missing get").exits(1).says("no application");
    let too_long = vec![0; MAX_INPUT];
    cluster
        .run_with_input(&["call", "counter", "increment", "--stdin"], &too_long)
        .exits(1)
        .says("limit");
    cluster.line("call kv get").exits(2).says("use put, get");

    let entry =
        json!({ "name": "counter", "version": 2, "module": hex::encode(sha256(&[COUNTER])) });
    assert_eq!(deploy(&cluster, "counter", COUNTER, &["--json"]).exits(0).json(), entry);
    assert_eq!(cluster.ok("call counter get"), "2\n");
    let listed = cluster.ok_json("app list");
    assert_eq!(
        (&listed["applications"][0], &listed["applications"][1]["name"]),
        (&entry, &json!("kv"))
    );

    deploy(&cluster, "second", COUNTER, &[]).exits(0);
    assert_eq!(cluster.ok("call second increment"), "1\n", "each has data of its own");
    deploy(&cluster, "Bad Name", COUNTER, &[]).exits(1).says("name");
    deploy(&cluster, "kv", COUNTER, &[]).exits(1).says("owners");
    cluster.line("app remove kv").exits(1).says("owners");
    cluster.line("app deploy counter no-such-file").exits(2).says("cannot read");

    cluster.ok("app remove counter");
    cluster.line("call counter get").exits(1).says("no application");
    deploy(&cluster, "counter", COUNTER, &[]).exits(0);
    assert_eq!(cluster.ok("call counter get"), "0\n");

    an_idempotency_key_runs_once_for_each_principal(&cluster);
    a_rust_folder_is_built_first(&cluster);
}

fn an_idempotency_key_runs_once_for_each_principal(cluster: &Cluster) {
    cluster.ok("principal add bob --no-key --call counter");
    for _ in 0..2 {
        assert_eq!(cluster.ok("call counter increment --idempotency-key a"), "1\n");
        assert_eq!(cluster.ok("call counter increment --idempotency-key b"), "2\n");
        assert_eq!(cluster.ok("call counter increment --idempotency-key a --as bob"), "3\n");
    }
    cluster.line("call second increment --idempotency-key a").exits(1).says("idempotency key");
    assert_eq!(cluster.ok("call counter get"), "3\n");

    let first = cluster.ok_json("put once 1 --idempotency-key c");
    cluster.ok("put once 2");
    assert_eq!(cluster.ok_json("put once 1 --idempotency-key c"), first);
    assert_eq!(cluster.ok("get once"), "2\n");
    cluster.line("lock name --idempotency-key d").exits(2);
}

fn a_rust_folder_is_built_first(cluster: &Cluster) {
    // Inside the checkout, so that the pinned toolchain is found. It has no dependencies to build.
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let deploy = || {
        let mut command = cluster.command(&["app", "deploy", "built"]);
        common::run(command.arg(folder.path()).env_remove("CARGO_TARGET_DIR"))
    };
    deploy().exits(2).says("no Cargo.toml");
    let manifest =
        "package = { name = 'no-sayer', edition = '2024' }\nlib.path = 'lib.rs'\n[workspace]";
    fs::write(folder.path().join("Cargo.toml"), manifest).unwrap();
    let source = "#[unsafe(no_mangle)] extern \"C\" fn splitbft_app_1(entry: u32, _: u32) -> u32";
    fs::write(folder.path().join("lib.rs"), format!("{source} {{ missing }}")).unwrap();
    deploy().exits(1).says("`missing`").says("cannot build");
    fs::write(folder.path().join("lib.rs"), format!("{source} {{ (entry == 0).into() }}")).unwrap();
    assert_eq!(deploy().exits(0).text(), "deployed built, version 1\n");
    cluster.line("call built anything").exits(1).says("refused");
    cluster.ok("call built anything --query");
}

#[test]
fn the_shop_calls_its_stock_as_a_principal_of_its_own() {
    let cluster = Cluster::start(4);
    deploy(&cluster, "stock", STOCK, &["--migrate", "tea=2 cups=1"]).exits(0);
    deploy(&cluster, "orders", ORDERS, &[]).exits(0);
    cluster.ok("principal add alice --no-key --call orders");

    // Not even root lends the application its grants.
    cluster.line("call orders place tea").exits(1).says("grant");
    cluster.ok("principal grant app/orders --call stock --app stock --read tea --write tea");
    cluster.line("call orders place cups").exits(1).says("app/orders has no grant for cups");
    cluster.line("call stock take tea --as alice").exits(1).says("grant");

    let ids = [(); 2].map(|()| cluster.ok("call orders place tea --as alice --raw"));
    assert_ne!(ids[0], ids[1]);
    assert_eq!(cluster.ok(&format!("call orders show {} --query", ids[0])), "tea for alice\n");
    cluster.line("call orders place tea").exits(1).says("sold out");
    let left = || cluster.run_with_input(&["call", "orders", "left", "--query", "--stdin"], b"tea");
    assert_eq!(left().exits(0).text(), "0\n");

    deploy(&cluster, "stock", STOCK, &["--migrate", "tea=5 cups"]).exits(1).says("`cups` is not");
    assert_eq!(left().exits(0).text(), "0\n");
    let upgraded = deploy(&cluster, "stock", STOCK, &["--migrate", "tea=5", "--json"]).exits(0);
    assert_eq!(upgraded.json()["version"], 2);
    assert_eq!(left().exits(0).text(), "5\n");

    // Anyone may read what was published. The refused orders published nothing.
    let expected = ids
        .map(|id| Published { application: "orders".into(), bytes: format!("order {id}").into() });
    assert_eq!(published(&cluster), expected);
}

/// All that is in the ledger so far, as one host serves it.
fn published(cluster: &Cluster) -> Vec<Published> {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let last = runtime.block_on(async { cluster.client().await.checkpoint().await }).unwrap();
    let query = LedgerQuery::Leaves { from: 0, size: last.leaf.unwrap().ticket.index + 1 };
    let now = runtime.block_on(status(&cluster.config())).unwrap();
    let leaves = eventually("the host has the leaves", || {
        match runtime.block_on(ask_ledger(&now.replicas[0].address, &now.trust, query)) {
            Ok(LedgerAnswer::Leaves(stretch)) => Some(stretch.leaves),
            _ => None,
        }
    });
    leaves.iter().flat_map(|leaf| splitbft_wire::decode::<Leaf>(leaf).unwrap().published).collect()
}
