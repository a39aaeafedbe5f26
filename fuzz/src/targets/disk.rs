//! A replica's files, damaged or forged, which are then audited, opened, served from and added to.

use crate::mutation::{framed, garble, rearrange};
use crate::samples::files::{Disk, Image, work};
use crate::samples::history::History;
use crate::samples::requests::{fetch, ledger_query};
use crate::{Dice, Tally};
use splitbft_host::log::audit::{Audit, audit};
use splitbft_host::log::{Asker, Command, Entry, Log, Report};
use splitbft_wire::chain::Step;
use splitbft_wire::encode;
use splitbft_wire::history::Served;
use splitbft_wire::vote::Checkpoint;
use std::fs;

const DISKS: usize = 30;
const QUESTIONS: usize = 24;
/// The only reasons for which a node may refuse to start.
const REFUSALS: [&str; 2] = ["has format version", "is numbered past any log file"];
const LEDGER_HEADER: usize = 21;
/// The first entry of `ledger.tree`: a checksum, where its leaves end, and one node.
const FIRST_GROUP: usize = 4 + 8 + 32;

pub fn case(dice: &mut Dice, tally: &mut Tally) {
    let history = History::new(dice);
    let whole = history.disk.0.take();
    assert_eq!(audited(&whole).expect("the sample is read").faults, [""; 0]);
    for _ in 0..DISKS {
        let (mut image, is_forged) = (whole.clone(), dice.percent(80));
        for _ in 0..dice.changes() {
            spoil(dice, tally, &mut image, is_forged);
        }
        let clean = audited(&image).ok().filter(|audit| audit.faults.is_empty());
        tally.count("disks audited", clean.is_some());

        let (disk, is_running) = (Disk::default(), dice.percent(25));
        disk.0.replace(if is_running { whole.clone() } else { image.clone() });
        let mut log = match disk.open() {
            Ok(log) => log,
            Err(error) if REFUSALS.iter().any(|it| error.to_string().contains(it)) => continue,
            Err(error) => panic!("the log does not open: {error}"),
        };
        if is_running {
            disk.0.replace(image);
        }
        // A checksum must stop all damage, and a clean audit all forgery under a checkpoint.
        let vouched = match clean {
            _ if !is_forged => Some(everything()),
            Some(audit) if !is_running => Some(audit.checkpoint.unwrap_or_default()),
            _ => None,
        };
        question(dice, tally, &history, &mut log, vouched);
        if !is_running {
            go_on(dice, &history, &mut log);
            question(dice, tally, &history, &mut disk.open().expect("it opens again"), None);
        }
    }
}

fn everything() -> Checkpoint {
    let mut checkpoint = Checkpoint::default();
    (checkpoint.head.height, checkpoint.ledger.size) = (u64::MAX, u64::MAX);
    checkpoint
}

fn audited(image: &Image) -> std::io::Result<Audit> {
    let folder = tempfile::tempdir().expect("there is room for a folder");
    for (name, bytes) in image {
        fs::write(folder.path().join(name), bytes).expect("there is room for a file");
    }
    audit(folder.path(), None)
}

/// A forger makes the checksums good again.
fn spoil(dice: &mut Dice, tally: &mut Tally, image: &mut Image, is_forged: bool) {
    let Some(mut name) = image.keys().nth(dice.below(image.len().max(1))).cloned() else { return };
    let mut file = image.remove(&name).unwrap_or_default();
    let mut payloads = framed::split(&file);
    match (name.as_str(), dice.below(20)) {
        (_, 0) => return,
        (_, 1) if name.ends_with(".log") => name = format!("{:012}.log", dice.stray(2)),
        _ if !is_forged => garble(dice, &mut file),
        ("ledger.leaves", _) => forge_leaves(dice, &mut file),
        ("ledger.tree", _) => forge_group(dice, &mut file),
        ("chain", _) => {
            framed::mutate::<Step>(dice, &mut payloads);
            file = framed::join(&payloads);
        }
        _ => {
            framed::mutate::<Entry>(dice, &mut payloads);
            file = framed::join(&payloads);
        }
    }
    tally.trying(&[name.as_bytes(), b": ", &file].concat());
    image.insert(name, file);
}

fn ledger_checksum(index: u64, bytes: &[u8]) -> [u8; 4] {
    crc32fast::hash(&[&index.to_le_bytes(), bytes].concat()).to_le_bytes()
}

fn forge_leaves(dice: &mut Dice, file: &mut Vec<u8>) {
    let mut leaves = framed::split(&file.split_off(LEDGER_HEADER.min(file.len())));
    let at = dice.below(2 * leaves.len() + 1);
    match leaves.get_mut(at) {
        Some(leaf) => garble(dice, leaf),
        None => rearrange(dice, &mut leaves),
    }
    for (index, leaf) in (0..).zip(leaves) {
        file.extend(ledger_checksum(index, &leaf));
        file.extend(encode(&leaf));
    }
}

fn forge_group(dice: &mut Dice, file: &mut Vec<u8>) {
    let Some(group) = file.get_mut(LEDGER_HEADER..LEDGER_HEADER + FIRST_GROUP) else {
        return garble(dice, file);
    };
    let end = u64::from_le_bytes(group[4..12].try_into().expect("it has 8 bytes"));
    group[4..12].copy_from_slice(&dice.stray(end).to_le_bytes());
    let checksum = ledger_checksum(0, &group[4..]);
    group[..4].copy_from_slice(&checksum);
}

/// With `vouched`, each batch that is served, and all else under it, must be the history's own.
fn question(
    dice: &mut Dice,
    tally: &mut Tally,
    history: &History,
    log: &mut Log<Disk>,
    vouched: Option<Checkpoint>,
) {
    let size = history.leaves.len() as u64;
    for _ in 0..QUESTIONS {
        work(log, Command::Query(0, ledger_query(dice, size)));
        let reports = work(log, Command::Serve(Asker::Own, fetch(dice, history.height(), size)));
        let [Report::Served(_, _, served)] = &reports[..] else { panic!("it said {reports:?}") };
        let Some(Checkpoint { base, head, ledger, .. }) = vouched else { continue };
        match served {
            Served::Batches(batches) => batches.iter().for_each(|batch| {
                assert!(history.batches.values().any(|own| own == batch), "it served {batch:?}");
                tally.note("batches served and checked");
            }),
            Served::Records(records) => {
                let heights = base.height..head.height;
                for record in
                    records.iter().filter(|it| heights.contains(&it.header.previous.height))
                {
                    assert!(history.records.contains(record), "it served {record:?}");
                    tally.note("records served and checked");
                }
            }
            Served::Leaves(stretch) => {
                for (index, leaf) in (stretch.from..ledger.size).zip(&stretch.leaves) {
                    assert_eq!(Some(leaf), history.leaves.get(index as usize), "leaf {index}");
                    tally.note("leaves served and checked");
                }
            }
            Served::History(_) => {}
        }
    }
}

/// What a node does with its log after a start. None of it may fail.
fn go_on(dice: &mut Dice, history: &History, log: &mut Log<Disk>) {
    work(log, Command::Adopt(history.chain.clone()));
    let stable = history.checkpoints.last().expect("each epoch has one");
    let head = stable.checkpoint.ledger;
    let from = log.holdings().leaves.min(head.size - 1);
    work(log, Command::Fill(history.stretch(from..head.size, head.size), head));
    let entry = Entry::Checkpoint(history.chain.last().hash, stable.clone().into());
    work(log, Command::Append(entry));
    work(log, Command::Trim(dice.below(history.records.len()) as u64));
}
