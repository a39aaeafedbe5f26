//! `init`: found a cluster.

use super::{Location, builtin_modules, note_public_file, print_cluster, reporter};
use crate::exit::{self, Usage};
use anyhow::Context;
use splitbft_client::Config;
use splitbft_owner::{ClusterFile, Error};
use std::fs;
use std::path::PathBuf;

const EXAMPLE: &str = "\
Example:
  splitbft init cluster.toml --owner alice

cluster.toml, with one [[owner]] for each owner and 4 to 16 [[replica]] tables. It takes five \
replicas to survive the loss of a whole language:
  version = 1
  threshold = 1
  accept_unprotected = true
  mix = \"diverse\"              # or rust, c, assemblyscript
  [[owner]]
  name = \"alice\"
  key = \"owner1:…\"             # from `splitbft owner new alice`
  [[replica]]
  address = \"10.0.0.1:7400\"    # where a `splitbft node` waits";

const FIVE_REPLICAS: &str = "On four replicas one language holds two seats, so a bug in it can \
give wrong answers. Five diverse replicas survive that: add one with `splitbft admit 4 --add`.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLE)]
pub struct Options {
    /// The cluster's owners and replicas
    #[arg(default_value = ClusterFile::NAME)]
    file: PathBuf,
    /// Where to make a client directory with root's key [default: client/ beside the file]
    #[arg(long, value_name = "DIR")]
    client: Option<PathBuf>,
    #[command(flatten)]
    location: Location,
}

pub async fn run(options: Options, json: bool) -> anyhow::Result<()> {
    let file = ClusterFile::read(&options.file)?;
    let mut owner = options.location.open()?;
    let client = options.client.unwrap_or_else(|| options.file.with_file_name("client"));
    // With a chain, the directory may be from an earlier try.
    if owner.chain().is_err() && fs::read_dir(&client).is_ok_and(|mut all| all.next().is_some()) {
        let cause = format!("{} is not empty; name a new one with --client", client.display());
        return Err(Usage(cause).into());
    }

    let root = match owner.found(&file, &builtin_modules(), &reporter()).await {
        Err(Error::NotOwner) => {
            let (file, key) = (options.file.display(), owner.public_key());
            return Err(Usage(format!("{file} must list this owner, whose key is {key}")).into());
        }
        founded => founded?,
    };
    let cluster_id = owner.chain()?.cluster_id();
    let stored = |config: Config| (config.cluster_id, config.principal_seed) == (cluster_id, root);
    if !Config::load(&client).is_ok_and(stored) {
        let endpoints = file.replicas.into_iter().map(|replica| replica.address).collect();
        Config::new(cluster_id, endpoints, root).save(&client).context(
            "the cluster runs; to get root's key, run `init` again with another --client",
        )?;
    }
    owner.finish_founding()?;

    exit::note(format_args!("{} is a client directory with root's key.", client.display()));
    if owner.chain()?.last().roster().members.len() < 5 {
        exit::note(FIVE_REPLICAS);
    }
    note_public_file(&owner)?;
    print_cluster(&owner, &format!("founded cluster {}", hex::encode(cluster_id)), json)
}
