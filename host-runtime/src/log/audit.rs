//! Checks a replica's disk against its signatures, with no secret, and changes nothing.

use super::files::MAX_FILE;
use super::rosters::{self, Rosters};
use super::{Entry, counts, format, segments};
use crate::ledger::audit::{HEADER, LEAVES};
use splitbft_wire::chain::{Chain, Step};
use splitbft_wire::history::Certified;
use splitbft_wire::record::Record;
use splitbft_wire::roster::Point;
use splitbft_wire::vote::{Checkpoint, Kind, Link};
use splitbft_wire::{Digest, Height};
use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{self, Read};
use std::ops::RangeInclusive;
use std::path::Path;

#[derive(Debug, Default)]
pub struct Audit {
    pub faults: Vec<String>,
    /// Whose cluster that is, is for the caller to judge.
    pub chain: Option<Chain>,
    pub batches: usize,
    pub records: usize,
    pub leaves: u64,
    /// The latest that the log holds. No signature covers the records and leaves after it.
    pub checkpoint: Option<Checkpoint>,
}

/// Where a record says that it begins, and where it ends.
type Ends = (Link, Link);

struct Survey<'a> {
    chain: &'a Chain,
    /// With those of lines that the disk has left.
    rosters: BTreeSet<Digest>,
    faults: Vec<String>,
    batches: BTreeSet<Height>,
    records: BTreeMap<Height, Ends>,
    /// The records of an import that has not ended.
    unproven: Vec<Ends>,
    checkpoints: Vec<Checkpoint>,
    /// The last batch and record before this point of the log. None just after what was trimmed.
    last: Option<[Height; 2]>,
    is_importing: bool,
    /// The batches and records that the log's order passed over. They may still be elsewhere.
    skipped: Vec<[RangeInclusive<Height>; 2]>,
}

/// `expected` is a checkpoint that the disk must hold, with the hash of the roster that signed it.
pub fn audit(log: &Path, expected: Option<(Digest, Checkpoint)>) -> io::Result<Audit> {
    let mut faults = Vec::new();
    let bytes = read(log, rosters::FILE, &mut faults)?;
    let rosters = Rosters::parse(&bytes, |damage| faults.push(damage))?;
    if rosters.length < bytes.len() as u64 || rosters.chain.is_none() {
        faults.push(format!("the rosters do not verify from byte {}", rosters.length));
    }
    let Some(chain) = rosters.chain else { return Ok(Audit { faults, ..Audit::default() }) };

    let mut survey = Survey::new(&chain, faults);
    let note = |step: Step, _, _| survey.rosters.extend([step.decision.roster.hash()]);
    format::scan(rosters::FILE, &bytes, drop, note)?;
    survey.read_segments(log)?;
    survey.find_gaps();
    survey.follow_records(expected.map(|(_, checkpoint)| checkpoint.head));
    expected
        .inspect(|(roster, it)| survey.require(Point { roster: *roster, height: it.head.height }));
    let Survey { mut faults, batches, records, checkpoints, .. } = survey;

    let required = checkpoints.iter().chain(expected.as_ref().map(|it| &it.1)).map(|it| it.ledger);
    let closings = chain.epochs().iter().filter_map(|epoch| epoch.step.closing.as_ref());
    let heads = required.clone().chain(closings.map(|closing| closing.checkpoint.ledger));
    let leaves = crate::ledger::audit::audit(log, heads.collect(), &mut faults)?;
    if let Some(size) = required.map(|head| head.size).max().filter(|size| *size > leaves) {
        faults.push(format!("a checkpoint has {size} leaves, and only {leaves} are intact here"));
    }
    let checkpoint = checkpoints.into_iter().max_by_key(|checkpoint| checkpoint.head.height);
    let (batches, records) = (batches.len(), records.len());
    Ok(Audit { faults, chain: Some(chain), batches, records, leaves, checkpoint })
}

/// A hostile disk may offer a pipe, which would never end.
fn read(log: &Path, name: &str, faults: &mut Vec<String>) -> io::Result<Vec<u8>> {
    let (path, mut bytes) = (log.join(name), Vec::new());
    if path.metadata().is_ok_and(|it| it.len() > MAX_FILE) {
        faults.push(format!("{name} is over {MAX_FILE} bytes"));
    } else if path.is_file() {
        File::open(path)?.take(MAX_FILE).read_to_end(&mut bytes)?;
    }
    Ok(bytes)
}

fn ends(record: &Record) -> Ends {
    (record.header.previous, record.link())
}

impl<'a> Survey<'a> {
    fn new(chain: &'a Chain, faults: Vec<String>) -> Self {
        let (batches, records, unproven, checkpoints, last, skipped) = Default::default();
        let (rosters, is_importing) = Default::default();
        Self {
            chain,
            rosters,
            faults,
            batches,
            records,
            unproven,
            checkpoints,
            last,
            is_importing,
            skipped,
        }
    }

    fn read_segments(&mut self, log: &Path) -> io::Result<()> {
        let mut files = BTreeMap::new();
        for entry in fs::read_dir(log)? {
            let name = entry?.file_name().to_string_lossy().into_owned();
            files.extend(segments::number(&name).map(|number| (number, name)));
        }
        self.last = files.contains_key(&0).then_some([0; 2]);
        let (is_trimmed, mut previous) = (self.last.is_none(), None);
        for (number, name) in files {
            if previous.replace(number).is_some_and(|previous| previous + 1 != number) {
                self.faults.push(format!("the log file before {name} is missing"));
            }
            let (bytes, mut damage) = (read(log, &name, &mut self.faults)?, Vec::new());
            let take = |entry, offset, _| self.take(entry, &format!("byte {offset} of {name}"));
            format::scan(&name, &bytes, |it| damage.push(it), take)?;
            self.faults.extend(damage);
        }
        // Nothing is trimmed without a checkpoint. A node that never ran has no files to trim.
        let has_run =
            previous.is_some() || log.join(LEAVES).metadata().is_ok_and(|it| it.len() > HEADER);
        if is_trimmed && has_run && self.checkpoints.is_empty() {
            self.faults
                .push("log files are missing: there is no checkpoint, and no first file".into());
        }
        Ok(())
    }

    fn take(&mut self, entry: Entry, place: &str) {
        let Some(point) = entry.point() else {
            self.is_importing = true;
            return self.unproven.clear();
        };
        let height = point.height;
        if !counts(Some(self.chain), &entry) {
            // What a recovery did not keep stays on disk.
            if !self.rosters.contains(&point.roster) {
                self.faults.push(format!("the entry at {place} names an unknown roster"));
            }
            return;
        }
        self.note_order(&entry, height);
        match &entry {
            Entry::Batch(_, certified) => {
                self.batches.insert(height);
                if !self.is_committed(point, certified) {
                    self.faults
                        .push(format!("batch {height} is not the committed one, at {place}"));
                }
            }
            Entry::Record(_, record) => self.add_record(ends(record)),
            Entry::Imported(_, record) => self.unproven.push(ends(record)),
            Entry::Checkpoint(roster, stable) | Entry::ImportEnd(roster, stable) => {
                if self.chain.find(roster).is_some_and(|it| it.has_certified_checkpoint(stable)) {
                    self.checkpoints.push(stable.checkpoint);
                } else {
                    self.faults.push(format!("checkpoint {height} is not signed, at {place}"));
                }
                if matches!(entry, Entry::ImportEnd(..)) {
                    std::mem::take(&mut self.unproven)
                        .into_iter()
                        .for_each(|it| self.add_record(it));
                }
            }
            Entry::ImportBegin => {}
        }
    }

    fn is_committed(&self, point: Point, Certified { certificate, batch }: &Certified) -> bool {
        self.chain.find(&point.roster).is_some_and(|epoch| {
            point.height.checked_sub(epoch.start()) == Some(certificate.claim.slot)
                && certificate.claim.digest == batch.digest()
                && epoch.has_certified(Kind::Commit, certificate)
        })
    }

    fn add_record(&mut self, ends: Ends) {
        let height = ends.1.height;
        if self.records.insert(height, ends).is_some_and(|other| other != ends) {
            self.faults.push(format!("two records differ at height {height}"));
        }
    }

    /// A node writes each batch and then its record, and only an import lets it jump ahead.
    fn note_order(&mut self, entry: &Entry, height: Height) {
        let below = height.saturating_sub(1);
        // A recovery's first record has no batch.
        let epoch = self.chain.at(height);
        let reopens = epoch.roster().kept.is_some() && epoch.start() == below;
        let (due, now) = match entry {
            // A disk that is seeded from a backup has its batches there, with no records.
            Entry::Batch(..) if self.is_importing => return,
            Entry::Batch(..) => ([below, below], [height, below]),
            Entry::Record(..) => ([if reopens { below } else { height }, below], [height; 2]),
            Entry::ImportEnd(..) => ([0; 2], [height; 2]),
            Entry::ImportBegin | Entry::Imported(..) | Entry::Checkpoint(..) => return,
        };
        self.is_importing = false;
        if let Some(last) = self.last.replace(now)
            && (last[0] < due[0] || last[1] < due[1])
        {
            self.skipped.push([0, 1].map(|kind| last[kind].saturating_add(1)..=due[kind]));
        }
    }

    fn find_gaps(&mut self) {
        let latest = self.checkpoints.iter().max_by_key(|checkpoint| checkpoint.head.height);
        let run = latest.map(|it| it.base.height.saturating_add(1)..=it.head.height);
        // A backup without a snapshot seeds a disk with batches alone.
        let has_run = !self.records.is_empty();
        let records = self.skipped.iter().filter(|_| has_run).map(|[_, records]| records.clone());
        let records = records.chain(run).filter_map(|mut heights| {
            Some(("record", heights.find(|height| !self.records.contains_key(height))?))
        });
        let batches = self.skipped.iter().filter_map(|[batches, _]| {
            Some(("batch", batches.clone().find(|height| !self.batches.contains(height))?))
        });
        let missing: BTreeSet<_> = records.chain(batches).collect();
        self.faults
            .extend(missing.iter().map(|(kind, height)| format!("{kind} {height} is missing")));
    }

    fn require(&mut self, point: Point) {
        let height = point.height;
        let is_passed = self.checkpoints.iter().any(|checkpoint| checkpoint.head.height >= height);
        if !self.chain.holds(&point) || !(is_passed || self.records.contains_key(&height)) {
            self.faults
                .push(format!("the log does not hold the given checkpoint's height, {height}"));
        }
    }

    /// Each record is vouched for by the next one, or by a checkpoint.
    fn follow_records(&mut self, expected: Option<Link>) {
        let named = self.records.values().map(|(previous, _)| *previous);
        let signed = self.checkpoints.iter().flat_map(|it| [it.base, it.head]).chain(expected);
        let differs = |link: &Link| self.records.get(&link.height).is_some_and(|it| it.1 != *link);
        let altered: BTreeSet<_> =
            named.chain(signed).filter(differs).map(|it| it.height).collect();
        let fault = |height| format!("record {height} is not the one that later entries name");
        self.faults.extend(altered.into_iter().map(fault));
    }
}
