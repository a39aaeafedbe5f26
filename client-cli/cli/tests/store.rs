//! The store's commands and typed client, against a real cluster.

mod common;

use common::{Cluster, PATIENCE, Process, Signal, eventually, run, signal, splitbft};
use futures_util::future::{join_all, try_join_all};
use serde_json::json;
use splitbft_client::kv::api::{self, Events, KeyRange, Position, Range, SortOrder};
use splitbft_client::kv::{self, Kv, Loss};
use std::ffi::OsStr;
use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::time::Duration;
use tokio::time::{sleep, timeout};

const MAX_VALUE: usize = 1536 * 1024;

/// A command that runs on, with its output in files.
struct Background {
    process: Process,
    files: PathBuf,
}

impl Background {
    fn start(cluster: &Cluster, name: &str, arguments: &[&str]) -> Self {
        let files = cluster.scratch().join(name);
        let file = |extension| File::create(files.with_extension(extension)).unwrap();
        let child = cluster.command(arguments).stdout(file("out")).stderr(file("err")).spawn();
        Self { process: Process(child.unwrap()), files }
    }

    fn read(&self, extension: &str) -> String {
        fs::read_to_string(self.files.with_extension(extension)).unwrap()
    }

    #[track_caller]
    fn lines(&self, count: usize) -> String {
        let enough = |text: &String| text.matches('\n').count() >= count;
        eventually("it has printed enough", || Some(self.read("out")).filter(enough))
    }

    #[track_caller]
    fn says(&self, text: &str) {
        eventually(text, || self.read("err").contains(text).then_some(()));
    }

    #[track_caller]
    fn code(&mut self) -> Option<i32> {
        eventually("it has ended", || self.process.0.try_wait().unwrap()).code()
    }

    #[track_caller]
    fn stop(&mut self, how: Signal) -> Option<i32> {
        signal(self.process.0.id(), how);
        self.code()
    }
}

#[track_caller]
fn await_count(cluster: &Cluster, prefix: &str, count: usize) {
    let line = format!("get {prefix} --prefix --count-only");
    eventually(&line, || (cluster.ok(&line) == format!("{count}\n")).then_some(()));
}

#[test]
fn keys_are_put_listed_read_from_history_and_deleted() {
    let cluster = &Cluster::start(4);
    assert_eq!(cluster.run(&["get", "a/1", "--json"]).exits(1).json()["revision"], 1);
    for line in ["put a/1 one", "put a/2 two", "put b -3"] {
        assert_eq!(cluster.ok(line), "OK\n");
    }
    for (line, expected) in [
        ("put a/1 uno --prev-kv", "OK\na/1\none\n"),
        ("get a/1", "uno\n"),
        ("get a/1 --raw", "uno"),
        ("get a/1 --rev 2", "one\n"),
        ("get a/ --prefix", "a/1\nuno\na/2\ntwo\n"),
        ("get a/2 --from-key --print-value-only", "two\n-3\n"),
        ("get a b --keys-only --sort-by MODIFY", "a/2\na/1\n"),
        ("get  --prefix --keys-only --order descend --limit 2", "b\na/2\n"),
        ("get a --prefix --count-only", "2\n"),
        ("get z --prefix", ""),
        ("del missing", "0\n"),
    ] {
        assert_eq!(cluster.ok(line), expected, "{line}");
    }
    let first = json!({
        "key": "a/1", "value": "uno", "create_revision": 2, "mod_revision": 5, "version": 2, "lease": null,
    });
    let listed = |more| json!({ "revision": 5, "kvs": [first], "count": 1, "more": more });
    assert_eq!(cluster.ok_json("get a/1"), listed(false));
    assert_eq!(cluster.ok_json("get a --prefix --limit 1"), listed(true));
    assert_eq!(cluster.ok_json("get z --prefix")["kvs"], json!([]));

    assert_eq!(cluster.ok("del a/ --prefix --prev-kv"), "2\na/1\nuno\na/2\ntwo\n");
    assert_eq!(cluster.run(&["get", "a/1"]).exits(1).says("not found").stdout, b"");
    assert_eq!(cluster.ok("compact 3"), "compacted revision 3\n");
    cluster.run(&["get", "a/1", "--rev", "2"]).exits(1).says("starts at revision 3");
    cluster.run(&["get", "a/1", "--rev", "99"]).exits(1).says("future");
    for _ in 0..2 {
        assert_eq!(cluster.ok_json("compact"), json!({ "revision": 6, "compacted": 6 }));
    }
}

#[test]
fn any_bytes_come_back_whole_up_to_the_largest_value() {
    let cluster = &Cluster::start(4);
    let value: Vec<u8> = (0..MAX_VALUE).map(|index| (index % 251) as u8).collect();
    for key in ["large/1", "large/2", "large/3"] {
        cluster.run_with_input(&["put", key], &value).exits(0);
    }
    assert!(cluster.run(&["get", "large/1", "--raw"]).exits(0).stdout == value);
    let listing = cluster.run(&["get", "large/", "--prefix", "--print-value-only"]).exits(0);
    assert!(listing.stdout == [&value[..], b"\n"].concat().repeat(3));
    assert_eq!(cluster.ok_json("get large/ --prefix")["kvs"][2]["key"], "large/3");
    let one_more = vec![0; MAX_VALUE + 1];
    cluster.run_with_input(&["put", "large/1"], &one_more).exits(1).says("1.5 MiB");

    let (key, bytes) = (OsStr::from_bytes(b"\xff\n"), OsStr::from_bytes(b"\xc3\x28"));
    run(cluster.command(&["put"]).args([key, bytes])).exits(0);
    let found = &run(cluster.command(&["get", "--json"]).arg(key)).exits(0).json()["kvs"][0];
    assert_eq!((&found["key_base64"], &found["value_base64"]), (&json!("/wo="), &json!("wyg=")));

    for (line, code) in [
        ("get large/1", 0),
        ("get large/ --prefix --json", 0),
        ("get missing --json", 1),
        ("watch never-written", 0),
        ("ledger follow --app none", 0),
        ("principal list", 0),
    ] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut command = cluster.command(&line.split(' ').collect::<Vec<_>>());
        let errors = cluster.scratch().join("errors");
        command.stdout(writer).stderr(File::create(&errors).unwrap());
        let mut process = Process(command.spawn().unwrap());
        let ended = eventually(line, || process.0.try_wait().unwrap());
        let complains = fs::read_to_string(errors).unwrap().contains("error");
        assert_eq!((ended.code(), complains), (Some(code), code != 0), "{line}");
    }
}

#[test]
fn bad_input_is_refused_without_a_cluster() {
    run(splitbft(&["put", "key"]).stdin(File::open("/dev/zero").unwrap())).exits(1).says("1.5 MiB");
    run(splitbft(&["txn"]).stdin(File::open("/dev/zero").unwrap())).exits(1).says("8 MiB");
    run(&mut splitbft(&["get", &"k".repeat(4097)])).exits(1).says("4 KiB");
    run(&mut splitbft(&["del", ""])).exits(1).says("empty");
    run(&mut splitbft(&["txn"])).exits(2).says("empty");
    run(&mut splitbft(&["lease", "revoke", "xyz"])).exits(2).says("hexadecimal");
    run(&mut splitbft(&["get", "a", "b", "--prefix"])).exits(2).says("cannot be used with");
    run(&mut splitbft(&["get", "a", "--prefix", "--raw"])).exits(2).says("cannot be used with");
}

#[test]
fn a_transaction_takes_one_branch_in_one_revision() {
    let cluster = &Cluster::start(4);
    let script = b"create(\"job\") = \"0\"\r\n\r\nput job \"worker 3\"\r\nput log taken\r\n\r\nget job\r\ndel log\r\n";
    assert_eq!(cluster.run_with_input(&["txn"], script).exits(0).text(), "SUCCESS\n\nOK\n\nOK\n");
    let again = cluster.run_with_input(&["txn", "--json"], script).exits(0).json();
    assert_eq!((&again["succeeded"], &again["revision"]), (&json!(false), &json!(3)));
    assert_eq!(again["responses"][0]["get"]["kvs"][0]["value"], "worker 3");
    assert_eq!(again["responses"][1]["del"]["deleted"], 1);

    cluster.run_with_input(&["txn"], b"put a 1\nfrob\n").exits(2).says("line 2");
    cluster.run_with_input(&["txn"], b"put a 1\nput a 2\n").exits(1).says("twice");
    cluster.run_with_input(&["txn"], b"put a 1\nput b 2 --lease 7\n").exits(1).says("lease");
    cluster.run(&["get", "a"]).exits(1);
}

#[test]
fn a_lease_keeps_its_keys_until_it_is_revoked_or_no_longer_renewed() {
    let cluster = &Cluster::start(4);
    let grant =
        |ttl| cluster.ok_json(&format!("lease grant {ttl}"))["id"].as_str().unwrap().to_owned();
    let long = grant(600);
    cluster.ok(&format!("put long up --lease {long}"));
    let left = cluster.ok_json(&format!("lease timetolive {long} --keys"));
    assert_eq!((&left["granted_ttl"], &left["keys"]), (&json!(600), &json!([{ "key": "long" }])));
    assert!((500..600).contains(&left["ttl"].as_i64().unwrap()));
    assert!(cluster.ok(&format!("lease keep-alive {long} --once")).contains("TTL(600s)"));

    let short = grant(3);
    let mut renewer = Background::start(cluster, "renewer", &["lease", "keep-alive", &short]);
    cluster.ok(&format!("put short up --lease {short}"));
    renewer.lines(5);
    assert_eq!(cluster.ok("lease list"), format!("found 2 leases\n{short}\n{long}\n"));
    assert_eq!(cluster.ok("get short"), "up\n");

    // Only the watch runs from here on, so the cluster must expire the lease unprompted.
    let watch = Background::start(cluster, "watch", &["watch", "short"]);
    watch.says("watching");
    assert_eq!(renewer.stop(Signal::INT), Some(0));
    assert_eq!(watch.lines(3), "DELETE\nshort\n\n");

    cluster.ok(&format!("lease revoke {long}"));
    cluster.run(&["get", "long"]).exits(1);
    for action in ["revoke", "timetolive", "keep-alive"] {
        cluster.run(&["lease", action, &short]).exits(1).says("does not exist");
    }
}

#[test]
fn a_watch_replays_history_then_follows_and_reports_compaction() {
    let cluster = &Cluster::start(4);
    cluster.ok("put w/a 1");
    let mut live = Background::start(cluster, "live", &["watch", "w/", "--prefix"]);
    live.says("watching from revision 3");
    let arguments = ["watch", "w/a", "--rev", "1", "--prev-kv", "--json"];
    let replay = Background::start(cluster, "replay", &arguments);
    for line in ["put w/a 2", "put other x", "put w/b 3", "del w/ --prefix"] {
        cluster.ok(line);
    }
    assert_eq!(live.lines(12), "PUT\nw/a\n2\nPUT\nw/b\n3\nDELETE\nw/a\n\nDELETE\nw/b\n\n");
    assert_eq!(live.stop(Signal::TERM), Some(0));
    let summary = |line| {
        let event: serde_json::Value = serde_json::from_str(line).unwrap();
        json!([event["type"], event["revision"], event["kv"]["value"], event["prev_kv"]["value"]])
    };
    assert_eq!(
        replay.lines(3).lines().map(summary).collect::<serde_json::Value>(),
        json!([["PUT", 2, "1", null], ["PUT", 3, "2", "1"], ["DELETE", 6, null, "2"]])
    );
    cluster.ok("compact");
    cluster.run(&["watch", "w/a", "--rev", "2"]).exits(1).says("compacted");
}

#[test]
fn contenders_get_a_lock_in_turn_with_rising_fencing_revisions() {
    let cluster = &Cluster::start(4);
    let mut first = Background::start(cluster, "first", &["lock", "job", "--json"]);
    let held: serde_json::Value = serde_json::from_str(&first.lines(1)).unwrap();
    let mut queued = 1;
    let mut contend = |name| {
        let script = "echo $SPLITBFT_LOCK_REVISION; exit 7";
        let contender =
            Background::start(cluster, name, &["lock", "job", "--", "sh", "-c", script]);
        queued += 1;
        await_count(cluster, "job/", queued);
        contender
    };
    let (mut second, mut impatient, mut third) =
        (contend("second"), contend("gone"), contend("third"));
    assert_eq!(impatient.stop(Signal::INT), Some(1));
    assert_eq!(cluster.ok("get job/ --prefix --count-only"), "3\n");
    assert_eq!(second.read("out") + &third.read("out"), "");

    assert_eq!(first.stop(Signal::INT), Some(0));
    assert_eq!((second.code(), third.code()), (Some(7), Some(7)));
    assert_eq!(held["revision"], 2);
    assert_eq!((second.read("out"), third.read("out")), ("3\n".into(), "5\n".into()));
    cluster.run(&["lock", "job", "/no/such/program"]).exits(1).says("cannot run");
    assert_eq!(cluster.ok("get job/ --prefix"), "");
}

#[test]
fn a_dead_holders_lock_passes_on_and_a_lost_one_stops_its_command() {
    let cluster = &Cluster::start(4);
    let mut dead = Background::start(cluster, "dead", &["lock", "job", "--ttl", "3"]);
    dead.lines(1);
    dead.stop(Signal::KILL);
    let script = "echo $SPLITBFT_LOCK_KEY; exec sleep 600";
    let mut next = Background::start(cluster, "next", &["lock", "job", "--", "sh", "-c", script]);
    assert_eq!(cluster.ok(&format!("del {}", next.lines(1).trim())), "1\n");
    assert_eq!(next.code(), Some(1));
    next.says("the lock was lost");
}

#[tokio::test]
async fn a_listing_stays_at_one_revision_while_keys_change() {
    let cluster = Cluster::start(4);
    let kv = Kv::new(cluster.client().await);
    let keys: Vec<_> = (0..12_000).map(|index| format!("{index:05}").into_bytes()).collect();
    for chunk in keys.chunks(1000) {
        try_join_all(chunk.iter().map(|key| kv.put(key.clone(), ""))).await.unwrap();
    }
    let descending: Vec<_> = keys.iter().rev().take(10_001).cloned().collect();
    for (sort_order, limit, expected) in
        [(SortOrder::None, 0, keys), (SortOrder::Descend, 10_001, descending)]
    {
        let mut listing = kv.list(Range { sort_order, limit, ..Range::new(KeyRange::all()) });
        let mut listed = Vec::new();
        while let Some(page) = listing.next().await.unwrap() {
            listed.extend(page.kvs.into_iter().map(|kv| kv.key));
            kv.delete("06000").await.unwrap();
        }
        assert!(listed == expected, "{sort_order:?} listed {} keys", listed.len());
        kv.put("06000", "").await.unwrap();
    }
}

#[tokio::test]
async fn across_an_outage_a_watch_misses_nothing_and_a_lock_reports_its_loss() {
    let cluster = Cluster::start(4);
    let writer = Kv::new(cluster.client().await);
    let hasty = splitbft_client::Config { timeout: Duration::from_secs(2), ..cluster.config() };
    let kv = Kv::new(splitbft_client::Client::connect(&hasty).await.unwrap());
    let lock = writer.lock("job", 3).await.unwrap();
    let events = Events { from: Position::start_of(1), ..Events::new(KeyRange::prefix("w/")) };
    let mut watch = kv.watch(events).await.unwrap();
    let watcher = tokio::spawn(async move {
        let mut seen = Vec::new();
        while seen.len() < 400 {
            let events = watch.next().await.unwrap().unwrap();
            seen.extend(events.iter().map(|event| event.kv.mod_revision));
        }
        seen
    });
    let write = || try_join_all((0..200).map(|index| writer.put(format!("w/{index}"), "")));

    let mut written = write().await.unwrap();
    let stopped = &cluster.pids()[2..];
    stopped.iter().for_each(|&pid| signal(pid, Signal::STOP));
    let loss = timeout(PATIENCE, lock.lost()).await;
    // Long enough for the watch's reads to time out.
    sleep(Duration::from_secs(3)).await;
    stopped.iter().for_each(|&pid| signal(pid, Signal::CONT));
    assert_eq!(loss, Ok(Loss::NotRenewed));

    written.extend(write().await.unwrap());
    written.sort();
    assert_eq!(timeout(PATIENCE, watcher).await.unwrap().unwrap(), written);
    let refused = writer.put("w/large", vec![0; MAX_VALUE + 1]).await;
    assert!(matches!(refused, Err(kv::Error::Store(api::Error::ValueTooLarge))));
}

#[tokio::test]
async fn at_the_quota_writes_are_refused_and_deletes_make_room() {
    let cluster = Cluster::start_with(&["--quota", "4MiB"]);
    let kv = Kv::new(cluster.client().await);
    let fill = async |length: usize| {
        let mut count = 0;
        loop {
            let puts =
                (count..count + 500).map(|index| kv.put(format!("k/{index:06}"), vec![7; length]));
            let results = join_all(puts).await;
            count += results.iter().flatten().count();
            if let Some(error) = results.into_iter().find_map(Result::err) {
                assert!(matches!(error, kv::Error::Full), "{error:?}");
                return count;
            }
        }
    };
    let count = fill(4000).await;
    assert!((950..1050).contains(&count), "{count} values of 4000 bytes fit in 4 MiB");
    let put = || cluster.run_with_input(&["put", "large"], &[8; 20_000]);
    put().exits(1).says("quota");
    assert_eq!(cluster.ok("del k/00000 --prefix"), "10\n");
    put().exits(0);
    cluster.ok("del k --from-key");

    // These keys' deletes take more room to record than they free.
    assert!(fill(0).await > 25_000);
    put().exits(1).says("quota");
    cluster.ok("del k/ --prefix");
    cluster.run_with_input(&["put", "large"], &vec![8; MAX_VALUE]).exits(0);
}
