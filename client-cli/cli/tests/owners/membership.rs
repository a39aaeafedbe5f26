//! Adding, removing and upgrading replicas.

use crate::common::{Load, Work, copy_directory, eventually, execution, mix};
use crate::site::Site;
use splitbft_wire::crypto::sha256;
use std::fs;

#[test]
fn under_load_a_cluster_grows_shrinks_and_upgrades_and_a_sleeping_client_follows() {
    let mut site = Site::founded(&["alice"], 1);
    site.run("put before all").exits(0);
    copy_directory(&site.path("client"), &site.path("sleeper"));
    let load = Load::on(&site.config(), Work::Put { value_size: 256 });
    let admit = |site: &Site, line: &str| {
        let replicas = site.by("alice", &format!("admit {line} --json")).exits(0).json();
        load.wait_for_more(20);
        replicas["replicas"].as_array().unwrap().len()
    };

    for id in 4..7 {
        let address = site.start(id);
        assert_eq!(admit(&site, &format!("{id} --add {address}")), usize::from(id) + 1);
    }
    assert_eq!(admit(&site, "--remove 0"), 6);
    [0, 2, 6].into_iter().for_each(|id| site.kill(id));
    site.by("alice", "admit --remove 1").exits(1).says("3 live replicas where a quorum is 4");
    site.start(6);
    admit(&site, "6");
    assert_eq!(admit(&site, "--remove 2"), 5);

    // A custom section named "v2" changes the hash and nothing else.
    let upgraded = [execution(1), b"\0\x03\x02v2"].concat();
    fs::write(site.path("v2.wasm"), &upgraded).unwrap();
    let [old, new] = [execution(1), &upgraded].map(|module| hex::encode(sha256(&[module])));
    let language = mix().language(1).name();
    for id in [1, 3, 4, 5, 6] {
        let settings = "version = 1\n[modules]\nexecution = \"../v2.wasm\"\n";
        fs::write(site.directory(id).join("node.toml"), settings).unwrap();
        site.restart(id);
        if id == 1 {
            site.by("alice", "admit 1").exits(4).says(&new).says("--allow");
            admit(&site, &format!("--allow execution=v2.wasm --language {language}"));
            site.by("alice", &format!("admit --retire {old}")).exits(1).says("still runs");
        }
        admit(&site, &id.to_string());
    }
    site.by("alice", &format!("admit --retire {old:.11}")).exits(2).says("12 digits");
    admit(&site, &format!("--retire {old:.12}"));
    load.finish();

    assert_eq!(site.run("get before --cluster sleeper").exits(0).text(), "all\n");
    site.run("put after all --cluster sleeper").exits(0);
    let replicas = eventually("all are up", || {
        Some(site.replicas()).filter(|all| all.iter().all(|replica| replica["up"] == true))
    });
    assert_eq!(replicas.iter().map(|replica| &replica["id"]).collect::<Vec<_>>(), [1, 3, 4, 5, 6]);
    assert!(replicas.iter().all(|replica| replica["keeps"][2]["measurement"] == new));
}

#[test]
fn one_owner_moves_a_dead_replica_and_recovers_with_another_down() {
    let mut site = Site::founded(&["alice"], 1);
    site.run("put k v").exits(0);
    site.by("alice", "admit").exits(2);
    site.by("alice", "admit 9").exits(2).says("no replica 9");
    site.by("alice", "admit --remove 3").exits(1).says("4 to 16");
    site.by("alice", "recover").exits(1).says("`splitbft admit`");
    assert_eq!(site.by("alice", "admit 2 --json").exits(0).json()["epoch"], 0);

    site.kill(3);
    site.by("alice", "admit 3").exits(3).says("no answer");
    let spare = site.start(4);
    site.by("alice", &format!("admit 1 --add {spare}")).exits(2).says("the id 1");
    site.by("alice", &format!("admit 3 --move-to {spare}")).exits(0);

    site.kill(0);
    site.assert_holds("k", "v");

    site.restart(2);
    site.by("alice", "admit 2").exits(3).says("only `splitbft recover`");
    site.by("alice", "recover").exits(1).says("[1, 3] still hold seats");
    [1, 4].into_iter().for_each(|node| site.restart(node));
    site.by("alice", "recover").exits(0).says("replica 0's disk was not read");
    site.assert_holds("k", "v");
    site.start(0);
    site.by("alice", "admit 0").exits(0);
}
