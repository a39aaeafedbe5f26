//! A gateway under a mock Gramine.

use crate::common::{Cluster, Process, eventually, free_addresses, read, run};
use crate::mocks::Mocks;
use splitbft_mock_sgx::ENCLAVE;
use std::fs::{self, File};
use std::process::Command;
use ureq::tls::{Certificate, RootCerts, TlsConfig};

#[test]
fn a_gateway_in_an_enclave_serves_only_once_its_quote_and_its_settings_are_verified() {
    let (cluster, mocks) = (Cluster::start(4), Mocks::new());
    let file = |name: &str| cluster.scratch().join(name).display().to_string();
    let mut sign = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../../keeps/gramine/sign"));
    fs::copy(env!("CARGO_BIN_EXE_splitbft"), file("splitbft")).unwrap();
    let signed = run(sign.args([&file(""), "gateway"]).envs(mocks.environment())).exits(0).text();
    assert_eq!(signed.trim(), hex::encode(ENCLAVE));
    for (name, enclave) in [("sgx.toml", ENCLAVE), ("other.toml", [9; 32])] {
        let rules = format!("[sgx]\nenclaves = [{:?}]\n{}", hex::encode(enclave), mocks.rules());
        fs::write(file(name), rules).unwrap();
    }
    cluster.ok("principal add gateway --no-key --delegate alice");
    cluster.ok("principal add alice --no-key --write a");
    let token = cluster.ok(&format!("gateway token alice --users {}", file("users.toml")));
    cluster.ok(&format!("gateway token alice --users {}", file("hosts-own.toml")));

    let start = |users: &str| {
        let address = free_addresses(1).remove(0);
        let url = format!("https://{address}");
        let mut command = cluster.command(&["gateway", "--gramine", "--advertise", &url]);
        command.arg(format!("--listen={address}")).args(["--users", &file(users)]);
        command.envs(mocks.environment()).env("SPLITBFT_ENCLAVE", file(""));
        let process = Process(command.stdout(File::create(file("out")).unwrap()).spawn().unwrap());
        eventually("it is ready", || read(file("out").as_ref()).starts_with("ready").then_some(()));
        (url, process)
    };
    let attest = |url: &str, rules: &str| {
        let (rules, users, saved) = (file(rules), file("users.toml"), file("gateway.pem"));
        cluster.line(&format!(
            "gateway attest {url} --principal gateway --sgx {rules} --users {users} --save {saved}"
        ))
    };
    let put = |url: &str| {
        let trusted = Certificate::from_pem(&fs::read(file("gateway.pem")).unwrap()).unwrap();
        let tls = TlsConfig::builder()
            .unversioned_rustls_crypto_provider(splitbft_channels::provider())
            .root_certs(RootCerts::new_with_certs(&[trusted]));
        let agent = ureq::Agent::config_builder().proxy(None).tls_config(tls.build()).build();
        let request = agent.new_agent().put(format!("{url}/v1/kv/a"));
        request.header("authorization", format!("Bearer {}", token.trim())).send("v")
    };

    let (impostor, _running) = start("hosts-own.toml");
    attest(&impostor, "sgx.toml").exits(4).says("it was started with another");
    let (url, _running) = start("users.toml");
    attest(&format!("{url} --advertise https://other.test"), "sgx.toml")
        .exits(4)
        .says("--advertise");
    attest(&url, "other.toml").exits(4).says("not among the policy's `enclaves`");
    assert!(attest(&url, "sgx.toml").exits(0).text().contains("protection none"));
    put(&url).unwrap();
    assert_eq!(cluster.ok("get a"), "v\n");
    assert!(put(&impostor).unwrap_err().to_string().contains("certificate"));
    cluster.ok("principal revoke-key gateway");
    assert!(matches!(put(&url), Err(ureq::Error::StatusCode(502))));

    mocks.set_flaw("debug");
    let (url, _running) = start("users.toml");
    attest(&url, "sgx.toml").exits(4).says("debug enclave");
    mocks.set_flaw("replayed");
    let (url, _running) = start("users.toml");
    attest(&url, "sgx.toml").exits(4).says("other keys than its certificate shows");
}
