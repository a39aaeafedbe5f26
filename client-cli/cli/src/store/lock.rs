//! `splitbft lock`.

use super::Session;
use super::output::{self, Lines};
use crate::{exit, signals};
use anyhow::{Context, bail};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;
use splitbft_client::kv::api::limits::MAX_LEASE_TTL;
use splitbft_client::kv::{self, Lock};
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::process::ExitStatusExt;
use std::pin::{Pin, pin};
use std::process::{ExitCode, ExitStatus};
use std::time::Duration;
use tokio::process::{Child, Command};

/// How long a command has between SIGTERM and SIGKILL.
const GRACE: Duration = Duration::from_secs(5);

pub const HELP: &str = "\
The command finds the lock's key in SPLITBFT_LOCK_KEY, and its fencing revision in \
SPLITBFT_LOCK_REVISION. Its exit code becomes this one's. On Ctrl-C, on SIGTERM or if \
the lock is lost, it gets SIGTERM, and SIGKILL 5 seconds later.

Examples:
  splitbft lock migrations
  splitbft lock migrations -- ./migrate.sh --all";

#[derive(clap::Args)]
#[group(id = "lock")]
pub struct Options {
    /// The lock's name. Its contenders are the keys under NAME/
    name: OsString,
    /// A command to run while the lock is held. Put `--` before it if it has options
    command: Vec<OsString>,
    /// How long the lock outlives this process if it dies
    #[arg(long, value_name = "SECONDS", default_value_t = 10)]
    #[arg(value_parser = clap::value_parser!(i64).range(1..=MAX_LEASE_TTL))]
    #[arg(allow_negative_numbers = true)]
    ttl: i64,
}

type Stop<'a> = Pin<&'a mut dyn Future<Output = ()>>;

pub async fn run(options: Options, session: Session) -> anyhow::Result<ExitCode> {
    if options.name.is_empty() {
        return Err(exit::Usage("the lock's name is empty; give it one".into()).into());
    }
    session.connection.refuse_idempotency_key()?;
    let kv = session.connect().await?;
    // Signals are caught before there is a key in the queue, so that none is left behind.
    let stop = pin!(signals::stop_requested()?);
    let lock = kv.queue_for_lock(options.name.into_vec(), options.ttl).await?;
    let result = hold(&lock, &options.command, stop, session.json).await;
    if result
        .as_ref()
        .is_err_and(|error| matches!(error.downcast_ref(), Some(kv::Error::LockLost(_))))
    {
        return result;
    }
    let released = lock.release().await.context("cannot release the lock");
    let code = result?;
    released.map(|()| code)
}

async fn hold(
    lock: &Lock,
    command: &[OsString],
    mut stop: Stop<'_>,
    as_json: bool,
) -> anyhow::Result<ExitCode> {
    tokio::select! {
        biased;
        () = &mut stop => bail!("stopped while waiting for the lock"),
        acquired = lock.acquire() => acquired?,
    }
    let [program, arguments @ ..] = command else {
        let mut json =
            json!({ "revision": lock.revision(), "lease": output::lease_text(lock.lease()) });
        output::insert_bytes(&mut json, "key", lock.key());
        output::print(as_json, json, Lines::of(lock.key()))?;
        return tokio::select! {
            () = stop => Ok(ExitCode::SUCCESS),
            loss = lock.lost() => Err(kv::Error::LockLost(loss).into()),
        };
    };
    let mut child = Command::new(program)
        .args(arguments)
        .env("SPLITBFT_LOCK_KEY", OsStr::from_bytes(lock.key()))
        .env("SPLITBFT_LOCK_REVISION", lock.revision().to_string())
        .spawn()
        .with_context(|| format!("cannot run {}", program.display()))?;
    let status = tokio::select! {
        status = child.wait() => status?,
        () = stop => end(&mut child).await?,
        loss = lock.lost() => {
            end(&mut child).await?;
            return Err(kv::Error::LockLost(loss).into());
        }
    };
    // A shell reports a command that a signal ended in the same way.
    let code = status.code().or(status.signal().map(|signal| 128 + signal));
    Ok(code.map_or(ExitCode::FAILURE, |code| ExitCode::from(code as u8)))
}

async fn end(child: &mut Child) -> std::io::Result<ExitStatus> {
    if let Some(pid) = child.id().and_then(|id| Pid::from_raw(id.cast_signed())) {
        kill_process(pid, Signal::TERM)?;
    }
    if tokio::time::timeout(GRACE, child.wait()).await.is_err() {
        child.kill().await?;
    }
    child.wait().await
}
