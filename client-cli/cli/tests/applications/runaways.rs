//! Applications that misbehave.

use crate::common::Cluster;
use crate::deploy;
use splitbft_app::interface::{EntryPoint, Service};
use splitbft_client::Error;
use splitbft_client::applications::MAX_MODULE;
use splitbft_client::kv::api::{KeyRange, Range, Request};
use splitbft_example_modules::COUNTER;

/// A scan's result with no entries.
const NOTHING: &str = "\0\0\0\0";

/// Its execute writes a key, then runs `execute`. Its migrate is `migrate`, after overwriting the
/// counter's key if there is one. Its query gives all the entries that it can see.
fn module(execute: &str, migrate: Option<&str>) -> Vec<u8> {
    let [reply, put, scan] = [Service::Reply, Service::Put, Service::Scan].map(|it| it as u32);
    let [on_query, on_migrate] = [EntryPoint::Query, EntryPoint::Migrate].map(|it| it as u32);
    let write = format!("(drop {})", ask(put, (0, 5), (0, 8)));
    let migrate = migrate.map_or(String::new(), |rest| format!("{write} {rest}"));
    let scan = ask(scan, (32, 14), (0, 0));
    wat::parse_str(format!(
        r#"(module
          (import "splitbft_app_1" "call" (func $call (param i32 i32 i32 i32 i32) (result i32)))
          (import "splitbft_app_1" "take" (func $take (param i32)))
          (memory (export "memory") 1)
          (data (i32.const 0) "count---kv--pingpong")
          ;; A scan from the empty key, with no end and no limits.
          (data (i32.const 32) "\00\00\00\00\00\00\ff\ff\ff\ff\ff\ff\ff\ff")
          (func $recurse (call $recurse) (drop (memory.size)))
          (func (export "splitbft_app_1") (param $entry i32) (param $length i32) (result i32)
            (call $take (i32.const 1024))
            (if (i32.eq (local.get $entry) (i32.const {on_migrate}))
              (then {migrate} (return (i32.const 0))))
            (if (i32.eq (local.get $entry) (i32.const {on_query}))
              (then
                (local.set $length {scan})
                (call $take (i32.const 1024))
                (drop (call $call (i32.const {reply}) (i32.const 1024) (local.get $length)
                  (i32.const 0) (i32.const 0)))
                (return (i32.const 0))))
            {write} {execute} (i32.const 0)))"#
    ))
    .unwrap()
}

/// A call of a service, with each argument as an address and a length.
fn ask(service: u32, a: (u32, u32), b: (u32, u32)) -> String {
    let numbers = [service, a.0, a.1, b.0, b.1].map(|number| format!("(i32.const {number})"));
    format!("(call $call {})", numbers.join(" "))
}

/// Passes the input on to the application whose name is at `name`.
fn forward(name: (u32, u32)) -> String {
    let service = Service::Call as u32;
    format!(
        "(drop (call $call (i32.const {service}) (i32.const {}) (i32.const {})
           (i32.const 1024) (local.get $length)))",
        name.0, name.1
    )
}

fn entries(cluster: &Cluster, name: &str) -> String {
    cluster.ok(&format!("call {name} all --query --raw"))
}

/// One replica interprets them, on Enarx, and must end each as the others do.
#[tokio::test]
async fn a_bad_application_costs_one_operation_and_leaves_no_writes() {
    let cluster = Cluster::start_with(&["--backend=1:enarx"]);
    deploy(&cluster, "counter", COUNTER, &[]).exits(0);
    cluster.ok("put secret hunter2");
    let pids = cluster.pids();

    // The control: the same module, behaving, does leave its write, and sees no one else's.
    deploy(&cluster, "good", &module("", None), &[]).exits(0);
    cluster.ok("call good run");
    assert_eq!(entries(&cluster, "good"), "\x01\0\0\0\x05\0\0\0count\x08\0\0\0count---");

    deploy(&cluster, "pong", &module(&forward((12, 4)), None), &[]).exits(0);
    cluster.ok("principal grant app/pong --call ping");
    let bad_pointer = format!("(drop {})", ask(Service::Get as u32, (65_530, 100), (0, 0)));
    // The padding burns fuel and no time. `conform` has the tight loop, which is slow to interpret.
    let endless = format!("(loop {} (br 0))", "(nop)".repeat(200));
    let runaways = [
        ("loop", &*endless, "fuel"),
        ("recursion", "(call $recurse)", "stack"),
        ("bomb", "(loop (drop (memory.grow (i32.const 64))) (br 0))", "memory"),
        ("pointer", &bad_pointer, "pointer"),
        ("wild", "(i32.store (i32.const -8) (i32.const 1))", "pointer"),
        ("trap", "(unreachable)", "trap"),
        ("ping", &forward((16, 4)), "cycle"),
    ];
    for (index, (name, body, cause)) in runaways.into_iter().enumerate() {
        deploy(&cluster, name, &module(body, None), &[]).exits(0);
        cluster.ok(&format!("principal grant app/{name} --call pong"));
        let failed = cluster.line(&format!("call {name} run")).exits(1);
        let (_, reason) = failed.stderr.split_once("\": ").unwrap();
        assert!(reason.contains(cause), "{name}: {reason}");
        assert_eq!(entries(&cluster, name), NOTHING, "{name}");
        assert_eq!(cluster.ok("call counter increment --raw"), (index + 1).to_string());
    }
    assert_eq!(entries(&cluster, "pong"), NOTHING);

    // An application can name only its own keys, so its one way to another's is a call.
    deploy(&cluster, "thief", &module(&forward((8, 2)), None), &[]).exits(0);
    let client = cluster.client().await;
    let read = Request::Range(Range::new(KeyRange::key("secret"))).encode();
    let refusal = client.execute("thief", read.clone()).await.unwrap_err();
    assert!(refusal.to_string().contains("grant"), "{refusal}");
    assert_eq!(entries(&cluster, "thief"), NOTHING);
    cluster.ok("principal grant app/thief --read secret");
    client.execute("thief", read).await.unwrap();

    // Calls in flight together share a bundle, and the runaway takes no other down with it.
    let increment = || client.execute("counter", b"increment".into());
    let (before, runaway, after) =
        tokio::join!(increment(), client.execute("loop", vec![]), increment());
    assert!(before.is_ok() && after.is_ok() && matches!(runaway, Err(Error::Failed(_))));

    let version = || {
        cluster.ok_json("app list")["applications"]
            .as_array()
            .unwrap()
            .iter()
            .find(|it| it["name"] == "counter")
            .cloned()
    };
    let serving = version();
    let wat = |text: &str| wat::parse_str(text).unwrap();
    for (bad, cause) in [
        (module("", Some("(return (i32.const 1))")), "refused"),
        (module("", Some("(unreachable)")), "trap"),
        (module("", Some(&endless)), "fuel"),
        (Vec::new(), "not valid WebAssembly"),
        (b"#!/bin/sh\n".into(), "not valid WebAssembly"),
        (COUNTER[..COUNTER.len() / 2].into(), "not valid WebAssembly"),
        (wat("(module (memory (export \"memory\") 1))"), "splitbft_app_1"),
        (wat("(module (import \"wasi_snapshot_preview1\" \"sched_yield\" (func)))"), "sched_yield"),
        (vec![0; MAX_MODULE + 1], "1.5 MiB"),
    ] {
        deploy(&cluster, "counter", &bad, &[]).exits(1).says(cause);
        deploy(&cluster, "fresh", &bad, &[]).exits(1).says(cause);
    }
    // The command stops an oversized module itself, and so does the cluster.
    let oversized = client.deploy("counter", vec![0; MAX_MODULE + 1], Vec::new()).await;
    assert!(matches!(oversized, Err(Error::TooLarge | Error::BadModule(_))), "{oversized:?}");
    cluster.line("call fresh run").exits(1).says("no application");
    assert_eq!((version(), cluster.ok("call counter increment").as_str()), (serving, "10\n"));

    // A migration that succeeds hands the data, as it left it, to the new code.
    deploy(&cluster, "counter", &module("", Some("")), &[]).exits(0);
    assert_eq!(entries(&cluster, "counter"), entries(&cluster, "good"));
    cluster.wait_until_digests_agree();
    assert_eq!(cluster.pids(), pids);
    assert!(cluster.replicas().iter().all(|replica| replica["epoch"] == 0), "a keep restarted");
}
