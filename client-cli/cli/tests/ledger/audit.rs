use crate::common::{Cluster, Load, Signal, copy_directory, files};
use crate::{Outsider, inside};
use splitbft_host::ledger::Ledger;
use splitbft_host::log::{Directory, Entry, format};
use std::fs;
use std::path::Path;
use std::sync::Arc;

/// Rewrites a segment as a hostile host would, with good checksums.
fn rewrite(log: &Path, mut change: impl FnMut(Entry) -> Option<Entry>) {
    let (path, mut bytes) = (log.join("000000000000.log"), format::header());
    let keep = |entry, _, _| change(entry).iter().for_each(|entry| format::put(&mut bytes, entry));
    format::scan("", &fs::read(&path).unwrap(), |damage| panic!("{damage}"), keep).unwrap();
    fs::write(path, bytes).unwrap();
}

fn rewrite_leaves(log: &Path, change: impl FnOnce(&mut Vec<Vec<u8>>)) {
    let mut disk = Directory::open(log.into()).unwrap();
    let mut ledger = Ledger::open(&mut disk).unwrap();
    let mut leaves = ledger.stretch(&mut disk, 0, ledger.len()).unwrap().leaves;
    change(&mut leaves);
    ["ledger.leaves", "ledger.tree"].iter().for_each(|it| fs::remove_file(log.join(it)).unwrap());
    let mut disk = Directory::open(log.into()).unwrap();
    let mut ledger = Ledger::open(&mut disk).unwrap();
    ledger.append(&mut disk, 0, &leaves).unwrap();
    ledger.certify(&mut disk, &splitbft_wire::ledger::Frontier::default().head()).unwrap();
}

#[test]
fn an_audit_finds_one_altered_or_missing_entry_and_none_on_an_honest_disk() {
    let mut cluster = Cluster::start(4);
    let (outsider, scratch) = (Outsider::of(&cluster), cluster.scratch().to_owned());
    let load = Load::start(&cluster, 16);
    load.wait_for_more(500);
    load.finish();
    for number in 0..16 {
        inside(&cluster, &format!("put key {number}")).exits(0);
    }
    cluster.kill_replica(3);
    fs::remove_dir_all(cluster.replica_directory(3).join("log")).unwrap();
    let blank = cluster.start_node(3);
    cluster.wait_until_all_serve();
    drop(blank);
    cluster.stop(Signal::TERM);
    copy_directory(&cluster.replica_directory(0), &scratch.join("old"));
    cluster.resume();
    cluster.wait_until_all_serve();
    inside(&cluster, "ledger checkpoint latest").exits(0);
    cluster.wait_until_digests_agree();
    cluster.stop(Signal::TERM);

    let audit = |id, name: &str, change: &dyn Fn(&Path)| {
        let copy = scratch.join(name);
        copy_directory(&cluster.replica_directory(id).join("log"), &copy);
        change(&copy);
        let before = files(&copy);
        let output = outsider.ledger(&format!("audit {name} --against latest"));
        assert!(files(&copy) == before, "the audit wrote");
        fs::remove_dir_all(copy).unwrap();
        output
    };
    (0..4).for_each(|id| drop(audit(id, "honest", &|_| {}).exits(0)));
    let finds = |fault: &str, change: &dyn Fn(&Path)| {
        let text = audit(0, "hostile", change).exits(4).text();
        assert!(text.contains(fault), "no {fault:?} in: {text}");
    };
    let at = |entry: &Entry| entry.point().map_or(0, |point| point.height);

    for (path, bytes) in files(&cluster.replica_directory(0).join("log")) {
        let name = path.file_name().unwrap();
        for index in [0, bytes.len() / 2, bytes.len() - 1] {
            let mut altered = bytes.clone();
            altered[index] ^= 1;
            finds(name.to_str().unwrap(), &|log| fs::write(log.join(name), &altered).unwrap());
        }
    }
    finds("batch 5 is missing", &|log| {
        rewrite(log, |entry| {
            Some(entry).filter(|it| !matches!(it, Entry::Batch(..)) || at(it) != 5)
        });
    });
    finds("record 5 is missing", &|log| {
        rewrite(log, |entry| {
            Some(entry).filter(|it| !matches!(it, Entry::Record(..)) || at(it) != 5)
        });
    });
    finds("batch 5 is missing", &|log| {
        rewrite(log, |entry| match entry {
            Entry::Batch(point, _) if point.height == 5 => Some(Entry::ImportBegin),
            entry => Some(entry),
        });
    });
    let remove =
        |log: &Path, segment: u64| fs::remove_file(log.join(format!("{segment:012}.log"))).unwrap();
    finds("does not hold the given checkpoint", &|log| remove(log, 1));
    finds("log files are missing", &|log| (0..2).for_each(|segment| remove(log, segment)));
    finds("batch 1 is missing", &|log| rewrite(log, |entry| Some(entry).filter(|it| at(it) != 1)));
    let alter = |log: &Path, change: &dyn Fn(&mut Entry)| {
        rewrite(log, |mut entry| {
            if at(&entry) == 5 {
                change(&mut entry);
            }
            Some(entry)
        });
    };
    finds("batch 5 is not the committed one", &|log| {
        alter(log, &|entry| {
            if let Entry::Batch(_, certified) = entry {
                Arc::make_mut(&mut certified.batch).stamp += 1;
            }
        });
    });
    finds("record 5 is not the one", &|log| {
        alter(log, &|entry| {
            if let Entry::Record(_, record) = entry {
                Arc::make_mut(record).ciphertext[0] ^= 1;
            }
        });
    });
    finds("names an unknown roster", &|log| {
        alter(log, &|entry| {
            if let Entry::Batch(point, _) = entry {
                point.roster[0] ^= 1;
            }
        });
    });
    finds("do not give the signed root", &|log| rewrite_leaves(log, |leaves| leaves[3][20] ^= 1));
    finds("do not give the signed root", &|log| {
        rewrite_leaves(log, |leaves| drop(leaves.remove(3)))
    });
    finds("are intact here", &|log| rewrite_leaves(log, |leaves| leaves.truncate(3)));
    finds("ledger.leaves is missing", &|log| fs::remove_file(log.join("ledger.leaves")).unwrap());

    outsider.ledger("audit old").exits(0);
    outsider.ledger("audit old --against latest").exits(4);
    let other = Outsider { cluster_id: "ab".repeat(32), ..Outsider::of(&cluster) };
    assert!(other.ledger("audit old").exits(4).text().contains("another cluster's"));
    outsider.ledger("audit .").exits(2).says("no replica's");
}
