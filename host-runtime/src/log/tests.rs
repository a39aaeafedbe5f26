use super::*;
use splitbft_wire::Version;
use splitbft_wire::record::{Record, RecordHeader};
use splitbft_wire::vote::Link;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

fn roster() -> Roster {
    Roster {
        version: Version,
        predecessor: [0; 32],
        epoch: 0,
        recoveries: 0,
        kept: None,
        behaviour: 1,
        secret_generation: 0,
        secret_commitment: [1; 32],
        policy: [2; 32],
        checkpoint_interval: 4,
        quota: 1,
        root_principal: [3; 32],
        owner_threshold: 1,
        owners: vec![[4; 32]],
        members: Vec::new(),
    }
}

fn record(height: Height) -> Arc<Record> {
    let previous = Link { height: height - 1, digest: [0; 32] };
    let header = RecordHeader { version: Version, secret_generation: 0, previous, nonce: [0; 32] };
    Arc::new(Record { header, ciphertext: vec![height as u8; 400] })
}

/// A log of records 1 to 10, two to a segment.
fn filled(directory: &Path) -> Log<Directory> {
    let files = Directory::create(directory.join("log")).unwrap();
    let mut log = Log::create(files, 1000, roster(), b"policy".to_vec()).unwrap();
    let reports =
        apply(&mut log, (1..=10).map(|height| Command::Append(Entry::Record(record(height)))));
    assert!(matches!(reports[..], [Report::Synced(10)]));
    log
}

fn apply(log: &mut Log<Directory>, commands: impl IntoIterator<Item = Command>) -> Vec<Report> {
    let mut reports = Vec::new();
    log.apply(commands, |report| reports.push(report)).unwrap();
    reports
}

fn served(log: &mut Log<Directory>, after: Height, until: Height) -> Vec<Arc<Record>> {
    match apply(log, [Command::Serve(1, Fetch::Records { after, until })]).pop() {
        Some(Report::Served(1, Message::Records(records))) => records,
        other => panic!("{other:?}"),
    }
}

fn segments(directory: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> =
        fs::read_dir(directory.join("log")).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths
}

#[test]
fn a_fetch_is_served_across_segments_and_stops_where_asked() {
    let directory = tempfile::tempdir().unwrap();
    let mut log = filled(directory.path());
    assert_eq!(served(&mut log, 2, 7), (3..=7).map(record).collect::<Vec<_>>());
    assert_eq!(served(&mut log, 9, Height::MAX), [record(10)]);
    assert_eq!(served(&mut log, Height::MAX, 0), []);
}

#[test]
fn trimming_removes_only_whole_segments_and_each_that_remains_names_the_roster() {
    let directory = tempfile::tempdir().unwrap();
    let mut log = filled(directory.path());
    assert_eq!(segments(directory.path()).len(), 5);
    apply(&mut log, [Command::Trim(5)]);
    assert_eq!(served(&mut log, 3, 10), []);
    assert_eq!(served(&mut log, 4, 10).len(), 6);
    let remaining = segments(directory.path());
    assert_eq!(remaining.len(), 3);
    for path in remaining {
        let bytes = fs::read(path).unwrap();
        let (first, _) =
            format::take(bytes.strip_prefix(b"splitbft log\x01\x00").unwrap()).unwrap();
        assert_eq!(first, Entry::Roster { roster: roster().into(), policy: b"policy".to_vec() });
    }
}

#[test]
fn a_damaged_entry_is_never_served() {
    let directory = tempfile::tempdir().unwrap();
    let mut log = filled(directory.path());
    let path = &segments(directory.path())[1];
    let mut bytes = fs::read(path).unwrap();
    *bytes.last_mut().unwrap() ^= 1;
    fs::write(path, bytes).unwrap();
    assert_eq!(served(&mut log, 0, 10), (1..=3).map(record).collect::<Vec<_>>());
}

#[test]
fn any_flipped_bit_or_cut_fails_the_checksum() {
    let mut bytes = Vec::new();
    format::put(&mut bytes, &Entry::Record(record(1)));
    assert_eq!(format::take(&bytes), Some((Entry::Record(record(1)), [].as_slice())));
    for index in 0..bytes.len() {
        let mut damaged = bytes.clone();
        damaged[index] ^= 0x10;
        assert_eq!(format::take(&damaged), None, "byte {index}");
        assert_eq!(format::take(&bytes[..index]), None, "cut at {index}");
    }
}

#[test]
fn an_existing_log_is_never_overwritten() {
    let directory = tempfile::tempdir().unwrap();
    filled(directory.path());
    let error = Directory::create(directory.path().join("log")).err().unwrap();
    assert_eq!(error.kind(), io::ErrorKind::AlreadyExists);
}
