//! The machines, their owners and users, and the order of events.

mod blows;
mod channels;
mod fork;
mod hosts;
mod invention;
mod machines;
mod owners;
mod recovery;
mod siege;
mod users;

use crate::adversary::{Adversary, Rogue};
use crate::check::agreement::Agreement;
use crate::check::durability;
use crate::check::linearizability::{self, Call};
use crate::disk::Disk;
use crate::machine::{Machine, Node, NodeId, addresses};
use crate::network::{Link, Network};
use crate::scenario::{Blow, CALM, Moment};
use crate::trace::Trace;
use crate::witness::Signatures;
use crate::{Address, Build, Millis, Modules, Random, Scenario, Violation, user};
use owners::Owners;
use rand::{RngExt, SeedableRng};
use splitbft_client::protocol::Report;
use splitbft_host::event::{ClientId, Event};
use splitbft_wire::history::Served;
use splitbft_wire::link::{ToClient, ToNode};
use splitbft_wire::{Digest, PublicKey};
use std::collections::BTreeMap;
use std::sync::Arc;
use users::User;

const USERS: usize = 3;
/// This long after the faults stop, every user must have been served, and every correct replica
/// have caught up.
const PATIENCE: Millis = 300_000;

#[derive(Clone, Debug)]
enum Happening {
    Boot(Address),
    Crash(Address),
    Blow(Blow, Option<Moment>),
    Room(Address),
    HostTick(NodeId),
    Log(NodeId),
    /// From an owner, on a channel of its own.
    Ask(NodeId, ClientId, Vec<ToNode>),
    Served(ClientId, Served),
    OwnersTick,
    /// From the node whose Execution has this key.
    User(usize, PublicKey, ToClient),
    UserChain(usize, Address, Option<Report>),
    UserTick(usize),
    SiegeTick,
    /// Of the plot that was the last of this many to begin.
    EndPlot(usize),
    Fork(fork::Fork),
    Derailed(NodeId),
}

#[derive(Debug)]
enum Due {
    /// With a roster's hash, it comes on a channel under that roster.
    Host(NodeId, Option<Digest>, Event),
    Other(Happening),
}

pub struct World<'a> {
    modules: &'a Modules,
    scenario: &'a Scenario,
    trace: &'a mut Trace,
    random: Random,
    now: Millis,
    /// When the faults stop for good. A siege sets it when it ends.
    calm: Millis,
    siege: siege::Siege,
    signatures: Arc<Signatures>,
    /// By time, then by order of scheduling.
    agenda: BTreeMap<(Millis, u64), Due>,
    steps: u64,
    network: Network,
    /// By address.
    machines: Vec<Machine>,
    /// Blows that wait for their moment.
    poised: Vec<(Blow, Moment)>,
    owners: Owners,
    users: Vec<User>,
    adversary: Adversary,
    rogue: Rogue,
    agreement: Agreement,
    calls: Vec<Call>,
    /// A recovery lost history where none was promised, so later answers owe nothing to earlier ones.
    rolled_back: bool,
}

impl<'a> World<'a> {
    pub fn new(
        modules: &'a Modules,
        scenario: &'a Scenario,
        mut random: Random,
        trace: &'a mut Trace,
    ) -> Result<Self, Violation> {
        let signatures = Arc::default();
        let keeps: Vec<_> = (0..scenario.replicas as Address)
            .map(|at| modules.boot(at, &signatures, &mut random, trace))
            .collect::<Result<_, _>>()?;
        let principal = random.random();
        let owners = Owners::found(scenario, &keeps, &principal, &mut random)?;
        let mut world = Self {
            users: (0..USERS).map(|_| User::new(&owners.chain, &principal, &mut random)).collect(),
            adversary: Adversary::new(scenario, owners.secret, Random::from_seed(random.random())),
            rogue: Rogue::new(&principal, owners.chain.last().roster(), &mut random),
            agreement: Agreement::new(modules.build.rules()),
            modules,
            scenario,
            trace,
            random,
            now: 0,
            calm: if scenario.is_siege() { Millis::MAX } else { CALM },
            siege: Default::default(),
            signatures,
            agenda: BTreeMap::new(),
            steps: 0,
            network: Network::default(),
            machines: Vec::new(),
            poised: Vec::new(),
            owners,
            calls: Vec::new(),
            rolled_back: false,
        };
        for keeps in keeps {
            let disk = Disk::default();
            disk.platter().ignores_sync = modules.build == Build::NoSync;
            let address = world.install(disk);
            world.start_node(address, keeps)?;
        }
        Ok(world)
    }

    pub fn run(mut self) -> Result<(), Violation> {
        for (address, time) in &self.scenario.crashes {
            self.schedule(*time, Happening::Crash(*address));
        }
        for (time, blow, moment) in &self.scenario.blows {
            self.schedule(*time, Happening::Blow(*blow, *moment));
        }
        self.schedule(0, Happening::OwnersTick);
        if self.scenario.is_siege() {
            self.schedule(0, Happening::SiegeTick);
        }
        (0..USERS).for_each(|user| self.schedule(0, Happening::UserTick(user)));

        while !self.is_over() && !self.is_overdue() {
            let Some(((time, _), due)) = self.agenda.pop_first() else { break };
            self.now = time;
            match due {
                Due::Host(id, roster, event) => {
                    self.trace.narrate(time, &(id, &event));
                    self.drive_host(id, roster, event)?
                }
                Due::Other(happening) => self.happen(happening)?,
            }
            self.strike_if_due()?;
        }
        self.trace.counts.insert("records".into(), self.agreement.records());
        linearizability::check(&self.calls, user::KEYS)?;
        if !self.is_over() {
            return Err(Violation::Progress(self.describe_stall()));
        }
        self.check_ledgers()
    }

    fn happen(&mut self, happening: Happening) -> Result<(), Violation> {
        use Happening::*;
        if !matches!(happening, HostTick(_) | UserTick(_) | OwnersTick | SiegeTick | Log(_)) {
            self.trace.narrate(self.now, &happening);
        }
        match happening {
            Boot(address) => self.boot(address),
            Crash(address) => self.crash(address),
            Blow(blow, None) => self.strike(blow),
            Blow(blow, Some(moment)) => self.bring_about(moment, blow),
            Room(address) => {
                self.machine(address).disk.platter().full = false;
                Ok(())
            }
            HostTick(id) => self.tick_host(id),
            Log(id) => self.work_log(id),
            Ask(id, channel, messages) => messages
                .into_iter()
                .try_for_each(|message| self.drive_host(id, None, Event::Owner(channel, message))),
            Served(channel, served) => self.on_served(channel, served),
            OwnersTick => self.tick_owners(),
            User(user, from, message) => self.tell_user(user, &from, &message),
            UserChain(user, from, report) => self.show_user_chain(user, from, report),
            UserTick(user) => self.tick_user(user),
            SiegeTick => self.tick_siege(),
            EndPlot(begun) => {
                self.end_plot_if_still(begun);
                Ok(())
            }
            Fork(fork) => self.attempt_fork(&fork),
            Derailed(id) => {
                self.on_derailed(id);
                Ok(())
            }
        }
    }

    /// Whether the faults have stopped, for now or for good. Traitors never do.
    fn is_quiet(&self) -> bool {
        self.now >= self.calm || self.siege.truce
    }

    fn is_hostile(&self, address: Address) -> bool {
        let relents = self.scenario.is_siege() && self.is_quiet();
        self.scenario.every_host_hostile && !relents || self.scenario.is_traitor(address)
    }

    /// Whether the hosts are so hostile that neither progress nor durability is promised.
    fn is_lawless(&self) -> bool {
        self.scenario.every_host_hostile && !self.scenario.is_siege()
    }

    fn is_overdue(&self) -> bool {
        let quiet_since = if self.siege.truce { self.siege.last_batch } else { self.calm };
        self.now.saturating_sub(quiet_since) >= PATIENCE
    }

    fn is_over(&self) -> bool {
        if self.is_lawless() {
            return self.now >= self.calm || self.rolled_back;
        }
        let last = self.owners.chain.last();
        let is_level = |address| {
            let height = self.agreement.height(&last.hash).unwrap_or(last.start());
            self.node_at(address).is_some_and(|node| {
                node.is_ready_in(last)
                    && node.host.progress().is_some_and(|own| own.executed == height)
            })
        };
        self.now >= self.calm
            && self.users.iter().all(User::is_satisfied)
            && self.owners.is_idle()
            && !self.agreement.is_closed(&last.hash)
            && self.correct_members().all(is_level)
    }

    /// The machines of the owners' last roster that must end up serving.
    fn correct_members(&self) -> impl Iterator<Item = Address> {
        addresses(self.owners.chain.last()).iter().copied().filter(|address| {
            !self.is_hostile(*address) && !self.machines[usize::from(*address)].gone_for_good
        })
    }

    fn check_ledgers(&mut self) -> Result<(), Violation> {
        for address in self.correct_members().collect::<Vec<_>>() {
            if let Some(id) = self.node_at(address).map(|node| node.id) {
                // The run may have ended in the middle of a burst of events.
                self.carry_out(id)?;
                self.work_log(id)?;
            }
            if let Some(status) = self.node_at(address).and_then(|node| node.host.status())
                && !durability::has_ledger(
                    &self.machines[usize::from(address)].disk,
                    status.ledger,
                )?
            {
                return Err(Violation::Durability(format!(
                    "machine {address} lacks the certified ledger"
                )));
            }
        }
        Ok(())
    }

    fn describe_stall(&self) -> String {
        let last = self.owners.chain.last();
        let hosts = self.nodes().map(|node| {
            let rank = node.chain.as_ref().map(|chain| chain.rank());
            format!(
                "\n  {:?} rank {rank:?} seat {:?} {:?}",
                node.id,
                node.seat,
                node.host.progress()
            )
        });
        format!(
            "none long after the faults stopped. The owners are at rank {:?} from height {}, with {:?}{}",
            self.owners.chain.rank(),
            last.start(),
            addresses(last),
            hosts.collect::<String>()
        )
    }

    fn machine(&mut self, address: Address) -> &mut Machine {
        &mut self.machines[usize::from(address)]
    }

    fn nodes(&self) -> impl Iterator<Item = &Node> {
        self.machines.iter().filter_map(|machine| machine.node.as_ref())
    }

    fn node_at(&self, address: Address) -> Option<&Node> {
        self.machines[usize::from(address)].node.as_ref()
    }

    /// `None` once it has stopped.
    fn node(&mut self, id: NodeId) -> Option<&mut Node> {
        self.machine(id.0).node.as_mut().filter(|node| node.id == id)
    }

    fn enqueue(&mut self, time: Millis, due: Due) {
        self.steps += 1;
        self.agenda.insert((time, self.steps), due);
    }

    fn schedule(&mut self, time: Millis, happening: Happening) {
        self.enqueue(time, Due::Other(happening));
    }

    /// Sends something over the network.
    fn transmit(&mut self, link: Link, due: impl Fn() -> Due) {
        if self.is_quiet() {
            return self.enqueue(self.now + 1, due());
        }
        if let (Some(_), Some(to)) = link
            && self.siege.laggards.contains(&to)
        {
            return;
        }
        for time in
            self.network.arrivals(self.now, link, self.scenario, &mut self.random, self.trace)
        {
            self.enqueue(time, due());
        }
    }
}
