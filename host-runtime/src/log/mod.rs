//! All that a replica stores: its rosters, its batches and records, and the ledger's leaves.
//!
//! `docs/host.md` gives the format. None of it is secret.

pub mod audit;
mod files;
pub mod format;
mod index;
mod rosters;
mod segments;
mod serve;

pub use files::{Directory, Files};
pub use format::Entry;
pub(crate) use serve::{SERVED_BYTES, SERVED_ENTRIES};

use crate::event::ClientId;
use crate::ledger::Ledger;
use index::Index;
use rosters::Rosters;
use segments::Segments;
use splitbft_wire::chain::Chain;
use splitbft_wire::history::{Fetch, Served, Stretch};
use splitbft_wire::ledger::TreeHead;
use splitbft_wire::link::{LedgerAnswer, LedgerQuery};
use splitbft_wire::{Digest, Height, Seat};
use std::collections::{BTreeSet, VecDeque};
use std::io;

/// The size at which a segment is closed.
pub const SEGMENT_BYTES: u64 = 16 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Asker {
    /// This replica, which imports from its own disk where it can.
    Own,
    /// A seat under the roster with this hash.
    Peer(Digest, Seat),
    Owner(ClientId),
}

#[derive(Debug)]
pub enum Command {
    Append(Entry),
    /// Stores a line of rosters, and voids what it does not hold.
    Adopt(Chain),
    /// Leaves that this replica's Execution made.
    Leaves {
        from: u64,
        leaves: Vec<Vec<u8>>,
    },
    /// Syncs the leaves so far, and checks them against this head.
    Certify(TreeHead),
    /// Leaves from a peer, to be checked against a certified head.
    Fill(Stretch, TreeHead),
    Serve(Asker, Fetch),
    Query(ClientId, LedgerQuery),
    /// Nothing at or below this height is needed any more.
    Trim(Height),
}

#[derive(Debug)]
pub enum Report {
    /// This many appended entries are on disk.
    Synced(u64, Holdings),
    Adopted(Chain, Holdings),
    /// Whether a peer's leaves were good.
    Filled(bool, Holdings),
    Served(Asker, Fetch, Served),
    Answered(ClientId, LedgerAnswer),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Holdings {
    /// The top of the best history on this disk.
    pub top: Height,
    pub leaves: u64,
}

pub struct Log<F> {
    files: F,
    segment_bytes: u64,
    rosters: Rosters,
    segments: Segments,
    index: Index,
    ledger: Ledger,
    /// Rosters that entries name and the chain lacks, as after damage to the chain.
    unknown: BTreeSet<Digest>,
    queue: VecDeque<Command>,
    /// Commands that wait for the next sync.
    after_sync: VecDeque<Command>,
    appended: u64,
    reported: u64,
}

fn counts(chain: Option<&Chain>, entry: &Entry) -> bool {
    entry.point().is_none_or(|point| chain.is_some_and(|chain| chain.holds(&point)))
}

fn scan(
    files: &mut impl Files,
    segment_bytes: u64,
    chain: Option<&Chain>,
) -> io::Result<(Segments, Index, BTreeSet<Digest>)> {
    let (mut index, mut unknown) = (Index::default(), BTreeSet::new());
    let segments = Segments::scan(files, segment_bytes, |entry, location| {
        if counts(chain, &entry) {
            index.add(&entry, location);
            return entry.point().map(|point| point.height);
        }
        let roster = entry.point()?.roster;
        unknown.extend(chain.and_then(|chain| chain.find(&roster)).is_none().then_some(roster));
        None
    })?;
    chain.inspect(|chain| index.review(chain));
    Ok((segments, index, unknown))
}

impl<F: Files> Log<F> {
    /// Reads all there is, and names any damage in the node's log. What is intact is used.
    pub fn open(mut files: F, segment_bytes: u64) -> io::Result<Self> {
        let size = files.list()?.get(rosters::FILE).copied();
        let rosters = match size {
            Some(size) => {
                files.sync(rosters::FILE)?;
                Rosters::parse(&files.read(rosters::FILE, 0, size as usize)?, format::warn)?
            }
            None => Rosters::default(),
        };
        let (segments, index, unknown) = scan(&mut files, segment_bytes, rosters.chain.as_ref())?;
        if size.is_none() && !segments.is_empty() {
            tracing::warn!("log file {} is missing", rosters::FILE);
        }
        let mut ledger = Ledger::open(&mut files)?;
        // A recovery's cut is synced only with its first checkpoint.
        if let Some(chain) = &rosters.chain
            && let Some(kept) = chain.last().roster().kept
            && index.history(chain).head() <= kept.height
        {
            ledger.cut_above(&mut files, kept.height)?;
        }
        let (queue, after_sync) = Default::default();
        let (appended, reported) = (0, 0);
        Ok(Self {
            files,
            segment_bytes,
            rosters,
            segments,
            index,
            ledger,
            unknown,
            queue,
            after_sync,
            appended,
            reported,
        })
    }

    pub fn chain(&self) -> Option<&Chain> {
        self.rosters.chain.as_ref()
    }

    pub fn holdings(&self) -> Holdings {
        Holdings { top: self.index.top, leaves: self.ledger.len() }
    }

    pub fn submit(&mut self, commands: impl IntoIterator<Item = Command>) {
        self.queue.extend(commands);
    }

    /// Carries out what was submitted, with one sync. After an error it can be called again.
    pub fn work(&mut self, mut report: impl FnMut(Report)) -> io::Result<()> {
        while let Some(command) = self.queue.pop_front() {
            if matches!(command, Command::Serve(..) | Command::Query(..) | Command::Trim(_)) {
                self.after_sync.push_back(command);
            } else if let Err(error) = self.carry_out(&command, &mut report) {
                self.queue.push_front(command);
                return Err(error);
            }
        }
        // The sync comes first: before anything is served, and before a checkpoint's predecessors go.
        self.segments.sync(&mut self.files)?;
        if self.reported < self.appended {
            self.reported = self.appended;
            report(Report::Synced(self.appended, self.holdings()));
        }
        while let Some(command) = self.after_sync.pop_front() {
            self.carry_out(&command, &mut report)?;
        }
        Ok(())
    }

    fn carry_out(&mut self, command: &Command, report: &mut impl FnMut(Report)) -> io::Result<()> {
        match command {
            Command::Append(entry) => self.append(entry)?,
            Command::Adopt(chain) => {
                self.adopt(chain)?;
                report(Report::Adopted(chain.clone(), self.holdings()));
            }
            Command::Leaves { from, leaves } => {
                self.ledger.append(&mut self.files, *from, leaves)?
            }
            Command::Certify(head) => self.ledger.certify(&mut self.files, head)?,
            Command::Fill(stretch, head) => {
                let good = self.ledger.fill(&mut self.files, stretch, head)?;
                // The replica counts as ready from here on, and an idle cluster may not sync for long.
                if good && self.ledger.len() >= head.size {
                    self.ledger.certify(&mut self.files, head)?;
                }
                report(Report::Filled(good, self.holdings()));
            }
            Command::Serve(asker, fetch) => {
                report(Report::Served(*asker, *fetch, self.serve(*fetch)))
            }
            Command::Query(client, query) => report(Report::Answered(*client, self.answer(*query))),
            Command::Trim(floor) => {
                while let Some((segment, top)) =
                    self.segments.remove_oldest(&mut self.files, *floor)?
                {
                    self.index.forget_segment(segment, top);
                }
            }
        }
        Ok(())
    }

    fn append(&mut self, entry: &Entry) -> io::Result<()> {
        if !counts(self.chain(), entry) {
            return Err(io::Error::other("an entry is of no history that the chain holds"));
        }
        // Once the checkpoint is on disk, the batches that made its leaves may be trimmed.
        if let Entry::Checkpoint(_, stable) | Entry::ImportEnd(_, stable) = entry {
            self.ledger.certify(&mut self.files, &stable.checkpoint.ledger)?;
        }
        let location = self.segments.append(&mut self.files, entry)?;
        self.index.add(entry, location);
        self.appended += 1;
        Ok(())
    }

    fn adopt(&mut self, chain: &Chain) -> io::Result<()> {
        self.segments.sync(&mut self.files)?;
        let parting = self.rosters.parting(chain);
        if let Some(height) = parting {
            self.ledger.cut_above(&mut self.files, height)?;
        }
        self.rosters.adopt(&mut self.files, chain)?;
        if let Some(height) = parting {
            self.index.cut_above(height);
            self.segments.cut_above(height);
        }
        // A voided checkpoint may have been all that proved some imported records.
        if parting.is_some_and(|height| self.index.has_checkpoint_above(height))
            || self.unknown.iter().any(|roster| chain.find(roster).is_some())
        {
            (self.segments, self.index, self.unknown) =
                scan(&mut self.files, self.segment_bytes, Some(chain))?;
        }
        self.index.review(chain);
        Ok(())
    }
}

#[cfg(test)]
mod tests;
