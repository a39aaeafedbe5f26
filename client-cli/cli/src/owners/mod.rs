//! The owners' commands: `owner`, `init`, `admit` and `recover`.

mod admit;
mod init;
mod owner;
mod proposals;
mod recover;

pub use init::Founding;
pub use proposals::ask;

use crate::progress::Progress;
use crate::{connection, exit};
use serde_json::json;
use splitbft_evidence::{Attestation, Implementation, Language};
use splitbft_owner::{ClusterFile, Event, Owner};
use splitbft_wire::crypto::sha256;
use splitbft_wire::roster::Compartment;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Make an owner's key, show it, or join it to a cluster
    Owner(owner::Options),
    /// Found a cluster on waiting nodes, from a cluster.toml
    Init(init::Options),
    /// Seat a restarted replica, or change the replicas, owners or modules
    Admit(Box<admit::Options>),
    /// Restart a cluster from its disks, after too many keeps were lost
    Recover(recover::Options),
}

pub async fn run(command: Command, json: bool) -> anyhow::Result<ExitCode> {
    match command {
        Command::Owner(options) => owner::run(options, json)?,
        Command::Init(options) => init::run(options, json).await?,
        Command::Admit(options) => admit::run(*options, json).await?,
        Command::Recover(options) => recover::run(options, json).await?,
    }
    Ok(ExitCode::SUCCESS)
}

/// The options by which a command finds its owner's directory.
#[derive(Clone, Debug, clap::Args)]
#[group(id = "location")]
#[command(mut_args = for_owners)]
pub struct Location {
    /// The owner's directory [default: owner/ in the `dev` directory that --cluster names]
    #[arg(long, global = true, env = "SPLITBFT_OWNER", value_name = "DIR", display_order = 94)]
    owner: Option<PathBuf>,
    /// Where to get SGX collateral: a file, or a PCCS's URL [default: the policy's PCCS]
    #[arg(long, global = true, env = "SPLITBFT_COLLATERAL", value_name = "SOURCE")]
    #[arg(display_order = 94)]
    collateral: Option<String>,
    #[command(flatten)]
    pub connection: connection::Options,
}

fn for_owners(option: clap::Arg) -> clap::Arg {
    match option.get_id().as_str() {
        "timeout" => {
            option.help("The longest wait without progress [default: 60, or 10 to save a backup]")
        }
        _ => connection::hide_request_options(option),
    }
}

impl Location {
    pub fn open(&self) -> anyhow::Result<Owner> {
        self.connection.refuse_request_options()?;
        let directory = self.owner.clone();
        let mut owner =
            Owner::open(directory.unwrap_or_else(|| self.connection.directory().join("owner")))?;
        owner.patience = self.connection.timeout().unwrap_or(owner.patience);
        owner.collateral = self.collateral.clone();
        Ok(owner)
    }
}

/// New rules for evidence.
#[derive(clap::Args)]
#[group(id = "rules")]
pub struct Rules {
    /// Take accept_unprotected, vouch_for_launch and [sgx] from this cluster.toml
    #[arg(long, value_name = "FILE")]
    attestation: Option<PathBuf>,
}

impl Rules {
    pub fn read(&self) -> Result<Option<Attestation>, splitbft_owner::Error> {
        self.attestation.as_deref().map(|path| Ok(ClusterFile::read(path)?.attestation)).transpose()
    }
}

/// Modules to allow.
#[derive(clap::Args)]
#[group(id = "modules")]
struct Modules {
    /// Allow a module, by its SHA-256 or its file, like execution=new.wasm
    #[arg(long, value_name = "COMPARTMENT=MODULE", value_parser = pair, requires = "language")]
    allow: Vec<(String, String)>,
    /// Allow this binary's built-in modules, as after an upgrade
    #[arg(long)]
    allow_builtin: bool,
    /// The language of the modules in --allow. Seats that run it now may run them
    #[arg(long, requires = "allow")]
    language: Option<String>,
}

impl Modules {
    fn read(&self) -> Result<Vec<Implementation>, splitbft_owner::Error> {
        let read = |(compartment, source): &(String, String)| {
            let language = self.language.as_deref().unwrap_or_default();
            splitbft_owner::module(compartment, source, language, Path::new(""))
        };
        let builtin = self.allow_builtin.then(builtin_modules).into_iter().flatten();
        self.allow.iter().map(read).chain(builtin.map(Ok)).collect()
    }
}

/// The modules inside this binary.
pub fn builtin_modules() -> Vec<Implementation> {
    let modules = Language::ALL.into_iter().flat_map(|language| {
        let modules = Compartment::ALL.into_iter().zip(splitbft_modules::compartments(language));
        modules.map(move |(compartment, module)| Implementation {
            compartment,
            language: language.name().into(),
            measurement: sha256(&[module]),
        })
    });
    modules.collect()
}

/// Shows an operation's events on stderr.
pub fn reporter() -> impl Fn(Event) + Sync {
    let progress = Progress::default();
    move |event| match event {
        Event::Progress { what, done, total } => progress.update(&what, done, total),
        event => progress.note(event),
    }
}

/// Prints `outcome`, or with `json` the roster that the cluster now has.
pub fn print_cluster(owner: &Owner, outcome: &str, json: bool) -> anyhow::Result<()> {
    let (chain, policy) = (owner.chain()?, owner.policy()?);
    let (last, roster) = (chain.last(), chain.last().roster());
    if !json {
        let (epoch, replicas) = (roster.epoch, roster.members.len());
        return Ok(exit::print(format_args!("{outcome}: epoch {epoch}, {replicas} replicas"))?);
    }
    Ok(exit::print(json!({
        "cluster_id": hex::encode(chain.cluster_id()),
        "epoch": roster.epoch,
        "recoveries": roster.recoveries,
        "start_height": last.start(),
        "threshold": roster.owner_threshold,
        "owners": policy.owners.iter().map(|owner| &owner.name).collect::<Vec<_>>(),
        "replicas": policy.replicas,
        "modules": policy.implementations,
        "public_file": owner.public_file().to_string_lossy(),
    }))?)
}

/// Tells the user to hand out new shares, if anyone else needs one.
fn note_public_file(owner: &Owner) -> anyhow::Result<()> {
    let roster = owner.chain()?.last().roster();
    if roster.owners != [owner.public_key().signing] {
        let is_restored = roster.kept.is_some() && roster.cluster.is_none();
        let into = if is_restored { " --into NEW" } else { "" };
        exit::note(format_args!(
            "Send {} to each other owner, who runs `splitbft owner join FILE{into}`. It holds no secret \
             in the clear, and without it they cannot recover.",
            owner.public_file().display()
        ));
    }
    Ok(())
}

pub fn pair(text: &str) -> Result<(String, String), String> {
    let (name, value) = text.split_once('=').ok_or("it needs two parts, joined by =")?;
    Ok((name.trim().into(), value.into()))
}
