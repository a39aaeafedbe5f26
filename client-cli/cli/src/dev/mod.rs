//! `splitbft dev`: a whole cluster on loopback, with this process as its owner.

mod directory;
mod genesis;
mod replicas;

use crate::connection::DEFAULT_CLUSTER;
use crate::exit::{self, Usage};
use crate::node::handover::{Announcement, Handover};
use crate::signals;
use crate::status::NO_PROTECTION;
use anyhow::{Context, bail};
use directory::Directory;
use replicas::Replicas;
use splitbft_client::{Client, Config, Error};
use splitbft_kv::api::{APPLICATION, Request, Txn};
use splitbft_wire::limits::{MAX_REPLICAS, MIN_REPLICAS};
use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::pin::{Pin, pin};
use std::process::ExitCode;
use std::time::Duration;

/// Sixteen replicas compile 48 modules, perhaps on a busy laptop.
const START_LIMIT: Duration = Duration::from_secs(120);

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  splitbft dev
  splitbft dev --dir /tmp/five --replicas 5 --port 0")]
pub struct Options {
    /// A new or empty directory for the cluster's files
    #[arg(long, env = "SPLITBFT_CLUSTER", value_name = "DIR", default_value = DEFAULT_CLUSTER)]
    dir: PathBuf,
    /// How many replicas, from 4 to 16. Four tolerate one fault, and seven tolerate two
    #[arg(long, value_name = "N", default_value_t = 4)]
    #[arg(value_parser = clap::value_parser!(u16).range(MIN_REPLICAS as i64..=MAX_REPLICAS as i64))]
    replicas: u16,
    /// Replica I listens on this port plus I. 0 picks free ports
    #[arg(long, default_value_t = 7400)]
    port: u16,
    /// The language of the compartments
    #[arg(long, default_value = "rust", value_parser = ["rust"])]
    mix: String,
    /// What runs the keeps
    #[arg(long, default_value = "wasmtime", value_parser = ["wasmtime"])]
    backend: String,
}

pub async fn run(options: Options, json: bool) -> anyhow::Result<ExitCode> {
    let addresses = addresses(&options)?;
    let stop = pin!(signals::stop_requested()?);
    let mut directory = Directory::claim(&options.dir, addresses.len())?;
    let mut replicas = Replicas::default();
    let result = supervise(&addresses, &mut directory, &mut replicas, stop, json).await;
    // The replicas go first: a directory that was not kept is removed when it drops.
    replicas.stop().await;
    result.map(|()| ExitCode::SUCCESS)
}

fn addresses(options: &Options) -> Result<Vec<SocketAddr>, Usage> {
    let Options { port: first, replicas, .. } = *options;
    let port = |index| if first == 0 { Some(0) } else { first.checked_add(index) };
    let addresses = (0..replicas).map(|index| Some((Ipv4Addr::LOCALHOST, port(index)?).into()));
    addresses.collect::<Option<_>>().ok_or_else(|| {
        Usage(format!("--port {first} leaves no room for {replicas} replicas: ports end at 65535"))
    })
}

async fn supervise(
    addresses: &[SocketAddr],
    directory: &mut Directory,
    replicas: &mut Replicas,
    mut stop: Pin<&mut impl Future<Output = ()>>,
    json: bool,
) -> anyhow::Result<()> {
    let count = addresses.len();
    exit::note(format_args!("starting {count} replicas in {}", directory.root().display()));
    for (index, address) in addresses.iter().enumerate() {
        replicas.start(&directory.replica(index), *address)?;
    }
    let config = tokio::select! {
        biased;
        () = &mut stop => return Ok(()),
        ended = replicas.next_to_end() => {
            bail!("replica {} did not start: {}", ended.index, ended.last_words())
        }
        started = tokio::time::timeout(START_LIMIT, start(directory, count)) => {
            started.ok().with_context(|| format!("the cluster did not start in {START_LIMIT:?}"))??
        }
    };
    directory.keep();
    announce(directory.root(), &config, json)?;

    loop {
        tokio::select! {
            biased;
            () = &mut stop => return Ok(()),
            ended = replicas.next_to_end() => exit::note(format_args!(
                "replica {} ended ({}) and stays down; {} of {count} still run. Its log is {}",
                ended.index,
                ended.how,
                replicas.running(),
                ended.log.display()
            )),
        }
    }
}

/// Seats the replicas, and returns once they have ordered an operation and all of them answer.
async fn start(directory: &Directory, count: usize) -> anyhow::Result<Config> {
    let mut announcements = Vec::new();
    for index in 0..count {
        announcements.push(Announcement::wait_for(&directory.replica(index)).await?);
    }
    let config = genesis::found(directory, &announcements)?;

    let patient = Config { timeout: START_LIMIT, ..config.clone() };
    probe(&Client::connect(&patient).await?).await.context("the new cluster does not work")?;
    while splitbft_client::status(&patient).await?.replicas.iter().any(|one| one.answer.is_err()) {
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    Ok(config)
}

/// An ordered operation that writes no key, so the store's revision stays at 1.
async fn probe(client: &Client) -> Result<(), Error> {
    let nothing = Request::Txn(Txn::default());
    client.execute(APPLICATION, nothing.encode()).await.map(drop)
}

fn announce(root: &Path, config: &Config, json: bool) -> anyhow::Result<()> {
    let (program, root) = (std::env::current_exe()?, root.to_string_lossy());
    let words = [&program.to_string_lossy(), "put", "greeting", "hello", "--cluster", &root];
    let first_command = shlex::try_join(words)?;
    let (cluster_id, endpoints) = (hex::encode(config.cluster_id), &config.endpoints);
    if json {
        exit::print(serde_json::json!({
            "ready": true,
            "cluster_id": cluster_id,
            "directory": root,
            "endpoints": endpoints,
            "gateway": null,
            "protection": "none",
            "try": first_command,
        }))?;
    } else {
        let (count, endpoints) = (endpoints.len(), endpoints.join(" "));
        exit::print(format_args!(
            "ready: {count} replicas of cluster {cluster_id} on {endpoints}\n\
             Try this in another terminal:\n  {first_command}"
        ))?;
    }
    exit::note(format_args!("{NO_PROTECTION}\nCtrl-C stops the cluster."));
    Ok(())
}
