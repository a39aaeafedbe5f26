//! `splitbft deploy`: from a `cluster.toml` to a running cluster (`docs/deploy.md`).

mod kubernetes;
mod manifests;
mod placement;
mod plan;
mod program;
mod rollout;
mod ssh;
mod unit;

use crate::exit::{self, Usage};
use crate::owners::{self, Location};
use kubernetes::Kubernetes;
use placement::Placement;
use plan::Plan;
use splitbft_owner::ClusterFile;
use ssh::Ssh;
use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::process::ExitCode;

#[derive(clap::Args)]
#[command(after_help = "\
It installs this very binary, or with --image runs that image, and founds or upgrades the cluster. \
It shows its plan first, and is safe to run again. No key leaves this machine.

Examples:
  splitbft deploy cluster.toml --owner alice            # over ssh, with systemd
  splitbft deploy --owner alice --image splitbft:1      # on Kubernetes, with kubectl
  splitbft deploy --image splitbft:1 --manifests        # only print the manifests

--timeout is the longest wait without progress, 60 seconds by default.")]
#[group(skip)]
pub struct Options {
    /// The cluster's owners and replicas
    #[arg(default_value = ClusterFile::NAME)]
    file: PathBuf,
    /// Show the plan, and change nothing
    #[arg(long, conflicts_with = "yes")]
    plan: bool,
    /// Carry the plan out without asking
    #[arg(long, short)]
    yes: bool,
    /// ssh's settings, in place of ~/.ssh/config
    #[arg(long, value_name = "FILE", conflicts_with = "image")]
    ssh_config: Option<PathBuf>,
    /// Deploy to Kubernetes, from this image of the same release
    #[arg(long)]
    image: Option<String>,
    /// The Kubernetes namespace, which holds one cluster
    #[arg(long, default_value = "splitbft", requires = "image")]
    namespace: String,
    /// Print the Kubernetes manifests, and change nothing
    #[arg(long, requires = "image", conflicts_with_all = ["plan", "yes"])]
    manifests: bool,
    /// For a new cluster: where to make a client directory [default: client/ beside the file]
    #[arg(long, value_name = "DIR")]
    client: Option<PathBuf>,
    #[command(flatten)]
    location: Location,
}

/// What a host has, against what it should.
#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Missing,
    /// It runs, but not as it should.
    Outdated,
    Stopped,
    Current,
}

/// Where replicas run.
trait Target {
    async fn state(&self, placement: &Placement) -> anyhow::Result<State>;
    /// Does all that can be done while the replica serves.
    async fn prepare(&self, placement: &Placement) -> anyhow::Result<()>;
    /// Starts it, or starts it again.
    async fn start(&self, placement: &Placement) -> anyhow::Result<()>;
}

pub async fn run(options: Options, json: bool) -> anyhow::Result<ExitCode> {
    let file = ClusterFile::read(&options.file)?;
    let placements = file.replicas.iter().map(|replica| Placement::new(&file, replica));
    let placements = placements.collect::<Result<Vec<_>, _>>()?;
    match &options.image {
        Some(image) => {
            let target = Kubernetes::new(&options.namespace, image, &placements)?;
            match options.manifests {
                true => exit::print(format_args!("{:#}", target.manifests(&placements)))?,
                false => deploy(&target, &options, &file, &placements, json).await?,
            }
        }
        None => {
            let target = Ssh::new(options.ssh_config.as_deref(), &placements)?;
            deploy(&target, &options, &file, &placements, json).await?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

async fn deploy(
    target: &impl Target,
    options: &Options,
    file: &ClusterFile,
    placements: &[Placement],
    json: bool,
) -> anyhow::Result<()> {
    let mut owner = options.location.open()?;
    let founding = owners::Founding::new(file, &options.file, options.client.as_deref());
    if !owner.is_founded() {
        founding.check(&owner)?;
    }
    let plan = Plan::make(target, &mut owner, file, placements).await?;
    let lines = plan.lines();
    if options.plan {
        let text = if lines.is_empty() { "Nothing to do.".into() } else { lines.join("\n") };
        let plan = serde_json::json!({ "plan": lines }).to_string();
        return Ok(exit::print(if json { plan } else { text })?);
    }
    if lines.is_empty() {
        return owners::print_cluster(&owner, "already so", json);
    }
    exit::note(lines.join("\n"));
    if !options.yes {
        if !io::stdin().is_terminal() {
            return Err(
                Usage("nothing was changed; add --yes to carry this plan out".into()).into()
            );
        }
        owners::ask("Carry this out?")?;
    }
    rollout::prepare(target, &plan).await?;
    if plan.founds {
        rollout::start_all(target, &owner, &plan).await?;
        return founding.run(&mut owner, json).await;
    }
    rollout::upgrade(target, &mut owner, &plan).await?;
    owners::print_cluster(&owner, "deployed", json)
}
