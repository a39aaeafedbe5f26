//! The options by which every client command finds its cluster.

pub mod values;

use crate::exit;
use crate::receipt::Destination;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use splitbft_client::{Client, Config, Error};
use splitbft_wire::limits::{MAX_IDEMPOTENCY_KEY, MAX_PRINCIPAL_NAME};
use std::path::PathBuf;
use std::sync::Once;
use std::time::Duration;
use values::{seconds, text_up_to};

/// Where `dev` puts a cluster, and clients look for one, unless told otherwise.
pub const DEFAULT_CLUSTER: &str = ".splitbft/dev";
/// The ids of the fields of [`Options`], which are also their long names.
pub const FLAGS: [&str; 7] =
    ["cluster", "timeout", "as", "idempotency-key", "accept-rollback", "receipt", "save-reply"];

/// Raises the soft limit on open files, which is usually 1,024. If it stays, fewer sockets open.
pub fn allow_many_sockets() {
    let maximum = getrlimit(Resource::Nofile).maximum;
    let _ = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum });
}

#[derive(Clone, Debug, clap::Args)]
#[group(id = "connection")]
pub struct Options {
    /// A `dev` directory, or a client directory [default: .splitbft/dev]
    #[arg(long, global = true, env = "SPLITBFT_CLUSTER", value_name = "DIR", display_order = 95)]
    cluster: Option<PathBuf>,
    /// How long to wait for the cluster's answer [default: 10]
    #[arg(long, global = true, value_name = "SECONDS", display_order = 96)]
    #[arg(value_parser = seconds(0.001, 86_400.0))]
    timeout: Option<Duration>,
    /// Act as this principal, under a delegate grant
    #[arg(id = "as", long, global = true, value_name = "NAME", display_order = 97)]
    #[arg(value_parser = text_up_to::<MAX_PRINCIPAL_NAME>)]
    acting_as: Option<String>,
    /// Make a write safe to repeat: the same key gets the first outcome, and runs nothing
    #[arg(id = "idempotency-key", long, global = true, value_name = "KEY", display_order = 98)]
    #[arg(value_parser = text_up_to::<MAX_IDEMPOTENCY_KEY>)]
    idempotency_key: Option<String>,
    /// Go on although the cluster has lost history that this client saw. Needed once
    #[arg(id = "accept-rollback", long, global = true, display_order = 99)]
    accept_rollback: bool,
    /// Save a receipt, by which anyone can check the operation and its outcome offline
    #[arg(id = "receipt", long, global = true, value_name = "FILE", display_order = 98)]
    receipt: Option<Destination>,
    /// Save only the reply, of which `ledger complete` makes a receipt later
    #[arg(id = "save-reply", long, global = true, value_name = "FILE", display_order = 98)]
    #[arg(conflicts_with = "receipt")]
    save_reply: Option<Destination>,
}

impl Options {
    pub fn directory(&self) -> PathBuf {
        static NOTED: Once = Once::new();
        self.cluster.clone().unwrap_or_else(|| {
            NOTED.call_once(|| exit::note(format_args!(
                "using the dev cluster in {DEFAULT_CLUSTER}; --cluster or SPLITBFT_CLUSTER names another"
            )));
            DEFAULT_CLUSTER.into()
        })
    }

    pub fn timeout(&self) -> Option<Duration> {
        self.timeout
    }

    pub fn config(&self) -> anyhow::Result<Config> {
        Ok(self.apply(Config::load(self.directory()).map_err(with_suggestion)?))
    }

    /// For a command that needs no key.
    pub fn public_config(&self) -> anyhow::Result<Config> {
        Ok(self.apply(Config::load_public(self.directory()).map_err(with_suggestion)?))
    }

    pub fn apply(&self, config: Config) -> Config {
        let timeout = self.timeout.unwrap_or(config.timeout);
        Config { timeout, accept_rollback: self.accept_rollback, ..config }
    }

    pub async fn connect(&self) -> anyhow::Result<Client> {
        self.connect_by(&self.config()?).await
    }

    /// For a command that has read [`Self::config`] already.
    pub async fn connect_by(&self, config: &Config) -> anyhow::Result<Client> {
        let mut client = Client::connect(config).await?;
        if let Some((destination, _)) = self.destination() {
            client = destination.record(&client, config.clone());
        }
        if let Some(principal) = &self.acting_as {
            client = client.acting_as(principal);
        }
        if let Some(key) = &self.idempotency_key {
            client = client.with_idempotency_key(key.as_str());
        }
        Ok(client)
    }

    /// With whether the reply is to become a receipt.
    pub fn destination(&self) -> Option<(&Destination, bool)> {
        let destination = self.receipt.as_ref().or(self.save_reply.as_ref())?;
        Some((destination, self.receipt.is_some()))
    }

    /// For a command that would ignore them, such as a gateway's or an owner's.
    pub fn refuse_request_options(&self) -> Result<(), exit::Usage> {
        let cause =
            "--as and --idempotency-key are for one request, and this command takes neither";
        let is_clear = self.acting_as.is_none() && self.idempotency_key.is_none();
        is_clear.then_some(()).ok_or_else(|| exit::Usage(cause.into()))
    }

    /// For a command that writes more than once: its later writes would not run.
    pub fn refuse_idempotency_key(&self) -> Result<(), exit::Usage> {
        let cause =
            "--idempotency-key covers one write, and this command makes several; leave it out";
        self.idempotency_key.as_ref().map_or(Ok(()), |_| Err(exit::Usage(cause.into())))
    }
}

/// For `mut_args` on a command that makes no request for a user, and so has no use for these.
pub fn hide_request_options(option: clap::Arg) -> clap::Arg {
    match option.get_id().as_str() {
        "as" | "idempotency-key" | "receipt" | "save-reply" => option.hide(true),
        _ => option,
    }
}

/// The client library gives a misspelt key's line, and this adds what may have been meant.
fn with_suggestion(error: Error) -> Error {
    match error {
        Error::Config(cause) => Error::Config(splitbft_owner::with_suggestion(&cause)),
        other => other,
    }
}
