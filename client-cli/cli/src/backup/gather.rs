//! Fetches a cluster's history from its hosts, none of which is believed.

use crate::progress::Progress;
use futures_util::stream::{FuturesUnordered, StreamExt};
use splitbft_owner::backup::{Contents, Part, Writer};
use splitbft_wire::chain::Chain;
use splitbft_wire::history::{Fetch, History, Served};
use splitbft_wire::{Height, Seat};
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io;
use std::time::Duration;

/// A host is asked this much later for each failure, up to four, so that others come first.
const HANDICAP: Duration = Duration::from_millis(500);

/// One replica's host.
pub trait Host {
    async fn fetch(&mut self, fetch: Fetch) -> Result<Served, String>;
}

pub enum Setback {
    /// Another attempt may do better.
    Hosts,
    Write(io::Error),
}

impl From<io::Error> for Setback {
    fn from(error: io::Error) -> Self {
        Self::Write(error)
    }
}

/// By seat: how often its host has failed, and how it last did.
#[derive(Default)]
pub struct Failures(BTreeMap<Seat, (u32, String)>);

impl Failures {
    pub fn causes(&self) -> impl Iterator<Item = (Seat, &str)> {
        self.0.iter().map(|(seat, (_, cause))| (*seat, cause.as_str()))
    }

    fn count(&self, seat: Seat) -> u32 {
        self.0.get(&seat).map_or(0, |(count, _)| *count)
    }

    fn note(&mut self, seat: Seat, cause: String) -> Setback {
        self.0.insert(seat, (self.count(seat) + 1, cause));
        Setback::Hosts
    }
}

struct Source<H> {
    seat: Seat,
    host: H,
    /// The top that it reported when it was first asked.
    claim: Height,
    snapshot_height: Height,
}

/// Writes all of a backup but its end.
///
/// An acknowledged write is on a quorum of disks (R19), so it is on a correct host in any quorum.
/// The backup is therefore complete once it reaches the top that each of a quorum reported.
pub async fn gather<H: Host>(
    chain: &Chain,
    connect: impl AsyncFn(Seat) -> Result<H, String>,
    writer: &mut Writer<'_>,
    failures: &mut Failures,
    progress: &Progress,
) -> Result<Contents, Setback> {
    let rules = chain.last().roster().rules();
    let consult = async |seat, failed: u32| {
        tokio::time::sleep(HANDICAP * failed.min(4)).await;
        let mut host = connect(seat).await.map_err(|cause| (seat, cause))?;
        let history = history(&mut host, chain).await.map_err(|cause| (seat, cause))?;
        Ok(Source { seat, host, claim: history.top, snapshot_height: history.head() })
    };
    let mut others: FuturesUnordered<_> =
        rules.seats().map(|seat| consult(seat, failures.count(seat))).collect();
    let mut another = async |failures: &mut Failures| loop {
        match others.next().await.ok_or(Setback::Hosts)? {
            Ok(source) => return Ok::<_, Setback>(source),
            Err((seat, cause)) => drop(failures.note(seat, cause)),
        }
    };
    let mut quorum = Vec::new();
    while quorum.len() < rules.quorum {
        quorum.push(another(failures).await?);
    }

    // The others may have taken long enough for the first host's snapshot to be trimmed.
    quorum.sort_by_key(|source| (failures.count(source.seat), Reverse(source.snapshot_height)));
    let Source { seat, host, .. } = &mut quorum[0];
    let latest = history(host, chain).await.map_err(|cause| failures.note(*seat, cause))?;
    let contents = Contents::begin(chain.clone(), latest.snapshot.map(Box::new));
    let contents = contents.map_err(|cause| failures.note(*seat, cause.into()))?;
    let mut download = Download { contents, writer, progress };
    download.write_opening()?;

    // Batches come first, because the other hosts do not hold their trimming back for long.
    for (position, source) in quorum.iter_mut().enumerate() {
        loop {
            let claim = source.claim;
            let missing = |held: &Contents| {
                (held.top() < claim).then_some(Fetch::Batches { after: held.top() })
            };
            let Err(cause) = download.from(source, missing).await? else { break };
            let setback = failures.note(source.seat, cause);
            if position == 0 {
                return Err(setback);
            }
            *source = another(failures).await?;
        }
    }
    // Only the last record proves those before it, so they all come from one host.
    let records = download.from(&mut quorum[0], Contents::missing_records).await?;
    records.map_err(|cause| failures.note(quorum[0].seat, cause))?;

    let mut sources = quorum.into_iter();
    while download.contents.missing_leaves().is_some() {
        let mut source = match sources.next() {
            Some(source) => source,
            None => another(failures).await?,
        };
        if let Err(cause) = download.from(&mut source, Contents::missing_leaves).await? {
            failures.note(source.seat, cause);
        }
    }
    Ok(download.contents)
}

async fn history(host: &mut impl Host, chain: &Chain) -> Result<History, String> {
    match host.fetch(Fetch::History).await? {
        Served::History(history) if chain.vouches_for(&history) => Ok(*history),
        _ => Err("it holds no certified snapshot under the known rosters".into()),
    }
}

struct Download<'a, 'file> {
    contents: Contents,
    writer: &'a mut Writer<'file>,
    progress: &'a Progress,
}

impl Download<'_, '_> {
    fn write_opening(&mut self) -> io::Result<()> {
        for epoch in self.contents.chain.epochs() {
            self.writer.write(&Part::Roster(epoch.step.clone()))?;
        }
        self.writer.write(&Part::Snapshot(self.contents.snapshot.clone()))
    }

    /// Fetches until nothing is `missing`. The inner error is the host's.
    async fn from(
        &mut self,
        source: &mut Source<impl Host>,
        missing: impl Fn(&Contents) -> Option<Fetch>,
    ) -> io::Result<Result<(), String>> {
        while let Some(fetch) = missing(&self.contents) {
            match source.host.fetch(fetch).await.and_then(|served| self.check(fetch, served)) {
                Ok(part) => self.writer.write(&part)?,
                Err(cause) => return Ok(Err(cause)),
            }
            self.show_progress(fetch);
        }
        Ok(Ok(()))
    }

    fn check(&mut self, fetch: Fetch, served: Served) -> Result<Part, String> {
        let part = match (fetch, served) {
            (Fetch::Batches { .. }, Served::Batches(mut batches)) if !batches.is_empty() => {
                // A page may run on into the next epoch.
                batches.truncate(self.contents.add_batches(&batches));
                let good = (!batches.is_empty()).then_some(Part::Batches(batches));
                return good
                    .ok_or_else(|| "its next batch is not certified, or ends the epoch".into());
            }
            (Fetch::Records { .. }, Served::Records(records)) if !records.is_empty() => {
                Part::Records(records)
            }
            (Fetch::Leaves { .. }, Served::Leaves(stretch)) if !stretch.leaves.is_empty() => {
                Part::Leaves(stretch)
            }
            (_, Served::History(_)) => return Err("it trimmed what was being fetched".into()),
            _ => return Err("it lacks what it was asked for".into()),
        };
        self.contents.add(&part)?;
        Ok(part)
    }

    fn show_progress(&self, fetch: Fetch) {
        let Contents { link, leaves, .. } = &self.contents;
        let base = self.contents.checkpoint().base.height;
        match fetch {
            Fetch::Records { until, .. } => {
                self.progress.update("fetching records", link.height - base, until - base);
            }
            Fetch::Leaves { size, .. } => {
                self.progress.update("fetching the ledger", leaves.size, size)
            }
            _ => {}
        }
    }
}
