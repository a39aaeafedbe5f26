//! Answers fetches and ledger queries from what is synced.

use super::index::Location;
use super::{Entry, Files, Log};
use splitbft_wire::Height;
use splitbft_wire::history::{Fetch, Served};
use splitbft_wire::link::{LedgerAnswer, LedgerQuery};
use std::collections::BTreeMap;
use std::io;

/// The answer to a fetch stops at either of these.
pub const SERVED_BYTES: usize = 1 << 20;
pub const SERVED_ENTRIES: usize = 256;

fn stretch(index: &BTreeMap<Height, Location>, after: Height, until: Height) -> Vec<Location> {
    let mut bytes = 0;
    let locations = (after..until).take(SERVED_ENTRIES).map_while(|below| index.get(&(below + 1)));
    let fits = |location: &&Location| {
        bytes += location.length;
        bytes - location.length < SERVED_BYTES
    };
    locations.take_while(fits).copied().collect()
}

/// A fault in reading costs the asker this source, and nothing more.
fn or_nothing<T: Default>(read: io::Result<T>) -> T {
    read.inspect_err(|error| tracing::warn!("the ledger cannot be read: {error}"))
        .unwrap_or_default()
}

impl<F: Files> Log<F> {
    pub(super) fn serve(&mut self, fetch: Fetch) -> Served {
        let Self { files, segments, index, rosters, ledger, .. } = self;
        let history = || Some(index.history(rosters.chain.as_ref()?));
        let (locations, after) = match fetch {
            Fetch::Batches { after } => (stretch(&index.batches, after, Height::MAX), after),
            Fetch::Records { after, until } => (stretch(&index.records, after, until), after),
            Fetch::History => {
                return history()
                    .map_or(Served::Batches(Vec::new()), |it| Served::History(it.into()));
            }
            Fetch::Leaves { from, size } => {
                return Served::Leaves(or_nothing(ledger.stretch(files, from, size)));
            }
        };
        if locations.is_empty()
            && let Some(history) = history().filter(|history| history.head() > after)
        {
            return Served::History(history.into());
        }
        let (mut batches, mut records) = (Vec::new(), Vec::new());
        for entry in locations.iter().map_while(|location| segments.read(files, location)) {
            match entry {
                Entry::Batch(_, certified) => batches.push(certified),
                Entry::Record(_, record) | Entry::Imported(_, record) => records.push(record),
                _ => break,
            }
        }
        match fetch {
            Fetch::Batches { .. } => Served::Batches(batches),
            _ => Served::Records(records),
        }
    }

    pub(super) fn answer(&mut self, query: LedgerQuery) -> LedgerAnswer {
        let Self { files, ledger, index, .. } = self;
        let answer = match query {
            LedgerQuery::Head => {
                index.snapshot.clone().map(|(roster, stable)| LedgerAnswer::Head(roster, stable))
            }
            LedgerQuery::Leaves { from, size } => {
                Some(or_nothing(ledger.stretch(files, from, size)))
                    .filter(|stretch| !stretch.leaves.is_empty())
                    .map(LedgerAnswer::Leaves)
            }
            LedgerQuery::Inclusion { index, size } => {
                or_nothing(ledger.inclusion(files, index, size))
                    .map(|(leaf, path)| LedgerAnswer::Inclusion { leaf, path })
            }
            LedgerQuery::Consistency { old, size } => {
                or_nothing(ledger.consistency(files, old, size)).map(LedgerAnswer::Consistency)
            }
        };
        answer.unwrap_or(LedgerAnswer::Unavailable)
    }
}
