//! `init`: found a cluster.

use super::{Location, builtin_modules, note_public_file, print_cluster, reporter};
use crate::exit::{self, Usage};
use anyhow::Context;
use splitbft_client::Config;
use splitbft_owner::{ClusterFile, Owner};
use std::fs;
use std::path::{Path, PathBuf};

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
    let founding = Founding::new(&file, &options.file, options.client.as_deref());
    founding.check(&owner)?;
    founding.run(&mut owner, json).await
}

pub struct Founding<'a> {
    file: &'a ClusterFile,
    path: &'a Path,
    client: PathBuf,
}

impl<'a> Founding<'a> {
    /// `file` was read from `path`.
    pub fn new(file: &'a ClusterFile, path: &'a Path, client: Option<&Path>) -> Self {
        let client = client.map_or_else(|| path.with_file_name("client"), Path::to_owned);
        Self { file, path, client }
    }

    /// What can be refused without asking a node.
    pub fn check(&self, owner: &Owner) -> Result<(), Usage> {
        let (client, key) = (&self.client, owner.public_key());
        // With a chain, the directory may be from an earlier try.
        if owner.chain().is_err() && fs::read_dir(client).is_ok_and(|mut all| all.next().is_some())
        {
            let client = client.display();
            return Err(Usage(format!("{client} is not empty; name a new one with --client")));
        }
        if self.file.owners.iter().all(|listed| listed.key != key) {
            let file = self.path.display();
            return Err(Usage(format!("{file} must list this owner, whose key is {key}")));
        }
        Ok(())
    }

    pub async fn run(&self, owner: &mut Owner, json: bool) -> anyhow::Result<()> {
        let Self { file, client, .. } = self;
        let root = owner.found(file, &builtin_modules(), &reporter()).await?;
        let cluster_id = owner.chain()?.cluster_id();
        let stored =
            |config: Config| (config.cluster_id, config.principal_seed) == (cluster_id, root);
        if !Config::load(client).is_ok_and(stored) {
            let endpoints = file.replicas.iter().map(|replica| replica.address.clone()).collect();
            Config::new(cluster_id, endpoints, root).save(client).context(
                "the cluster runs; to get root's key, run `init` again with another --client",
            )?;
        }
        owner.finish_founding()?;

        exit::note(format_args!("{} is a client directory with root's key.", client.display()));
        if owner.chain()?.last().roster().members.len() < 5 {
            exit::note(FIVE_REPLICAS);
        }
        note_public_file(owner)?;
        print_cluster(owner, &format!("founded cluster {}", hex::encode(cluster_id)), json)
    }
}
