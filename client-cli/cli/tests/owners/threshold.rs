//! Two of three owners.

use crate::common::{eventually, read};
use crate::site::Site;
use std::fs;
use std::path::Path;

const OWNERS: [&str; 3] = ["alice", "bob", "carol"];

#[track_caller]
fn await_line(log: &Path, text: &str) {
    eventually(&format!("the watcher says {text:?}"), || read(log).contains(text).then_some(()));
}

#[test]
fn one_owner_cannot_admit_and_two_can_by_file_or_unattended() {
    let mut site = Site::founded(&OWNERS, 2);
    site.run("put k v").exits(0);
    site.restart(3);
    site.by("alice", "admit 3").exits(1).says("takes 2 owners");
    site.by("alice", "admit 3 --propose cluster.toml").exits(1).says("is no proposal");
    site.by("alice", "admit 3 --propose p").exits(0);
    site.by("alice", "admit --sign p").exits(0);
    site.by("alice", "admit --apply p").exits(1).says("has 1");
    site.by("carol", "admit --threshold 1 --propose late").exits(0);
    site.by("bob", "recover --sign p").exits(2).says("is for `splitbft admit`");
    let signed = site.by("bob", "admit --sign p").exits(0).text();
    assert!(signed.starts_with("Give replica 3's seats to the new keeps"), "{signed}");
    assert_eq!(site.by("alice", "admit --apply p --json").exits(0).json()["epoch"], 1);
    site.by("bob", "admit --sign late").exits(1).says("stale");

    site.restart(0);
    let (_alice, alice_log) = site.watch("alice");
    await_line(&alice_log, "approved replica 0; waiting until 2 owners have");
    assert_eq!(site.replicas()[0]["up"], false);
    let (_carol, carol_log) = site.watch("carol");
    await_line(&alice_log, "admitted replica 0 in epoch 2");
    site.run("put k w").exits(0);
    eventually("replica 0 serves", || (site.replicas()[0]["ready"] == true).then_some(()));
    site.restart(1);
    await_line(&carol_log, "admitted replica 1 in epoch 3");
    site.assert_holds("k", "w");

    [2, 3].into_iter().for_each(|id| site.kill(id));
    [2, 3].into_iter().for_each(|id| drop(site.start(id)));
    await_line(&carol_log, "2 of 4 replicas have lost their keeps");
}

#[test]
fn after_a_change_of_owners_two_of_the_new_ones_recover_and_one_cannot() {
    let mut site = Site::founded(&OWNERS, 2);
    site.run("put k v").exits(0);
    let dave = site.new_owner("dave");
    let change = format!("admit --remove-owner alice --add-owner dave={dave} --propose p");
    site.by("bob", &change).exits(0);
    fs::copy(site.path("p"), site.path("copy")).unwrap();
    assert!(site.by("alice", "admit --sign copy").exits(0).text().contains("not rotated"));
    site.by("alice", "admit --apply p copy").exits(1).says("only that owner");
    site.by("bob", "admit --apply p copy").exits(0).says("owner join");
    site.by("dave", "owner join bob/cluster.pub").exits(0);
    site.run("put k w").exits(0);

    (0..4).for_each(|id| site.restart(id));
    site.by("dave", "recover").exits(1).says("takes 2 owners");
    site.by("dave", "recover --propose r").exits(0);
    site.by("dave", "recover --apply r").exits(1).says("has 1");
    site.by("alice", "recover --sign r").exits(1).says("not among the owners");
    site.by("carol", "recover --sign r").exits(1).says("owner join");
    site.by("carol", "owner join bob/cluster.pub").exits(0);
    site.by("carol", "recover --sign r").exits(0);
    for _ in 0..2 {
        assert_eq!(site.by("dave", "recover --apply r --json").exits(0).json()["recoveries"], 1);
    }
    site.assert_holds("k", "w");
    site.run("put k x").exits(0);
}

#[test]
fn a_signer_refuses_a_recovery_that_keeps_too_little_or_reuses_a_number() {
    let mut site = Site::founded(&OWNERS, 2);
    // Without replica 0, a write that is acknowledged is on all three other disks.
    site.kill(0);
    site.run("put k v").exits(0);
    (1..4).for_each(|id| site.kill(id));
    (0..3).for_each(|id| fs::remove_dir_all(site.directory(id)).unwrap());
    (2..4).for_each(|id| drop(site.start(id)));
    site.by("alice", "recover --propose few").exits(3).says("needs 3");
    (0..2).for_each(|id| drop(site.start(id)));

    site.by("alice", "recover --without 3 --propose less").exits(1).says("would start empty");
    site.by("alice", "recover --without 3 --accept-empty --propose less").exits(0);
    site.by("bob", "recover --sign less").exits(4).says("would lose writes");
    site.by("bob", "recover --propose same").exits(0).says("[0, 1, 2] are blank");
    site.by("alice", "recover --sign same").exits(1).says("--above 1");
    site.by("carol", "recover --above 1 --propose good").exits(0);
    site.by("alice", "recover --sign good").exits(0);
    site.by("carol", "recover --apply good").exits(0);
    site.assert_holds("k", "v");
    site.by("carol", "recover --sign same").exits(1).says("stale");
}

#[test]
fn a_node_that_holds_on_to_its_seats_is_left_out_of_a_recovery() {
    let mut site = Site::founded(&OWNERS, 2);
    site.run("put k v").exits(0);
    (0..3).for_each(|id| site.restart(id));
    site.by("alice", "recover --propose r").exits(1).says("--without");
    site.by("alice", "recover --without 3 --propose r").exits(0);
    site.by("bob", "recover --sign r").exits(1).says("[3] still hold seats");
    site.by("bob", "recover --without 3 --sign r").exits(0);
    site.by("alice", "recover --apply r").exits(0);
    site.assert_holds("k", "v");
}
