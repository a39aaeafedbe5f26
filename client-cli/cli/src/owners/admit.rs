//! `admit`: change the roster of a cluster that has a quorum.

use super::proposals::{self, Stage};
use super::{Location, Modules, Rules, print_cluster, reporter};
use crate::connection::values::{endpoint, hex_32};
use crate::exit::{self, Usage};
use crate::signals;
use crate::status::SHORT;
use serde_json::json;
use splitbft_evidence::Backend;
use splitbft_owner::{Change, Event, NamedOwner, Owner, Seating};
use splitbft_wire::crypto::VerifyingKey;
use splitbft_wire::{Digest, PublicKey};
use std::collections::BTreeSet;

const EXAMPLE: &str = "\
Examples:
  splitbft admit 2                               # replica 2 has restarted
  splitbft admit 4 --add 10.0.0.5:7400
  splitbft admit --watch --owner alice           # each owner runs one
  splitbft admit --remove 1 --owner alice --propose remove.proposal
  splitbft admit --sign remove.proposal --owner bob
  splitbft admit --apply remove.proposal --owner alice";

const CHANGES: [&str; 10] = [
    "attestation",
    "replica",
    "remove",
    "add_owner",
    "remove_owner",
    "threshold",
    "allow",
    "allow_builtin",
    "retire",
    "root_key",
];

#[derive(clap::Args)]
#[command(after_help = EXAMPLE, group = clap::ArgGroup::new("change").args(CHANGES).multiple(true))]
pub struct Options {
    /// The id of the replica to seat
    replica: Option<u16>,
    /// Add that replica to the cluster, at this address
    #[arg(long, value_name = "HOST:PORT", value_parser = endpoint, requires = "replica")]
    add: Option<String>,
    /// Give that replica's seats to the node at this address
    #[arg(long, value_name = "HOST:PORT", requires = "replica", conflicts_with = "add")]
    #[arg(value_parser = endpoint)]
    move_to: Option<String>,
    /// What runs that replica's keeps from now on [default: what does now]
    #[arg(long, requires = "replica")]
    backend: Option<Backend>,
    #[command(flatten)]
    rules: Rules,
    /// Remove this replica
    #[arg(long, value_name = "REPLICA")]
    remove: Option<u16>,
    /// Add an owner. The secret is dealt anew, but not rotated
    #[arg(long, value_name = "NAME=KEY", value_parser = named_owner)]
    add_owner: Vec<NamedOwner>,
    /// Remove an owner. Its old share still counts together with other old ones
    #[arg(long, value_name = "NAME")]
    remove_owner: Vec<String>,
    /// How many owners must sign from now on
    #[arg(long, value_name = "K")]
    threshold: Option<u8>,
    #[command(flatten)]
    modules: Modules,
    /// Stop allowing the module with this SHA-256, or with the start of it that `status` shows
    #[arg(long, value_name = "HEX")]
    retire: Vec<String>,
    /// Make the principal `root` anew, with this public key
    #[arg(long, value_name = "HEX", value_parser = public_key)]
    root_key: Option<PublicKey>,
    /// Approve restarted replicas unattended, until Ctrl-C
    #[arg(long, conflicts_with_all = ["change", "stage"])]
    watch: bool,
    #[command(flatten)]
    location: Location,
    #[command(flatten)]
    stage: Stage,
}

fn named_owner(text: &str) -> anyhow::Result<NamedOwner> {
    let (name, key) = text.rsplit_once('=').ok_or(Usage("write a name, =, and a key".into()))?;
    Ok(NamedOwner { name: name.trim().into(), key: key.parse()? })
}

fn public_key(text: &str) -> Result<PublicKey, String> {
    let key = hex_32(text)?;
    let wrong = "it is no Ed25519 public key; `splitbft principal keygen` prints one";
    VerifyingKey::import(&key).map(|_| key).ok_or_else(|| wrong.into())
}

impl Options {
    fn module_named(&self, hash: &str) -> anyhow::Result<Digest> {
        if let Ok(whole) = hex_32(hash) {
            return Ok(whole);
        }
        let start = hash.trim().to_ascii_lowercase();
        let allowed = self.location.open()?.policy()?.implementations;
        let hashes = allowed.iter().map(|module| module.measurement);
        let found = hashes.filter(|it| start.len() >= SHORT && hex::encode(it).starts_with(&start));
        match Vec::from_iter(BTreeSet::from_iter(found))[..] {
            [one] => Ok(one),
            _ => Err(Usage(format!(
                "--retire {hash:?} names no one allowed module; give at least the {SHORT} digits \
                 that `splitbft status` shows"
            ))
            .into()),
        }
    }

    fn change(&self) -> anyhow::Result<Change> {
        let seat = self.replica.map(|id| match (self.add.clone(), self.move_to.clone()) {
            (Some(address), _) => Seating::Added(id, address),
            (_, Some(address)) => Seating::Moved(id, address),
            _ => Seating::Restarted(id),
        });
        let change = Change {
            seat,
            backend: self.backend,
            modules: None,
            attestation: self.rules.read()?,
            remove: self.remove,
            add_owners: self.add_owner.clone(),
            remove_owners: self.remove_owner.clone(),
            threshold: self.threshold,
            allow: self.modules.read()?,
            retire: self
                .retire
                .iter()
                .map(|hash| self.module_named(hash))
                .collect::<Result<_, _>>()?,
            root_principal: self.root_key,
        };
        if change == Change::default() {
            let cause = "name a replica to seat, a change, or --watch; `admit --help` lists them";
            return Err(Usage(cause.into()).into());
        }
        Ok(change)
    }
}

pub async fn run(options: Options, json: bool) -> anyhow::Result<()> {
    if options.watch {
        return watch(options.location.open()?, json).await;
    }
    if options.stage.has_proposal() {
        return options.stage.run(options.location.open()?, "admit", &[], None, json).await;
    }
    let change = options.change()?;
    let mut owner = options.location.open()?;
    options.stage.check(&mut owner, "admit").await?;
    let proposal = match &options.stage.propose {
        Some(_) => owner.propose(&change, &reporter()).await?,
        None => owner.admit(&change, &reporter()).await?,
    };
    match (proposal, &options.stage.propose) {
        (None, _) => print_cluster(&owner, "already so", json),
        (Some(proposal), Some(path)) => proposals::write(&owner, &proposal, path, json),
        (Some(proposal), None) => proposals::print_applied(&owner, &proposal, json),
    }
}

async fn watch(mut owner: Owner, json: bool) -> anyhow::Result<()> {
    let stop = signals::stop_requested()?;
    let cluster_id = hex::encode(owner.chain()?.cluster_id());
    exit::note(format_args!("watching cluster {cluster_id}"));
    // A closed stdout is no reason to stop admitting.
    let report = |event: Event| match event {
        Event::Seated { replica, epoch } if json => {
            let _ = exit::print(json!({"admitted": replica, "epoch": epoch}));
        }
        Event::Seated { .. } => drop(exit::print(event)),
        event => exit::note(event),
    };
    tokio::select! {
        () = stop => Ok(()),
        Err(error) = owner.watch(&report) => Err(error.into()),
    }
}
