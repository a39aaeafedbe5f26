//! Asking nodes which rosters they are on.

use crate::memory::Memory;
use crate::protocol::{Lines, Report};
use crate::{Config, Error};
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use splitbft_channels::{self as channels, Distrust, Trust, connect_client, fetch_chain};
use splitbft_evidence::Policy;
use splitbft_wire::Digest;
use splitbft_wire::chain::Chain;
use splitbft_wire::roster::Point;
use std::collections::BTreeSet;
use std::time::Duration;
use tokio::time::{Instant, sleep, timeout_at};

const RETRY: Duration = Duration::from_millis(100);
/// How long the other endpoints get, once too many belong elsewhere for all to be impostors.
const GRACE: Duration = Duration::from_millis(500);

/// Where a client starts: at the point in its directory, or else on any endpoint's line.
pub async fn begin(config: &Config) -> Result<(Chain, Option<Point>), Error> {
    let recalled = Memory::of(config).map(|memory| memory.recall(config.accept_rollback));
    match recalled.transpose()?.flatten() {
        Some((chain, point)) => Ok((chain, Some(point))),
        None => Ok((first_chain(config).await?, None)),
    }
}

pub fn trust(chain: &Chain) -> Result<Trust, Error> {
    Trust::new(chain.clone()).map_err(|error| Error::Trust(error.to_string()))
}

/// The configured endpoints, and the replicas of each line.
pub fn addresses<'a>(
    config: &Config,
    lines: impl IntoIterator<Item = &'a Chain>,
) -> BTreeSet<String> {
    let mut seen = BTreeSet::new();
    let last = lines.into_iter().map(Chain::last).filter(|epoch| seen.insert(epoch.hash));
    let policies = last.filter_map(|epoch| Policy::parse(&epoch.step.decision.policy).ok());
    let replicas = policies.flat_map(|policy| policy.replicas).map(|replica| replica.address);
    replicas.chain(config.endpoints.iter().cloned()).collect()
}

/// Stores the point that `lines` took when its rollback was accepted, and says so.
pub fn record_acceptance(config: &Config, lines: &Lines, rollback: &crate::Rollback) {
    (config.notify)(&format!("accepted a rollback: {rollback}"));
    if let Some((memory, point)) = Memory::of(config).zip(lines.point())
        && let Err(error) = memory.accept(lines.current(), point)
    {
        (config.notify)(&memory.warning(&error));
    }
}

/// Fetches a node's line, and has it prove its seat there.
///
/// The node is judged by its own line, so one that was upgraded since `known` is not refused.
pub async fn scout(address: &str, known: &Chain) -> Result<Report, channels::Error> {
    let chain = fetch(address, Some(known), &known.cluster_id()).await?;
    let seat = match connect_client(address, &Trust::new(chain.clone())?).await {
        Ok((node, _)) => Some(node.seat),
        Err(error) if error.is_trust_failure() => return Err(error),
        Err(_) => None,
    };
    Ok(Report { chain, seat })
}

async fn fetch(
    address: &str,
    known: Option<&Chain>,
    cluster_id: &Digest,
) -> Result<Chain, channels::Error> {
    let chain = fetch_chain(address, known).await?;
    match chain.cluster_id() {
        found if found == *cluster_id => Ok(chain),
        found => Err(Distrust::OtherCluster(found).into()),
    }
}

/// The line of the first endpoint that has one of the configured cluster.
async fn first_chain(config: &Config) -> Result<Chain, Error> {
    let endpoints = &config.endpoints;
    let attempt = async |index: usize, pause: Duration| {
        if !pause.is_zero() {
            sleep(pause).await;
        }
        (index, fetch(&endpoints[index], None, &config.cluster_id).await)
    };
    let mut attempts: FuturesUnordered<_> =
        (0..endpoints.len()).map(|index| attempt(index, Duration::ZERO)).collect();
    let mut causes = vec!["no answer".to_owned(); endpoints.len()];
    let (mut foreign, tolerated) = (0, endpoints.len().saturating_sub(1) / 3);
    // An instant can't hold every duration, and a year is as good as forever.
    let mut deadline = Instant::now() + config.timeout.min(Duration::from_secs(365 * 86_400));

    while let Ok(Some((index, fetched))) = timeout_at(deadline, attempts.next()).await {
        let error = match fetched {
            Ok(chain) => return Ok(chain),
            Err(error) => error,
        };
        causes[index] = error.to_string();
        if !error.is_trust_failure() {
            attempts.push(attempt(index, RETRY));
            continue;
        }
        foreign += 1;
        if foreign > tolerated {
            deadline = deadline.min(Instant::now() + GRACE);
        }
    }

    let lines =
        endpoints.iter().zip(causes).map(|(address, cause)| format!("\n  {address}: {cause}"));
    let causes: String = lines.collect();
    Err(if foreign > 0 {
        let id = hex::encode(config.cluster_id);
        Error::Trust(format!("no endpoint serves cluster {id}; check the cluster id{causes}"))
    } else {
        let waited = config.timeout;
        Error::Unavailable(format!(
            "no replica answered within {waited:?}; check that the cluster is running{causes}"
        ))
    })
}
