//! Users: the real client logic, a few calls at a time, and the history of those calls.

use super::{Due, Happening, World};
use crate::check::linearizability::{Action, Call, Ending};
use crate::check::{durability, halted, secrecy};
use crate::machine::addresses;
use crate::{Address, Millis, Random, Violation, user};
use rand::RngExt;
use splitbft_client::protocol::{Effect, Protocol, Report, TICK};
use splitbft_host::event::{Event, client_id};
use splitbft_wire::chain::Chain;
use splitbft_wire::link::{ToClient, ToHost};
use splitbft_wire::roster::Compartment;
use splitbft_wire::seal::Key;
use splitbft_wire::{PublicKey, Seat, decode};
use std::collections::{BTreeMap, BTreeSet};

const CONCURRENT_CALLS: usize = 4;
/// Each user makes at least this many calls after the calm, and all such calls must succeed.
const FINAL_CALLS: usize = 5;

pub struct User {
    protocol: Protocol<usize>,
    /// Calls that have not ended, and whether each must succeed.
    open_calls: BTreeMap<usize, bool>,
    served_after_calm: usize,
}

impl User {
    pub fn new(chain: &Chain, principal: &Key, random: &mut Random) -> Self {
        let protocol = Protocol::new(chain.clone(), None, principal, random.random());
        Self { protocol, open_calls: BTreeMap::new(), served_after_calm: 0 }
    }

    pub fn want_more(&mut self) {
        self.served_after_calm = 0;
    }

    fn is_served(&self) -> bool {
        self.served_after_calm >= FINAL_CALLS
    }

    pub fn is_satisfied(&self) -> bool {
        self.is_served() && self.open_calls.is_empty()
    }
}

impl World<'_> {
    pub(super) fn tick_user(&mut self, index: usize) -> Result<(), Violation> {
        self.schedule(self.now + TICK, Happening::UserTick(index));
        self.users[index].protocol.tick(self.now);
        // All go on until all are served, so that a starved user cannot count on an idle cluster.
        if self.users[index].open_calls.len() < CONCURRENT_CALLS
            && !self.users.iter().all(User::is_served)
            && self.random.random_bool(if self.scenario.is_siege() { 0.2 } else { 0.12 })
        {
            self.begin_call(index);
        }
        self.drive_user(index)
    }

    fn choose_call(&mut self) -> (usize, Action) {
        let deployed = match self.calls.first() {
            None if self.scenario.counter => return (user::COUNTER, Action::Deploy),
            first => first.is_some_and(|call| {
                (call.action, call.ending) == (Action::Deploy, Ending::Elsewhere)
            }),
        };
        let key = self.random.random_range(0..if deployed { user::KEYS } else { user::COUNTER });
        let seen = self.calls.iter().filter(|call| call.key == key).filter_map(Call::version).max();
        match user::choose(&mut self.random, key, seen.unwrap_or(0)) {
            // A siege saves most of its reads for when they can be stale.
            Action::Get if self.saves_reads() && self.random.random_bool(0.8) => (key, Action::Put),
            action => (key, action),
        }
    }

    fn saves_reads(&self) -> bool {
        self.scenario.is_siege() && self.siege.laggards.is_empty()
    }

    fn begin_call(&mut self, index: usize) {
        let (id, (key, action)) = (self.calls.len(), self.choose_call());
        self.steps += 1;
        self.calls.push(Call {
            key,
            action,
            began: self.steps,
            ended: u64::MAX,
            ending: Ending::Unknown,
        });
        let user = &mut self.users[index];
        let patient = self.now >= self.calm || action == Action::Deploy;
        let deadline =
            if patient { Millis::MAX } else { self.now + self.random.random_range(300..6000) };
        user.open_calls.insert(id, patient);
        user.protocol.submit(id, user::operation(id, key, action), None, deadline);
        self.trace.narrate(self.now, &("call", id, index, key, action));
    }

    pub(super) fn tell_user(
        &mut self,
        index: usize,
        from: &PublicKey,
        message: &ToClient,
    ) -> Result<(), Violation> {
        let protocol = &mut self.users[index].protocol;
        match protocol.chain().last().roster().seat_of(Compartment::Execution, from) {
            Some(seat) => protocol.on_message(self.now, seat, message),
            None => protocol.want_chain(),
        }
        self.check_nothing_lost(index)?;
        self.drive_user(index)
    }

    pub(super) fn show_user_chain(
        &mut self,
        index: usize,
        from: Address,
        report: Option<Report>,
    ) -> Result<(), Violation> {
        let protocol = &mut self.users[index].protocol;
        protocol.on_chain(&from.to_string(), report);
        match protocol.rollback() {
            Some(rollback) => Err(Violation::Loss(rollback.to_string())),
            None => self.drive_user(index),
        }
    }

    pub(super) fn check_nothing_lost(&mut self, index: usize) -> Result<(), Violation> {
        let protocol = &self.users[index].protocol;
        let Some((recovered, point)) = self.owners.recovery.last.as_ref().zip(protocol.point())
        else {
            return Ok(());
        };
        match durability::check_kept(recovered, protocol.chain(), point) {
            // Hostile hosts need not sync, and may have their keeps run what they never logged.
            Err(_) if self.is_lawless() => {
                self.trace.count("rollbacks beyond the budget");
                self.rolled_back = true;
                Ok(())
            }
            verdict => verdict,
        }
    }

    fn drive_user(&mut self, index: usize) -> Result<(), Violation> {
        for effect in self.users[index].protocol.take_effects(self.now) {
            match effect {
                Effect::Send(seats, frame) => self.send_request(index, &seats, &frame)?,
                Effect::Finish(id, result) => {
                    self.end_call(index, id, user::ending(&self.calls[id], result)?)?
                }
                Effect::FetchChain => self.fetch_chains(index),
            }
        }
        Ok(())
    }

    fn send_request(
        &mut self,
        index: usize,
        seats: &[Seat],
        frame: &[u8],
    ) -> Result<(), Violation> {
        secrecy::check("a request", frame)?;
        let message: ToHost = decode(frame).ok_or_else(|| halted("a malformed request"))?;
        if let ToHost::Request(request) = &message {
            self.adversary.overhear_request(request);
        }
        let last = self.users[index].protocol.chain().last().clone();
        for address in seats.iter().map(|seat| addresses(&last)[usize::from(*seat)]) {
            // The handshake refuses keeps that the user's roster does not seat.
            if self.node_at(address).is_some_and(|node| node.seat_in(&last).is_some()) {
                self.send_to_host(None, address, || {
                    Event::Client(client_id(index as u32, 0), message.clone())
                });
            }
        }
        Ok(())
    }

    /// From the addresses that it was first given, and those of its last roster.
    fn fetch_chains(&mut self, index: usize) {
        let known = self.users[index].protocol.chain();
        let sources = addresses(known.first()).iter().chain(addresses(known.last()));
        for address in sources.copied().collect::<BTreeSet<_>>() {
            let report = self.chain_served_at(address).map(|chain| {
                let seat = if self.scenario.is_traitor(address) {
                    addresses(chain.last())
                        .iter()
                        .position(|own| *own == address)
                        .map(|seat| seat as Seat)
                } else {
                    self.node_at(address).and_then(|node| node.seat_in(chain.last()))
                };
                Report { chain, seat }
            });
            self.transmit((Some(address), None), || {
                Due::Other(Happening::UserChain(index, address, report.clone()))
            });
        }
    }

    fn end_call(&mut self, index: usize, id: usize, ending: Ending) -> Result<(), Violation> {
        self.trace.narrate(self.now, &("return", id, ending));
        self.steps += 1;
        self.calls[id] = Call { ended: self.steps, ending, ..self.calls[id] };
        let user = &mut self.users[index];
        let patient = user.open_calls.remove(&id) == Some(true);
        user.served_after_calm += usize::from(patient && self.calls[id].action != Action::Deploy);
        let failed = matches!(ending, Ending::NotRun | Ending::Unknown);
        self.trace.count(match self.calls[id].key {
            _ if failed => "calls timed out",
            user::COUNTER => "calls answered by the counter",
            _ => "calls answered",
        });
        if failed && patient {
            return Err(Violation::Progress(format!("call {id} failed before its deadline")));
        }
        Ok(())
    }
}
