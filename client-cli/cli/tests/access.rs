//! Principals and their grants, through the real binary.

mod common;

use common::{Cluster, Output, Process, eventually, read, run, splitbft};
use serde_json::json;
use splitbft_client::kv::{self, Kv};
use splitbft_client::{Client, Config, Error};
use splitbft_example_modules::COUNTER;
use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

/// Runs commands in the scratch directory, with one of the client directories that are made there.
struct User<'a> {
    cluster: &'a Cluster,
    directory: &'a str,
}

impl User<'_> {
    fn command(&self, line: &str) -> Command {
        let mut command = splitbft(&["--cluster", self.directory]);
        command.args(line.split(' ')).current_dir(self.cluster.scratch());
        command
    }

    fn run(&self, line: &str) -> Output {
        run(&mut self.command(line))
    }

    #[track_caller]
    fn may(&self, line: &str) -> String {
        self.run(line).exits(0).text()
    }

    #[track_caller]
    fn may_not(&self, lines: &[&str]) {
        for line in lines {
            assert_eq!(self.run(line).exits(1).says("grant").text(), "", "{line}");
        }
    }

    #[track_caller]
    fn is_unknown(&self) {
        for line in ["get db/a", "put db/a 1"] {
            self.run(line).exits(1).says("revoked");
        }
    }
}

fn users<'a, const N: usize>(cluster: &'a Cluster, names: [&'a str; N]) -> [User<'a>; N] {
    names.map(|directory| User { cluster, directory })
}

#[test]
fn what_is_not_granted_is_refused() {
    let cluster = Cluster::start(4);
    let [root, alice] = users(&cluster, ["the cluster", "alice"]);
    fs::write(cluster.scratch().join("counter.wasm"), COUNTER).unwrap();
    for line in ["put db/a 1", "put config/a 2", "put secret 3", "app deploy counter counter.wasm"]
    {
        root.may(line);
    }
    root.may("principal add alice --dir alice");
    let mode = fs::metadata(cluster.scratch().join("alice/principal.key")).unwrap().permissions();
    assert_eq!(mode.mode() & 0o777, 0o600);
    alice.may_not(&["get db/a", "put db/a 9", "lease grant 60", "call counter get"]);

    root.may("principal grant alice --read db/ --read config/");
    alice.may_not(&["lease grant 60"]);
    root.may("principal grant alice --write db/ --write inbox/");
    assert_eq!(alice.may("get db/ --prefix"), "db/a\n1\n");
    assert_eq!(alice.may("get config/a"), "2\n");
    alice.may("put inbox/a 4");
    let revision = cluster.ok_json("get secret")["revision"].clone();
    alice.may_not(&[
        "get secret",
        "get inbox/a",
        "get db --prefix",
        "get db/ --from-key --count-only",
        "put config/a 9",
        "put inbox/a 9 --prev-kv",
        "del config/a",
        "del db/ dc",
        "watch secret",
        "watch d --prefix --rev 1",
        "lock config/lock",
        "compact",
        "call counter increment",
        "call counter get --query",
        "app deploy other counter.wasm",
        "app remove counter",
        "principal grant alice --admin",
        "principal add mallory --dir mallory",
        "get secret --as root",
    ]);
    alice.run("get secret").says(r#"read the key "secret""#);
    assert!(!cluster.scratch().join("mallory").exists());
    for script in [
        "value(\"secret\") = \"3\"\n\nput db/a 9\n",
        "value(\"db/a\") = \"1\"\n\nput db/a 9\n\nget secret\n",
    ] {
        cluster
            .run_with_input(&["txn", "--as", "alice"], script.as_bytes())
            .exits(1)
            .says("secret");
    }
    assert_eq!(cluster.ok_json("get secret")["revision"], revision, "a refusal changed the store");

    let lease = cluster.ok_json("lease grant 600")["id"].as_str().unwrap().to_owned();
    root.may(&format!("put secret 3 --lease {lease}"));
    for line in
        ["lease revoke", "lease keep-alive", "lease timetolive --keys", "put db/b 1 --lease"]
    {
        let refused = alice.run(&format!("{line} {lease}")).exits(1).says("access denied");
        assert!(!refused.stderr.contains("secret"));
    }
    alice.may("lock db/lock -- true");

    root.may("principal grant alice --call counter --deploy other");
    assert_eq!(alice.may("call counter increment"), "1\n");
    alice.may("app deploy other counter.wasm");
    alice.may_not(&["call other get", "app deploy counter counter.wasm"]);
    alice.may("app remove other");

    let seen = alice.run("principal list --json").exits(0).json();
    assert_eq!(seen["principals"].as_array().unwrap().len(), 1);
    let first_grant = json!({ "kind": "read", "application": "kv", "prefix": "config/" });
    assert_eq!(seen["principals"][0]["grants"][0], first_grant);
    assert!(root.may("principal list").contains("\n  write \"inbox/\" in kv\n  call counter\n"));

    a_watch_ends_with_its_grant(&root, &alice);
    a_delegate_has_only_the_grants_of_whom_it_acts_as(&cluster);
}

fn a_watch_ends_with_its_grant(root: &User, alice: &User) {
    let [out, err] = ["watch.out", "watch.err"].map(|name| root.cluster.scratch().join(name));
    let mut command = alice.command("watch config/a --rev 1");
    command.stdout(File::create(&out).unwrap()).stderr(File::create(&err).unwrap());
    let mut watch = Process(command.spawn().unwrap());
    eventually("it has printed the history", || (!read(&out).is_empty()).then_some(()));
    // The mistake in one of these does not keep the other in force.
    root.run("principal revoke alice --read config/ --read cfg/").exits(1).says("1 of the 2");
    root.may("put config/a unseen");
    assert_eq!(eventually("it has ended", || watch.0.try_wait().unwrap()).code(), Some(1));
    assert_eq!(read(&out), "PUT\nconfig/a\n2\n");
    assert!(read(&err).contains("access denied"));
}

fn a_delegate_has_only_the_grants_of_whom_it_acts_as(cluster: &Cluster) {
    let [root, gateway] = users(cluster, ["the cluster", "gateway"]);
    root.may("principal add bob --no-key --read secret");
    root.may("principal add gateway --dir gateway --delegate bob --read db/");
    assert_eq!(gateway.may("get secret --as bob"), "3\n");
    gateway.may_not(&["get secret", "get db/a --as bob", "get db/a --as alice"]);
    root.may("principal grant gateway --delegate *");
    gateway.may("get db/a --as alice");
    gateway.may_not(&["get db/a --as root"]);
    root.may("principal revoke gateway --delegate * --delegate bob");
    gateway.may_not(&["get secret --as bob"]);
}

#[tokio::test]
async fn a_key_stops_working_as_soon_as_it_is_revoked_replaced_or_removed() {
    let cluster = Cluster::start(4);
    let [root, first, second, own] = users(&cluster, ["the cluster", "first", "second", "own"]);
    root.may("principal add alice --dir first --read db/ --write db/");
    root.run("principal add bob --dir first").exits(2).says("not empty");
    root.run("principal add alice --dir second").exits(1);
    root.run("principal add bob").exits(2).says("--no-key");
    root.run("principal revoke alice").exits(2).says("revoke-key");
    root.run("principal remove root").exits(1).says("owners");

    let config = Config::load(cluster.scratch().join("first")).unwrap();
    let open = Kv::new(Client::connect(&config).await.unwrap());
    open.put("db/a", "kept").await.unwrap();
    root.may("principal revoke-key alice");
    first.is_unknown();
    // A session that was open before is no way around it.
    assert!(matches!(open.get("db/a").await, Err(kv::Error::Client(Error::Denied))));
    assert!(open.put("db/a", "changed").await.is_err());

    root.may("principal set-key alice --dir second");
    assert_eq!(second.may("get db/a"), "kept\n");
    first.is_unknown();

    let (id, endpoints) = (hex::encode_upper(config.cluster_id), config.endpoints.join(","));
    let key =
        own.may(&format!("principal keygen --dir own --cluster-id {id} --endpoints {endpoints}"));
    own.is_unknown();
    root.may(&format!("principal set-key alice --key {key}"));
    assert_eq!(own.may("get db/a"), "kept\n");
    second.is_unknown();

    root.may("principal remove alice");
    own.is_unknown();
    root.may(&format!("principal add alice --key {key}"));
    own.may_not(&["get db/a"]);
}
