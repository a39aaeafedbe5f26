//! Restarts, power cuts and other blows, and the moments that they wait for.

use super::machines::Stop;
use super::{Happening, World};
use crate::machine::{Node, NodeId, addresses};
use crate::scenario::{Blow, Moment, quorum};
use crate::{Address, Violation};
use rand::RngExt;
use rand::seq::{IndexedRandom, SliceRandom};
use splitbft_wire::frame::Input;
use splitbft_wire::roster::Compartment;

impl World<'_> {
    /// Does what should lead to `moment`, and leaves `blow` waiting for it.
    pub(super) fn bring_about(&mut self, moment: Moment, blow: Blow) -> Result<(), Violation> {
        let is_primary = |node: &&Node| node.host.status().is_some_and(|status| status.primary);
        let primary = self.nodes().find(is_primary).map(|node| node.id.0);
        match moment {
            Moment::ViewChange => primary.into_iter().for_each(|primary| self.restart(primary)),
            Moment::Import => self.strike(Blow::Restart)?,
            Moment::Closing { .. } if self.random.random_bool(0.5) => self.strike(Blow::Restart)?,
            Moment::Closing { .. } => self.strike(Blow::Reshape)?,
            Moment::Recovery => self.strike(Blow::PowerCut)?,
        }
        self.poised.push((blow, moment));
        Ok(())
    }

    pub(super) fn strike_if_due(&mut self) -> Result<(), Violation> {
        if self.now >= self.calm {
            self.poised.clear();
        }
        match self.poised.iter().position(|(_, moment)| self.is_amid(*moment)) {
            // Not always at the moment's first instant.
            Some(due) if self.random.random_bool(0.2) => {
                let (blow, _) = self.poised.remove(due);
                self.strike(blow)
            }
            _ => Ok(()),
        }
    }

    fn is_amid(&self, moment: Moment) -> bool {
        let correct = || self.nodes().filter(|node| !self.scenario.is_traitor(node.id.0));
        let last = self.owners.chain.last();
        match moment {
            Moment::ViewChange => {
                correct().filter_map(|node| node.host.progress()).any(|own| own.started < own.view)
            }
            Moment::Import => {
                correct().filter_map(|node| node.host.status()).any(|own| own.importing.is_some())
            }
            Moment::Closing { disks } => {
                let has_it = |node: &&Node| {
                    node.log.chain().is_some_and(|own| own.since(&last.hash).len() > 1)
                };
                self.agreement.is_closed(&last.hash) && self.nodes().filter(has_it).count() == disks
            }
            // From the first fresh keep's taking its seat, until any serves.
            Moment::Recovery => {
                last.roster().kept.is_some()
                    && correct().any(|node| node.is_under(&last.hash))
                    && !correct().any(|node| node.is_ready_in(last))
                    && self.agreement.height(&last.hash) <= Some(last.start() + 1)
            }
        }
    }

    /// Counts something, and again for each moment that it falls in.
    pub(super) fn count_amid(&mut self, what: &str) {
        self.trace.count(what);
        for moment in Moment::ALL {
            if self.is_amid(moment) {
                self.trace.count(&format!("{what} during {}", moment.name()));
            }
        }
    }

    pub(super) fn strike(&mut self, blow: Blow) -> Result<(), Violation> {
        self.trace.narrate(self.now, &("strike", blow));
        let mut members = addresses(self.owners.chain.last()).to_vec();
        members.shuffle(&mut self.random);
        match blow {
            Blow::Restart => self.restart(members[0]),
            Blow::PowerCut => {
                self.count_amid("power cuts");
                if self.random.random_bool(0.3) {
                    members.truncate(members.len() - quorum(members.len()) + 1);
                }
                for address in members {
                    self.stop(address, Stop::PowerCut);
                    self.spoil_disk(address, 0.15);
                }
            }
            Blow::FullDisk => {
                self.count_amid("full disks");
                self.machine(members[0]).disk.platter().full = true;
                let until = self.now + self.random.random_range(100..3000);
                self.schedule(until.min(self.calm), Happening::Room(members[0]));
            }
            Blow::Clone => return self.start_clone(members[0]),
            Blow::Reshape => self.owners.wants_reshape = true,
        }
        Ok(())
    }

    pub(super) fn restart(&mut self, address: Address) {
        self.count_amid("restarts");
        self.stop_somehow(address);
        self.spoil_disk(address, 0.6);
    }

    /// Keeps copies of disks to put back later, and notes which degraded ones are repaired.
    pub(super) fn tend_disks(&mut self) {
        for machine in &mut self.machines {
            if self.random.random_bool(0.05) {
                machine.older_disk = Some(machine.disk.copy());
            }
            let last = self.owners.chain.last();
            machine.degraded &= !machine.node.as_ref().is_some_and(|node| node.is_ready_in(last));
        }
    }

    /// Perhaps replaces or damages a stopped machine's disk, if the budget has room for that (R20).
    fn spoil_disk(&mut self, address: Address, chance: f64) {
        let counts = |other: &Address| {
            *other == address
                || self.scenario.is_traitor(*other)
                || self.machines[usize::from(*other)].degraded
        };
        let spoilt = (0..self.machines.len() as Address).filter(counts).count();
        if spoilt > self.scenario.betrayals() || !self.random.random_bool(chance) {
            return;
        }
        let machine = &mut self.machines[usize::from(address)];
        machine.degraded = true;
        let what = match (self.random.random_range(0..4), &machine.older_disk) {
            (0, Some(older)) => {
                machine.disk = older.copy();
                "older disks"
            }
            (0 | 1, _) => {
                machine.disk = machine.disk.blank();
                "blank disks"
            }
            _ => {
                machine.disk.platter().damage(&mut self.random);
                "damaged disks"
            }
        };
        self.trace.count(what);
        self.trace.narrate(self.now, &(what, address));
    }

    /// Boots a copy of a disk beside its original, and offers its keeps the original's seat (R16).
    fn start_clone(&mut self, original: Address) -> Result<(), Violation> {
        if !self.has_free_address() {
            return Ok(());
        }
        self.count_amid("clones");
        let disk = self.machine(original).disk.copy();
        let clone = self.install(disk);
        self.boot(clone)?;
        let step = self.owners.chain.last().step.clone();
        let (roster, id) = (&step.decision.roster, NodeId(clone, 1));
        self.step_keep(id, Compartment::Preparation, &Input::Roster(roster.clone()))?;
        self.step_keep(id, Compartment::Confirmation, &Input::Roster(roster.clone()))?;
        if let Some(wrap) = step.wraps.choose(&mut self.random).cloned() {
            self.step_keep(
                id,
                Compartment::Execution,
                &Input::Provision { roster: roster.clone(), wrap },
            )?;
        }
        Ok(())
    }
}
