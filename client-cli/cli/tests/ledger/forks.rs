//! Forks signed with the harness's keys, in files written from `docs/ledger.md` alone.

use crate::Outsider;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};
use splitbft_conformance::harness::{self, Cluster, Kind};
use splitbft_wire::ledger::{Frontier, Leaf};
use splitbft_wire::vote::{Checkpoint, Link};
use splitbft_wire::{Version, decode, encode};

struct Forger {
    outsider: Outsider,
    cluster: Cluster,
    _folder: tempfile::TempDir,
}

fn base64(value: &impl borsh::BorshSerialize) -> String {
    BASE64_STANDARD.encode(encode(value))
}

fn leaf(stamp: u64) -> Leaf {
    Leaf { version: Version, height: 1, stamp, operations: [0; 32], published: Vec::new() }
}

fn checkpoint(height: u64, stamps: &[u64]) -> Checkpoint {
    let mut tree = Frontier::default();
    stamps.iter().for_each(|stamp| tree.push(&encode(&leaf(*stamp))));
    Checkpoint { head: Link { height, digest: [0; 32] }, ledger: tree.head(), ..Default::default() }
}

impl Forger {
    fn new() -> Self {
        let (folder, cluster) = (tempfile::tempdir().unwrap(), Cluster::new(4));
        let (cluster_id, endpoint) = (hex::encode(cluster.id()), "127.0.0.1:1".into());
        let outsider = Outsider { folder: folder.path().into(), cluster_id, endpoint };
        Self { outsider, cluster, _folder: folder }
    }

    fn sign(&self, by: &Cluster, checkpoint: Checkpoint, seats: &[u8]) -> Vec<u8> {
        let claim = decode(&encode(&checkpoint.claim(checkpoint.head.height))).unwrap();
        encode(&(checkpoint, by.certificate_by(Kind::Checkpoint, claim, seats.iter().copied())))
    }

    /// `next` is a second roster, with the closing checkpoint before it if it is no recovery.
    fn file(
        &self,
        format: &str,
        signed: Vec<u8>,
        next: Option<(&Cluster, Option<Vec<u8>>)>,
    ) -> Value {
        let policy = if next.is_some() { &[][..] } else { harness::POLICY };
        let mut rosters =
            encode(&(1 + u32::from(next.is_some()), &self.cluster.roster, policy, 0u32, 0u8, 0u32));
        if let Some((next, closing)) = next {
            rosters.extend(encode(&(self.cluster.decision(next, [0]), closing.is_some())));
            rosters.extend(closing.unwrap_or_default().into_iter().chain([0; 4]));
        }
        let [signed, rosters] = [signed, rosters].map(|bytes| BASE64_STANDARD.encode(bytes));
        let content = json!({ "signed": signed, "rosters": rosters });
        json!({ "format": format, "cluster_id": self.outsider.cluster_id, "content": content })
    }

    fn write(&self, name: &str, text: impl ToString) {
        std::fs::write(self.outsider.folder.join(name), text.to_string()).unwrap();
    }

    fn checkpoint(&self, name: &str, checkpoint: Checkpoint, seats: &[u8]) {
        let signed = self.sign(&self.cluster, checkpoint, seats);
        self.write(name, self.file("splitbft checkpoint 1", signed, None));
    }

    /// The seats that signed both, whichever comes first.
    fn culprits(&self, a: &str, b: &str) -> Vec<u64> {
        let [one, other] = [[a, b], [b, a]].map(|[a, b]| {
            let verdict = self.outsider.ledger(&format!("fork {a} {b} --json")).exits(4).json();
            let seats = verdict["signed_both"].as_array().cloned().unwrap_or_default();
            seats.iter().map(|it| it["seat"].as_u64().unwrap()).collect::<Vec<_>>()
        });
        assert_eq!(one, other);
        one
    }
}

#[test]
fn the_fork_check_names_the_seats_that_signed_both_sides() {
    let forger = Forger::new();
    let ledger = |line: &str| forger.outsider.ledger(line);
    forger.checkpoint("ours", checkpoint(8, &[1, 2]), &[0, 1, 2]);
    forger.checkpoint("same", checkpoint(8, &[1, 2]), &[1, 2, 3]);
    forger.checkpoint("theirs", checkpoint(8, &[1, 9]), &[1, 2, 3]);
    assert!(ledger("fork ours same").exits(0).text().starts_with("no fork:"));
    assert_eq!(forger.culprits("ours", "theirs"), [1, 2]);
    let key = hex::encode(harness::signing_key(harness::Execution, 2).public());
    ledger("fork ours theirs").exits(4).says(&format!("seat 2, key {key}"));

    forger.checkpoint("shrunk", checkpoint(12, &[1]), &[0, 2, 3]);
    assert_eq!(forger.culprits("ours", "shrunk"), [0, 2]);
    forger.checkpoint("too-few", checkpoint(8, &[1, 9]), &[1, 2]);
    ledger("fork ours too-few").exits(4).says("a quorum has not signed");

    // A longer ledger shows its fork only in its leaves.
    for (stamps, code) in [([1, 2, 3], 0), ([1, 9, 3], 4)] {
        forger.checkpoint("longer", checkpoint(12, &stamps), &[0, 1, 3]);
        assert_eq!(ledger("fork ours longer --json").exits(0).json()["compared_in_full"], false);
        let signed = forger.sign(&forger.cluster, checkpoint(12, &stamps), &[0, 1, 3]);
        let lines = (0..).zip(stamps).map(|(index, stamp)| {
            json!({ "index": index, "height": 1, "stamp": stamp, "operations": base64(&[0u8; 32]), "published": [] })
        });
        let all = [forger.file("splitbft export 1", signed, None)].into_iter().chain(lines);
        forger.write("export", String::from_iter(all.map(|line| format!("{line}\n"))));
        assert_eq!(ledger("fork ours export --json").exits(code).json()["compared_in_full"], true);
    }
    assert_eq!(forger.culprits("ours", "export"), [0, 1]);
}

#[test]
fn going_on_past_a_closing_is_a_fork_and_a_recovery_blames_no_seat() {
    let forger = Forger::new();
    forger.checkpoint("early", checkpoint(4, &[1]), &[0, 1, 2]);
    forger.checkpoint("late", checkpoint(8, &[1, 2]), &[0, 1, 2]);

    let next = forger.cluster.successor();
    let closing = Checkpoint { next: Some(next.hash()), ..checkpoint(6, &[1]) };
    let closing = forger.sign(&forger.cluster, closing, &[1, 2, 3]);
    let signed = forger.sign(&next, checkpoint(20, &[1, 5, 6]), &[0, 1, 3]);
    forger.write(
        "replaced",
        forger.file("splitbft checkpoint 1", signed, Some((&next, Some(closing)))),
    );
    forger.outsider.ledger("fork early replaced").exits(0);
    assert_eq!(forger.culprits("late", "replaced"), [1, 2]);

    // Executions that import the closing checkpoint sign it again, as the new epoch's first.
    let reopened = Checkpoint { next: Some(next.hash()), ..checkpoint(6, &[1]) };
    let [closing, signed] =
        [&forger.cluster, &next].map(|by| forger.sign(by, reopened, &[1, 2, 3]));
    forger.write(
        "imported",
        forger.file("splitbft checkpoint 1", signed, Some((&next, Some(closing)))),
    );
    forger.outsider.ledger("fork imported replaced").exits(0);

    let next = next.with(|roster| (roster.recoveries, roster.kept) = (1, Some((6, 0))));
    let signed = forger.sign(&next, checkpoint(8, &[1, 5]), &[0, 1, 3]);
    forger.write("recovered", forger.file("splitbft checkpoint 1", signed, Some((&next, None))));
    forger.outsider.ledger("fork early recovered").exits(0);
    assert!(forger.culprits("late", "recovered").is_empty());
    forger.outsider.ledger("fork late recovered").says("kept the history only to height 6");
}
