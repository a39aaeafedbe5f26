//! The host of three keeps, from their boot to their end: events in, effects out, no I/O or clock.
//!
//! It follows the chain of rosters, answers the owners, and runs a [`Replica`] once the keeps are seated.

mod owners;
mod serving;

use crate::event::{Effect, Event, Now, Setup};
use crate::log::{Asker, Command, Holdings, Report};
use crate::message::{Message, Progress};
use crate::replica::Replica;
use splitbft_wire::chain::{Chain, Epoch, Step};
use splitbft_wire::frame::{Input, Output, Refusal, Wrap};
use splitbft_wire::link::{HostStatus, ToHost};
use splitbft_wire::roster::{Compartment, Member};
use splitbft_wire::{Digest, Seat};

pub struct Host {
    setup: Setup,
    now: Now,
    effects: Vec<Effect>,
    /// The best chain known, and the best that is on disk. Only that one is acted on (R19).
    latest: Option<Chain>,
    stored: Option<Chain>,
    holdings: Holdings,
    /// The chain whose last roster Execution has been given.
    provisioning: Option<(Chain, Seat)>,
    /// Only Execution can judge a wrap, so each different one that arrives gets a try.
    wrap: Option<(Digest, Wrap)>,
    /// The epoch in which the keeps took their seats.
    seated_in: Option<Digest>,
    replica: Option<Replica>,
    owners: owners::Owners,
    serving: serving::Serving,
}

/// What an operator watches, beyond the status.
pub struct Vitals {
    /// Requests that wait to be executed.
    pub pending: usize,
    /// Stable checkpoints for which this Execution had signed another state.
    pub divergences: u64,
}

impl Host {
    /// `chain` and `holdings` are those of the log, just opened.
    pub fn new(setup: Setup, chain: Option<Chain>, holdings: Holdings) -> Self {
        Self {
            setup,
            now: Now::default(),
            effects: chain.iter().map(|chain| Effect::Enter(chain.clone(), None)).collect(),
            latest: chain.clone(),
            stored: chain,
            holdings,
            provisioning: None,
            wrap: None,
            seated_in: None,
            replica: None,
            owners: Default::default(),
            serving: Default::default(),
        }
    }

    pub fn handle(&mut self, now: Now, event: Event) {
        self.now = now;
        match event {
            Event::Owner(id, message) => self.on_owner(id, message),
            Event::Chain(chain) => drop(self.consider(chain)),
            Event::Client(client, ToHost::Ledger(query)) => self.on_query(client, query),
            Event::Peer(from, Message::Fetch(fetch)) => {
                if let Some(roster) = self.roster() {
                    self.on_fetch(Asker::Peer(roster, from), fetch);
                }
            }
            Event::Log(Report::Served(asker, fetch, served)) if asker != Asker::Own => {
                self.on_served(asker, fetch, served)
            }
            Event::Log(Report::Answered(client, answer)) => self.on_answered(client, answer),
            Event::Log(Report::Adopted(chain, holdings)) => self.on_adopted(chain, holdings),
            Event::Keep(_, output) if self.provisioning.is_some() => self.on_provisioned(&output),
            event => {
                if let Event::ClientGone(id) = &event {
                    self.owners.passed.remove(id);
                }
                if let Some(replica) = &mut self.replica {
                    replica.handle(now, event);
                }
            }
        }
    }

    /// Call this after a burst of events, so that requests which came together share a batch.
    pub fn take_effects(&mut self) -> Vec<Effect> {
        if let Some(replica) = &mut self.replica {
            self.effects.append(&mut replica.take_effects());
            let (floor, successor) = (replica.floor(), replica.take_successor());
            if let Some((step, mut chain)) = successor.zip(self.stored.clone()) {
                match chain.graft(step.into()) {
                    Ok(()) => drop(self.consider(chain)),
                    Err(broken) => tracing::error!("cannot end the epoch: {broken}"),
                }
            }
            // Last, since a closing checkpoint is no snapshot until the chain is stored.
            self.trim(floor);
        }
        std::mem::take(&mut self.effects)
    }

    pub fn progress(&self) -> Option<Progress> {
        self.replica.as_ref().map(Replica::progress)
    }

    pub fn status(&self) -> Option<HostStatus> {
        self.replica.as_ref().map(Replica::status)
    }

    pub fn vitals(&self) -> Option<Vitals> {
        self.replica.as_ref().map(Replica::vitals)
    }

    /// Whether the cluster may have gone on without this host. The driver should then fetch other
    /// nodes' chains: their channels refuse a host under an old roster.
    pub fn wants_chain(&self) -> bool {
        self.replica.as_ref().is_none_or(Replica::is_cut_off)
    }

    fn roster(&self) -> Option<Digest> {
        self.stored.as_ref().map(|chain| chain.last().hash)
    }

    fn seat_in(&self, epoch: &Epoch) -> Option<Seat> {
        let keeps = &self.setup.keeps;
        let holds = |member: &Member| {
            member.holders.iter().map(|holder| holder.key).eq(keeps.map(|keep| keep.key))
                && member.exchange_key == keeps[2].exchange_key
        };
        epoch.roster().members.iter().position(holds).map(|seat| seat as Seat)
    }

    /// Whether the keeps hold seats all along `chain`, from where they first did, with no recovery.
    fn can_follow(&self, chain: &Chain) -> bool {
        let provisioning = self.provisioning.as_ref().map(|(chain, _)| chain.last().hash);
        let Some(first) = self.seated_in.or(provisioning) else { return true };
        let stays = |epoch: &Epoch| epoch.roster().kept.is_none() && self.seat_in(epoch).is_some();
        chain.since(&first).split_first().is_some_and(|(_, later)| later.iter().all(stays))
    }

    /// Goes on with a verified chain, if it is better than the one known.
    fn consider(&mut self, mut chain: Chain) -> Result<(), &'static str> {
        let seat = self.seat_in(chain.last());
        let is_of = |id: Digest| chain.find(&id).is_some() || chain.cluster_id() == id;
        if !self.setup.cluster_id.is_none_or(is_of) {
            return Err("this node's settings name another cluster");
        }
        if let Some(known) = &self.latest {
            // A restore goes on from an old cluster's rosters, but not for that cluster's nodes.
            let restored = known.cluster_id() != chain.cluster_id();
            if known.first().hash != chain.first().hash
                || restored && (seat.is_none() || self.seated_in.is_some())
            {
                return Err("this node's log is of another cluster");
            }
            if known.rank() < chain.rank() && !known.yields_to(&chain) {
                return Err("it undoes a change of owners, and today's owners did not approve it");
            }
        }
        // Whoever sent it could have spoilt the wraps, which a newcomer will ask this node for.
        if let Some(own) = self.replica.as_ref().and_then(Replica::closing_step)
            && own.decision.roster == *chain.last().roster()
        {
            let step = Step { closing: chain.last().step.closing.clone(), ..own.clone() };
            chain
                .graft(step.into())
                .map_err(|_| "its last roster is not the one that was ordered")?;
        }
        if let Some(wrap) = seat.and_then(|seat| chain.last().step.wraps.get(usize::from(seat)))
            && self.latest.as_ref().is_none_or(|known| {
                known.rank() < chain.rank() || known.last().hash == chain.last().hash
            })
        {
            self.wrap = Some((chain.last().hash, wrap.clone()));
        }
        if self.latest.as_ref().is_none_or(|known| known.rank() < chain.rank()) {
            if !self.can_follow(&chain) {
                // What it has logged so far stands, and nothing more may join it.
                self.effects
                    .extend(self.replica.take().into_iter().flat_map(|mut it| it.take_effects()));
            }
            self.latest = Some(chain.clone());
            self.effects.push(Effect::Log(Command::Adopt(chain)));
        }
        self.provision();
        Ok(())
    }

    fn on_adopted(&mut self, chain: Chain, holdings: Holdings) {
        self.holdings = holdings;
        self.owners.approvals.clear();
        self.stored = Some(chain.clone());
        if !self.can_follow(&chain) {
            tracing::warn!(epoch = chain.last().roster().epoch, "these keeps have no seat");
            return self.effects.push(Effect::Retire);
        }
        if self.replica.is_some() {
            return self.enter(chain);
        }
        self.effects.push(Effect::Enter(chain, None));
        self.provision();
    }

    /// Moves the replica on to a chain that it can follow.
    fn enter(&mut self, chain: Chain) {
        let (Some(seat), Some(replica)) = (self.seat_in(chain.last()), &mut self.replica) else {
            return;
        };
        // What it has yet to send goes out under the old roster, by the old seats.
        self.effects.append(&mut replica.take_effects());
        tracing::info!(seat, epoch = chain.last().roster().epoch, "seated");
        self.effects.push(Effect::Enter(chain.clone(), Some(seat)));
        replica.enter(chain, seat);
    }

    /// Gives Execution its seat and the secret, if the stored chain has a seat for it (R18).
    fn provision(&mut self) {
        let Some(chain) = &self.stored else { return };
        let last = chain.last();
        if self.seated_in.is_none()
            && self.provisioning.is_none()
            && let Some(seat) = self.seat_in(last)
            && let Some((_, wrap)) = self.wrap.take_if(|(roster, _)| *roster == last.hash)
        {
            let input = Input::Provision { roster: last.roster().clone(), wrap };
            self.effects.push(Effect::Keep(Compartment::Execution, input));
            self.provisioning = Some((chain.clone(), seat));
        }
    }

    fn on_provisioned(&mut self, output: &Output) {
        let Some((chain, seat)) = self.provisioning.take() else { return };
        match output {
            Output::Accepted => self.seated_in = Some(chain.last().hash),
            Output::Refused(Refusal::BadWrap) => {
                tracing::warn!("a wrap of the secret did not open; waiting for a good one");
                return self.provision();
            }
            _ => return tracing::error!("Execution refused its seat: {output:?}"),
        }
        let (Some(stored), Some(latest)) = (self.stored.clone(), &self.latest) else { return };
        if !self.can_follow(latest) {
            return;
        }
        self.replica = Some(Replica::new(self.setup, chain.clone(), seat, self.holdings, self.now));
        if stored.last().hash != chain.last().hash {
            return self.enter(stored);
        }
        tracing::info!(seat, epoch = chain.last().roster().epoch, "seated");
        self.effects.push(Effect::Enter(chain, Some(seat)));
    }
}
