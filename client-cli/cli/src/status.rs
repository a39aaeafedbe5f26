//! `splitbft status`: each replica and its keeps, as a table or as JSON.

use crate::{connection, exit};
use serde::Serialize;
use splitbft_channels::{Node, Trust};
use splitbft_client::{ClusterStatus, Config, Error, ReplicaStatus};
use splitbft_evidence::Protection;
use splitbft_wire::link::HostStatus;
use std::collections::{BTreeMap, BTreeSet};
use std::process::ExitCode;

pub const NO_PROTECTION: &str = "No hardware protection: whoever controls a replica's machine \
can read its keeps' memory and forge their evidence.";
/// The digits of a hash that the table shows.
const SHORT: usize = 12;

#[derive(clap::Args)]
#[command(after_help = "\
Exits 3, after printing, if fewer than a quorum of replicas are up.

Examples:
  splitbft status
  splitbft status --json | jq '.replicas[] | select(.primary) | .pid'")]
#[group(skip)]
pub struct Options {
    #[command(flatten)]
    connection: connection::Options,
}

#[derive(Serialize)]
struct Report {
    cluster_id: String,
    gateway: Option<String>,
    /// Unknown if no replica sent the roster.
    quorum: Option<usize>,
    warning: Option<&'static str>,
    replicas: Vec<Replica>,
}

/// A replica that is down has the same fields, with nulls for what only it could tell.
#[derive(Default, Serialize)]
struct Replica {
    id: usize,
    address: String,
    up: bool,
    error: Option<String>,
    pid: Option<u32>,
    primary: bool,
    view: Option<u64>,
    epoch: Option<u64>,
    executed: Option<u64>,
    checkpoint: Option<u64>,
    state_digest: Option<String>,
    keeps: Vec<Keep>,
}

#[derive(Serialize, PartialEq, Eq, PartialOrd, Ord)]
struct Keep {
    /// Sorts the table in the order that a request takes.
    #[serde(skip)]
    position: usize,
    compartment: &'static str,
    language: String,
    backend: &'static str,
    protection: &'static str,
    measurement: String,
}

pub async fn run(options: Options, json: bool) -> anyhow::Result<ExitCode> {
    let config = options.connection.config()?;
    let (report, verdict) = match splitbft_client::status(&config).await {
        Ok(status) => (Report::new(&config, &status), check_quorum(&status)),
        Err(error @ Error::Unavailable(_)) => (Report::all_down(&config), Err(error)),
        Err(error) => return Err(error.into()),
    };
    exit::print(if json { serde_json::to_string(&report)? } else { report.to_text() })?;
    verdict?;
    Ok(ExitCode::SUCCESS)
}

fn check_quorum(status: &ClusterStatus) -> Result<(), Error> {
    // Two endpoints may lead to one replica.
    let answers = status.replicas.iter().filter_map(|replica| replica.answer.as_ref().ok());
    let up = answers.map(|(node, _)| node.seat).collect::<BTreeSet<_>>().len();
    let rules = status.trust.roster().rules();
    if up >= rules.quorum {
        return Ok(());
    }
    Err(Error::Unavailable(format!(
        "{up} of {} replicas are up, and the cluster needs {} to serve",
        rules.replicas, rules.quorum
    )))
}

impl Report {
    fn new(config: &Config, status: &ClusterStatus) -> Self {
        let describe = |(index, replica): (usize, &ReplicaStatus)| match &replica.answer {
            Ok((node, host)) => Replica::up(&replica.address, node, host, &status.trust),
            Err(Error::Unavailable(cause) | Error::Trust(cause)) => {
                Replica::down(index, &replica.address, cause)
            }
            Err(error) => Replica::down(index, &replica.address, &error.to_string()),
        };
        let answers = status.replicas.iter().filter_map(|replica| replica.answer.as_ref().ok());
        let mut keeps = answers.flat_map(|(node, _)| &node.evidence);
        Self {
            cluster_id: hex::encode(config.cluster_id),
            gateway: None,
            quorum: Some(status.trust.roster().rules().quorum),
            warning: keeps.any(|keep| keep.protection == Protection::None).then_some(NO_PROTECTION),
            replicas: status.replicas.iter().enumerate().map(describe).collect(),
        }
    }

    fn all_down(config: &Config) -> Self {
        let down = |(index, address): (usize, &String)| Replica::down(index, address, "no answer");
        let replicas = config.endpoints.iter().enumerate().map(down).collect();
        let cluster_id = hex::encode(config.cluster_id);
        Self { cluster_id, gateway: None, quorum: None, warning: None, replicas }
    }

    fn to_text(&self) -> String {
        let mut sections = vec![format!("cluster {}", self.cluster_id), self.replica_table()];
        if self.replicas.iter().any(|replica| replica.up) {
            sections.push(self.keep_table());
        }
        let causes = self.replicas.iter().filter_map(|replica| {
            Some(format!("Replica {} is down: {}", replica.id, replica.error.as_ref()?))
        });
        let notes: Vec<_> = causes.chain(self.warning.map(String::from)).collect();
        sections.push(notes.join("\n"));
        sections.join("\n\n")
    }

    fn replica_table(&self) -> String {
        let number = |value: Option<u64>| value.map_or("-".into(), |value| value.to_string());
        let rows = self.replicas.iter().map(|replica| {
            let state = match (replica.up, replica.primary) {
                (false, _) => "down",
                (true, true) => "primary",
                (true, false) => "backup",
            };
            [
                replica.id.to_string(),
                replica.address.clone(),
                state.into(),
                number(replica.pid.map(u64::from)),
                number(replica.epoch),
                number(replica.view),
                number(replica.executed),
                number(replica.checkpoint),
                replica.state_digest.as_ref().map_or("-", |digest| &digest[..SHORT]).into(),
            ]
        });
        table(
            ["ID", "ADDRESS", "STATE", "PID", "EPOCH", "VIEW", "EXECUTED", "CHECKPOINT", "DIGEST"],
            rows,
        )
    }

    /// One row for each kind of keep, with the replicas that run it.
    fn keep_table(&self) -> String {
        let mut holders = BTreeMap::<&Keep, Vec<String>>::new();
        for replica in &self.replicas {
            for keep in &replica.keeps {
                holders.entry(keep).or_default().push(replica.id.to_string());
            }
        }
        let rows = holders.into_iter().map(|(keep, replicas)| {
            let (measurement, replicas) = (&keep.measurement[..SHORT], replicas.join(","));
            [
                keep.compartment,
                &keep.language,
                keep.backend,
                keep.protection,
                measurement,
                &replicas,
            ]
            .map(String::from)
        });
        table(["KEEP", "LANGUAGE", "BACKEND", "PROTECTION", "MEASUREMENT", "REPLICAS"], rows)
    }
}

impl Replica {
    fn up(address: &str, node: &Node, host: &HostStatus, trust: &Trust) -> Self {
        let keeps = node.evidence.iter().map(|keep| Keep {
            position: keep.hello.compartment as usize,
            compartment: keep.hello.compartment.name(),
            language: (trust.policy().implementation(keep))
                .map_or_else(String::new, |allowed| allowed.language.clone()),
            backend: keep.backend.name(),
            protection: keep.protection.name(),
            measurement: hex::encode(keep.measurement),
        });
        Self {
            id: node.seat.into(),
            address: address.into(),
            up: true,
            error: None,
            pid: Some(host.pid),
            primary: host.primary,
            view: Some(host.view),
            epoch: Some(host.epoch),
            executed: Some(host.executed),
            checkpoint: Some(host.checkpoint),
            state_digest: Some(hex::encode(host.state_digest)),
            keeps: keeps.collect(),
        }
    }

    /// Without a handshake its seat is unknown, so its place among the endpoints stands in.
    fn down(index: usize, address: &str, cause: &str) -> Self {
        Self { id: index, address: address.into(), error: Some(cause.into()), ..Self::default() }
    }
}

fn table<const N: usize>(header: [&str; N], rows: impl Iterator<Item = [String; N]>) -> String {
    let rows: Vec<_> = std::iter::once(header.map(String::from)).chain(rows).collect();
    let width = |column: usize| rows.iter().map(|row| row[column].len()).max().unwrap_or(0);
    let line = |row: &[String; N]| {
        let cells = (0..N).map(|column| format!("{:1$}  ", row[column], width(column)));
        cells.collect::<String>().trim_end().to_owned()
    };
    rows.iter().map(line).collect::<Vec<_>>().join("\n")
}
