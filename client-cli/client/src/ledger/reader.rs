//! Reading a running cluster's ledger. All that it returns is proved against a signed root.

use super::hosts::Hosts;
use super::{Checkpoint, Entry, Extension, Fork, Receipt, SavedReply, TreeHead};
use crate::{Config, Error};
use splitbft_channels::Trust;
use splitbft_wire::history::Stretch;
use splitbft_wire::ledger::Frontier;
use splitbft_wire::link::{LedgerAnswer, LedgerQuery};
use splitbft_wire::{Digest, decode, proof};
use std::time::Duration;
use tokio::sync::Mutex;
use tokio::time::sleep;

const POLL: Duration = Duration::from_millis(200);
/// Half of what a correct host sends. Otherwise one could stall a reader with a leaf at a time.
const MIN_PAGE: usize = 512 * 1024;

/// A reader of a running cluster's ledger.
///
/// It needs no key, and never uses the one in its [`Config`]. Concurrent calls take turns.
pub struct Ledger(Mutex<Hosts>);

/// How far a reader has come. The default is the ledger's start.
#[derive(Clone, Debug, Default)]
pub struct Cursor(Frontier);

impl Cursor {
    /// The next leaf's index.
    pub fn index(&self) -> u64 {
        self.0.size
    }
}

fn signed(trust: &Trust, answer: LedgerAnswer) -> Option<Checkpoint> {
    let LedgerAnswer::Head(roster, stable) = answer else { return None };
    Checkpoint::on(trust.chain(), &roster, *stable)
}

/// The tree after `stretch`, and its entries, if they follow `before` under `head`.
fn page(before: &Frontier, stretch: Stretch, head: &TreeHead) -> Option<(Frontier, Vec<Entry>)> {
    let after = proof::extend(before, &stretch, head)?;
    let bytes: usize = stretch.leaves.iter().map(Vec::len).sum();
    (bytes >= MIN_PAGE || after.size == head.size).then_some(())?;
    let entry = |(index, leaf): (_, Vec<_>)| Some(Entry { index, leaf: decode(&leaf)? });
    Some((after, (before.size..).zip(stretch.leaves).map(entry).collect::<Option<_>>()?))
}

fn forked(cause: impl std::fmt::Display) -> Error {
    Error::Trust(format!("its ledger no longer holds the earlier one: {cause}"))
}

impl Ledger {
    /// Finds the cluster's hosts, and fetches its rosters from the cluster id on.
    pub async fn connect(config: &Config) -> Result<Self, Error> {
        Ok(Self(Hosts::find(config).await?.into()))
    }

    /// The latest checkpoint that any host shows, or none if no host has one yet. Hostile hosts
    /// can all show an old one; only a [`Client::checkpoint`](crate::Client::checkpoint) dates it.
    pub async fn latest(&self) -> Result<Option<Checkpoint>, Error> {
        let mut hosts = self.0.lock().await;
        let mut answers = hosts.ask_all(LedgerQuery::Head).await;
        let is_unknown = |answer: &LedgerAnswer| matches!(answer, LedgerAnswer::Head(it, _) if hosts.trust.chain().find(it).is_none());
        let may_be_behind = !hosts.are_all_connected() || answers.iter().any(is_unknown);
        if may_be_behind && hosts.refresh().await {
            answers = hosts.ask_all(LedgerQuery::Head).await;
        }
        if answers.is_empty() {
            return Err(Error::Unavailable("no host answers; see `splitbft status`".into()));
        }
        let checkpoints = answers.into_iter().filter_map(|answer| signed(&hosts.trust, answer));
        Ok(checkpoints.max_by_key(Checkpoint::height))
    }

    /// Waits for a checkpoint that has the leaf at `index`.
    pub async fn covering(&self, index: u64) -> Result<Checkpoint, Error> {
        let covers = |trust: &_, answer| signed(trust, answer).filter(|it| it.head().size > index);
        let wanted = format!("a checkpoint that has leaf {index}");
        self.0.lock().await.ask(LedgerQuery::Head, &wanted, covers).await
    }

    /// Waits, through outages, for a ledger that goes on from `seen`. A fork or rollback is an error.
    pub async fn after(&self, seen: Option<&Checkpoint>) -> Result<Checkpoint, Error> {
        loop {
            let attempt = async {
                let Some(latest) = self.latest().await? else { return Ok(None) };
                let Some(seen) = seen else { return Ok(Some(latest)) };
                self.compare(seen, &latest).await?;
                Ok((latest.head().size > seen.head().size).then_some(latest))
            };
            match attempt.await {
                Ok(Some(later)) => return Ok(later),
                Ok(None) | Err(Error::Unavailable(_)) => sleep(POLL).await,
                Err(error) => return Err(error),
            }
        }
    }

    /// Makes a receipt, once a checkpoint covers the reply.
    pub async fn complete(&self, reply: SavedReply) -> Result<Receipt, Error> {
        let checkpoint = self.covering(reply.index()).await?;
        let (leaf, path, _) = self.include(reply.index(), &checkpoint).await?;
        let receipt = decode(&leaf).map(|leaf| Receipt::new(reply.opening, leaf, path, checkpoint));
        let cause = "its ledger does not hold this reply, which was altered or lost in a recovery";
        receipt.and_then(Result::ok).ok_or_else(|| Error::Trust(cause.into()))
    }

    /// Proves that the ledger at `later` begins with that at `earlier`, or that it does not.
    pub async fn extension(
        &self,
        earlier: &Checkpoint,
        later: &Checkpoint,
    ) -> Result<Extension, Error> {
        self.compare(earlier, later).await?;
        let (old, size) = (earlier.head().size, later.head().size);
        if old > size {
            let cause = format!("its hosts show only {size} leaves, and that file has {old}");
            return Err(Error::Unavailable(cause));
        }
        let check = |_: &_, answer| match answer {
            LedgerAnswer::Consistency(proof) => {
                Extension::new(earlier.clone(), later.clone(), proof).ok()
            }
            _ => None,
        };
        self.0.lock().await.ask(LedgerQuery::Consistency { old, size }, "a proof", check).await
    }

    /// A failed consistency proof might be a host's lie. An inclusion proof settles it either way.
    async fn compare(&self, earlier: &Checkpoint, later: &Checkpoint) -> Result<(), Error> {
        let (old, mut prefix) = (earlier.head(), None);
        if old.size < later.head().size {
            prefix = Some(self.cursor(old.size, later).await?.0.head());
        }
        // A recovery that lost only empty batches has left the ledger whole.
        let is_whole = prefix.unwrap_or(later.head()) == old;
        match Fork::between(earlier, later, prefix) {
            Some(Fork::Recovery { .. }) if is_whole => Ok(()),
            Some(fork) => Err(forked(fork)),
            None => Ok(()),
        }
    }

    /// A cursor before the leaf at `index`, or at the checkpoint's end if that comes first.
    pub async fn cursor(&self, index: u64, checkpoint: &Checkpoint) -> Result<Cursor, Error> {
        match index.min(checkpoint.head().size).checked_sub(1) {
            Some(last) => Ok(Cursor(self.include(last, checkpoint).await?.2)),
            None => Ok(Cursor::default()),
        }
    }

    /// The next page of leaves, of about 1 MiB. It is empty at the checkpoint's end.
    pub async fn read(
        &self,
        cursor: &mut Cursor,
        checkpoint: &Checkpoint,
    ) -> Result<Vec<Entry>, Error> {
        let (from, head) = (cursor.index(), checkpoint.head());
        if from >= head.size {
            return Ok(Vec::new());
        }
        let check = |_: &_, answer| match answer {
            LedgerAnswer::Leaves(stretch) => page(&cursor.0, stretch, &head),
            _ => None,
        };
        let (query, wanted) =
            (LedgerQuery::Leaves { from, size: head.size }, format!("leaf {from}"));
        let (after, entries) = self.0.lock().await.ask(query, &wanted, check).await?;
        cursor.0 = after;
        Ok(entries)
    }

    /// A leaf, its path, and the tree that ends with it.
    async fn include(
        &self,
        index: u64,
        checkpoint: &Checkpoint,
    ) -> Result<(Vec<u8>, Vec<Digest>, Frontier), Error> {
        let head = checkpoint.head();
        let check = |_: &_, answer| {
            let LedgerAnswer::Inclusion { leaf, path } = answer else { return None };
            proof::through(&leaf, index, &path, &head).map(|tree| (leaf, path, tree))
        };
        let query = LedgerQuery::Inclusion { index, size: head.size };
        self.0.lock().await.ask(query, &format!("a proof of leaf {index}"), check).await
    }
}

#[test]
fn a_tiny_page_is_refused_though_it_is_proved_unless_it_is_the_last() {
    use super::{Leaf, Published};
    use splitbft_wire::{Version, encode};

    let leaf = |height| {
        let published = vec![Published { application: "a".into(), bytes: vec![0; MIN_PAGE / 2] }];
        encode(&Leaf { version: Version, height, stamp: 0, operations: [0; 32], published })
    };
    let leaves = [1, 2, 3].map(leaf);
    let part = |range: std::ops::Range<u64>| &leaves[range.start as usize..range.end as usize];
    let tree = |range| {
        let mut tree = Frontier::default();
        part(range).iter().for_each(|leaf| tree.push(leaf));
        tree
    };
    let read = |from, to| {
        let roots = proof::consistency(to, 3).into_iter().map(|range| tree(range).head().root);
        let stretch = Stretch { from, leaves: part(from..to).into(), proof: roots.collect() };
        let (before, head) = (tree(0..from), tree(0..3).head());
        assert!(proof::extend(&before, &stretch, &head).is_some());
        page(&before, stretch, &head).map(|it| it.1.iter().map(|entry| entry.index).collect())
    };
    assert_eq!([read(0, 1), read(0, 2), read(2, 3)], [None, Some(vec![0, 1]), Some(vec![2])]);
}
