//! Backups of a made-up history, from hosts that are stale or lie.

use super::gather::{Failures, Host, gather};
use super::verify::Backup;
use crate::progress::Progress;
use splitbft_host::ledger::Ledger;
use splitbft_host::log::Directory;
use splitbft_owner::backup::{Contents, Part, Reader, Writer};
use splitbft_owner::{Charter, backup_statement, genesis};
use splitbft_wire::batch::Batch;
use splitbft_wire::chain::Chain;
use splitbft_wire::crypto::SigningKey;
use splitbft_wire::decision::Approval;
use splitbft_wire::history::{Certified, Fetch, History, Served};
use splitbft_wire::ledger::Frontier;
use splitbft_wire::record::{Record, RecordHeader};
use splitbft_wire::roster::{Compartment, Holder, Member};
use splitbft_wire::vote::{Certificate, Checkpoint, Claim, Kind, Link, Signer, StableCheckpoint};
use splitbft_wire::{Height, Seat, Version};
use std::fs;
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use tempfile::NamedTempFile;

const OWNER: [u8; 32] = [200; 32];
/// The snapshot's ends, and the last batch.
const BASE: Height = 2;
const HEAD: Height = 8;
const TOP: Height = 13;

fn key(seat: Seat, compartment: Compartment) -> SigningKey {
    SigningKey::from_seed(&[3 * seat + compartment as u8; 32])
}

struct World {
    chain: Chain,
    snapshot: StableCheckpoint,
    records: Vec<Arc<Record>>,
    batches: Vec<Certified>,
    leaves: Vec<Vec<u8>>,
}

impl World {
    fn new() -> Self {
        let member = |seat| Member {
            holders: Compartment::ALL.map(|compartment| Holder {
                key: key(seat, compartment).public(),
                measurements: vec![],
            }),
            exchange_key: [9; 32],
        };
        let owner = SigningKey::from_seed(&OWNER).public();
        let charter = Charter {
            owners: vec![owner],
            owner_threshold: 1,
            root_principal: owner,
            policy: Vec::new(),
            checkpoint_interval: 8,
            quota: 1,
            members: (0..4).map(member).collect(),
        };
        let step = genesis(&charter, &[1; 32], &mut rand::rng()).unwrap();
        let chain = Chain::from_genesis([step.into()]).unwrap();
        let certify = |kind: Kind, claim: Claim| {
            let signer = |seat| {
                let statement = claim.statement(kind, &chain.last().hash, seat);
                Signer { seat, signature: key(seat, kind.signer().unwrap()).sign(&statement) }
            };
            Certificate { claim, signers: (0..3).map(signer).collect() }
        };

        let (mut records, mut previous) = (Vec::new(), Link::default());
        for height in 1..=HEAD {
            let header =
                RecordHeader { version: Version, secret_generation: 0, previous, nonce: [0; 32] };
            let record = Record { header, ciphertext: vec![height as u8; 5] };
            previous = record.link();
            records.push(Arc::new(record));
        }
        let (leaves, mut frontier) = (vec![vec![1], vec![2], vec![3]], Frontier::default());
        leaves.iter().for_each(|leaf| frontier.push(leaf));
        let base = records[BASE as usize].header.previous;
        let checkpoint =
            Checkpoint { base, head: previous, ledger: frontier.head(), ..Checkpoint::default() };
        let certificate = certify(Kind::Checkpoint, checkpoint.claim(HEAD));
        let certified = |slot| {
            let batch = Batch { stamp: slot, requests: Vec::new() };
            let claim = Claim { view: 0, slot, digest: batch.digest() };
            Certified { certificate: certify(Kind::Commit, claim), batch: batch.into() }
        };
        let batches = (1..=TOP).map(certified).collect();
        Self {
            chain,
            snapshot: StableCheckpoint { checkpoint, certificate },
            records,
            batches,
            leaves,
        }
    }

    /// Tries as `backup` does. Returns the file, unless the hosts never allow one.
    async fn back_up(&self, hosts: [Option<(Height, Lie)>; 4]) -> Option<NamedTempFile> {
        let (file, mut failures) = (NamedTempFile::new().unwrap(), Failures::default());
        let connect = async |seat: Seat| {
            let (top, lie) = hosts[usize::from(seat)].ok_or("it is down")?;
            Ok(Mock { world: self, top, lie })
        };
        for _ in 0..2 {
            let (mut writer, progress) =
                (Writer::new(file.as_file()).unwrap(), Progress::default());
            if gather(&self.chain, &connect, &mut writer, &mut failures, &progress).await.is_ok() {
                end(&mut writer, &OWNER);
                return Some(file);
            }
        }
        None
    }
}

fn end(writer: &mut Writer, signer: &[u8; 32]) {
    let signature = SigningKey::from_seed(signer).sign(&backup_statement(&writer.digest));
    writer.write(&Part::End(Approval { owner: 0, signature })).unwrap();
}

type Lie = fn(&mut Served);
const HONEST: Lie = |_| {};

struct Mock<'a> {
    world: &'a World,
    top: Height,
    lie: Lie,
}

impl Host for Mock<'_> {
    async fn fetch(&mut self, fetch: Fetch) -> Result<Served, String> {
        let World { chain, snapshot, records, batches, leaves } = self.world;
        let page = |after: Height, until: Height| {
            after.min(until) as usize..(after + 2).min(until) as usize
        };
        let mut served = match fetch {
            Fetch::History => {
                let (roster, snapshot) = (chain.last().hash, Some(snapshot.clone()));
                Served::History(History { roster, snapshot, top: self.top }.into())
            }
            Fetch::Batches { after } => Served::Batches(batches[page(after, self.top)].into()),
            Fetch::Records { after, until } => Served::Records(records[page(after, until)].into()),
            Fetch::Leaves { from, size } => {
                let scratch = tempfile::tempdir().unwrap();
                let files = &mut Directory::open(scratch.path().into()).unwrap();
                let mut ledger = Ledger::open(files).unwrap();
                ledger.append(files, 0, leaves).unwrap();
                Served::Leaves(ledger.stretch(files, from, size).unwrap())
            }
        };
        (self.lie)(&mut served);
        Ok(served)
    }
}

async fn verify(file: &NamedTempFile) -> Result<Height, String> {
    let backup = Backup::read(file.path(), "", &Progress::default(), |_| Ok(())).await;
    backup.map(|backup| backup.contents.top()).map_err(|error| error.to_string())
}

#[tokio::test]
async fn one_stale_host_and_one_that_lies_hide_no_acknowledged_batch() {
    let lies: [Lie; 8] = [
        |served| {
            if let Served::History(history) = served {
                history.top = HEAD
            }
        },
        |served| {
            if let Served::History(history) = served {
                history.top = Height::MAX
            }
        },
        |served| {
            if let Served::History(history) = served {
                history.snapshot.as_mut().unwrap().checkpoint.head.height += 1;
            }
        },
        |served| {
            if let Served::Batches(batches) = served {
                batches.clear()
            }
        },
        |served| {
            if let Served::Batches(batches) = served {
                Arc::make_mut(&mut batches[0].batch).stamp += 1
            }
        },
        |served| {
            if let Served::Records(records) = served {
                Arc::make_mut(&mut records[1]).ciphertext.clear()
            }
        },
        |served| {
            if let Served::Records(_) = served {
                *served = Served::Batches(Vec::new())
            }
        },
        |served| {
            if let Served::Leaves(stretch) = served {
                stretch.leaves[0].push(0)
            }
        },
    ];
    let world = World::new();
    let cases = (0..lies.len()).flat_map(|lie| (0..4).map(move |turn| (lie, turn)));
    futures_util::future::join_all(cases.map(async |(lie, turn)| {
        let mut hosts = [(TOP, lies[lie]), (HEAD + 1, HONEST), (TOP, HONEST), (TOP, HONEST)];
        hosts.rotate_right(turn);
        let file = world.back_up(hosts.map(Some)).await.expect("a backup");
        assert_eq!(verify(&file).await, Ok(TOP), "lie {lie}, from seat {turn}");
    }))
    .await;
}

#[tokio::test]
async fn fewer_hosts_than_a_quorum_give_no_backup() {
    let (world, up) = (World::new(), Some((TOP, HONEST)));
    assert!(world.back_up([up, None, up, None]).await.is_none());
    assert!(world.back_up([up, None, up, up]).await.is_some());
}

#[tokio::test]
async fn a_flipped_byte_a_cut_or_an_added_byte_is_refused_in_every_part() {
    let file = World::new().back_up([Some((TOP, HONEST)); 4]).await.unwrap();
    let good = fs::read(&file).unwrap();
    // The step is shorter than a frame's checksum and its length.
    for offset in (0..good.len()).step_by(3) {
        let mut flipped = good.clone();
        flipped[offset] ^= 1;
        for damaged in [&flipped, &good[..offset]] {
            file.as_file().write_all_at(damaged, 0).unwrap();
            file.as_file().set_len(damaged.len() as u64).unwrap();
            assert!(verify(&file).await.is_err(), "at byte {offset}");
        }
    }
    fs::write(&file, [&good[..], &[0]].concat()).unwrap();
    assert!(verify(&file).await.unwrap_err().contains("bytes after it"));
}

#[tokio::test]
async fn a_file_without_one_of_its_parts_is_refused_though_its_checksums_are_good() {
    let file = World::new().back_up([Some((TOP, HONEST)); 4]).await.unwrap();
    let bytes = fs::read(&file).unwrap();
    let mut reader = Reader::new(&bytes[..], bytes.len() as u64).unwrap();
    let mut parts: Vec<_> = std::iter::from_fn(|| reader.read().ok()).collect();
    parts.pop();
    let last_batches = parts.iter().rposition(|part| matches!(part, Part::Batches(_))).unwrap();
    for omitted in 0..parts.len() {
        for signer in [OWNER, [201; 32]] {
            let mut writer = Writer::new(file.as_file()).unwrap();
            let kept = parts[..omitted].iter().chain(&parts[omitted + 1..]);
            kept.for_each(|part| writer.write(part).unwrap());
            end(&mut writer, &signer);
            // Only the owner's signature tells an earlier backup from one that was shortened.
            if (omitted, signer) == (last_batches, OWNER) {
                assert_eq!(verify(&file).await, Ok(TOP - 1));
            } else {
                assert!(verify(&file).await.unwrap_err().contains("altered"), "part {omitted}");
            }
        }
    }
}

#[tokio::test]
async fn another_version_is_named() {
    let (file, mut header) = (NamedTempFile::new().unwrap(), Vec::new());
    splitbft_host::log::format::put(&mut header, &(*b"splitbft backup", 2_u16));
    fs::write(&file, header).unwrap();
    assert!(verify(&file).await.unwrap_err().contains("format version 2"));
}

#[test]
fn records_beyond_the_size_of_any_snapshot_are_refused_before_their_end_is_seen() {
    let World { chain, snapshot, records, .. } = World::new();
    let mut contents = Contents::begin(chain, Some(snapshot.into())).unwrap();
    contents.record_room = 9;
    let mut add =
        |index: Height| contents.add(&Part::Records(vec![records[index as usize].clone()]));
    assert_eq!(add(BASE), Ok(()));
    assert!(add(BASE + 1).unwrap_err().contains("larger than any snapshot"));
}
