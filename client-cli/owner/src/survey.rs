//! What the node at each replica's address shows. One that stalls holds up no other.

use crate::{Error, Link, Owner};
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use splitbft_channels::fetch_chain;
use splitbft_evidence::{Evidence, Replica};
use splitbft_wire::chain::{Chain, Epoch};
use splitbft_wire::decision::Decision;
use splitbft_wire::link::{Description, HostStatus};
use splitbft_wire::roster::Member;
use splitbft_wire::{Digest, PublicKey};
use std::collections::{HashMap, HashSet};
use std::time::Duration;
use tokio::task::JoinSet;

/// How long a round of a loop waits for answers. Later ones count in a later round.
pub(crate) const GLANCE: Duration = Duration::from_millis(300);
/// Waits until each node has answered or timed out.
pub(crate) const THOROUGH: Duration = Duration::from_secs(300);

/// What to do at each node.
#[derive(Clone)]
pub(crate) enum Errand {
    Look,
    /// Also bring the chain to each that has no seat in its last roster yet.
    Offer,
    /// Also give this Replace to each that has one.
    Approve(Box<Decision>),
}

#[derive(Clone)]
pub(crate) struct Sight {
    pub evidence: [Evidence; 3],
    pub description: Description,
    /// The node's chain, if it ends in a roster that the owner did not know.
    news: Option<Chain>,
    /// Why it turned the errand down.
    pub refusal: Option<String>,
}

/// All of a member's keys.
pub(crate) fn keys(member: &Member) -> ([PublicKey; 3], PublicKey) {
    (member.holders.each_ref().map(|holder| holder.key), member.exchange_key)
}

/// Whether `news` is a later chain of the same cluster.
fn outranks(news: &Chain, own: &Chain) -> bool {
    (own.first().hash, own.cluster_id()) == (news.first().hash, news.cluster_id())
        && own.yields_to(news)
}

impl Sight {
    pub fn holds(&self, member: &Member) -> bool {
        (self.evidence.each_ref().map(|keep| keep.hello.key), self.evidence[2].hello.exchange_key)
            == keys(member)
    }

    pub fn status(&self) -> Option<&HostStatus> {
        self.description.status.as_ref()
    }

    pub fn is_ahead_of(&self, chain: &Chain) -> bool {
        self.news.as_ref().is_some_and(|news| outranks(news, chain))
    }

    /// Checks that the node has taken the chain that ends in `last`, and waits for seats.
    pub fn check_waiting(&self, address: &str, last: &Epoch) -> Result<(), Error> {
        if let Some(refusal) = &self.refusal {
            return Err(Error::Refused(address.into(), refusal.clone()));
        }
        if self.status().is_some() || self.description.roster != Some(last.hash) {
            let cause = "holds other seats, or belongs to another cluster; check the address";
            return Err(Error::Unfit(address.into(), cause));
        }
        Ok(())
    }
}

/// Why a node gave no [`Sight`].
#[derive(Clone)]
enum Silence {
    Slow,
    Failed(String),
}

/// By seat.
pub(crate) struct Survey(Vec<(Replica, Result<Sight, Silence>)>);

impl Survey {
    pub fn replica(&self, seat: usize) -> &Replica {
        &self.0[seat].0
    }

    pub fn sight(&self, seat: usize) -> Result<&Sight, Error> {
        let (replica, seen) = &self.0[seat];
        seen.as_ref().map_err(|silence| match silence {
            Silence::Slow => Error::Slow(replica.address.clone()),
            Silence::Failed(cause) => Error::Unreachable(replica.address.clone(), cause.clone()),
        })
    }

    /// Why each of the others did not answer.
    pub fn silences(&self) -> impl Iterator<Item = Error> {
        (0..self.0.len()).filter_map(|seat| self.sight(seat).err())
    }

    pub fn answers(&self) -> impl Iterator<Item = (usize, &Sight)> {
        self.0.iter().enumerate().filter_map(|(seat, (_, seen))| Some((seat, seen.as_ref().ok()?)))
    }

    /// The nodes that run the keeps which `epoch` seats there.
    pub fn holders<'a>(&'a self, epoch: &'a Epoch) -> impl Iterator<Item = (usize, &'a Sight)> {
        self.answers().filter(|(seat, sight)| sight.holds(&epoch.roster().members[*seat]))
    }

    /// The nodes that run other keeps.
    pub fn strangers<'a>(&'a self, epoch: &'a Epoch) -> impl Iterator<Item = (usize, &'a Sight)> {
        self.answers().filter(|(seat, sight)| !sight.holds(&epoch.roster().members[*seat]))
    }

    /// The holders' accounts, from those that have entered `epoch`.
    pub fn statuses<'a>(&'a self, epoch: &'a Epoch) -> impl Iterator<Item = &'a HostStatus> {
        let statuses = self.holders(epoch).filter_map(|(_, sight)| sight.status());
        statuses.filter(|status| status.roster == epoch.hash)
    }

    pub fn check_quorum(&self, epoch: &Epoch) -> Result<(), Error> {
        let (seated, quorum) = (self.holders(epoch).count(), epoch.roster().rules().quorum);
        if seated < quorum { Err(Error::NoQuorum { seated, quorum }) } else { Ok(()) }
    }
}

type Visited = Result<(Link, Sight), Error>;

/// Visits nodes round after round, with at most one visit to each under way.
#[derive(Default)]
pub(crate) struct Lookout {
    visits: JoinSet<(String, Visited)>,
    visiting: HashSet<String>,
    /// Links to seated nodes, each with the roster that it was last seen on.
    links: HashMap<String, (Link, Option<Digest>)>,
    seen: HashMap<String, Result<Sight, Silence>>,
}

impl Lookout {
    pub async fn survey(
        &mut self,
        replicas: &[Replica],
        chain: Option<&Chain>,
        errand: &Errand,
        wait: Duration,
    ) -> Survey {
        for Replica { address, .. } in replicas {
            if self.visiting.insert(address.clone()) {
                let (address, link) = (address.clone(), self.links.remove(address));
                let (chain, errand) = (chain.cloned(), errand.clone());
                self.visits.spawn(async move {
                    let visited = visit(&address, link, chain, errand).await;
                    (address, visited)
                });
            }
        }
        let _ = tokio::time::timeout(wait, self.collect()).await;
        let listed = |address: &String| replicas.iter().any(|replica| replica.address == *address);
        self.links.retain(|address, _| listed(address));
        self.seen.retain(|address, _| listed(address));
        let seen = |replica: &Replica| {
            let seen = self.seen.get(&replica.address).cloned();
            (replica.clone(), seen.unwrap_or(Err(Silence::Slow)))
        };
        Survey(replicas.iter().map(seen).collect())
    }

    /// Returns when a link to a seated node closes, and never if there is none.
    pub async fn any_closed(&mut self) {
        let mut closings: FuturesUnordered<_> =
            self.links.values_mut().map(|(link, _)| link.closed()).collect();
        if closings.next().await.is_none() {
            std::future::pending().await
        }
    }

    async fn collect(&mut self) {
        while let Some(joined) = self.visits.join_next().await {
            let (address, visited) = joined.expect("a visit neither panics nor is cancelled");
            self.visiting.remove(&address);
            let seen = match visited {
                Ok((link, sight)) => {
                    if sight.status().is_some() {
                        self.links.insert(address.clone(), (link, sight.description.roster));
                    }
                    Ok(sight)
                }
                Err(Error::Unreachable(_, cause)) => Err(Silence::Failed(cause)),
                Err(_) => Err(Silence::Slow),
            };
            self.seen.insert(address, seen);
        }
    }
}

/// A link's evidence is good for as long as its node stays seated in one roster.
async fn reach(
    address: &str,
    kept: Option<(Link, Option<Digest>)>,
) -> Result<(Link, Description), Error> {
    if let Some((mut link, roster)) = kept
        && let Ok(description) = link.describe().await
        && description.status.is_some()
        && description.roster == roster
    {
        return Ok((link, description));
    }
    let mut link = Link::open(address).await?;
    let description = link.describe().await?;
    Ok((link, description))
}

async fn visit(
    address: &str,
    kept: Option<(Link, Option<Digest>)>,
    chain: Option<Chain>,
    errand: Errand,
) -> Visited {
    let (mut link, description) = reach(address, kept).await?;
    let mut sight =
        Sight { evidence: link.evidence.clone(), description, news: None, refusal: None };
    let Some(chain) = chain else { return Ok((link, sight)) };
    if sight.description.roster.is_some_and(|roster| chain.find(&roster).is_none()) {
        sight.news = fetch_chain(address, Some(&chain)).await.ok();
    }
    if sight.is_ahead_of(&chain) {
        return Ok((link, sight));
    }
    let last = chain.last();
    let current = sight.description.roster == Some(last.hash);
    let seated =
        sight.status().is_some() && last.roster().members.iter().any(|member| sight.holds(member));
    let answer = match errand {
        Errand::Approve(decision) if seated && current => link.approve(*decision).await,
        Errand::Offer | Errand::Approve(_) if !seated && !current => link.offer(&chain).await,
        _ => return Ok((link, sight)),
    };
    match answer {
        Err(Error::Refused(_, cause)) => sight.refusal = Some(cause),
        answer => sight.description = answer?,
    }
    Ok((link, sight))
}

impl Owner {
    /// Brings [`Self::chain`] up to date from the nodes that answer.
    pub async fn follow(&mut self) -> Result<(), Error> {
        self.look(Errand::Look).await.map(drop)
    }

    pub(crate) async fn look(&mut self, errand: Errand) -> Result<Survey, Error> {
        self.look_with(&mut Lookout::default(), errand, THOROUGH).await
    }

    /// Surveys the last roster's replicas, after taking any later chain that one of them has.
    pub(crate) async fn look_with(
        &mut self,
        lookout: &mut Lookout,
        mut errand: Errand,
        wait: Duration,
    ) -> Result<Survey, Error> {
        loop {
            let replicas = self.policy()?.replicas;
            let survey = lookout.survey(&replicas, Some(self.chain()?), &errand, wait).await;
            let news = survey.answers().filter_map(|(_, sight)| sight.news.as_ref());
            let own = self.chain()?;
            // One at a time from the lowest, so that a change of owners is known before a fork
            // by the former ones is judged.
            let later = news.filter(|chain| outranks(chain, own)).min_by_key(|chain| chain.rank());
            let Some(later) = later.cloned() else { return Ok(survey) };
            self.store(later, Vec::new())?;
            if let Errand::Approve(_) = errand {
                errand = Errand::Offer;
            }
        }
    }

    /// Surveys nodes that need not be in the last roster.
    pub(crate) async fn look_at(&self, replicas: &[Replica], errand: Errand) -> Survey {
        Lookout::default().survey(replicas, self.chain().ok(), &errand, THOROUGH).await
    }
}
