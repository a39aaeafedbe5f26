//! The owners' recovery from any quorum of disks (R20).
//!
//! They recover only when the design says that they must, never because the cluster is slow:
//! that would hide a host that is stuck.

use super::machines::Stop;
use super::{Due, Happening, World, owners};
use crate::check::halted;
use crate::machine::{Node, NodeId, addresses};
use crate::scenario::quorum;
use crate::{Address, Millis, Violation};
use rand::RngExt;
use rand::seq::IteratorRandom;
use splitbft_host::event::ClientId;
use splitbft_owner::{Audit, approve, recovery, recovery_step};
use splitbft_wire::chain::Chain;
use splitbft_wire::decision::Approval;
use splitbft_wire::history::{Fetch, Served};
use splitbft_wire::link::{ToNode, pass_statement};
use std::collections::BTreeMap;

/// A fetch that has had no answer for this long is made again.
const PATIENCE: Millis = 500;

#[derive(Default)]
pub struct Recovery {
    /// When the owners will give up on the seated keeps.
    begins: Option<Millis>,
    /// Present while a recovery is under way.
    readings: Option<BTreeMap<Address, Reading>>,
    /// A traitor showed the best history and then withheld it, so its disk is left out.
    shuns_traitors: bool,
    /// The chain that the last recovery ended.
    pub last: Option<Chain>,
}

struct Reading {
    node: NodeId,
    audit: Option<Audit>,
    /// The channel of the last fetch, and when it was made.
    asked: (ClientId, Millis),
}

impl Reading {
    fn wanted(&self) -> Option<Fetch> {
        self.audit.as_ref().map_or(Some(Fetch::History), Audit::wanted)
    }
}

impl Recovery {
    pub fn is_idle(&self) -> bool {
        self.begins.is_none() && self.readings.is_none()
    }

    pub fn on_new_roster(&mut self) {
        self.begins = None;
        self.readings.iter_mut().for_each(BTreeMap::clear);
    }
}

impl World<'_> {
    /// Whether too few of the last roster's keeps are left to be sure of a quorum.
    fn lacks_quorum(&self) -> bool {
        let last = self.owners.chain.last();
        let counts = |node: &&Node| {
            node.seat_in(last).is_some()
                && (self.scenario.every_host_hostile || !self.scenario.is_traitor(node.id.0))
        };
        self.nodes().filter(counts).count() < quorum(addresses(last).len())
    }

    /// Whether the last recovery kept more than any correct keep's disk has.
    fn is_stranded(&self) -> bool {
        let last = self.owners.chain.last();
        let has_it = |node: &Node| {
            !self.scenario.is_traitor(node.id.0)
                && node.seat_in(last).is_some()
                && node.log.holdings().top >= last.start()
        };
        last.roster().kept.is_some() && !self.nodes().any(has_it)
    }

    /// Says whether a recovery is under way.
    pub(super) fn recover_if_needed(&mut self) -> Result<bool, Violation> {
        if self.owners.recovery.readings.is_none() {
            let needed = self.lacks_quorum() || self.is_stranded();
            let begins = self
                .owners
                .recovery
                .begins
                .unwrap_or_else(|| self.now + self.random.random_range(0..1200));
            self.owners.recovery.begins = needed.then_some(begins);
            if !needed || self.now < begins {
                return Ok(false);
            }
            self.begin_recovery();
        }
        let roster = self.owners.chain.last().hash;
        let readable = self.reachable_members().filter(|node| {
            node.chain.as_ref().is_some_and(|chain| chain.last().hash == roster)
                && !(self.owners.recovery.shuns_traitors && self.scenario.is_traitor(node.id.0))
        });
        for id in readable.map(|node| node.id).collect::<Vec<_>>() {
            let reading = self.owners.recovery.readings.get_or_insert_default().get(&id.0);
            match reading.filter(|reading| reading.node == id) {
                Some(reading) if self.now < reading.asked.1 + PATIENCE => {}
                reading => {
                    let audit = reading.and_then(|reading| reading.audit.clone());
                    self.read_on(id, audit)
                }
            }
        }
        self.finish_recovery()?;
        Ok(true)
    }

    /// Old keeps that still ran would be a fork, so the operator restarts them.
    fn begin_recovery(&mut self) {
        self.trace.narrate(self.now, &"recovery begins");
        if !self.lacks_quorum() {
            self.trace.count("recoveries whose history was out of reach");
            self.owners.recovery.shuns_traitors = !self.scenario.every_host_hostile;
        }
        let epochs = self.owners.chain.epochs();
        let is_old = |node: &&Node| {
            node.seat.is_some() || epochs.iter().any(|epoch| node.seat_in(epoch).is_some())
        };
        for address in self.nodes().filter(is_old).map(|node| node.id.0).collect::<Vec<_>>() {
            self.stop(address, Stop::Killed);
        }
        self.owners.recovery.readings = Some(BTreeMap::new());
    }

    /// Makes the next fetch that the audit of a node's disk needs, if any.
    fn read_on(&mut self, id: NodeId, audit: Option<Audit>) {
        let mut reading = Reading { node: id, audit, asked: (0, self.now) };
        let key = self.node(id).map(|node| node.keeps[2].hello.key);
        if let Some((fetch, key)) = reading.wanted().zip(key) {
            let pass =
                Approval { owner: 0, signature: self.owners.keys[0].sign(&pass_statement(&key)) };
            reading.asked.0 = self.ask(id, vec![ToNode::Pass(pass), ToNode::Fetch(fetch)]);
        }
        self.owners.recovery.readings.get_or_insert_default().insert(id.0, reading);
    }

    pub(super) fn serve_owners(&mut self, from: Address, channel: ClientId, mut served: Served) {
        self.adversary.overhear_served(&served);
        if self.scenario.is_traitor(from) {
            served = self.adversary.misreport(served, self.trace);
        }
        self.transmit((Some(from), None), || {
            Due::Other(Happening::Served(channel, served.clone()))
        });
    }

    pub(super) fn on_served(&mut self, channel: ClientId, served: Served) -> Result<(), Violation> {
        let mut readings = self.owners.recovery.readings.iter().flat_map(BTreeMap::values);
        let Some(reading) = readings.find(|reading| reading.asked.0 == channel) else {
            return Ok(());
        };
        let (id, mut audit) = (reading.node, reading.audit.clone());
        match (&mut audit, served) {
            (None, Served::History(history)) => audit = Audit::begin(&self.owners.chain, &history),
            (Some(audit), Served::Batches(batches)) => audit.take(&batches),
            (Some(audit), _) => audit.take(&[]),
            (None, _) => {}
        }
        if audit.is_some() {
            self.read_on(id, audit);
        }
        self.finish_recovery()
    }

    /// Signs the best of the first quorum of disks over to all the fresh keeps in reach.
    fn finish_recovery(&mut self) -> Result<(), Violation> {
        let Some(readings) = &self.owners.recovery.readings else { return Ok(()) };
        let mut chain = self.owners.chain.clone();
        let (members, threshold) = (addresses(chain.last()), self.scenario.owner_threshold.into());
        let audits = readings.values().filter(|reading| reading.wanted().is_none());
        let reaches: Vec<_> =
            audits.filter_map(|reading| reading.audit.as_ref().map(Audit::reach)).collect();
        // Once calm, it waits for all who will come, so that this recovery is the last.
        let is_awaited = |address| self.is_quiet() && self.node_at(address).is_none();
        if reaches.len() < quorum(members.len()) || self.correct_members().any(is_awaited) {
            return Ok(());
        }
        let reaches = reaches.into_iter().sample(&mut self.random, quorum(members.len()));
        let reach = reaches.into_iter().max().expect("a quorum is not empty");

        let mut decision = recovery(&chain, reach, chain.rank().0 + 1).map_err(halted)?;
        let fresh = self.reachable_members().filter(|node| node.seat.is_none());
        fresh.for_each(|node| owners::seat(&mut decision, node));
        let previous = chain.find(&reach.roster).expect("an audit vouched for it").roster();
        for key in self.owners.keys.iter().sample(&mut self.random, threshold) {
            approve(&mut decision, previous, key).map_err(halted)?;
        }
        let step = recovery_step(decision, previous, &self.owners.secret, &mut self.random)
            .map_err(halted)?;

        self.trace.count("recoveries");
        if self.agreement.is_closed(&reach.roster) {
            self.trace.count("recoveries that end before an executed Replace");
        }
        if reach.roster != chain.last().hash {
            self.trace.count("recoveries that abandon a roster");
        }
        chain.graft(step.into()).map_err(halted)?;
        (self.owners.recovery.readings, self.owners.recovery.last) = (None, Some(chain.clone()));
        self.move_owners_to(chain);
        (0..self.users.len()).try_for_each(|user| self.check_nothing_lost(user))
    }
}
