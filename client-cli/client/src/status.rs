//! What hosts tell anyone who asks: how their replicas are, and what is in the ledger.

use crate::discovery::{self, addresses, scout};
use crate::protocol::Lines;
use crate::{Config, Error, Rollback};
use futures_util::future::join_all;
use futures_util::{SinkExt, StreamExt};
use splitbft_channels::{self as channels, Channel, Node, Trust, connect_client};
use splitbft_wire::link::{HostStatus, LedgerAnswer, LedgerQuery, ToClient, ToHost};
use splitbft_wire::{decode, encode};
use std::collections::BTreeMap;
use std::time::Duration;
use tokio::time::timeout;

/// How long `status` waits for a replica before it calls it down.
pub const PATIENCE: Duration = Duration::from_secs(2);

/// What [`status()`] found.
#[derive(Debug)]
#[non_exhaustive]
pub struct ClusterStatus {
    /// The line that the cluster is on now, even after a rollback.
    pub trust: Trust,
    /// Present while calls would fail with [`Error::Rollback`].
    pub rollback: Option<Rollback>,
    /// One for each seat of the last roster.
    pub replicas: Vec<ReplicaStatus>,
}

/// One replica of the last roster.
#[derive(Debug)]
#[non_exhaustive]
pub struct ReplicaStatus {
    /// Its id, which stays the same from roster to roster.
    pub id: u16,
    /// Its `host:port` in the roster.
    pub address: String,
    /// The node that the handshake proved, and its host's unverified account.
    pub answer: Result<(Node, HostStatus), Absence>,
}

/// Why a replica is not up.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Absence {
    /// A node listens at its address, but with keeps that hold no seats.
    #[error("it is waiting for admission")]
    Waiting,
    /// The node at its address is a trust failure.
    #[error("{0}")]
    Refused(String),
    /// Nothing answers at its address, for this reason.
    #[error("{0}")]
    Down(String),
}

impl From<channels::Error> for Absence {
    fn from(error: channels::Error) -> Self {
        match error {
            channels::Error::Unseated | channels::Error::Blank => Self::Waiting,
            error if error.is_trust_failure() => Self::Refused(error.to_string()),
            error => Self::Down(error.to_string()),
        }
    }
}

pub struct Located {
    pub trust: Trust,
    rollback: Option<Rollback>,
    absences: BTreeMap<String, Option<Absence>>,
}

/// Finds the line that the cluster is on now.
pub async fn locate(config: &Config) -> Result<Located, Error> {
    let patience = config.timeout.min(PATIENCE);
    let (chain, point) = discovery::begin(&Config { timeout: patience, ..config.clone() }).await?;
    let mut lines = Lines::new(chain, point);
    let absences = survey(config, &mut lines, patience).await;
    let mut rollback = lines.rollback();
    lines.accept_rollback();
    if let Some(accepted) = rollback.take_if(|_| config.accept_rollback) {
        discovery::record_acceptance(config, &lines, &accepted);
    }
    Ok(Located { trust: discovery::trust(lines.current())?, rollback, absences })
}

/// Finds the current roster, and asks all its replicas at once.
///
/// It fails only if neither the client's directory nor any endpoint has a roster of the cluster.
pub async fn status(config: &Config) -> Result<ClusterStatus, Error> {
    let patience = config.timeout.min(PATIENCE);
    let Located { trust, rollback, absences } = locate(config).await?;
    let answers = join_all(addresses(config, [trust.chain()]).into_iter().map(async |address| {
        let pick = |message| if let ToClient::Status(host) = message { Some(*host) } else { None };
        let answer = match absences.get(&address) {
            Some(Some(absence)) => Err(absence.clone()),
            _ => within(patience, ask(&address, &trust, &ToHost::Status, pick)).await,
        };
        (address, answer)
    }));
    let answers: BTreeMap<_, _> = answers.await.into_iter().collect();
    let replicas = (0..).zip(&trust.policy().replicas).map(|(seat, replica)| {
        // A client may reach a replica at another address than its peers do.
        let mut up = answers.values().flatten().filter(|(node, _)| node.seat == seat);
        let answer = up.next().cloned().ok_or_else(|| match answers.get(&replica.address) {
            Some(Err(absence)) => absence.clone(),
            _ => Absence::Down("another replica answers at its address".into()),
        });
        ReplicaStatus { id: replica.id, address: replica.address.clone(), answer }
    });
    Ok(ClusterStatus { replicas: replicas.collect(), trust, rollback })
}

/// Fetches the chain once from each address that is or becomes known, and says why any had none.
async fn survey(
    config: &Config,
    lines: &mut Lines,
    patience: Duration,
) -> BTreeMap<String, Option<Absence>> {
    let mut absences = BTreeMap::new();
    loop {
        let mut fresh = addresses(config, lines.candidates());
        fresh.retain(|address| !absences.contains_key(address));
        if fresh.is_empty() {
            return absences;
        }
        let fetches = fresh.iter().map(|address| within(patience, scout(address, lines.current())));
        let reports = join_all(fetches).await;
        for (address, report) in fresh.into_iter().zip(reports) {
            let absence = report.as_ref().err().cloned();
            lines.take(&address, report.ok());
            absences.insert(address, absence);
        }
    }
}

/// Asks the host at `address`, for up to ten seconds. Nothing in its answer is verified.
pub async fn ask_ledger(
    address: &str,
    trust: &Trust,
    query: LedgerQuery,
) -> Result<LedgerAnswer, Error> {
    let pick = |message| if let ToClient::Ledger(answer) = message { Some(*answer) } else { None };
    match within(Config::DEFAULT_TIMEOUT, ask(address, trust, &ToHost::Ledger(query), pick)).await {
        Ok((_, answer)) => Ok(answer),
        Err(Absence::Refused(cause)) => Err(Error::Trust(format!("{address}: {cause}"))),
        Err(absence) => Err(Error::Unavailable(format!("{address}: {absence}"))),
    }
}

/// Sends one question on a channel of its own, and returns the first message that `pick` takes.
async fn ask<T>(
    address: &str,
    trust: &Trust,
    question: &ToHost,
    pick: impl Fn(ToClient) -> Option<T>,
) -> Result<(Node, T), channels::Error> {
    let (node, mut channel) = connect_client(address, trust).await?;
    Ok((node, exchange(&mut channel, question, pick).await?))
}

pub async fn exchange<T>(
    channel: &mut Channel,
    question: &ToHost,
    pick: impl Fn(ToClient) -> Option<T>,
) -> Result<T, channels::Error> {
    channel.send(encode(question).into()).await?;
    while let Some(frame) = channel.next().await {
        if let Some(answer) = decode(&frame?).and_then(&pick) {
            return Ok(answer);
        }
    }
    Err(std::io::Error::other("it hung up without an answer").into())
}

async fn within<T>(
    patience: Duration,
    work: impl Future<Output = Result<T, channels::Error>>,
) -> Result<T, Absence> {
    let silent = |_| Absence::Down(format!("no answer within {patience:?}"));
    Ok(timeout(patience, work).await.map_err(silent)??)
}
