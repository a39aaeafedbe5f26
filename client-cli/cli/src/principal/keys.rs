//! Principals' keys, and the client directories that hold them.

use crate::connection::values::hex_32;
use crate::exit::{self, Usage};
use splitbft_client::principals::PublicKey;
use splitbft_client::{Config, Error};
use splitbft_wire::Digest;
use splitbft_wire::crypto::SigningKey;
use std::path::{Path, PathBuf};
use std::{fs, io};

/// Where a principal's key comes from.
#[derive(clap::Args)]
#[group(id = "source", required = true)]
pub struct Source {
    /// Make a key, and a client directory here that is ready for --cluster
    #[arg(long, value_name = "DIR")]
    pub dir: Option<PathBuf>,
    /// Use this Ed25519 public key, as `principal keygen` prints it
    #[arg(long, value_name = "HEX", value_parser = hex_32)]
    key: Option<PublicKey>,
    /// Have no key: only a delegate can act as this principal
    #[arg(long)]
    no_key: bool,
}

impl Source {
    /// Hands the key to `register`. A new one is on disk first, so that none that works is lost.
    pub async fn register(
        &self,
        cluster: Config,
        register: impl AsyncFnOnce(Option<PublicKey>) -> Result<(), Error>,
    ) -> anyhow::Result<Option<PublicKey>> {
        let Some(directory) = &self.dir else {
            register(self.key).await?;
            return Ok(self.key);
        };
        let existed = directory.exists();
        let key = generate(directory, cluster.cluster_id, cluster.endpoints)?;
        let Err(error) = register(Some(key)).await else { return Ok(Some(key)) };
        if matches!(error, Error::OutcomeUnknown(_)) || discard(directory, existed).is_err() {
            exit::note(format_args!(
                "kept {directory:?}. If `principal list` lacks its key, try again with --key {}",
                hex::encode(key)
            ));
        }
        Err(error.into())
    }
}

/// Writes a client directory with a fresh key.
pub fn generate(
    directory: &Path,
    cluster_id: Digest,
    endpoints: Vec<String>,
) -> anyhow::Result<PublicKey> {
    if fs::read_dir(directory).is_ok_and(|mut entries| entries.next().is_some()) {
        return Err(Usage(format!("{directory:?} is not empty; name a new directory")).into());
    }
    let seed = rand::random();
    Config::new(cluster_id, endpoints, seed).save(directory)?;
    Ok(SigningKey::from_seed(&seed).public())
}

/// Undoes [`generate`], which found the directory empty or missing.
fn discard(directory: &Path, existed: bool) -> io::Result<()> {
    fs::read_dir(directory)?.try_for_each(|entry| fs::remove_file(entry?.path()))?;
    if existed { Ok(()) } else { fs::remove_dir(directory) }
}
