//! `--receipt` and `--save-reply`, for whichever command they come with.

use crate::exit::{self, ReaderGone, Usage};
use crate::staged::Staged;
use anyhow::Context;
use splitbft_client::ledger::{Ledger, Replies};
use splitbft_client::{Client, Config};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::{Arc, OnceLock};

/// Clones share the recording: the command's own options connect, and `main`'s then save.
#[derive(Clone, Debug)]
pub struct Destination {
    path: PathBuf,
    recording: Arc<OnceLock<(Client, Replies, Config)>>,
}

impl From<std::ffi::OsString> for Destination {
    fn from(path: std::ffi::OsString) -> Self {
        Self { path: path.into(), recording: Arc::default() }
    }
}

impl Destination {
    pub fn record(&self, client: &Client, config: Config) -> Client {
        let begin = || {
            let (client, replies) = client.recording();
            (client, replies, config)
        };
        self.recording.get_or_init(begin).0.clone()
    }

    /// Runs `command`, and saves what it did even if that was refused. Its own failure goes first.
    pub async fn around(
        &self,
        completes: bool,
        command: impl Future<Output = anyhow::Result<ExitCode>>,
    ) -> anyhow::Result<ExitCode> {
        Staged::begin(&self.path)?;
        let result = match command.await {
            // That must not hide a receipt that could not be saved.
            Err(error) if error.is::<ReaderGone>() => Ok(ExitCode::SUCCESS),
            result => result,
        };
        match (self.save(completes).await, result) {
            (Ok(0), Ok(_)) => {
                let cause = "this command ran no operation to give a receipt for; \
                             leave out --receipt and --save-reply";
                Err(Usage(cause.into()).into())
            }
            (Err(error), Ok(_)) => Err(error),
            (Err(error), Err(own)) => {
                exit::note(format_args!("error: {error:#}"));
                Err(own)
            }
            (Ok(_), result) => result,
        }
    }

    /// Each file holds its reply first, so that nothing is lost if the cluster goes away.
    async fn save(&self, completes: bool) -> anyhow::Result<usize> {
        let Some((client, replies, config)) = self.recording.get() else { return Ok(0) };
        let mut replies = replies.take();
        // What a command reads on its way to a write is not what was asked for.
        if replies.iter().any(|reply| !reply.operation().action.is_read_only()) {
            replies.retain(|reply| !reply.operation().action.is_read_only());
        }
        let paths: Vec<_> =
            (1..=replies.len()).map(|number| numbered(&self.path, number)).collect();
        for (path, reply) in paths.iter().zip(&replies) {
            Staged::begin(path)?.finish(reply.to_json())?;
        }
        if let [first, .., last] = &paths[..] {
            exit::note(format_args!("each operation has its own file, from {first:?} to {last:?}"));
        }
        let complete = async {
            client.checkpoint().await?;
            let ledger = Ledger::connect(config).await?;
            for (path, reply) in paths.iter().zip(replies) {
                Staged::begin(path)?.finish(ledger.complete(reply).await?.to_json())?;
            }
            anyhow::Ok(())
        };
        if completes && !paths.is_empty() {
            let fix = "`splitbft ledger complete` makes the receipt later";
            let saved = || format!("the operation ran, and {:?} has its reply. {fix}", self.path);
            complete.await.with_context(saved)?;
        }
        Ok(paths.len())
    }
}

fn numbered(path: &Path, number: usize) -> PathBuf {
    if number == 1 { path.into() } else { path.with_added_extension(number.to_string()) }
}
