//! What a backup holds so far. The same checks judge a host's answers and a file's parts.

use super::file::Part;
use crate::Audit;
use splitbft_wire::Height;
use splitbft_wire::chain::Chain;
use splitbft_wire::history::{Certified, Fetch, History};
use splitbft_wire::ledger::Frontier;
use splitbft_wire::proof;
use splitbft_wire::vote::{Checkpoint, Link, StableCheckpoint};

pub struct Contents {
    /// The snapshot leads into its last roster.
    pub chain: Chain,
    pub snapshot: Option<Box<StableCheckpoint>>,
    batches: Audit,
    /// The last record.
    pub link: Link,
    pub leaves: Frontier,
    /// How many more bytes of records there can be. Only the last record proves those before it.
    pub record_room: u64,
}

impl Contents {
    pub fn begin(
        chain: Chain,
        snapshot: Option<Box<StableCheckpoint>>,
    ) -> Result<Self, &'static str> {
        let (roster, top) = (chain.last().hash, Height::MAX);
        let history = History { roster, snapshot: snapshot.as_deref().cloned(), top };
        let batches = Audit::begin(&chain, &history);
        let batches = batches.ok_or("the snapshot is not certified for the latest roster")?;
        let link = snapshot.as_ref().map(|stable| stable.checkpoint.base).unwrap_or_default();
        // A run is under four times the map, which adds sessions and caches to the quota.
        let record_room = 8 * (chain.last().roster().quota + (384 << 20));
        Ok(Self { chain, snapshot, batches, link, leaves: Frontier::default(), record_room })
    }

    /// The last batch, or else the snapshot's head.
    pub fn top(&self) -> Height {
        self.batches.reach().height
    }

    /// At genesis, an empty one.
    pub fn checkpoint(&self) -> Checkpoint {
        self.snapshot.as_ref().map(|stable| stable.checkpoint).unwrap_or_default()
    }

    pub fn missing_records(&self) -> Option<Fetch> {
        let (after, until) = (self.link.height, self.checkpoint().head.height);
        (after < until).then_some(Fetch::Records { after, until })
    }

    pub fn missing_leaves(&self) -> Option<Fetch> {
        let (from, size) = (self.leaves.size, self.checkpoint().ledger.size);
        (from < size).then_some(Fetch::Leaves { from, size })
    }

    /// Adds batches up to the first that is not the certified next one, or that ends the epoch.
    pub fn add_batches(&mut self, batches: &[Certified]) -> usize {
        let before = self.top();
        self.batches.take(batches);
        (self.top() - before) as usize
    }

    /// Bad records and leaves change nothing.
    pub fn add(&mut self, part: &Part) -> Result<(), &'static str> {
        let Checkpoint { head, ledger, .. } = self.checkpoint();
        match part {
            Part::Batches(batches) if !batches.is_empty() => {
                if self.add_batches(batches) < batches.len() {
                    return Err("a batch is not the certified next one");
                }
            }
            Part::Records(records) if !records.is_empty() => {
                let bytes: u64 = records.iter().map(|record| record.ciphertext.len() as u64).sum();
                let room = self.record_room.checked_sub(bytes);
                let room = room.ok_or("the records are larger than any snapshot of this quota")?;
                let link = records.iter().try_fold(self.link, |link, record| {
                    (record.header.previous == link).then(|| record.link())
                });
                self.link = link
                    .filter(|link| link.height < head.height || *link == head)
                    .ok_or("the records are not those that the checkpoint certifies")?;
                self.record_room = room;
            }
            Part::Leaves(stretch) if !stretch.leaves.is_empty() => {
                self.leaves = proof::extend(&self.leaves, stretch, &ledger)
                    .ok_or("the leaves are not those that the checkpoint certifies")?;
            }
            _ => return Err("a part is empty or out of place"),
        }
        Ok(())
    }
}
