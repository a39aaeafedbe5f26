//! Each SGX launch path, up to the hardware's edge. Mocks stand beyond it: nothing here runs on SGX.

#[path = "../common/mod.rs"]
mod common;
mod gateway;
mod mocks;

use common::{Node, Output, Process, Signal, eventually, read, run, splitbft, take_turn};
use mocks::Mocks;
use splitbft_mock_sgx::ENCLAVE;
use std::fs::{self, File};
use std::process::Command;

fn check_sgx(mocks: &Mocks, backend: &str) -> Output {
    let mut script = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../../tools/check-sgx"));
    script.args([env!("CARGO_BIN_EXE_splitbft"), backend, &mocks.rules()]);
    run(script.envs(mocks.environment()))
}

#[test]
fn the_hardware_check_takes_a_gramine_cluster_through_each_step_and_is_not_fooled_by_mocks() {
    let (_turn, mocks) = (take_turn(), Mocks::new());
    let output = check_sgx(&mocks, "gramine-sgx").exits(1).says("FAILED");
    let text = output.text();
    for line in [
        &format!("ok: signed the enclave {}", hex::encode(ENCLAVE)),
        "ok: admitted a restarted replica",
        "epoch 1: replica 3 on gramine-sgx, protection none; its quotes verify",
        "No hardware protection",
    ] {
        assert!(text.contains(line), "no {line:?} in {text}\n{}", output.stderr);
    }
}

#[test]
fn an_enarx_cluster_on_sgx_rests_on_the_owners_word_and_is_shown_as_unverified() {
    let (_turn, mocks) = (take_turn(), Mocks::new());
    let output = check_sgx(&mocks, "enarx-sgx").says("Vouch that replica 3's host");
    let text = output.text();
    for words in
        ["ok: admitted a restarted replica", "enarx-sgx  unverified", "Unverified: no quote"]
    {
        assert!(text.contains(words), "no {words:?} in {text}\n{}", output.stderr);
    }
}

#[test]
fn asking_for_sgx_and_not_getting_it_is_an_error() {
    let (_turn, mocks) = (take_turn(), Mocks::new());
    let node = |backend| {
        let mut node = splitbft(&["node", "--listen=127.0.0.1:0", "--backend", backend, "--dir"]);
        node.arg(mocks.path("node")).envs(mocks.environment());
        node
    };
    run(node("enarx-sgx").env("PATH", "")).exits(2).says("needs `enarx` on the PATH");
    run(node("gramine-sgx").env("PATH", "")).exits(2).says("install Gramine");
    run(node("gramine-sgx").env("SPLITBFT_ENCLAVE", "/")).exits(2).says("keeps/gramine/sign");
    mocks.program("enarx", r#"exec "$SPLITBFT-enarx" "$@""#);
    run(&mut node("enarx-sgx")).exits(1).says("this launcher has no TEE");
    mocks.program("gramine-sgx", r#"exec "$SPLITBFT" enclave --attestation "$MOCKS""#);
    run(&mut node("gramine-sgx")).exits(1).says("no SGX enclave");

    let mut doctor = splitbft(&["doctor", "--json", "--backend=enarx-sgx"]);
    let report = run(doctor.env("PATH", "")).exits(1).json();
    let launcher = report["checks"].as_array().unwrap().iter().find(|it| it["name"] == "launcher");
    assert_eq!(
        (&report["ready"], &launcher.unwrap()["verdict"]),
        (&false.into(), &"failed".into())
    );
}

#[test]
fn watchers_agree_on_a_good_quote_and_admit_no_bad_one_or_weaker_backend() {
    let (_turn, mocks) = (take_turn(), Mocks::new());
    let command = |line: &str| {
        let mut command = splitbft(&line.split(' ').collect::<Vec<_>>());
        command.args(["--timeout=120", "--cluster=client"]).current_dir(mocks.path(""));
        command
    };
    let ok = |line: &str| run(&mut command(line)).exits(0).text();
    let start = |id: usize, listen: &str, backend: &str| {
        let arguments = ["--listen", listen, "--backend", backend, "--mix=c"];
        Node::start_in(&mocks.environment(), &mocks.path(&format!("node-{id}")), &arguments)
    };
    let mut nodes = [0, 1, 2, 3].map(|id| start(id, "127.0.0.1:0", "gramine-sgx"));
    let mut file = format!(
        "version = 1\nthreshold = 2\nmix = 'c'\nbackend = 'gramine-sgx'\naccept_unprotected = true\n\
         [sgx]\nenclaves = ['{}']\n{}",
        hex::encode(ENCLAVE),
        mocks.rules()
    );
    for name in ["ada", "bob"] {
        file += &format!(
            "[[owner]]\nname = '{name}'\nkey = '{}'\n",
            ok(&format!("owner new {name}")).trim()
        );
    }
    file.extend(nodes.iter().map(|node| format!("[[replica]]\naddress = '{}'\n", node.address())));
    fs::write(mocks.path("cluster.toml"), file).unwrap();
    run(&mut command("init --owner=ada --collateral=root.pem")).exits(2).says("root.pem");
    ok("init --owner=ada --collateral=collateral.json");
    ok("owner join ada/cluster.pub --owner=bob");
    fs::write(mocks.path("counter.wasm"), splitbft_example_modules::COUNTER).unwrap();
    ok("app deploy counter counter.wasm");
    assert_eq!(ok("call counter increment"), "1\n");

    let other = read(&mocks.path("cluster.toml")).replace(&hex::encode(ENCLAVE), &"ab".repeat(32));
    fs::write(mocks.path("other.toml"), other).unwrap();
    let tighten = "admit --attestation=other.toml --owner=ada --propose=tighter";
    run(&mut command(tighten)).exits(1).says("replica 0 would be locked out");

    let _watchers = ["ada", "bob"].map(|name| {
        let mut watch = command(&format!("admit --watch --owner={name}"));
        let log = File::create(mocks.path(&format!("{name}.log"))).unwrap();
        Process(watch.stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap())
    });
    let address = nodes[3].address().to_owned();
    for (flaw, backend, words) in [
        ("debug", "gramine-sgx", "is of a debug enclave"),
        ("outdated", "gramine-sgx", "whose TCB is OutOfDate"),
        ("", "wasmtime", "its replica's backend is gramine-sgx"),
        ("", "gramine-sgx", "admitted replica 3 in epoch 1"),
    ] {
        nodes[3].stop(Signal::KILL);
        mocks.set_flaw(flaw);
        nodes[3] = start(3, &address, backend);
        eventually(words, || read(&mocks.path("bob.log")).contains(words).then_some(()));
    }
    nodes[0].stop(Signal::KILL);
    assert_eq!(ok("call counter increment"), "2\n");
    assert_eq!(ok("owner audit --owner=bob").matches("its quotes verify").count(), 5);
}
