//! `splitbft dev`: a whole cluster on loopback, with this process as its owner.

mod directory;
mod gateway;
mod layout;
mod log;
mod replicas;
mod start;
mod survey;
mod tend;

pub use directory::Directory;
pub use gateway::stored_url as gateway_url;
pub use replicas::{Replicas, addresses};
pub use start::restore_file;

use crate::connection::DEFAULT_CLUSTER;
use crate::status::NO_PROTECTION;
use crate::{exit, logging, signals};
use splitbft_gateway::Url;
use splitbft_owner::Owner;
use splitbft_wire::limits::{MAX_REPLICAS, MIN_REPLICAS};
use std::convert::Infallible;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

const DEFAULT_REPLICAS: u16 = 4;
const DEFAULT_PORT: u16 = 7400;

#[derive(clap::Args)]
#[command(after_help = "\
A directory that holds a cluster is resumed, on the same ports, by an unattended recovery. That is \
the weaker mode: nobody checks what the disks hold. While it runs, `dev` admits restarted keeps \
and replicas, but leaves a killed replica down.

Examples:
  splitbft dev
  splitbft dev --dir /tmp/five --replicas 5 --port 0 --quota 64MiB
  splitbft dev --dir /tmp/mixed --backend enarx --backend 0:wasmtime
  splitbft dev --dir /tmp/mine --module all:execution=rust --module 2:preparation=mine.wasm")]
pub struct Options {
    /// A new or empty directory, or one that holds a cluster to resume
    #[arg(long, env = "SPLITBFT_CLUSTER", value_name = "DIR", default_value = DEFAULT_CLUSTER)]
    dir: PathBuf,
    /// How many replicas, from 4 to 16. Four tolerate one fault, and seven two [default: 4]
    #[arg(long, value_name = "N")]
    #[arg(value_parser = clap::value_parser!(u16).range(MIN_REPLICAS as i64..=MAX_REPLICAS as i64))]
    replicas: Option<u16>,
    /// Replica I listens on this port plus I. 0 picks free ports [default: 7400]
    #[arg(long)]
    port: Option<u16>,
    /// The gateway's port. 0 picks a free one [default: --port plus 16, or the one it had]
    #[arg(long, value_name = "PORT")]
    gateway_port: Option<u16>,
    /// Start no gateway, which would let every user of this machine read and write the store
    #[arg(long, conflicts_with = "gateway_port")]
    no_gateway: bool,
    /// What applications may store, from 4MiB to 1GiB [default: 1GiB]
    #[arg(long, value_name = "SIZE", value_parser = splitbft_owner::parse_quota)]
    quota: Option<u64>,
    #[command(flatten)]
    layout: layout::Options,
    #[command(flatten)]
    logging: logging::Options,
}

pub async fn run(options: Options, json: bool) -> anyhow::Result<ExitCode> {
    let stop = signals::stop_requested()?;
    let mut directory = Directory::open(&options.dir).await?;
    options.logging.start();
    let mut replicas = Replicas::logging_as(options.logging);
    let result = tokio::select! {
        biased;
        () = stop => Ok(ExitCode::SUCCESS),
        Err(error) = supervise(&options, &mut directory, &mut replicas, json) => Err(error),
    };
    // The replicas go first: an unfinished directory is emptied when it drops.
    replicas.stop().await;
    result
}

async fn supervise(
    options: &Options,
    directory: &mut Directory,
    replicas: &mut Replicas,
    json: bool,
) -> anyhow::Result<Infallible> {
    let listener = gateway::listen(options, directory).await?;
    let owner = if directory.is_new() {
        start::found(options, directory, replicas).await?
    } else {
        start::resume(options, directory, replicas).await?
    };
    let own = replicas.among(owner.policy()?.replicas);
    let ready = async {
        survey::await_service(&own, owner.chain()?.last().roster().rules().quorum).await;
        announce(directory.root(), &owner, gateway::start(listener, directory)?, json)
    };
    tokio::try_join!(ready, tend::tend(directory, replicas)).map(|((), never)| never)
}

fn announce(root: &Path, owner: &Owner, gateway: Option<Url>, json: bool) -> anyhow::Result<()> {
    let first_command =
        exit::command_line(&["put", "greeting", "hello", "--cluster", &root.to_string_lossy()]);
    let (cluster_id, endpoints) = (hex::encode(owner.chain()?.cluster_id()), endpoints(owner)?);
    if json {
        exit::print(serde_json::json!({
            "ready": true,
            "cluster_id": cluster_id,
            "directory": root.to_string_lossy(),
            "endpoints": endpoints,
            "gateway": gateway,
            "protection": "none",
            "try": first_command,
        }))?;
    } else {
        let (count, endpoints) = (endpoints.len(), endpoints.join(" "));
        let gateway = gateway.map_or_else(String::new, |url| {
            format!(
                "Gateway for HTTP and etcd, open to every user of this machine: {url}\n\
                 Console: {url}/ui\n"
            )
        });
        exit::print(format_args!(
            "ready: {count} replicas of cluster {cluster_id} on {endpoints}\n\
             {gateway}Try this in another terminal:\n  {first_command}"
        ))?;
    }
    exit::note(format_args!("{NO_PROTECTION}\nCtrl-C stops the cluster."));
    Ok(())
}

fn endpoints(owner: &Owner) -> anyhow::Result<Vec<String>> {
    Ok(owner.policy()?.replicas.into_iter().map(|replica| replica.address).collect())
}
