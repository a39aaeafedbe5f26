//! A machine: an address and a disk, which outlive each node that runs there.

use crate::disk::Disk;
use crate::modules::Keep;
use crate::{Address, Millis};
use splitbft_host::Host;
use splitbft_host::event::Setup;
use splitbft_host::log::{Command, Log};
use splitbft_owner::Candidate;
use splitbft_wire::chain::{Chain, Epoch};
use splitbft_wire::roster::{Compartment, Member, Roster, Rules};
use splitbft_wire::{Digest, Seat};

/// Small, so that runs rotate and trim segments.
pub const SEGMENT_BYTES: u64 = 16 * 1024;

/// The machines of an epoch, by seat. No logic here parses the policy, so it is only this list.
pub fn addresses(epoch: &Epoch) -> &[Address] {
    &epoch.step.decision.policy
}

pub fn member(keeps: &[Keep; 3]) -> Member {
    let candidate = |keep: &Keep| Candidate { hello: keep.hello, measurement: Digest::default() };
    splitbft_owner::member(&keeps.each_ref().map(candidate))
}

pub struct Machine {
    pub disk: Disk,
    /// A copy from earlier in the run, to be put back.
    pub older_disk: Option<Disk>,
    /// The disk lost something, and has yet to be repaired from peers.
    pub degraded: bool,
    pub clock_offset: Millis,
    /// The date at which its clock began, if not the true one.
    pub wild_date: Option<Millis>,
    pub node: Option<Node>,
    pub boots: u32,
    pub gone_for_good: bool,
}

/// An address, and which of its boots. What was meant for an earlier one is lost.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NodeId(pub Address, pub u32);

/// A host with its three keeps and its log, from their boot to their end.
pub struct Node {
    pub id: NodeId,
    pub booted: Millis,
    /// How far its timers have jumped ahead.
    pub leap: Millis,
    pub host: Host,
    pub keeps: [Keep; 3],
    pub log: Log<Disk>,
    /// Commands that the log has yet to be given, and whether it is due to work.
    pub unwritten: Vec<Command>,
    pub log_is_due: bool,
    /// When the log's last report reaches the host. Reports keep their order.
    pub log_busy_until: Millis,
    /// Those of the host's last `Enter`.
    pub chain: Option<Chain>,
    pub seat: Option<Seat>,
    pub next_poll: Millis,
    /// The roster under which an answer was last checked against the whole disk.
    pub inspected: Option<Digest>,
}

impl Node {
    pub fn new(
        id: NodeId,
        now: Millis,
        keeps: [Keep; 3],
        log: Log<Disk>,
        rules: fn(&Roster) -> Rules,
    ) -> Self {
        let setup = Setup {
            keeps: keeps.each_ref().map(|keep| keep.hello),
            pid: 0,
            cluster_id: None,
            rules,
        };
        Self {
            id,
            booted: now,
            leap: 0,
            host: Host::new(setup, log.chain().cloned(), log.holdings()),
            keeps,
            log,
            unwritten: Vec::new(),
            log_is_due: false,
            log_busy_until: 0,
            chain: None,
            seat: None,
            next_poll: 0,
            inspected: None,
        }
    }

    /// The seat that `epoch` gives these keeps, whether or not they have taken it.
    pub fn seat_in(&self, epoch: &Epoch) -> Option<Seat> {
        epoch.roster().seat_of(Compartment::Execution, &self.keeps[2].hello.key)
    }

    /// The roster under which it has channels to peers, and its seat there.
    pub fn post(&self) -> Option<(Digest, Seat)> {
        Some((self.chain.as_ref()?.last().hash, self.seat?))
    }

    pub fn is_under(&self, roster: &Digest) -> bool {
        self.post().is_some_and(|(own, _)| own == *roster)
    }

    /// Whether it serves in `epoch`, with the state and the ledger's leaves on its disk.
    pub fn is_ready_in(&self, epoch: &Epoch) -> bool {
        self.host.status().is_some_and(|status| {
            status.roster == epoch.hash
                && status.ready
                && status.executed >= epoch.start()
                && self.log.holdings().leaves >= status.ledger.size
        })
    }
}
