//! The replica's log: checksummed entries in numbered segments, trimmed a segment at a time.
//!
//! `docs/host.md` gives the format. All of it is ciphertext, signatures and digests.

mod files;
pub mod format;

pub use files::{Directory, Files};
pub use format::Entry;

use crate::message::{Fetch, Message};
use splitbft_wire::roster::Roster;
use splitbft_wire::{Height, Seat};
use std::collections::{BTreeMap, VecDeque};
use std::io;

/// The size at which a segment is closed.
pub const SEGMENT_BYTES: u64 = 16 << 20;
/// The answer to a fetch stops at either of these.
pub(crate) const SERVED_BYTES: usize = 1 << 20;
pub(crate) const SERVED_ENTRIES: usize = 256;

#[derive(Debug)]
pub enum Command {
    Append(Entry),
    Serve(Seat, Fetch),
    /// Nothing at or below this height is needed any more.
    Trim(Height),
}

#[derive(Debug)]
pub enum Report {
    /// This many appended entries are on disk.
    Synced(u64),
    Served(Seat, Message),
}

#[derive(Clone, Copy)]
struct Location {
    segment: u64,
    offset: u64,
    length: usize,
}

struct Segment {
    number: u64,
    length: u64,
    /// The highest batch or record in it.
    top: Height,
}

pub struct Log<F> {
    files: F,
    segment_bytes: u64,
    /// Opens every segment, so that trimming never loses the roster.
    preamble: Vec<u8>,
    closed: VecDeque<Segment>,
    open: Segment,
    unwritten: Vec<u8>,
    appended: u64,
    batches: BTreeMap<Height, Location>,
    records: BTreeMap<Height, Location>,
}

impl<F: Files> Log<F> {
    /// Starts an empty log. The roster is on disk when this returns (R19).
    pub fn create(
        mut files: F,
        segment_bytes: u64,
        roster: Roster,
        policy: Vec<u8>,
    ) -> io::Result<Self> {
        let mut preamble = format::MAGIC.to_vec();
        format::put(&mut preamble, &Entry::Roster { roster: roster.into(), policy });
        files.create(0)?;
        let mut log = Self {
            files,
            segment_bytes,
            closed: VecDeque::new(),
            open: Segment { number: 0, length: preamble.len() as u64, top: 0 },
            unwritten: preamble.clone(),
            preamble,
            appended: 0,
            batches: BTreeMap::new(),
            records: BTreeMap::new(),
        };
        log.sync()?;
        Ok(log)
    }

    /// Carries out a group of commands with one sync. After an error the log must not be used.
    pub fn apply(
        &mut self,
        commands: impl IntoIterator<Item = Command>,
        mut report: impl FnMut(Report),
    ) -> io::Result<()> {
        let (mut fetches, mut floor, before) = (Vec::new(), None, self.appended);
        for command in commands {
            match command {
                Command::Append(entry) => self.append(&entry)?,
                Command::Serve(peer, fetch) => fetches.push((peer, fetch)),
                Command::Trim(height) => floor = floor.max(Some(height)),
            }
        }
        // The sync comes first: before anything is served, and before a checkpoint's predecessors go.
        if self.appended > before {
            self.sync()?;
            report(Report::Synced(self.appended));
        }
        for (peer, fetch) in fetches {
            report(Report::Served(peer, self.serve(fetch)?));
        }
        floor.map_or(Ok(()), |floor| self.trim(floor))
    }

    fn append(&mut self, entry: &Entry) -> io::Result<()> {
        if self.open.length >= self.segment_bytes {
            self.rotate()?;
        }
        let start = self.unwritten.len();
        format::put(&mut self.unwritten, entry);
        let length = self.unwritten.len() - start;
        let location = Location { segment: self.open.number, offset: self.open.length, length };
        self.open.length += length as u64;
        self.appended += 1;
        let (index, height) = match entry {
            Entry::Batch(height, _) => (&mut self.batches, *height),
            Entry::Record(record) => (&mut self.records, record.header.previous.height + 1),
            Entry::Roster { .. } | Entry::Checkpoint(_) | Entry::ImportBegin(_) => return Ok(()),
        };
        index.insert(height, location);
        self.open.top = self.open.top.max(height);
        Ok(())
    }

    fn sync(&mut self) -> io::Result<()> {
        self.files.append(&self.unwritten)?;
        self.unwritten.clear();
        self.files.sync()
    }

    fn rotate(&mut self) -> io::Result<()> {
        self.sync()?;
        let next =
            Segment { number: self.open.number + 1, length: self.preamble.len() as u64, top: 0 };
        self.files.create(next.number)?;
        self.unwritten.extend(&self.preamble);
        self.closed.push_back(std::mem::replace(&mut self.open, next));
        Ok(())
    }

    fn serve(&mut self, fetch: Fetch) -> io::Result<Message> {
        let (index, after, until) = match fetch {
            Fetch::Batches { after } => (&self.batches, after, Height::MAX),
            Fetch::Records { after, until } => (&self.records, after, until),
        };
        let (mut batches, mut records, mut bytes) = (Vec::new(), Vec::new(), 0);
        let locations =
            (after..until).take(SERVED_ENTRIES).map_while(|below| index.get(&(below + 1)));
        for Location { segment, offset, length } in locations {
            let stored = self.files.read(*segment, *offset, *length)?;
            match format::take(&stored) {
                Some((Entry::Batch(_, certified), _)) => batches.push(certified),
                Some((Entry::Record(record), _)) => records.push(record),
                _ => {
                    tracing::error!("log segment {segment} is damaged at byte {offset}");
                    break;
                }
            }
            bytes += length;
            if bytes >= SERVED_BYTES {
                break;
            }
        }
        Ok(match fetch {
            Fetch::Batches { .. } => Message::Batches(batches),
            Fetch::Records { .. } => Message::Records(records),
        })
    }

    fn trim(&mut self, floor: Height) -> io::Result<()> {
        while let Some(segment) = self.closed.pop_front_if(|segment| segment.top <= floor) {
            self.files.remove(segment.number)?;
            for index in [&mut self.batches, &mut self.records] {
                index.retain(|_, location| location.segment != segment.number);
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests;
