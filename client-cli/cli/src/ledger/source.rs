//! Which cluster's ledger is meant, and how to reach it.

use crate::connection::{self, values};
use crate::exit::{self, Untrusted, Usage};
use anyhow::Context;
use splitbft_client::ledger::{Checkpoint, Document, Entry, Ledger};
use splitbft_client::{Client, Config, Error};
use splitbft_wire::Digest;
use std::fs::File;
use std::io::BufReader;
use std::path::Path;

#[derive(clap::Args)]
#[group(skip)]
#[command(mut_args = connection::hide_request_options)]
pub struct Source {
    /// The cluster's id, from its owners [default: that of --cluster]
    #[arg(long, global = true, value_name = "HEX", value_parser = values::hex_32)]
    cluster_id: Option<Digest>,
    /// A replica to read from, in place of --cluster. One is enough to find the others
    #[arg(long, global = true, value_name = "HOST:PORT", value_parser = values::endpoint)]
    endpoint: Vec<String>,
    #[command(flatten)]
    connection: connection::Options,
}

pub fn open(path: &Path) -> Result<BufReader<File>, Usage> {
    let file =
        if path.is_dir() { Err(std::io::ErrorKind::IsADirectory.into()) } else { File::open(path) };
    file.map(BufReader::new).map_err(|error| Usage::cannot("read", path, &error))
}

impl Source {
    pub fn cluster_id(&self) -> anyhow::Result<Digest> {
        let stored = || self.connection.public_config().map(|it| it.cluster_id);
        let fix = "give --cluster-id, from the cluster's owners, or a client directory that has it";
        self.cluster_id.map_or_else(stored, Ok).context(fix)
    }

    pub fn verify(&self, path: &Path) -> anyhow::Result<Document> {
        self.verify_with(path, |_| {})
    }

    pub fn verify_with(&self, path: &Path, each: impl FnMut(&Entry)) -> anyhow::Result<Document> {
        let verified = Document::verify_with(open(path)?, &self.cluster_id()?, each);
        Ok(verified.map_err(|cause| Untrusted(format!("{path:?} does not verify: {cause}")))?)
    }

    pub async fn connect(&self) -> anyhow::Result<Ledger> {
        let config = match &self.endpoint[..] {
            [] => self.connection.public_config()?,
            endpoints => {
                self.connection.apply(Config::public(self.cluster_id()?, endpoints.into()))
            }
        };
        if self.cluster_id.is_some_and(|given| given != config.cluster_id) {
            let cause = "--cluster is another cluster than --cluster-id; --endpoint reaches any";
            return Err(Untrusted(cause.into()).into());
        }
        Ok(Ledger::connect(&config).await?)
    }

    /// With a key at hand, has the cluster sign all that it has done. Returns the last leaf's index.
    pub async fn ask_for_checkpoint(&self) -> anyhow::Result<Option<u64>> {
        let Some(config) =
            self.endpoint.is_empty().then(|| self.connection.config().ok()).flatten()
        else {
            return Ok(None);
        };
        match async { Client::connect(&config).await?.checkpoint().await }.await {
            Ok(response) => Ok(response.leaf.map(|leaf| leaf.index())),
            Err(error) if error == Error::Denied || error.is_unanswered() => {
                exit::note(format_args!("the latest entries may be missing: {error}"));
                Ok(None)
            }
            Err(error) => Err(error.into()),
        }
    }

    /// None if nothing has been signed yet.
    pub async fn latest(&self, ledger: &Ledger) -> anyhow::Result<Option<Checkpoint>> {
        Ok(match self.ask_for_checkpoint().await? {
            Some(index) => Some(ledger.covering(index).await?),
            None => ledger.latest().await?,
        })
    }

    pub async fn signed(&self, ledger: &Ledger) -> anyhow::Result<Checkpoint> {
        let cause = "the cluster has signed no checkpoint yet. Run this with a principal's \
                     --cluster directory, or once an application has published";
        self.latest(ledger).await?.context(cause)
    }
}
