//! The options by which every client command finds its cluster.

use crate::exit;
use crate::receipt::Destination;
use splitbft_client::{Client, Config};
use splitbft_wire::limits::{MAX_IDEMPOTENCY_KEY, MAX_PRINCIPAL_NAME};
use std::path::PathBuf;
use std::sync::Once;
use std::time::Duration;

/// Where `dev` puts a cluster, and clients look for one, unless told otherwise.
pub const DEFAULT_CLUSTER: &str = ".splitbft/dev";
/// The ids of the fields of [`Options`], which are also their long names.
pub const FLAGS: [&str; 7] =
    ["cluster", "timeout", "as", "idempotency-key", "accept-rollback", "receipt", "save-reply"];
const MAX_TIMEOUT_SECONDS: f64 = 86_400.0;

#[derive(Clone, Debug, clap::Args)]
#[group(id = "connection")]
pub struct Options {
    /// A `dev` directory, or a client directory [default: .splitbft/dev]
    #[arg(long, global = true, env = "SPLITBFT_CLUSTER", value_name = "DIR", display_order = 95)]
    cluster: Option<PathBuf>,
    /// How long to wait for the cluster's answer [default: 10]
    #[arg(long, global = true, value_name = "SECONDS", value_parser = seconds, display_order = 96)]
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
        let config = Config::load(self.directory())?;
        let timeout = self.timeout().unwrap_or(config.timeout);
        Ok(Config { timeout, accept_rollback: self.accept_rollback, ..config })
    }

    pub async fn connect(&self) -> anyhow::Result<Client> {
        let config = self.config()?;
        let mut client = Client::connect(&config).await?;
        if let Some((destination, _)) = self.destination() {
            client = destination.record(&client, config);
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

    /// For a gateway, whose clients choose these for each request.
    pub fn refuse_request_options(&self) -> Result<(), exit::Usage> {
        let cause = "--as and --idempotency-key are for one request; a gateway takes neither";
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

fn text_up_to<const LIMIT: usize>(text: &str) -> Result<String, String> {
    match text.len() {
        length if (1..=LIMIT).contains(&length) => Ok(text.into()),
        length => Err(format!("it has {length} bytes; give 1 to {LIMIT}")),
    }
}

fn seconds(text: &str) -> Result<Duration, String> {
    match text.parse() {
        Ok(seconds @ 0.001..=MAX_TIMEOUT_SECONDS) => Ok(Duration::from_secs_f64(seconds)),
        _ => Err(format!("give a number of seconds from 0.001 to {MAX_TIMEOUT_SECONDS}, like 2.5")),
    }
}
