//! Turns a backup into a replica's log.

use super::verify::Backup;
use crate::progress::Progress;
use anyhow::{Context, ensure};
use splitbft_host::log::{Command, Directory, Entry, Log, SEGMENT_BYTES};
use splitbft_owner::backup::{Contents, Part};
use std::io;
use std::path::{Path, PathBuf};

/// Where a node keeps its log, in its directory.
pub const LOG: &str = "log";

/// Writes `log/` in each of `replicas`. Each appears only once it is whole.
pub async fn seed(
    backup: &Backup,
    replicas: &[PathBuf],
    progress: &Progress,
) -> anyhow::Result<()> {
    let unwritable = |replica: &Path| format!("cannot write a log in {}", replica.display());
    let mut seeds = Vec::new();
    for replica in replicas {
        seeds.push(Seed::begin(replica, &backup.contents).with_context(|| unwritable(replica))?);
    }
    let each = |part: &Part| {
        seeds.iter_mut().zip(replicas).try_for_each(|(seed, replica)| {
            seed.take(part, &backup.contents).with_context(|| unwritable(replica))
        })
    };
    let again = Backup::read(&backup.path, "seeding", progress, each).await?;
    ensure!(
        again.digest == backup.digest,
        "{} changed while it was read. Try again once nothing writes it",
        backup.path.display()
    );
    seeds
        .into_iter()
        .zip(replicas)
        .try_for_each(|(seed, replica)| seed.finish(replica).with_context(|| unwritable(replica)))
}

struct Seed {
    log: Log<Directory>,
    staging: tempfile::TempDir,
}

impl Seed {
    fn begin(replica: &Path, contents: &Contents) -> io::Result<Self> {
        splitbft_durable::create_directory(replica, 0o777)?;
        let staging = tempfile::TempDir::with_prefix_in("unfinished-seed-", replica)?;
        let mut log = Log::open(Directory::open(staging.path().join(LOG))?, SEGMENT_BYTES)?;
        log.submit([Command::Adopt(contents.chain.clone())]);
        log.submit(contents.snapshot.is_some().then_some(Command::Append(Entry::ImportBegin)));
        Ok(Self { log, staging })
    }

    fn take(&mut self, part: &Part, contents: &Contents) -> io::Result<()> {
        let (chain, epoch) = (&contents.chain, contents.chain.last());
        match part {
            Part::Roster(_) | Part::Snapshot(_) => {}
            Part::Batches(batches) => self.log.submit(batches.iter().map(|certified| {
                let height = epoch.start().saturating_add(certified.certificate.claim.slot);
                Command::Append(Entry::Batch(epoch.point(height), certified.clone()))
            })),
            Part::Records(records) => self.log.submit(records.iter().map(|record| {
                let maker = chain.at(record.header.previous.height.saturating_add(1));
                Command::Append(Entry::Imported(maker.hash, record.clone()))
            })),
            Part::Leaves(stretch) => self
                .log
                .submit([Command::Leaves { from: stretch.from, leaves: stretch.leaves.clone() }]),
            Part::End(_) => self.log.submit(contents.snapshot.clone().map(|stable| {
                let signer =
                    stable.checkpoint.next.map_or(epoch.hash, |_| epoch.roster().predecessor);
                Command::Append(Entry::ImportEnd(signer, stable))
            })),
        }
        self.log.work(drop)
    }

    fn finish(self, replica: &Path) -> io::Result<()> {
        std::fs::rename(self.staging.path().join(LOG), replica.join(LOG))?;
        std::fs::File::open(replica)?.sync_all()
    }
}
