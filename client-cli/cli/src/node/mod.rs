//! `splitbft node`: one replica, in the foreground.

pub mod handover;
pub mod settings;

use crate::{exit, keep, signals};
use anyhow::{Context, bail, ensure};
use handover::{Announcement, Genesis, Handover};
use settings::Settings;
use splitbft_channels::Trust;
use splitbft_host::Node;
use splitbft_wire::roster::Compartment;
use std::convert::Infallible;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

#[derive(clap::Args)]
#[command(after_help = "\
The replica starts three keeps, publishes their evidence in its directory, and serves once the \
owners have put genesis.json there. `splitbft dev` does all of this for a whole cluster.

Example:
  mkdir replica-0
  printf 'version = 1\\nlisten = \"127.0.0.1:7400\"\\n' > replica-0/node.toml
  splitbft node --dir replica-0")]
pub struct Options {
    /// The replica's directory, which holds node.toml
    #[arg(long, value_name = "DIR")]
    dir: PathBuf,
    /// Die with the parent process, which has this id
    #[arg(long, hide = true, value_name = "PID")]
    parent: Option<u32>,
}

pub async fn run(options: Options, json: bool) -> anyhow::Result<ExitCode> {
    if let Some(parent) = options.parent {
        signals::die_with_parent()?;
        ensure!(std::os::unix::process::parent_id() == parent, "process {parent} has ended");
    }
    let stop = signals::stop_requested()?;
    tracing_subscriber::fmt().with_writer(std::io::stderr).with_target(false).init();
    // Ctrl-C reaches the keeps too. Their ending then is no failure.
    tokio::select! {
        biased;
        () = stop => Ok(ExitCode::SUCCESS),
        Err(error) = serve(&options.dir, json) => Err(error),
    }
}

async fn serve(directory: &Path, json: bool) -> anyhow::Result<Infallible> {
    let settings = Settings::read(directory)?;
    if Announcement::path(directory).exists() {
        bail!(
            "{} has been used: a replica's keys end with its keeps, so it cannot start twice. \
             Nothing was changed. Start a new cluster with `splitbft dev --dir NEW`",
            directory.display()
        );
    }
    let [preparation, confirmation, execution] = Compartment::ALL
        .map(|compartment| keep::command(compartment, settings.modules.get(compartment)));
    let keeps = [preparation?, confirmation?, execution?];
    let node = Node::boot(directory, settings.listen, keeps).await?;

    let (address, evidence) = (node.address(), node.evidence());
    Announcement { address, evidence }.publish(directory)?;
    let genesis_file = Genesis::path(directory);
    tracing::info!("listening on {address}, and waiting for {}", genesis_file.display());

    let Genesis { roster, policy, wrap, peers } = Genesis::wait_for(directory).await?;
    let unusable = || format!("cannot use {}", genesis_file.display());
    let trust = Trust::new(roster, policy.into_bytes()).with_context(unusable)?;
    let Some(seat) = trust.roster().seat_of(Compartment::Execution, &evidence[2].hello.key) else {
        bail!("{}: its roster was made for other keeps", unusable());
    };

    let cluster_id = hex::encode(trust.roster().hash());
    exit::print(if json {
        serde_json::json!({"id": seat, "cluster_id": cluster_id, "address": address}).to_string()
    } else {
        format!("replica {seat} of cluster {cluster_id} on {address}")
    })?;
    Ok(node.serve(trust, wrap, peers).await?)
}
