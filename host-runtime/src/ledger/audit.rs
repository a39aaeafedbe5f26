//! Compares the ledger's files with certified roots, and changes nothing.

pub use super::{file::HEADER, tree::LEAVES};

use super::file::{VERSION, header};
use super::format::{self, Group, LEAF_PREFIX};
use super::tree::NODES;
use splitbft_wire::ledger::{Frontier, TreeHead};
use splitbft_wire::limits::MAX_FRAME;
use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::Path;

/// Returns how many leaves the file holds before any damage. Heads beyond them are not judged.
pub fn audit(log: &Path, mut heads: Vec<TreeHead>, faults: &mut Vec<String>) -> io::Result<u64> {
    heads.sort_by_key(|head| head.size);
    let mut heads = heads.into_iter().filter(|head| head.size > 0).peekable();
    let Some(mut leaves) = open(log, LEAVES, faults)? else { return Ok(0) };
    let mut nodes = open(log, NODES, faults)?;
    let (mut frontier, mut end) = (Frontier::default(), HEADER);
    // The leaves that a root has vouched for, until one fails.
    let mut vouched = Some(0);
    loop {
        let index = frontier.size;
        let mut entry = read(&mut leaves, LEAF_PREFIX)?;
        if entry.is_empty() {
            return Ok(index);
        }
        let length = format::entry_length(&entry).unwrap_or(0).min(MAX_FRAME);
        entry.extend(read(&mut leaves, length.saturating_sub(LEAF_PREFIX))?);
        let Some(leaf) = format::take_leaf(index, &mut entry.as_slice()) else {
            faults.push(format!("leaf {index} is altered or missing, at byte {end} of {LEAVES}"));
            return Ok(index);
        };
        end += entry.len() as u64;
        if let Some((file, due)) = nodes.as_mut().zip(Group::completed_by(&frontier, leaf, end)) {
            // It is never synced, so it may be short.
            if !due.starts_with(&read(file, due.len())?) {
                faults.push(format!("{NODES} does not match the 16 leaves up to {index}"));
                nodes = None;
            }
        }
        frontier.push(leaf);
        while let Some(head) = heads.next_if(|head| head.size == frontier.size) {
            if let Some(first) = vouched.take_if(|_| head != frontier.head()) {
                let first = index.min(first);
                let cause = "they do not give the signed root";
                faults.push(format!(
                    "one of leaves {first} to {index} is not the cluster's: {cause}"
                ));
            }
            vouched = vouched.and(Some(head.size));
        }
    }
}

fn open(log: &Path, name: &str, faults: &mut Vec<String>) -> io::Result<Option<BufReader<File>>> {
    if !log.join(name).is_file() {
        faults.push(format!("{name} is missing"));
        return Ok(None);
    }
    let mut file = BufReader::new(File::open(log.join(name))?);
    if read(&mut file, HEADER as usize)? != header(VERSION) {
        faults.push(format!("the header of {name} is damaged, or of a later version"));
    }
    Ok(Some(file))
}

/// Fewer bytes at the file's end.
fn read(file: &mut impl Read, length: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.take(length as u64).read_to_end(&mut bytes)?;
    Ok(bytes)
}
