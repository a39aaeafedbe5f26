//! Finding a cluster's roster, and asking each replica how it is.

use crate::{Config, Error};
use futures_util::future::join_all;
use futures_util::stream::FuturesUnordered;
use futures_util::{SinkExt, StreamExt};
use splitbft_channels::{Node, Trust, connect_client, fetch_trust};
use splitbft_wire::link::{HostStatus, ToClient, ToHost};
use splitbft_wire::{decode, encode};
use std::time::Duration;
use tokio::time::{Instant, sleep, timeout, timeout_at};

/// How long `status` waits for a replica before it calls it down.
const PATIENCE: Duration = Duration::from_secs(2);
const RETRY: Duration = Duration::from_millis(100);
/// How long the other endpoints get, once too many belong elsewhere for all to be impostors.
const GRACE: Duration = Duration::from_millis(500);

#[derive(Debug)]
pub struct ClusterStatus {
    pub trust: Trust,
    /// One for each endpoint, in the configuration's order.
    pub replicas: Vec<ReplicaStatus>,
}

#[derive(Debug)]
pub struct ReplicaStatus {
    pub address: String,
    /// The node that the handshake proved and its host's unverified account, or why it is down.
    pub answer: Result<(Node, HostStatus), Error>,
}

/// Asks every endpoint at once. It fails only if none of them has the cluster's roster.
pub async fn status(config: &Config) -> Result<ClusterStatus, Error> {
    let patience = config.timeout.min(PATIENCE);
    let trust = discover(&Config { timeout: patience, ..config.clone() }).await?;
    let replicas = join_all(config.endpoints.iter().map(async |address| {
        let answer = timeout(patience, ask(address, &trust)).await;
        let silent = |_| Err(Error::Unavailable(format!("no answer within {patience:?}")));
        ReplicaStatus { address: address.clone(), answer: answer.unwrap_or_else(silent) }
    }))
    .await;
    Ok(ClusterStatus { trust, replicas })
}

async fn ask(address: &str, trust: &Trust) -> Result<(Node, HostStatus), Error> {
    let (node, mut channel) = connect_client(address, trust).await.map_err(|error| {
        let kind = if error.is_trust_failure() { Error::Trust } else { Error::Unavailable };
        kind(error.to_string())
    })?;
    let broken = |error: std::io::Error| Error::Unavailable(error.to_string());
    channel.send(encode(&ToHost::Status).into()).await.map_err(broken)?;
    match channel.next().await.transpose().map_err(broken)?.and_then(|frame| decode(&frame)) {
        Some(ToClient::Status(host)) => Ok((node, host)),
        _ => Err(Error::Unavailable("it sent no status".into())),
    }
}

/// Fetches the roster from the first endpoint that has the one with the configured id.
pub(crate) async fn discover(config: &Config) -> Result<Trust, Error> {
    let endpoints = &config.endpoints;
    let attempt = async |index: usize, pause: Duration| {
        if !pause.is_zero() {
            sleep(pause).await;
        }
        (index, fetch_trust(&endpoints[index], &config.cluster_id).await)
    };
    let mut attempts: FuturesUnordered<_> =
        (0..endpoints.len()).map(|index| attempt(index, Duration::ZERO)).collect();
    let mut causes = vec!["no answer".to_owned(); endpoints.len()];
    let (mut foreign, tolerated) = (0, endpoints.len().saturating_sub(1) / 3);
    // An instant can't hold every duration, and a year is as good as forever.
    let mut deadline = Instant::now() + config.timeout.min(Duration::from_secs(365 * 86_400));

    while let Ok(Some((index, fetched))) = timeout_at(deadline, attempts.next()).await {
        let error = match fetched {
            Ok(trust) => return Ok(trust),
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
