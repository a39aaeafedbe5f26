use crate::common::{Cluster, Signal, read};
use crate::{Outsider, inside};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use futures_util::future::join_all;
use serde_json::{Value, json};
use splitbft_client::kv::Kv;
use splitbft_client::ledger::{Document, Ledger};
use splitbft_example_modules::COUNTER;
use std::fs;

#[test]
fn a_receipt_outlives_a_membership_change_a_recovery_and_the_cluster_and_no_alteration() {
    let mut cluster = Cluster::start(4);
    let outsider = Outsider::of(&cluster);
    inside(&cluster, "put deed mine --receipt first").exits(0);
    inside(&cluster, "put note kept --save-reply late").exits(0);
    outsider.ledger("verify late").exits(4).says("`ledger complete`");
    fs::copy(cluster.scratch().join("late"), cluster.scratch().join("forged")).unwrap();
    let forged = read(&cluster.scratch().join("forged")).replace("\"root\"", "\"anne\"");
    fs::write(cluster.scratch().join("forged"), forged).unwrap();

    cluster.kill_replica(3);
    let node = cluster.start_node(3);
    cluster.wait_until_all_serve();
    drop(node);
    cluster.crash();
    cluster.resume();
    outsider.ledger("complete late").exits(0);
    outsider.ledger("complete late").exits(0);
    outsider.ledger("complete forged").exits(4).says("does not hold this reply");
    outsider.ledger("extends first --save proof").exits(0);
    // The second time, the client's directory has a point in the latest epoch, and no earlier roster.
    for _ in 0..2 {
        inside(&cluster, "put deed yours --receipt last").exits(0);
    }
    cluster.stop(Signal::TERM);

    let first = outsider.ledger("verify first --json").exits(0).json();
    assert_eq!(first["operation"], json!({ "put": { "key": "deed", "value": "mine" } }));
    assert_eq!(first["outcome"], json!({ "result": { "revision": 2 } }));
    assert_eq!((&first["principal"], &first["checkpoint"]["epoch"]), (&json!("root"), &json!(0)));
    assert!(outsider.ledger("verify first").text().contains("protection none"));
    let late = outsider.ledger("verify late --json").exits(0).json();
    assert_eq!(late["operation"]["put"]["value"], "kept");
    assert!(
        late["checkpoint"]["epoch"].as_u64() >= Some(2) && late["checkpoint"]["recoveries"] == 1
    );
    outsider.ledger("verify proof").exits(0);
    outsider.ledger("verify last").exits(0);

    let path = |name| cluster.scratch().join(name);
    let other = Outsider { cluster_id: "ab".repeat(32), ..Outsider::of(&cluster) };
    other.ledger("verify first").exits(4).says("another cluster");
    let text = read(&path("first"));
    fs::write(path("renamed"), text.replace(&outsider.cluster_id, &other.cluster_id)).unwrap();
    other.ledger("verify renamed").exits(4).says("do not follow from the cluster id");
    fs::write(path("windows"), format!("\u{feff}{text}\n").replace('\n', "\r\n")).unwrap();
    outsider.ledger("verify windows").exits(0);
    for altered in
        [text.replace("\"root\"", "\"anne\""), text.repeat(2), text[..900].into(), "".into()]
    {
        fs::write(path("altered"), altered).unwrap();
        outsider.ledger("verify altered").exits(4).says("does not verify");
    }
    outsider.ledger("verify missing").exits(2).says("cannot read");

    // Every byte of the one with the longest line of rosters.
    let (file, id) = (fs::read(path("late")).unwrap(), cluster.config().cluster_id);
    for index in 0..file.len() {
        let mut altered = file.clone();
        altered[index] ^= 1 << (index % 7);
        let is_blank = file[index].is_ascii_whitespace() && altered[index].is_ascii_whitespace();
        assert!(is_blank || Document::verify(&altered[..], &id).is_err(), "byte {index}");
    }
}

#[test]
fn any_operation_has_a_receipt_that_shows_nothing_of_its_neighbours() {
    let cluster = Cluster::start(4);
    let outsider = Outsider::of(&cluster);
    fs::write(cluster.scratch().join("counter.wasm"), COUNTER).unwrap();
    for (line, code, pointer, expected) in [
        ("app deploy counter counter.wasm", 0, "/outcome/result/version", json!(1)),
        (
            "principal add ann --no-key --call counter",
            0,
            "/operation/add_principal/name",
            json!("ann"),
        ),
        ("call counter increment --as ann", 0, "/acting_as", json!("ann")),
        ("call counter increment --idempotency-key k", 0, "/outcome/result", json!("2")),
        ("call counter get --query", 0, "/operation/query/method", json!("get")),
        ("put a b --as ann", 1, "/operation/put/key", json!("a")),
        ("put a b", 0, "/outcome/result/revision", json!(2)),
        ("get a", 0, "/outcome/result/kvs/0/value", json!("b")),
        ("get a --prefix --order descend", 0, "/operation/get/order", json!("descend")),
        ("del a", 0, "/outcome/result/deleted", json!(1)),
        ("lease grant 60", 0, "/outcome/result/ttl", json!(60)),
        ("put a b --lease 1", 1, "/operation/put/lease", json!("0000000000000001")),
    ] {
        inside(&cluster, &format!("{line} --receipt receipt")).exits(code);
        let verified = outsider.ledger("verify receipt --json").exits(0).json();
        assert_eq!(verified.pointer(pointer), Some(&expected), "{line}: {verified}");
        assert_eq!(verified["outcome"]["result"].is_null(), code == 1, "{line}: {verified}");
    }
    assert_eq!(
        outsider.ledger("verify receipt.2 --json").json()["operation"]["grant"]["name"],
        "ann"
    );
    inside(&cluster, "put lost 1 --receipt nowhere/receipt").exits(2).says("cannot write");
    inside(&cluster, "put lost 1 --receipt .").exits(2).says("regular file");
    inside(&cluster, "get lost").exits(1);
    for line in ["watch a", "lock a", "status", "lease keep-alive 1"] {
        inside(&cluster, &format!("{line} --receipt receipt")).exits(2).says("are for put");
    }

    let receipt = tokio::runtime::Runtime::new().unwrap().block_on(async {
        let client = cluster.client().await;
        let (recording, replies) = client.recording();
        let (own, others) = (Kv::new(recording), Kv::new(client.clone()));
        let put = |number| match number {
            5 => own.put("mine".to_owned(), "shown"),
            _ => others.put(format!("neighbour {number}"), "hidden"),
        };
        assert!(join_all((0..10).map(put)).await.iter().all(Result::is_ok));
        client.checkpoint().await.unwrap();
        let ledger = Ledger::connect(&cluster.config()).await.unwrap();
        ledger.complete(replies.take().remove(0)).await.unwrap()
    });
    let file: Value = serde_json::from_str(&receipt.to_json()).unwrap();
    let decoded = |value: &Value| BASE64_STANDARD.decode(value.as_str()?).ok();
    let reply = &file["content"]["reply"];
    assert!(decoded(&reply["before"]).unwrap().len() > 32, "it shared no bundle");
    let parts =
        [reply, &file["content"]].into_iter().flat_map(|it| it.as_object().unwrap().values());
    let all = String::from_utf8_lossy(&parts.filter_map(decoded).collect::<Vec<_>>().concat())
        .into_owned();
    assert!(all.contains("shown") && !all.contains("hidden") && !all.contains("neighbour"));
}
