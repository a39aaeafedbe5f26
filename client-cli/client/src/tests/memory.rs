use super::fixture::*;
use crate::memory::{LOCK_PATIENCE, Memory};
use crate::recorder::Recorder;
use crate::{Config, Error};
use splitbft_wire::chain::Chain;
use splitbft_wire::roster::Point;
use std::fs;
use std::path::Path;
use std::sync::Mutex;

fn config(directory: &Path, chain: &Chain) -> Config {
    Config {
        directory: Some(directory.into()),
        ..Config::new(chain.cluster_id(), Vec::new(), [0; 32])
    }
}

fn memory(directory: &Path, chain: &Chain) -> Memory {
    Memory::of(&config(directory, chain)).unwrap()
}

fn advance(memory: &Memory, chain: &Chain, height: u64) -> Point {
    memory.advance(chain, chain.last().point(height), LOCK_PATIENCE * 20).unwrap();
    memory.recall(false).unwrap().unwrap().1
}

#[test]
fn the_point_moves_only_forward_along_its_own_line_until_a_rollback_is_accepted() {
    let (directory, first) = (tempfile::tempdir().unwrap(), genesis(1));
    let (second, rival) = (recovered(&first, 20, 4), recovered(&first, 5, 4));
    let memory = memory(directory.path(), &first);
    assert!(memory.recall(false).unwrap().is_none());
    assert_eq!(advance(&memory, &first, 10), first.last().point(10));
    assert_eq!(advance(&memory, &first, 9), first.last().point(10));
    assert_eq!(advance(&memory, &rival, 99), first.last().point(10));
    assert_eq!(advance(&memory, &second, 22), second.last().point(22));
    assert_eq!(advance(&memory, &first, 99), second.last().point(22));
    assert_eq!(memory.recall(false).unwrap().unwrap().0.epochs(), &second.epochs()[1..]);

    memory.accept(&rival, rival.last().point(5)).unwrap();
    // A process that is still on the old line does not undo the acceptance.
    assert_eq!(advance(&memory, &second, 23), rival.last().point(5));
}

#[test]
fn writers_that_race_never_see_it_torn_or_behind_them() {
    let (directory, first) = (tempfile::tempdir().unwrap(), genesis(1));
    let second = recovered(&first, 400, 4);
    std::thread::scope(|scope| {
        for writer in 0..4 {
            let (memory, lines) = (memory(directory.path(), &first), [&first, &second]);
            scope.spawn(move || {
                for height in (writer..800).step_by(4) {
                    assert!(
                        advance(&memory, lines[height as usize / 400], height).height >= height
                    );
                }
            });
        }
    });
    assert_eq!(advance(&memory(directory.path(), &first), &first, 0), second.last().point(799));
    assert_eq!(fs::read_dir(&directory).unwrap().count(), 1);
}

#[test]
fn a_damaged_file_is_a_trust_failure_until_it_is_accepted() {
    let (directory, chain) = (tempfile::tempdir().unwrap(), genesis(1));
    let memory = memory(directory.path(), &chain);
    advance(&memory, &chain, 10);
    let path = fs::read_dir(&directory).unwrap().next().unwrap().unwrap().path();
    let good = fs::read(&path).unwrap();
    for at in 0..good.len() {
        let mut flipped = good.clone();
        flipped[at] ^= 1;
        for damaged in [&flipped[..], &good[..at]] {
            fs::write(&path, damaged).unwrap();
            assert!(matches!(memory.recall(false), Err(Error::Trust(_))), "at {at}");
        }
    }
    assert!(memory.advance(&chain, chain.last().point(11), LOCK_PATIENCE).is_err());
    assert!(memory.recall(true).unwrap().is_none());
    assert_eq!(advance(&memory, &chain, 3).height, 3);
}

#[test]
fn each_cluster_has_its_own_point() {
    let (directory, one, other) = (tempfile::tempdir().unwrap(), genesis(1), genesis(2));
    advance(&memory(directory.path(), &one), &one, 10);
    assert_eq!(advance(&memory(directory.path(), &other), &other, 3).height, 3);
    assert_eq!(advance(&memory(directory.path(), &one), &one, 3).height, 10);
}

#[test]
fn a_directory_that_cannot_be_written_is_reported_once() {
    static WARNINGS: Mutex<Vec<String>> = Mutex::new(Vec::new());
    let (parent, chain) = (tempfile::tempdir().unwrap(), genesis(1));
    let notify = |line: &str| WARNINGS.lock().unwrap().push(line.into());
    let mut recorder =
        Recorder::new(&Config { notify, ..config(&parent.path().join("gone"), &chain) }, None);
    recorder.note(&chain, Some(chain.last().point(1)));
    recorder.finish(&chain, Some(chain.last().point(2)));
    let warnings = WARNINGS.lock().unwrap();
    assert!(
        matches!(&warnings[..], [one] if one.contains("will not notice a rollback")),
        "{warnings:?}"
    );
}
