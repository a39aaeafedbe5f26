//! `splitbft principal`: who may do what.

mod grants;
mod keys;

use crate::connection::{self, values};
use crate::exit::{self, Usage};
use anyhow::Context;
use futures_util::future::join_all;
use grants::Grants;
use serde_json::{Value, json};
use splitbft_client::Client;
use splitbft_client::principals::{Grant, PrincipalInfo, PublicKey};
use splitbft_gateway::json::grants::grant_json;
use splitbft_wire::Digest;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

#[derive(clap::Args)]
#[command(after_help = "\
A principal may do nothing until it is granted. Each change holds from the next operation on.

Example:
  splitbft principal add alice --dir alice --read db/ --write db/
  splitbft --cluster alice put db/password hunter2")]
pub struct Options {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    connection: connection::Options,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Add a principal, with any first grants
    #[command(after_help = "\
Examples:
  splitbft principal add alice --dir alice --read db/ --write db/
  splitbft principal add bob --no-key --call counter")]
    Add {
        /// Up to 64 letters, digits and any of `-_.@:`, starting with a letter or digit
        name: String,
        #[command(flatten)]
        source: keys::Source,
        #[command(flatten)]
        grants: Grants,
    },
    /// List the principals and their grants. Only an admin sees others than itself
    #[command(after_help = "Example:\n  splitbft principal list")]
    List,
    /// Give grants to a principal
    #[command(after_help = "\
Examples:
  splitbft principal grant alice --read config/ --call counter
  splitbft principal grant app/orders --call stock --app stock --write ''
  splitbft principal grant gateway --delegate '*'")]
    Grant(Change),
    /// Take grants back, each exactly as it was given
    #[command(after_help = "Example:\n  splitbft principal revoke alice --write db/")]
    Revoke(Change),
    /// Replace a principal's key, and keep its grants. The old key stops working at once
    #[command(after_help = "Example:\n  splitbft principal set-key alice --dir alice-2")]
    SetKey {
        /// The principal
        name: String,
        #[command(flatten)]
        source: keys::Source,
    },
    /// Stop a principal's key from working, and keep its grants
    #[command(after_help = "Example:\n  splitbft principal revoke-key alice")]
    RevokeKey {
        /// The principal
        name: String,
    },
    /// Remove a principal with its key and grants. What it wrote stays
    #[command(after_help = "Example:\n  splitbft principal remove alice")]
    Remove {
        /// The principal
        name: String,
    },
    /// Make your own client directory offline, and print its public key for an admin to add
    #[command(after_help = "\
Example:
  splitbft principal keygen --dir mine --cluster-id $CLUSTER_ID \\
      --endpoints a:7400,b:7400,c:7400,d:7400")]
    Keygen {
        /// Where to write it
        #[arg(long, value_name = "DIR")]
        dir: PathBuf,
        /// The cluster's id, from its owners
        #[arg(long, value_name = "HEX", value_parser = values::hex_32)]
        cluster_id: Digest,
        /// The replicas' addresses, with commas between
        #[arg(long, value_name = "HOST:PORT", required = true)]
        #[arg(value_delimiter = ',', value_parser = values::endpoint)]
        endpoints: Vec<String>,
    },
}

#[derive(clap::Args)]
struct Change {
    /// The principal. Application X calls others as `app/X`
    name: String,
    #[command(flatten)]
    grants: Grants,
}

#[derive(Clone, Copy)]
enum Direction {
    Give,
    TakeBack,
}

/// A result, as JSON and as text.
type Report = (Value, String);

pub async fn run(options: Options, json: bool) -> anyhow::Result<ExitCode> {
    let Options { command, connection } = options;
    // Some of these write several times, and a new key would differ in a second try.
    connection.refuse_idempotency_key()?;
    let (object, text) = match command {
        Command::Add { name, source, grants } => {
            add(&connection, &name, &source, &grants.into_list()).await?
        }
        Command::List => list(&connection.connect().await?.principals().await?),
        Command::Grant(change) => change.run(&connection, Direction::Give).await?,
        Command::Revoke(change) => change.run(&connection, Direction::TakeBack).await?,
        Command::SetKey { name, source } => {
            let config = connection.config()?;
            let client = connection.connect_by(&config).await?;
            let key = source.register(config, async |key| client.set_key(&name, key).await).await;
            let key = key.with_context(|| format!("setting the key of {name:?}"))?;
            describe_key("changed", &name, key, source.dir.as_deref())
        }
        Command::RevokeKey { name } => {
            let revoked = connection.connect().await?.set_key(&name, None).await;
            revoked.with_context(|| format!("revoking the key of {name:?}"))?;
            (json!({ "name": name }), format!("revoked the key of {name}"))
        }
        Command::Remove { name } => {
            let removed = connection.connect().await?.remove_principal(&name).await;
            removed.with_context(|| format!("removing {name:?}"))?;
            (json!({ "name": name }), format!("removed {name}"))
        }
        Command::Keygen { dir, cluster_id, mut endpoints } => {
            endpoints.sort();
            endpoints.dedup();
            let key = hex::encode(keys::generate(&dir, cluster_id, endpoints)?);
            (json!({ "key": key, "directory": dir.to_string_lossy() }), key)
        }
    };
    exit::print(if json { object.to_string() } else { text })?;
    Ok(ExitCode::SUCCESS)
}

async fn add(
    connection: &connection::Options,
    name: &str,
    source: &keys::Source,
    grants: &[Grant],
) -> anyhow::Result<Report> {
    grants::check_limits(grants)?;
    let config = connection.config()?;
    let client = connection.connect_by(&config).await?;
    let key = source.register(config, async |key| client.add_principal(name, key).await).await;
    let key = key.with_context(|| format!("adding {name:?}"))?;
    apply(&client, name, grants, Direction::Give)
        .await
        .with_context(|| format!("{name} was added, but needs `principal grant` for the rest"))?;
    let (mut object, text) = describe_key("added", name, key, source.dir.as_deref());
    object["grants"] = grants.iter().map(grant_json).collect();
    Ok((object, text + &indented(grants)))
}

impl Change {
    async fn run(
        self,
        connection: &connection::Options,
        direction: Direction,
    ) -> anyhow::Result<Report> {
        let (name, grants) = (self.name, self.grants.into_list());
        let (done, other_command) = match direction {
            Direction::Give => ("granted to", ""),
            Direction::TakeBack => ("revoked from", ". To stop a key, use `principal revoke-key`"),
        };
        if grants.is_empty() {
            let flags = "--read, --write, --call, --deploy, --delegate or --admin";
            return Err(Usage(format!("name a grant with {flags}{other_command}")).into());
        }
        if let Direction::Give = direction {
            grants::check_limits(&grants)?;
        }
        apply(&connection.connect().await?, &name, &grants, direction).await?;
        let list: Value = grants.iter().map(grant_json).collect();
        Ok((json!({ "name": name, "grants": list }), format!("{done} {name}{}", indented(&grants))))
    }
}

/// Each grant is an operation of its own. One that is refused does not hold up the others,
/// so that a typing mistake cannot leave a grant in force that was meant to go with it.
async fn apply(
    client: &Client,
    name: &str,
    grants: &[Grant],
    direction: Direction,
) -> anyhow::Result<()> {
    let results = join_all(grants.iter().map(async |grant| {
        let (verb, result) = match direction {
            Direction::Give => ("granting", client.grant(name, grant.clone()).await),
            Direction::TakeBack => ("revoking", client.revoke(name, grant.clone()).await),
        };
        result.with_context(|| format!("{verb} `{}` for {name:?}", grants::to_text(grant)))
    }));
    let mut errors: Vec<_> = results.await.into_iter().filter_map(Result::err).collect();
    let done = grants.len() - errors.len();
    let Some(last) = errors.pop() else { return Ok(()) };
    errors.iter().for_each(|error| exit::note(format_args!("error: {error:#}")));
    if done > 0 {
        exit::note(format_args!("{done} of the {} changes took effect", grants.len()));
    }
    Err(last)
}

fn describe_key(
    done: &str,
    name: &str,
    key: Option<PublicKey>,
    directory: Option<&Path>,
) -> Report {
    let mut text = format!("{done} {name}, with {}", key_text(key));
    text.extend(directory.map(|directory| format!(" in {directory:?}")));
    let directory = directory.map(Path::to_string_lossy);
    (json!({ "name": name, "key": key.map(hex::encode), "directory": directory }), text)
}

fn list(principals: &[PrincipalInfo]) -> Report {
    let describe = |PrincipalInfo { name, key, grants }: &PrincipalInfo| {
        let name = String::from_utf8_lossy(name);
        let list: Value = grants.iter().map(grant_json).collect();
        let object = json!({ "name": name, "key": key.map(hex::encode), "grants": list });
        (object, format!("{name}: {}{}", key_text(*key), indented(grants)))
    };
    let (objects, texts): (Vec<_>, Vec<_>) = principals.iter().map(describe).unzip();
    (json!({ "principals": objects }), texts.join("\n"))
}

fn key_text(key: Option<PublicKey>) -> String {
    key.map_or("no key".into(), |key| format!("key {}", hex::encode(key)))
}

fn indented(grants: &[Grant]) -> String {
    grants.iter().map(|grant| format!("\n  {}", grants::to_text(grant))).collect()
}
