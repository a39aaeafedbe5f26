//! `init`, and what a single owner does after it.

use crate::common::{files, mix, read};
use crate::site::Site;
use std::fs;
use std::os::unix::fs::PermissionsExt;

#[test]
fn init_can_be_run_again_after_each_failure_but_not_after_success() {
    let mut site = Site::new(&["alice"], 1);
    site.new_owner("mallory");
    site.by("mallory", "init").exits(2).says("must list this owner");
    site.kill(3);
    site.by("alice", "init --timeout 0.2").exits(3).says(site.nodes[&3].address());
    site.start(3);
    site.by("alice", "init --client cluster.toml/client").exits(2).says("run `init` again");

    let founded = site.by("alice", "init --json").exits(0).json();
    assert_eq!(founded["cluster_id"], site.run("status --json").json()["cluster_id"]);
    site.run("put k v").exits(0);
    let before = files(&site.path("alice"));
    let names: Vec<_> = before.iter().map(|(path, _)| path.file_name().unwrap()).collect();
    assert_eq!(names, ["cluster.pub", "owner.key"]);
    for secret in ["alice/owner.key", "client/principal.key"] {
        assert_eq!(fs::metadata(site.path(secret)).unwrap().permissions().mode() & 0o077, 0);
    }

    site.by("alice", "init").exits(1).says("already holds a cluster");
    assert_eq!(files(&site.path("alice")), before);
    site.by("mallory", "owner join alice/cluster.pub").exits(1).says("not among the owners");
    let keys = ["alice", "mallory"].map(|name| site.new_owner(name));
    let own = read(&site.path("cluster.toml")).replace(&keys[0], &keys[1]);
    fs::write(site.path("other.toml"), own).unwrap();
    site.by("mallory", "init other.toml --client other").exits(1).says("already belongs");
    site.assert_holds("k", "v");
}

#[test]
fn the_owners_replace_a_lost_root_key() {
    let site = Site::founded(&["alice"], 1);
    site.run("put k v").exits(0);
    let (id, endpoint) = (hex::encode(site.config().cluster_id), site.nodes[&0].address());
    let keygen = format!("principal keygen --dir new --cluster-id {id} --endpoints {endpoint}");
    let key = site.run(&keygen).exits(0).text();
    site.run("get k --cluster new").exits(1);
    site.by("alice", &format!("admit --root-key {}", key.trim())).exits(0);
    assert_eq!(site.run("get k --cluster new").exits(0).text(), "v\n");
    site.run("get k").exits(1);
}

#[test]
fn init_names_each_node_that_runs_other_modules_than_the_file_gives_it() {
    let mut site = Site::new(&["alice"], 1);
    let other = if mix().language(3).name() == "c" { "rust" } else { "c" };
    let file = read(&site.path("cluster.toml")) + &format!("execution = {other:?}\n");
    fs::write(site.path("cluster.toml"), file).unwrap();
    let refused = site.by("alice", "init").exits(1).says(&format!("--module execution={other}"));
    assert_eq!(refused.stderr.matches("splitbft node").count(), 1, "{}", refused.stderr);
    site.restart(3);
    site.by("alice", "init").exits(0).says("Five diverse replicas");
    assert_eq!(site.replicas()[3]["keeps"][2]["language"], other);
}
