//! Channels to a cluster's hosts, for ledger queries. No host is believed.

use crate::discovery::{self, addresses};
use crate::status::{self, PATIENCE};
use crate::{Config, Error};
use futures_util::future::{join_all, select_ok};
use splitbft_channels::{Channel, Trust, connect_client, fetch_chain};
use splitbft_wire::chain::Chain;
use splitbft_wire::link::{LedgerAnswer, LedgerQuery, ToClient, ToHost};
use std::collections::VecDeque;
use std::time::Duration;
use tokio::time::{Instant, sleep, timeout};

const FIRST_PAUSE: Duration = Duration::from_millis(2);
const LAST_PAUSE: Duration = Duration::from_millis(250);
/// A host that takes longer loses its turn, even if its answer is good.
const SLOW: Duration = Duration::from_millis(100);
/// Looking for later rosters costs each host a handshake or two.
const REFRESH_PAUSE: Duration = Duration::from_secs(1);

struct Host {
    address: String,
    channel: Option<Channel>,
}

pub struct Hosts {
    config: Config,
    pub trust: Trust,
    /// The first gave the last good answer.
    hosts: VecDeque<Host>,
    refreshed: Instant,
}

impl Host {
    /// The channel is kept only once it has answered, so no answer outlives its question.
    async fn ask(
        &mut self,
        trust: &Trust,
        query: LedgerQuery,
        patience: Duration,
    ) -> Option<LedgerAnswer> {
        let exchange = async {
            let mut channel = match self.channel.take() {
                Some(channel) => channel,
                None => connect_client(&self.address, trust).await.ok()?.1,
            };
            let pick = |it| if let ToClient::Ledger(answer) = it { Some(*answer) } else { None };
            let answer = status::exchange(&mut channel, &ToHost::Ledger(query), pick).await.ok()?;
            self.channel = Some(channel);
            Some(answer)
        };
        timeout(patience, exchange).await.ok()?
    }
}

/// A client's directory keeps only the roster of its last point, and a receipt needs all before it too.
async fn from_the_start(config: &Config, trust: Trust) -> Result<Trust, Error> {
    let known = trust.chain();
    if known.find(&config.cluster_id).is_some() {
        return Ok(trust);
    }
    let fetch = |address: String| async move {
        let whole = fetch_chain(&address, None).await.ok();
        let is_ours = |it: &Chain| {
            it.cluster_id() == config.cluster_id && it.find(&known.last().hash).is_some()
        };
        whole.filter(is_ours).ok_or(())
    };
    let fetches = addresses(config, [known]).into_iter().map(|address| Box::pin(fetch(address)));
    match timeout(config.timeout, select_ok(fetches)).await {
        Ok(Ok((whole, _))) => discovery::trust(&whole),
        _ => Err(Error::Unavailable(
            "no host gave the cluster's earlier rosters; see `splitbft status`".into(),
        )),
    }
}

impl Hosts {
    pub async fn find(config: &Config) -> Result<Self, Error> {
        Self::of(config, status::locate(config).await?.trust).await
    }

    async fn of(config: &Config, trust: Trust) -> Result<Self, Error> {
        let trust = from_the_start(config, trust).await?;
        let hosts = addresses(config, [trust.chain()]).into_iter();
        let hosts = hosts.map(|address| Host { address, channel: None }).collect();
        Ok(Self { config: config.clone(), trust, hosts, refreshed: Instant::now() })
    }

    /// Each host's answer, if it gives one soon.
    pub async fn ask_all(&mut self, query: LedgerQuery) -> Vec<LedgerAnswer> {
        let asked = self.hosts.iter_mut().map(|host| host.ask(&self.trust, query, PATIENCE));
        join_all(asked).await.into_iter().flatten().collect()
    }

    /// Goes round the hosts until `check` takes an answer, or the time is up.
    pub async fn ask<T>(
        &mut self,
        query: LedgerQuery,
        wanted: &str,
        check: impl Fn(&Trust, LedgerAnswer) -> Option<T>,
    ) -> Result<T, Error> {
        let (started, mut pause, mut patience) = (Instant::now(), FIRST_PAUSE, PATIENCE);
        loop {
            for _ in 0..self.hosts.len() {
                let asked = Instant::now();
                let answer = self.hosts[0].ask(&self.trust, query, patience).await;
                if let Some(checked) = answer.and_then(|answer| check(&self.trust, answer)) {
                    self.hosts.rotate_left(usize::from(asked.elapsed() > SLOW));
                    return Ok(checked);
                }
                self.hosts.rotate_left(1);
            }
            if started.elapsed() >= self.config.timeout {
                let waited = self.config.timeout;
                return Err(Error::Unavailable(format!(
                    "no host gave {wanted} within {waited:?}; see `splitbft status`"
                )));
            }
            sleep(pause).await;
            pause = LAST_PAUSE.min(2 * pause);
            if pause == LAST_PAUSE {
                // A slow link takes longer over a page of leaves.
                patience = self.config.timeout.max(PATIENCE);
                self.refresh().await;
            }
        }
    }

    /// Follows the cluster to a later roster, and says whether it has one.
    pub async fn refresh(&mut self) -> bool {
        if self.refreshed.elapsed() < REFRESH_PAUSE {
            return false;
        }
        self.refreshed = Instant::now();
        // From the start each time: the stored point may have moved on, and no host may lead away from it.
        let endpoints = self.hosts.iter().map(|host| host.address.clone()).collect();
        let config = Config { endpoints, ..self.config.clone() };
        if let Ok(located) = status::locate(&config).await
            && located.trust.chain().rank() > self.trust.chain().rank()
            && let Ok(found) = Self::of(&config, located.trust).await
            && self.trust.chain().yields_to(found.trust.chain())
        {
            let known = addresses(&self.config, [found.trust.chain()]);
            (self.trust, self.hosts) = (found.trust, found.hosts);
            self.hosts.retain(|host| known.contains(&host.address));
            return true;
        }
        false
    }

    pub fn are_all_connected(&self) -> bool {
        let connected = self.hosts.iter().filter(|host| host.channel.is_some());
        connected.count() >= self.trust.roster().members.len()
    }
}
