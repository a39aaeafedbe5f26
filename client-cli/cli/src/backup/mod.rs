//! `splitbft backup`: one file from which the owners can start the cluster anew.
//!
//! `docs/backup.md` gives the format.

mod gather;
mod restore;
mod save;
mod seed;
mod verify;

use crate::connection::values::hex_32;
use crate::exit::{self, Untrusted, Usage};
use crate::owners::Location;
use crate::progress::Progress;
use crate::signals;
use anyhow::{anyhow, ensure};
use indicatif::HumanBytes;
use serde_json::{Value, json};
use splitbft_client::Config;
use splitbft_wire::Digest;
use std::path::PathBuf;
use std::process::ExitCode;
use verify::Backup;

#[derive(clap::Args)]
#[command(override_usage = "splitbft backup [OPTIONS] <FILE>\n       splitbft backup <COMMAND>")]
#[command(
    subcommand_negates_reqs = true,
    after_help = "\
The cluster goes on serving. The file holds every write acknowledged before the command began. \
It holds no key: to restore it you also need the owners' directories, so keep copies of those.

Examples:
  splitbft backup monday.backup
  splitbft backup monday.backup --owner alice --force"
)]
pub struct Options {
    #[command(subcommand)]
    command: Option<Command>,
    /// The file to write
    #[arg(required = true)]
    file: Option<PathBuf>,
    /// Replace FILE if it exists, once the new backup is whole
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    location: Location,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Check every byte of a backup. It needs no key and no cluster
    #[command(after_help = "Example:\n  splitbft backup verify monday.backup")]
    Verify(Source),
    /// Start a new cluster from a backup
    Restore(restore::Options),
    /// Fill a fresh replica's directory from a backup, for `backup restore --propose`
    #[command(after_help = "\
Example:
  splitbft backup seed monday.backup --dir replica-0
  splitbft node --dir replica-0 --listen 0.0.0.0:7400")]
    Seed {
        #[command(flatten)]
        source: Source,
        /// A replica's directory in which no node has run
        #[arg(long, value_name = "DIR")]
        dir: PathBuf,
    },
}

#[derive(clap::Args)]
struct Source {
    /// The backup
    file: PathBuf,
    /// Refuse a backup of any other cluster
    #[arg(long, value_name = "HEX", value_parser = hex_32)]
    cluster_id: Option<Digest>,
}

impl Source {
    async fn verify(&self) -> anyhow::Result<Backup> {
        let backup =
            Backup::read(&self.file, "verifying", &Progress::default(), |_| Ok(())).await?;
        let found = backup.contents.chain.cluster_id();
        if let Some(expected) = self.cluster_id.filter(|expected| *expected != found) {
            let (name, [found, expected]) =
                (self.file.display(), [found, expected].map(hex::encode));
            return Err(Untrusted(format!(
                "{name} is a backup of cluster {found}, not {expected}. Check the file"
            ))
            .into());
        }
        Ok(backup)
    }
}

pub async fn run(options: Options, json: bool) -> anyhow::Result<ExitCode> {
    let Options { command, file, force, location } = options;
    let (done, backup) = match (command, file, force) {
        (None, Some(file), _) => {
            let (owner, progress) = (location.open()?, Progress::default());
            let patience = location.connection.timeout().unwrap_or(Config::DEFAULT_TIMEOUT);
            let save = save::save(owner, &file, force, patience, &progress);
            ("saved", unless(signals::stop_requested()?, save).await?)
        }
        (Some(Command::Verify(source)), None, false) => ("verified", source.verify().await?),
        (Some(Command::Seed { source, dir }), None, false) => {
            ("seeded from", unless(signals::stop_requested()?, seed_one(source, dir)).await?)
        }
        (Some(Command::Restore(options)), None, false) => {
            return restore::run(options, &location, json).await.map(|()| ExitCode::SUCCESS);
        }
        _ => {
            let fix = "put the file after the subcommand, like `splitbft backup verify FILE`; \
                       --force is only for writing a backup";
            return Err(Usage(fix.into()).into());
        }
    };
    if json {
        exit::print(summary(&backup))?;
    } else {
        let Backup { path, contents, bytes, .. } = &backup;
        exit::print(format_args!(
            "{done} {}: cluster {}, height {}, {}",
            path.display(),
            hex::encode(contents.chain.cluster_id()),
            contents.top(),
            HumanBytes(*bytes),
        ))?;
    }
    Ok(ExitCode::SUCCESS)
}

async fn seed_one(source: Source, replica: PathBuf) -> anyhow::Result<Backup> {
    ensure!(
        !replica.join(seed::LOG).exists(),
        "{} already holds a log. Nothing was changed. Name a fresh directory with --dir",
        replica.display()
    );
    let backup = source.verify().await?;
    seed::seed(&backup, &[replica], &Progress::default()).await?;
    Ok(backup)
}

/// Drops `work` on Ctrl-C, which removes what it had half made.
async fn unless<T>(
    stop: impl Future<Output = ()>,
    work: impl Future<Output = anyhow::Result<T>>,
) -> anyhow::Result<T> {
    tokio::select! {
        biased;
        () = stop => Err(anyhow!("interrupted; what was unfinished has been removed")),
        result = work => result,
    }
}

fn summary(Backup { path, contents, bytes, .. }: &Backup) -> Value {
    json!({
        "file": path.to_string_lossy(),
        "cluster_id": hex::encode(contents.chain.cluster_id()),
        "epoch": contents.chain.last().roster().epoch,
        "height": contents.top(),
        "bytes": bytes,
    })
}

#[cfg(test)]
mod tests;
