//! `owner`: an owner's key and directory.

use super::Location;
use crate::connection::values::hex_32;
use crate::exit;
use serde_json::json;
use splitbft_owner::{Owner, Seated};
use splitbft_wire::Digest;
use std::path::PathBuf;

const EXAMPLE: &str = "\
Example:
  splitbft owner new alice                       # prints the key for cluster.toml
  splitbft owner join cluster.pub --owner alice  # after another owner ran `init`";

#[derive(clap::Args)]
#[command(after_help = EXAMPLE)]
pub struct Options {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    location: Location,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Make an owner's directory and key, and print the public key. An existing key is kept
    #[command(after_help = "Example:\n  splitbft owner new alice")]
    New {
        /// Where to keep the key. It is made if it is missing
        #[arg(value_name = "DIR")]
        directory: PathBuf,
    },
    /// Print the public key, and on stderr the cluster that it belongs to
    #[command(after_help = "Example:\n  splitbft owner show --owner alice")]
    Show,
    /// List every admission, and verify again the quotes that were archived. It needs no network
    #[command(after_help = "Example:\n  splitbft owner audit --owner alice")]
    Audit,
    /// Take a cluster's rosters and this owner's share from another owner's cluster.pub
    #[command(after_help = "Example:\n  splitbft owner join cluster.pub --owner bob")]
    Join {
        /// Another owner's cluster.pub
        file: PathBuf,
        /// Refuse a file for any other cluster
        #[arg(long, value_name = "HEX", value_parser = hex_32)]
        cluster_id: Option<Digest>,
        /// Copy the key to a new directory and join there, as after a restore
        #[arg(long, value_name = "DIR")]
        into: Option<PathBuf>,
    },
}

pub fn run(Options { action, location }: Options, json: bool) -> anyhow::Result<()> {
    match action {
        Action::New { directory } => show(&Owner::create(directory)?, json),
        Action::Show => show(&location.open()?, json),
        Action::Audit => audit(&location.open()?, json),
        Action::Join { file, cluster_id, into } => {
            let mut owner = location.open()?;
            if let Some(directory) = into {
                owner = owner.branch(directory)?;
            }
            owner.join(&file, cluster_id)?;
            let outcome = format!("joined cluster {}", hex::encode(owner.chain()?.cluster_id()));
            super::print_cluster(&owner, &outcome, json)
        }
    }
}

fn show(owner: &Owner, json: bool) -> anyhow::Result<()> {
    let (key, has_share) = (owner.public_key().to_string(), owner.has_share());
    let cluster_id = owner.chain().ok().map(|chain| hex::encode(chain.cluster_id()));
    if json {
        let shown = json!({"key": key, "cluster_id": cluster_id, "has_share": has_share});
        return Ok(exit::print(shown)?);
    }
    if let Some(id) = cluster_id {
        let share = if has_share { "a share" } else { "no current share" };
        exit::note(format_args!("in cluster {id}, with {share} of its secret"));
    }
    Ok(exit::print(key)?)
}

fn audit(owner: &Owner, json: bool) -> anyhow::Result<()> {
    let (mut entries, mut lines) = (Vec::new(), Vec::new());
    for Seated { epoch, replica, backend, protection, collateral_time } in
        owner.audit_admissions()?
    {
        let protection = protection.name();
        entries.push(json!({
            "epoch": epoch, "replica": replica, "backend": backend, "protection": protection,
            "collateral_time": collateral_time,
        }));
        let quotes =
            if collateral_time.is_some() { "its quotes verify" } else { "it has no quotes" };
        lines.push(format!(
            "epoch {epoch}: replica {replica} on {backend}, protection {protection}; {quotes}"
        ));
    }
    Ok(exit::print(if json {
        json!({"admissions": entries}).to_string()
    } else {
        lines.join("\n")
    })?)
}
