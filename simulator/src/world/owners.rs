//! The owners, who watch the machines, admit restarted ones, and add and remove replicas (R17).

use super::recovery::Recovery;
use super::{Due, Happening, World};
use crate::check::halted;
use crate::machine::{self, Node, NodeId, addresses};
use crate::modules::Keep;
use crate::{Address, Millis, Random, Scenario, Violation};
use rand::RngExt;
use rand::seq::IteratorRandom;
use splitbft_host::event::ClientId;
use splitbft_owner::{Charter, approve, genesis, successor};
use splitbft_wire::chain::Chain;
use splitbft_wire::crypto::{SigningKey, sha256};
use splitbft_wire::decision::Decision;
use splitbft_wire::link::ToNode;
use splitbft_wire::seal::Key;

const TICK: Millis = 150;

/// A Replace that has yet to be carried out.
struct Proposal {
    /// One copy from each owner who agrees, with that owner's approval alone.
    approved: Vec<Decision>,
    newcomer: Option<NodeId>,
}

pub struct Owners {
    pub keys: Vec<SigningKey>,
    pub secret: Key,
    /// The best that they have seen.
    pub chain: Chain,
    pub wants_reshape: bool,
    proposal: Option<Proposal>,
    pub recovery: Recovery,
    last_channel: ClientId,
}

impl Owners {
    pub fn found(
        scenario: &Scenario,
        keeps: &[[Keep; 3]],
        principal: &Key,
        random: &mut Random,
    ) -> Result<Self, Violation> {
        let keys: Vec<_> =
            (0..scenario.owners).map(|_| SigningKey::from_seed(&random.random())).collect();
        let charter = Charter {
            owners: keys.iter().map(SigningKey::public).collect(),
            owner_threshold: scenario.owner_threshold,
            root_principal: SigningKey::from_seed(principal).public(),
            policy: (0..keeps.len() as Address).collect(),
            checkpoint_interval: scenario.checkpoint_interval,
            quota: 1 << 30,
            members: keeps.iter().map(machine::member).collect(),
        };
        let secret = random.random();
        let step = genesis(&charter, &secret, random).map_err(halted)?;
        Ok(Self {
            keys,
            secret,
            chain: Chain::from_genesis([step.into()]).map_err(halted)?,
            wants_reshape: false,
            proposal: None,
            recovery: Recovery::default(),
            // Above those of the users.
            last_channel: 1 << 32,
        })
    }

    pub fn is_idle(&self) -> bool {
        self.proposal.is_none() && !self.wants_reshape && self.recovery.is_idle()
    }
}

impl World<'_> {
    pub(super) fn tick_owners(&mut self) -> Result<(), Violation> {
        self.schedule(self.now + TICK, Happening::OwnersTick);
        self.tend_disks();
        for address in self.reachable_members().map(|node| node.id.0).collect::<Vec<_>>() {
            let served = self.chain_served_at(address);
            if let Some(chain) = served.filter(|chain| chain.rank() > self.owners.chain.rank()) {
                self.note_change(&chain);
                self.move_owners_to(chain);
            }
        }
        self.offer_chain();
        if !self.recover_if_needed()? {
            self.propose()?;
            self.send_approvals();
        }
        Ok(())
    }

    fn note_change(&mut self, next: &Chain) {
        self.trace.count(
            match addresses(next.last()).len().cmp(&addresses(self.owners.chain.last()).len()) {
                std::cmp::Ordering::Less => "replicas removed",
                std::cmp::Ordering::Equal => "rosters replaced",
                std::cmp::Ordering::Greater => "replicas added",
            },
        );
    }

    pub(super) fn move_owners_to(&mut self, chain: Chain) {
        self.trace.narrate(
            self.now,
            &("owners", chain.rank(), chain.last().start(), addresses(chain.last())),
        );
        (self.owners.chain, self.owners.proposal) = (chain, None);
        self.owners.recovery.on_new_roster();
        self.rogue.follow(self.owners.chain.last().roster());
        // Only the last roster's service shows progress.
        self.users.iter_mut().for_each(super::User::want_more);
    }

    pub(super) fn reachable_members(&self) -> impl Iterator<Item = &Node> {
        let members = addresses(self.owners.chain.last()).iter();
        members
            .filter(|address| self.is_quiet() || self.network.reaches(**address))
            .filter_map(|address| self.node_at(*address))
    }

    /// Opens a channel to a node, says these things on it, and returns its name.
    pub(super) fn ask(&mut self, id: NodeId, messages: Vec<ToNode>) -> ClientId {
        self.owners.last_channel += 1;
        let ask = Happening::Ask(id, self.owners.last_channel, messages);
        self.transmit((None, Some(id.0)), || Due::Other(ask.clone()));
        self.owners.last_channel
    }

    /// Only to nodes without a seat. One that has a seat must follow by itself.
    fn offer_chain(&mut self) {
        let chain = &self.owners.chain;
        let offer = |node: &Node| {
            let known = node.chain.as_ref().map_or(&[][..], |own| chain.since(&own.last().hash));
            let news = if known.is_empty() { chain.epochs() } else { known };
            let wanted = known.len() != 1 || node.seat_in(chain.last()).is_some();
            let steps = news.iter().map(|epoch| epoch.step.clone());
            (node.seat.is_none() && wanted).then(|| (node.id, ToNode::Offer(steps.collect())))
        };
        for (id, offer) in self.reachable_members().filter_map(offer).collect::<Vec<_>>() {
            self.ask(id, vec![offer]);
        }
    }

    fn propose(&mut self) -> Result<(), Violation> {
        let newcomer = self.owners.proposal.as_ref().and_then(|proposal| proposal.newcomer);
        if newcomer.is_some_and(|id| self.node(id).is_none()) {
            self.owners.proposal = None;
        }
        // Careful owners change one replica at a time. These are sometimes hasty.
        let hasty = !self.is_quiet() && self.random.random_bool(0.3);
        let last = self.owners.chain.last().clone();
        let is_joining = |node: &Node| {
            !self.is_hostile(node.id.0) && node.seat_in(&last).is_some() && !node.is_ready_in(&last)
        };
        if self.owners.proposal.is_some() || !hasty && self.nodes().any(is_joining) {
            return Ok(());
        }
        let mut decision = successor(&last);
        let restarted = self.reachable_members().find(|node| node.seat_in(&last).is_none());
        let newcomer = if let Some(node) = restarted {
            let id = node.id;
            seat(&mut decision, node);
            self.count_amid("admissions");
            Some(id)
        } else if std::mem::take(&mut self.owners.wants_reshape) {
            self.count_amid("reshapings");
            self.reshape(&mut decision)?
        } else {
            return Ok(());
        };
        decision.roster.policy = sha256(&[&decision.policy]);
        self.trace.narrate(self.now, &("propose", &decision.policy, newcomer));
        let signers =
            self.owners.keys.iter().sample(&mut self.random, self.scenario.owner_threshold.into());
        let approved = signers.into_iter().map(|key| {
            let mut copy = decision.clone();
            approve(&mut copy, last.roster(), key).map(|()| copy).map_err(halted)
        });
        self.owners.proposal =
            Some(Proposal { approved: approved.collect::<Result<_, _>>()?, newcomer });
        Ok(())
    }

    /// Adds or removes a replica if the scenario allows. Returns any newcomer.
    fn reshape(&mut self, decision: &mut Decision) -> Result<Option<NodeId>, Violation> {
        let size = decision.policy.len();
        let may_grow = self.scenario.sizes.contains(&(size + 1));
        if self.scenario.sizes.contains(&(size - 1)) && (!may_grow || self.random.random_bool(0.6))
        {
            let seat = self.random.random_range(0..size);
            decision.policy.remove(seat);
            decision.roster.members.remove(seat);
            return Ok(None);
        }
        if !may_grow {
            return Ok(None);
        }
        // A clone, or one that was removed, brings its old disk along.
        let is_spare = |node: &&Node| node.seat.is_none() && !decision.policy.contains(&node.id.0);
        if self.nodes().find(is_spare).is_none() && self.has_free_address() {
            let disk = self.machine(0).disk.blank();
            let address = self.install(disk);
            self.boot(address)?;
        }
        let spare = self.nodes().find(is_spare);
        Ok(spare.inspect(|node| seat(decision, node)).map(|node| node.id))
    }

    fn send_approvals(&mut self) {
        let Some(Proposal { approved, .. }) = &self.owners.proposal else { return };
        let roster = self.owners.chain.last().hash;
        let seated = self.reachable_members().filter(|node| node.is_under(&roster));
        let asks =
            seated.flat_map(|node| approved.iter().map(|decision| (node.id, decision.clone())));
        for (id, decision) in asks.collect::<Vec<_>>() {
            self.ask(id, vec![ToNode::Approve(decision.into())]);
        }
    }
}

/// Gives a node its machine's seat, or else a new one.
pub fn seat(decision: &mut Decision, node: &Node) {
    let member = machine::member(&node.keeps);
    match decision.policy.iter().position(|address| *address == node.id.0) {
        Some(seat) => decision.roster.members[seat] = member,
        None => {
            decision.policy.push(node.id.0);
            decision.roster.members.push(member);
        }
    }
}
