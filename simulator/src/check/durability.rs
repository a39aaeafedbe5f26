//! What is acknowledged is on disk (R19), no recovery drops it (R20), and the ledger is whole.

use super::{Violation, halted};
use crate::disk::Disk;
use crate::machine::SEGMENT_BYTES;
use splitbft_host::log::{Asker, Command, Log, Report};
use splitbft_wire::chain::Chain;
use splitbft_wire::history::{Fetch, Served};
use splitbft_wire::ledger::{Frontier, TreeHead};
use splitbft_wire::roster::Point;

/// Opens a log as a restart would, and has it answer one fetch.
fn reopen(disk: Disk, fetch: Fetch) -> Result<(Option<Chain>, Option<Served>), Violation> {
    let (mut log, mut answer) = (Log::open(disk, SEGMENT_BYTES).map_err(halted)?, None);
    log.submit([Command::Serve(Asker::Own, fetch)]);
    let keep = |report| {
        if let Report::Served(_, _, served) = report {
            answer = Some(served);
        }
    };
    log.work(keep).map_err(halted)?;
    Ok((log.chain().cloned(), answer))
}

/// Whether the synced part of this disk alone would give a recovery the history up to `point`.
pub fn could_recover(disk: &Disk, point: Point) -> Result<bool, Violation> {
    let (Some(chain), Some(Served::History(history))) = reopen(disk.synced_copy(), Fetch::History)?
    else {
        return Ok(false);
    };
    let from_there = chain.since(&point.roster).iter().any(|epoch| epoch.hash == history.roster);
    Ok(from_there && history.top >= point.height)
}

/// Whether this disk has synced the leaves that make `head`. A run's ledger fits one stretch.
pub fn has_ledger(disk: &Disk, head: TreeHead) -> Result<bool, Violation> {
    let mut frontier = Frontier::default();
    if let (_, Some(Served::Leaves(stretch))) =
        reopen(disk.synced_copy(), Fetch::Leaves { from: 0, size: head.size })?
    {
        stretch.leaves.iter().for_each(|leaf| frontier.push(leaf));
    }
    Ok(frontier.head() == head)
}

/// Fails if the recovery that ends `recovered` came after a user's point, and dropped it.
pub fn check_kept(recovered: &Chain, seen: &Chain, point: Point) -> Result<(), Violation> {
    let (Some(epoch), last) = (seen.find(&point.roster), recovered.last()) else { return Ok(()) };
    if epoch.roster().recoveries >= last.roster().recoveries || recovered.holds(&point) {
        return Ok(());
    }
    Err(Violation::Loss(format!(
        "a user was answered at height {} of epoch {}, but recovery {} went on from height {} of epoch {}",
        point.height,
        epoch.roster().epoch,
        last.roster().recoveries,
        last.start(),
        last.roster().epoch - 1,
    )))
}
