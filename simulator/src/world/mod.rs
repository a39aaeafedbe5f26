//! The cluster, its users and the order of events.

mod replicas;
mod users;

use crate::adversary::Adversary;
use crate::check::agreement::Agreement;
use crate::check::linearizability::{self, Call};
use crate::machine::Machine;
use crate::network::Network;
use crate::scenario::CALM;
use crate::trace::Trace;
use crate::{Millis, Modules, Random, Scenario, Violation, user};
use rand::{RngExt, SeedableRng};
use splitbft_client::protocol::Protocol;
use splitbft_host::replica::Event;
use splitbft_owner::Charter;
use splitbft_wire::Seat;
use splitbft_wire::crypto::SigningKey;
use splitbft_wire::link::ToClient;
use std::collections::BTreeMap;
use users::User;

const USERS: usize = 3;
/// By then every user must have been served, and every correct replica have caught up.
const DEADLINE: Millis = CALM + 300_000;

#[derive(Debug)]
enum Happening {
    Host(Seat, Event),
    HostTick(Seat),
    Disk(Seat),
    Crash(Seat),
    User(usize, Seat, ToClient),
    UserTick(usize),
}

pub struct World<'a> {
    scenario: &'a Scenario,
    trace: &'a mut Trace,
    random: Random,
    now: Millis,
    /// By time, then by order of scheduling.
    agenda: BTreeMap<(Millis, u64), Happening>,
    steps: u64,
    network: Network,
    machines: Vec<Machine>,
    users: Vec<User>,
    adversary: Adversary,
    agreement: Agreement,
    calls: Vec<Call>,
}

impl<'a> World<'a> {
    pub fn new(
        modules: &Modules,
        scenario: &'a Scenario,
        mut random: Random,
        trace: &'a mut Trace,
    ) -> Result<Self, Violation> {
        let keeps: Vec<_> =
            (0..scenario.replicas).map(|_| modules.boot(&mut random)).collect::<Result<_, _>>()?;
        let principal = random.random();
        let charter = Charter {
            owners: vec![SigningKey::from_seed(&random.random()).public()],
            owner_threshold: 1,
            root_principal: SigningKey::from_seed(&principal).public(),
            policy: Default::default(),
            checkpoint_interval: scenario.checkpoint_interval,
            quota: 1 << 30,
            replicas: keeps
                .iter()
                .map(|keeps| keeps.each_ref().map(|keep| keep.candidate()))
                .collect(),
        };
        let genesis = splitbft_owner::genesis(&charter, &random.random(), &mut random)
            .map_err(|error| Violation::Halted(error.to_string()))?;
        let (roster, rules) = (&genesis.roster, modules.rules(&genesis.roster));
        let seeds = |seat: Seat| keeps[usize::from(seat)].each_ref().map(|keep| keep.seed);
        let adversary = Adversary::new(scenario, rules, Random::from_seed(random.random()), seeds);
        let machines = (0..).zip(keeps).zip(genesis.wraps);
        let machines = machines.map(|((seat, keeps), wrap)| {
            Machine::seat(keeps, seat, roster, rules, wrap, &mut random)
        });
        Ok(Self {
            machines: machines.collect::<Result<_, _>>()?,
            users: (0..USERS)
                .map(|_| {
                    User::new(Protocol::new(roster.clone(), rules, &principal, random.random()))
                })
                .collect(),
            agreement: Agreement::new(rules.quorum, scenario.traitors.clone()),
            adversary,
            scenario,
            trace,
            random,
            now: 0,
            agenda: BTreeMap::new(),
            steps: 0,
            network: Network::default(),
            calls: Vec::new(),
        })
    }

    pub fn run(mut self) -> Result<(), Violation> {
        for seat in 0..self.scenario.replicas as Seat {
            self.schedule(seat.into(), Happening::HostTick(seat));
        }
        for (seat, time) in &self.scenario.crashes {
            self.schedule(*time, Happening::Crash(*seat));
        }
        (0..USERS).for_each(|user| self.schedule(0, Happening::UserTick(user)));

        while !self.is_over() && self.now < DEADLINE {
            let Some(((time, _), happening)) = self.agenda.pop_first() else { break };
            self.now = time;
            if !matches!(happening, Happening::HostTick(_) | Happening::UserTick(_)) {
                self.trace.narrate(time, &happening);
            }
            match happening {
                Happening::Host(seat, event) => self.drive_host(seat, event)?,
                Happening::HostTick(seat) => self.tick_host(seat)?,
                Happening::Disk(seat) => self.write_disk(seat)?,
                Happening::Crash(seat) => self.crash(seat),
                Happening::User(user, seat, message) => self.tell_user(user, seat, message)?,
                Happening::UserTick(user) => self.tick_user(user)?,
            }
        }
        self.trace.counts.insert("batches", self.agreement.height());
        linearizability::check(&self.calls, user::KEYS)?;
        if !self.is_over() {
            let hosts: Vec<_> =
                self.machines.iter().map(|machine| machine.host.progress()).collect();
            return Err(Violation::Progress(format!(
                "none long after the faults stopped: {hosts:?}"
            )));
        }
        Ok(())
    }

    fn is_over(&self) -> bool {
        if self.now < CALM {
            return false;
        }
        let correct = (0..).zip(&self.machines).filter(|(seat, _)| self.scenario.is_correct(*seat));
        let mut heights = correct.map(|(_, machine)| machine.host.progress().executed);
        self.scenario.every_host_hostile
            || self.users.iter().all(User::is_satisfied)
                && heights.all(|height| height == self.agreement.height())
    }

    fn schedule(&mut self, time: Millis, happening: Happening) {
        self.steps += 1;
        self.agenda.insert((time, self.steps), happening);
    }

    /// Sends something over the network. `None` is a user.
    fn transmit(
        &mut self,
        from: Option<Seat>,
        to: Option<Seat>,
        happening: impl Fn() -> Happening,
    ) {
        for time in
            self.network.arrivals(self.now, (from, to), self.scenario, &mut self.random, self.trace)
        {
            self.schedule(time, happening());
        }
    }
}
