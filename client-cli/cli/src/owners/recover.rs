//! `recover`: restart a cluster from its disks.

use super::proposals::{self, Stage};
use super::{Location, Modules, Rules, print_cluster, reporter};
use splitbft_owner::Recovery;
use std::path::PathBuf;

const EXAMPLE: &str = "\
First restart every node that can run.

Examples:
  splitbft recover --owner alice                 # where one owner is enough
  splitbft recover --owner alice --propose recovery.proposal
  splitbft recover --owner bob --sign recovery.proposal
  splitbft recover --owner alice --apply recovery.proposal";

#[derive(clap::Args)]
#[command(after_help = EXAMPLE)]
#[command(group = clap::ArgGroup::new("change").args(["allow", "allow_builtin", "attestation", "above", "accept_empty"]).multiple(true))]
pub struct Options {
    /// Take this replica as down, because it stalls or lies. A quorum of others must answer
    #[arg(long, value_name = "REPLICA", conflicts_with = "apply")]
    without: Vec<u16>,
    #[command(flatten)]
    modules: Modules,
    #[command(flatten)]
    rules: Rules,
    /// Number this recovery above N, when a signer has already spent N
    #[arg(long, value_name = "N")]
    above: Option<u32>,
    /// Go on although no disk holds a write
    #[arg(long)]
    accept_empty: bool,
    /// For a restore's proposal: where to make this owner's directory for the new cluster
    #[arg(long, value_name = "DIR", requires = "apply")]
    into: Option<PathBuf>,
    #[command(flatten)]
    location: Location,
    #[command(flatten)]
    stage: Stage,
}

pub async fn run(options: Options, json: bool) -> anyhow::Result<()> {
    let Options { without, modules, rules, above, accept_empty, into, location, stage } = options;
    let mut owner = location.open()?;
    if stage.has_proposal() {
        return stage.run(owner, "recover", &without, into.as_deref(), json).await;
    }
    let (allow, above) = (modules.read()?, above.unwrap_or(0));
    stage.check(&mut owner, "recover").await?;
    let recovery = Recovery { without, allow, attestation: rules.read()?, above, accept_empty };
    let Some(proposal) = owner.propose_recovery(&recovery, &reporter()).await? else {
        return print_cluster(&owner, "recovered", json);
    };
    if let Some(path) = &stage.propose {
        return proposals::write(&owner, &proposal, path, json);
    }
    proposals::confirm(&owner.explain(&proposal)?, "Recover?")?;
    owner.apply(&proposal, &reporter()).await?;
    proposals::print_applied(&owner, &proposal, json)
}
