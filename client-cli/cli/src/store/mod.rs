//! The commands of the key-value store.

mod arguments;
mod keys;
mod lease;
mod lock;
pub mod output;
mod script;
mod txn;
mod watch;

use crate::connection;
use anyhow::Context;
use splitbft_client::kv::Kv;
use std::io::{self, Read};
use std::process::ExitCode;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Store a value under a key
    #[command(after_help = "\
Examples:
  splitbft put db/password hunter2
  splitbft put tls/key < key.der")]
    Put(Connected<arguments::Put>),
    /// Print a key's value, or list a range of keys
    #[command(after_help = "\
Examples:
  splitbft get db/password
  splitbft get tls/key --raw > key.der
  splitbft get db/ --prefix --keys-only")]
    Get(Connected<keys::Get>),
    /// Delete a key or a range of keys, and print how many there were
    #[command(after_help = "\
Examples:
  splitbft del db/password
  splitbft del db/ --prefix")]
    Del(Connected<arguments::Del>),
    /// Compare, then read and write, in one step. Reads the transaction from stdin
    #[command(after_help = txn::HELP)]
    Txn(Connected<txn::Options>),
    /// Print the changes to a key or a range of keys, until Ctrl-C
    #[command(after_help = "\
Examples:
  splitbft watch db/ --prefix
  splitbft watch db/password --rev 2 --prev-kv --json")]
    Watch(Connected<watch::Options>),
    /// Manage leases, which delete their keys when they end
    #[command(after_help = "\
Example:
  splitbft lease grant 60     # prints the lease's ID
  splitbft put workers/1 up --lease 1e3779b97f4a7c15
  splitbft lease keep-alive 1e3779b97f4a7c15")]
    Lease(Connected<lease::Options>),
    /// Wait for a lock, and hold it until Ctrl-C or while a command runs
    #[command(after_help = lock::HELP)]
    Lock(Connected<lock::Options>),
    /// Drop the history before a revision, and free its space
    #[command(
        alias = "compaction",
        after_help = "\
Examples:
  splitbft compact
  splitbft compact 1200"
    )]
    Compact(Connected<keys::Compact>),
}

impl Command {
    /// Whether it ends by itself, after a few operations.
    pub fn ends(&self) -> bool {
        match self {
            Self::Watch(_) | Self::Lock(_) => false,
            Self::Lease(lease) => lease.arguments.ends(),
            _ => true,
        }
    }
}

/// A command's own arguments, and the cluster to run it on.
#[derive(clap::Args)]
pub struct Connected<T: clap::Args> {
    #[command(flatten)]
    arguments: T,
    #[command(flatten)]
    connection: connection::Options,
}

/// Each command checks its input before it connects, so that a mistake is refused at once.
struct Session {
    connection: connection::Options,
    json: bool,
}

impl<T: clap::Args> Connected<T> {
    async fn run(
        self,
        json: bool,
        command: impl AsyncFnOnce(T, Session) -> anyhow::Result<ExitCode>,
    ) -> anyhow::Result<ExitCode> {
        command(self.arguments, Session { connection: self.connection, json }).await
    }
}

impl Session {
    async fn connect(&self) -> anyhow::Result<Kv> {
        Ok(Kv::new(self.connection.connect().await?))
    }
}

pub async fn run(command: Command, json: bool) -> anyhow::Result<ExitCode> {
    match command {
        Command::Put(command) => command.run(json, keys::put).await,
        Command::Get(command) => command.run(json, keys::get).await,
        Command::Del(command) => command.run(json, keys::del).await,
        Command::Txn(command) => command.run(json, txn::run).await,
        Command::Watch(command) => command.run(json, watch::run).await,
        Command::Lease(command) => command.run(json, lease::run).await,
        Command::Lock(command) => command.run(json, lock::run).await,
        Command::Compact(command) => command.run(json, keys::compact).await,
    }
}

/// Reads at most one byte past `limit`, which is enough to refuse an endless input.
pub fn read_stdin(limit: usize) -> anyhow::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    io::stdin().take(limit as u64 + 1).read_to_end(&mut bytes).context("cannot read stdin")?;
    Ok(bytes)
}
