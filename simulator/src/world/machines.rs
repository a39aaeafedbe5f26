//! Starting and stopping nodes, and their logs' work.

use super::{Due, Happening, World};
use crate::check::halted;
use crate::disk::Disk;
use crate::machine::{Machine, Node, NodeId, SEGMENT_BYTES, addresses};
use crate::modules::Keep;
use crate::{Address, Millis, Violation};
use rand::RngExt;
use splitbft_host::event::{Event, TICK};
use splitbft_host::log::Log;
use splitbft_wire::limits::MAX_REPLICAS;
use std::io::ErrorKind;

const MAX_CLOCK_OFFSET: Millis = 3000;
const MAX_DOWNTIME: Millis = 1200;
/// How often a node tries a full disk again.
const RETRY: Millis = 500;
/// After this, a driver closes a channel on which it has heard nothing.
const SILENCE: Millis = 20_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    /// Its channels close, and what it wrote stays in the cache.
    Killed,
    PowerCut,
}

impl World<'_> {
    pub(super) fn has_free_address(&self) -> bool {
        self.machines.len() < MAX_REPLICAS
    }

    pub(super) fn install(&mut self, disk: Disk) -> Address {
        self.machines.push(Machine {
            disk,
            older_disk: None,
            degraded: false,
            clock_offset: self.random.random_range(0..MAX_CLOCK_OFFSET),
            wild_date: None,
            node: None,
            boots: 0,
            gone_for_good: false,
        });
        (self.machines.len() - 1) as Address
    }

    pub(super) fn boot(&mut self, address: Address) -> Result<(), Violation> {
        let machine = self.machine(address);
        if machine.gone_for_good || machine.node.is_some() {
            return Ok(());
        }
        let keeps = self.modules.boot(address, &self.signatures, &mut self.random, self.trace)?;
        self.start_node(address, keeps)?;
        let is_member = addresses(self.owners.chain.last()).contains(&address);
        match self.node_at(address) {
            Some(node) if is_member && self.is_hostile(address) => {
                self.lead_fresh_execution_astray(node.id)
            }
            _ => Ok(()),
        }
    }

    pub(super) fn start_node(
        &mut self,
        address: Address,
        keeps: [Keep; 3],
    ) -> Result<(), Violation> {
        let log = match Log::open(self.machine(address).disk.clone(), SEGMENT_BYTES) {
            Ok(log) => log,
            Err(error) if error.kind() == ErrorKind::StorageFull => {
                self.schedule(self.now + RETRY, Happening::Boot(address));
                return Ok(());
            }
            Err(error) => {
                return Err(halted(format!("machine {address} cannot open its log: {error}")));
            }
        };
        for (keep, faulty) in keeps.iter().zip(&self.scenario.faulty) {
            if faulty.contains(&address) {
                self.adversary.steal(keep);
                self.agreement.distrust(keep.hello.key);
            }
        }
        let (now, rules) = (self.now, self.modules.build.rules());
        let machine = self.machine(address);
        machine.boots += 1;
        let id = NodeId(address, machine.boots);
        machine.node = Some(Node::new(id, now, keeps, log, rules));
        let first_tick = now + self.random.random_range(0..TICK);
        self.schedule(first_tick, Happening::HostTick(id));
        self.carry_out(id)
    }

    /// Stops a machine, perhaps in the middle of its log's work, and has it boot again later.
    pub(super) fn stop(&mut self, address: Address, how: Stop) {
        self.trace.narrate(self.now, &("stop", address, how));
        let disk = self.machine(address).disk.clone();
        if let Some(mut node) = self.machine(address).node.take() {
            disk.platter().fuse = Some(self.random.random_range(0..5));
            node.log.submit(node.unwritten.drain(..));
            // Nobody is left to hear how it went.
            let _ = node.log.work(drop);
            if let Some(post) = node.post() {
                self.close_channels(address, post, if how == Stop::Killed { 0 } else { SILENCE });
            }
            let back = self.now + self.random.random_range(1..MAX_DOWNTIME);
            self.schedule(back, Happening::Boot(address));
        }
        disk.platter().release();
        if how == Stop::PowerCut && disk.platter().cut_power(&mut self.random) {
            self.trace.count("disks that lost unsynced bytes");
        }
    }

    pub(super) fn stop_somehow(&mut self, address: Address) {
        let how = if self.random.random_bool(0.5) { Stop::Killed } else { Stop::PowerCut };
        self.stop(address, how);
    }

    pub(super) fn crash(&mut self, address: Address) -> Result<(), Violation> {
        self.trace.count("crashes");
        self.machine(address).gone_for_good = true;
        self.stop_somehow(address);
        Ok(())
    }

    pub(super) fn wake_log(&mut self, id: NodeId, after: Millis) {
        if self.node(id).is_some_and(|node| !std::mem::replace(&mut node.log_is_due, true)) {
            self.schedule(self.now + after, Happening::Log(id));
        }
    }

    pub(super) fn work_log(&mut self, id: NodeId) -> Result<(), Violation> {
        let heard = self.now + self.random.random_range(0..3);
        let Some(node) = self.node(id) else { return Ok(()) };
        let mut reports = Vec::new();
        node.log.submit(node.unwritten.drain(..));
        let result = node.log.work(|report| reports.push(report));
        (node.log_is_due, node.log_busy_until) = (false, node.log_busy_until.max(heard));
        let heard = node.log_busy_until;
        for report in reports {
            self.enqueue(heard, Due::Host(id, None, Event::Log(report)));
        }
        match result {
            Ok(()) => {}
            Err(error) if error.kind() == ErrorKind::StorageFull => {
                self.trace.count("writes to a full disk");
                self.wake_log(id, RETRY);
            }
            Err(error) => return Err(halted(format!("machine {}'s log failed: {error}", id.0))),
        }
        self.machine(id.0).disk.platter().leak.take().map_or(Ok(()), Err)
    }
}
