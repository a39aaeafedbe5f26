use crate::common::{Cluster, Process, Signal, copy_directory, eventually, read};
use crate::{Outsider, inside};
use splitbft_example_modules::{ORDERS, STOCK};
use std::fs::{self, File};

#[test]
fn an_outsider_lists_follows_and_exports_the_ledger_and_notices_a_rollback() {
    let mut cluster = Cluster::start(4);
    let (outsider, scratch) = (Outsider::of(&cluster), cluster.scratch().to_owned());
    assert_eq!(outsider.ledger("list").exits(0).text(), "");
    outsider.ledger("checkpoint early").exits(1).says("no checkpoint yet");
    fs::write(scratch.join("stock"), STOCK).unwrap();
    fs::write(scratch.join("orders"), ORDERS).unwrap();
    inside(&cluster, "app deploy stock stock --migrate tea=9").exits(0);
    inside(&cluster, "app deploy orders orders").exits(0);
    inside(&cluster, "principal grant app/orders --call stock --app stock --write tea").exits(0);

    let mut follow = outsider.command("follow");
    let [out, errors] =
        ["followed", "errors"].map(|name| File::create(scratch.join(name)).unwrap());
    let mut follower = Process(follow.stdout(out).stderr(errors).spawn().unwrap());
    // No one asks for a checkpoint here: the primary must.
    let order = |cluster: &Cluster| {
        let id = inside(cluster, "call orders place tea --raw").exits(0).text();
        eventually("the order is followed", || {
            read(&scratch.join("followed")).contains(&id).then_some(id.clone())
        })
    };
    let first = order(&cluster);
    outsider.ledger("checkpoint early").exits(0);
    cluster.stop(Signal::TERM);
    copy_directory(&cluster.directory(), &scratch.join("copy"));
    cluster.resume();
    let second = order(&cluster);

    let listed = eventually("both are listed", || {
        Some(outsider.ledger("list").exits(0).text()).filter(|listed| listed.contains(&second))
    });
    assert_eq!(listed, read(&scratch.join("followed")));
    assert!(listed.contains(&format!("  orders  order {first}\n")) && !listed.contains("tea"));
    let index = listed.lines().nth(1).unwrap().split(' ').next().unwrap();
    let later = outsider.ledger(&format!("list --from {index} --app orders --json")).json();
    assert_eq!(later["text"], format!("order {second}"));
    assert_eq!(outsider.ledger("list --app stock").exits(0).text(), "");
    assert_eq!(outsider.ledger("list --from 999999").exits(0).text(), "");

    outsider.ledger("export all").exits(0);
    outsider.ledger("verify all").exits(0);
    assert!(outsider.ledger("fork early all").exits(0).text().starts_with("no fork:"));
    let export = read(&scratch.join("all"));
    let lines: Vec<_> = export.lines().collect();
    let short = lines[..lines.len() - 1].join("\n");
    for altered in [export.replace(&first, &second), export.replace(lines[2], ""), short] {
        fs::write(scratch.join("altered"), altered).unwrap();
        outsider.ledger("verify altered").exits(4);
    }

    cluster.stop(Signal::TERM);
    fs::remove_dir_all(cluster.directory()).unwrap();
    copy_directory(&scratch.join("copy"), &cluster.directory());
    cluster.resume();
    // A second recovery, so that this line outranks the one that the follower knows.
    cluster.stop(Signal::TERM);
    cluster.resume();
    outsider.ledger("extends early").exits(0);
    outsider.ledger("extends all").exits(4).says("no longer holds");
    let ended = eventually("the follower stops", || follower.0.try_wait().unwrap());
    assert_eq!(ended.code(), Some(4), "{}", read(&scratch.join("errors")));
}
