//! The options by which every client command finds its cluster.

use crate::exit;
use splitbft_client::{Client, Config};
use std::path::PathBuf;
use std::time::Duration;

/// Where `dev` puts a cluster, and clients look for one, unless told otherwise.
pub const DEFAULT_CLUSTER: &str = ".splitbft/dev";
/// The names of the fields of [`Options`].
pub const FLAGS: [&str; 2] = ["cluster", "timeout"];
const MAX_TIMEOUT_SECONDS: f64 = 86_400.0;

#[derive(Clone, Debug, clap::Args)]
#[group(id = "connection")]
pub struct Options {
    /// A `dev` directory, or a client directory [default: .splitbft/dev]
    #[arg(long, global = true, env = "SPLITBFT_CLUSTER", value_name = "DIR", display_order = 98)]
    cluster: Option<PathBuf>,
    /// How long to wait for the cluster's answer [default: 10]
    #[arg(long, global = true, value_name = "SECONDS", value_parser = seconds, display_order = 99)]
    timeout: Option<Duration>,
}

impl Options {
    pub fn config(&self) -> anyhow::Result<Config> {
        let directory = self.cluster.clone().unwrap_or_else(|| {
            exit::note(format_args!(
                "using the dev cluster in {DEFAULT_CLUSTER}; --cluster or SPLITBFT_CLUSTER names another"
            ));
            DEFAULT_CLUSTER.into()
        });
        let config = Config::load(&directory)?;
        Ok(Config { timeout: self.timeout.unwrap_or(config.timeout), ..config })
    }

    pub async fn connect(&self) -> anyhow::Result<Client> {
        Ok(Client::connect(&self.config()?).await?)
    }
}

fn seconds(text: &str) -> Result<Duration, String> {
    match text.parse() {
        Ok(seconds @ 0.001..=MAX_TIMEOUT_SECONDS) => Ok(Duration::from_secs_f64(seconds)),
        _ => Err(format!("give a number of seconds from 0.001 to {MAX_TIMEOUT_SECONDS}, like 2.5")),
    }
}
