//! `splitbft status`: how each replica is, and whether one may go down.

mod diversity;
mod health;
mod protection;
mod report;
mod text;

pub use protection::NO_PROTECTION;
pub use text::SHORT;

use crate::{connection, dev, exit};
use anyhow::bail;
use diversity::Diversity;
use futures_util::{StreamExt, stream::FuturesUnordered};
use health::Health;
use report::Report;
use splitbft_channels::fetch_chain;
use splitbft_client::{Absence, ClusterStatus, Config, Error};
use splitbft_wire::chain::Chain;
use std::process::ExitCode;
use std::time::Duration;

/// How long to wait for the rosters from before the one that the client has stored.
const HISTORY_PATIENCE: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
#[command(after_help = "\
Exits 3, after printing, if fewer than a quorum of replicas are up, and 4 after a rollback.

Examples:
  splitbft status
  splitbft status --json | jq '.replicas[] | select(.primary) | .pid'
  until splitbft status --safe-to-stop 2; do sleep 1; done")]
#[group(skip)]
#[command(mut_args = connection::hide_request_options)]
pub struct Options {
    /// Exit 0 if the cluster would go on serving without replica I, and else 1
    #[arg(long, value_name = "I")]
    safe_to_stop: Option<u16>,
    /// Exit 0 if the node at this address says that it serves, and else 3. It needs no key
    #[arg(long, value_name = "HOST:PORT", conflicts_with = "safe_to_stop")]
    node: Option<String>,
    #[command(flatten)]
    connection: connection::Options,
}

pub async fn run(options: Options, json: bool) -> anyhow::Result<ExitCode> {
    if let Some(address) = &options.node {
        return probe(address, json).await;
    }
    let config = options.connection.public_config()?;
    let (mut report, verdict) = gather(&config, options.safe_to_stop.is_none()).await?;
    report.gateway = config.directory.as_deref().and_then(dev::gateway_url);
    match (options.safe_to_stop, verdict) {
        (Some(id), Ok(()) | Err(Error::Unavailable(_))) => answer_safe_to_stop(&report, id, json)?,
        (Some(_), Err(error)) => return Err(error.into()),
        (None, verdict) => {
            exit::print(if json { serde_json::to_string(&report)? } else { report.to_text() })?;
            verdict?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// What `status --json` prints.
pub async fn as_json(config: Config) -> Result<serde_json::Value, Error> {
    let (report, _) = gather(&config, true).await?;
    Ok(serde_json::to_value(report).expect("a report has only text for keys"))
}

/// The report, and whether the cluster is healthy.
async fn gather(config: &Config, with_history: bool) -> Result<(Report, Result<(), Error>), Error> {
    let (mut report, verdict) = match splitbft_client::status(config).await {
        Err(error @ Error::Unavailable(_)) => (Report::all_down(config), Err(error)),
        status => {
            let status = status?;
            let mut report = Report::new(&status);
            if with_history {
                let whole = whole_chain(&status).await;
                let chain = whole.as_ref().unwrap_or(status.trust.chain());
                report.diversity = Diversity::of(chain);
                report.warning = protection::warning(chain);
            }
            (report, check_health(&status))
        }
    };
    report.health = Some(Health::of(&report.replicas, report.quorum, &verdict));
    Ok((report, verdict))
}

/// The node's own word, for a readiness probe.
async fn probe(address: &str, json: bool) -> anyhow::Result<ExitCode> {
    let status = splitbft_owner::Link::open(address).await?.describe().await?.status;
    let ready = status.as_ref().is_some_and(|status| status.ready);
    if json {
        exit::print(serde_json::json!({ "ready": ready, "waiting": status.is_none() }))?;
    }
    if !ready {
        let state = if status.is_some() { "catching up" } else { "waiting for admission" };
        bail!(Error::Unavailable(format!("the node at {address} is {state}")));
    }
    Ok(ExitCode::SUCCESS)
}

/// The current line from its genesis, if the client has only its end.
async fn whole_chain(status: &ClusterStatus) -> Option<Chain> {
    let known = Some(status.trust.chain()).filter(|chain| !chain.first().roster().is_genesis())?;
    let up = status.replicas.iter().filter(|replica| replica.answer.is_ok());
    let mut fetches: FuturesUnordered<_> = up.map(|it| fetch_chain(&it.address, None)).collect();
    let first = async {
        loop {
            match fetches.next().await? {
                Ok(chain) if chain.last().hash == known.last().hash => return Some(chain),
                _ => {}
            }
        }
    };
    tokio::time::timeout(HISTORY_PATIENCE, first).await.ok()?
}

pub fn check_health(status: &ClusterStatus) -> Result<(), Error> {
    if let Some(rollback) = status.rollback {
        return Err(Error::Rollback(rollback));
    }
    let rules = status.trust.roster().rules();
    let (replicas, quorum) = (rules.replicas, rules.quorum);
    let absences = || status.replicas.iter().filter_map(|replica| replica.answer.as_ref().err());
    let up = replicas - absences().count();
    let refused = absences().filter(|absence| matches!(absence, Absence::Refused(_))).count();
    if replicas - refused < quorum {
        Err(Error::Trust(format!("{refused} of {replicas} replicas fail the handshake")))
    } else if up < quorum {
        Err(Error::Unavailable(format!(
            "{up} of {replicas} replicas are up, and the cluster needs {quorum} to serve"
        )))
    } else {
        Ok(())
    }
}

fn answer_safe_to_stop(report: &Report, id: u16, json: bool) -> anyhow::Result<()> {
    let (safe, reason) = judge_stop(report, id)?;
    if json {
        exit::print(serde_json::json!({ "id": id, "safe_to_stop": safe, "reason": reason }))?;
    } else if safe {
        exit::print(format_args!("replica {id} is safe to stop: {reason}"))?;
    }
    if !safe {
        bail!("replica {id} is not safe to stop: {reason}");
    }
    Ok(())
}

fn judge_stop(report: &Report, id: u16) -> Result<(bool, String), exit::Usage> {
    let Some(quorum) = report.quorum else { return Ok((false, "no replica answers".into())) };
    if report.replicas.iter().all(|replica| replica.id != id) {
        let ids: Vec<_> = report.replicas.iter().map(|replica| replica.id.to_string()).collect();
        let ids = ids.join(", ");
        return Err(exit::Usage(format!("there is no replica {id}; the roster has {ids}")));
    }
    let others = || report.replicas.iter().filter(|replica| replica.id != id);
    let ready = others().filter(|replica| replica.ready).count();
    let troubles = others().filter_map(|replica| Some(format!(". {}", replica.trouble()?)));
    let troubles: String = troubles.collect();
    let reason =
        format!("{ready} of the others are ready, and the cluster needs {quorum}{troubles}");
    Ok((ready >= quorum, reason))
}
