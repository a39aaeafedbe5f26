//! `splitbft backup FILE`: the file appears whole, or not at all.

use super::gather::{Failures, Host, Setback, gather};
use super::verify::Backup;
use crate::progress::Progress;
use anyhow::{Context, bail};
use splitbft_client::Error::Unavailable;
use splitbft_durable::Staged;
use splitbft_owner::backup::{Part, Writer};
use splitbft_owner::{Error, Link, Owner};
use splitbft_wire::Seat;
use splitbft_wire::history::{Fetch, Served};
use splitbft_wire::roster::Compartment::Execution;
use std::path::Path;
use std::time::{Duration, Instant};

/// A slow download may use up the time allowed, so this many are always tried.
const MIN_ATTEMPTS: u32 = 3;
const PAUSE: Duration = Duration::from_millis(500);

impl Host for Link {
    async fn fetch(&mut self, fetch: Fetch) -> Result<Served, String> {
        Link::fetch(self, fetch).await.map_err(|error| error.to_string())
    }
}

/// Starts over on a setback, until `patience` has passed since the first.
pub async fn save(
    mut owner: Owner,
    path: &Path,
    replace: bool,
    patience: Duration,
    progress: &Progress,
) -> anyhow::Result<Backup> {
    let name = path.display();
    match path.symlink_metadata() {
        Ok(found) if !found.is_file() => bail!("{name} is not a regular file. Name a new file"),
        Ok(_) if !replace => {
            bail!("{name} exists. Name another file, or pass --force to replace it")
        }
        _ => {}
    }
    let unwritable = || format!("cannot write {name}");
    let staged = Staged::begin(path).with_context(unwritable)?;

    let (mut failures, mut attempts, mut first_setback) = (Failures::default(), 0, None);
    let (contents, mut writer) = loop {
        owner.follow().await?;
        // Without this, a key that is no owner's would look like a cluster that does not answer.
        owner.endorse_backup(&[0; 32])?;
        let mut writer = Writer::new(staged.file()).with_context(unwritable)?;
        let connect = async |seat| connect(&owner, seat).await.map_err(|error| error.to_string());
        match gather(owner.chain()?, connect, &mut writer, &mut failures, progress).await {
            Ok(contents) => break (contents, writer),
            Err(Setback::Write(error)) => return Err(error).with_context(unwritable),
            Err(Setback::Hosts) => attempts += 1,
        }
        let causes = causes(&owner, &failures)?;
        if first_setback.get_or_insert_with(Instant::now).elapsed() >= patience
            && attempts >= MIN_ATTEMPTS
        {
            let quorum = owner.chain()?.last().roster().rules().quorum;
            let text = format!(
                "a backup needs {quorum} replicas; see `splitbft status`. No file was written{causes}"
            );
            return Err(Unavailable(text).into());
        }
        if attempts == 1 {
            progress.note(format_args!("starting over{causes}"));
        }
        tokio::time::sleep(PAUSE).await;
    };

    let digest = writer.digest;
    writer.write(&Part::End(owner.endorse_backup(&digest)?)).with_context(unwritable)?;
    let bytes = writer.bytes;
    staged.finish(replace).with_context(unwritable)?;
    Ok(Backup { path: path.into(), contents, digest, bytes })
}

async fn connect(owner: &Owner, seat: Seat) -> Result<Link, Error> {
    let address = &owner.policy()?.replicas[usize::from(seat)].address;
    let mut link = Link::open(address).await?;
    // Only these keys show whose disk it is. Anyone on the path could pose as a stale one.
    let key = &link.evidence[Execution as usize].hello.key;
    if owner.chain()?.last().roster().seat_of(Execution, key) != Some(seat) {
        return Err(Error::Unfit(
            address.clone(),
            "holds no seats, and awaits `admit` or `recover`",
        ));
    }
    owner.pass(&mut link).await?;
    Ok(link)
}

/// Each on a line of its own.
fn causes(owner: &Owner, failures: &Failures) -> Result<String, Error> {
    let replicas = owner.policy()?.replicas;
    let line = |(seat, cause): (Seat, &str)| {
        Some(format!("\n  replica {}: {cause}", replicas.get(usize::from(seat))?.id))
    };
    Ok(failures.causes().filter_map(line).collect())
}
