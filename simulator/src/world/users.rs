//! Users: the real client logic, a few calls at a time, and the history of those calls.

use super::{DEADLINE, Happening, World};
use crate::check::linearizability::{Call, Ending};
use crate::check::secrecy;
use crate::scenario::CALM;
use crate::{Violation, user};
use rand::RngExt;
use splitbft_client::protocol::{Effect, Protocol, TICK};
use splitbft_host::replica::Event;
use splitbft_wire::link::{ToClient, ToHost};
use splitbft_wire::{Seat, decode};
use std::collections::BTreeMap;

const CONCURRENT_CALLS: usize = 4;
/// Each user makes at least this many calls after the calm, and all such calls must succeed.
const FINAL_CALLS: usize = 5;

pub struct User {
    protocol: Protocol<usize>,
    /// Calls that have not ended, and whether each was made after the calm.
    open_calls: BTreeMap<usize, bool>,
    served_after_calm: usize,
}

impl User {
    pub fn new(protocol: Protocol<usize>) -> Self {
        Self { protocol, open_calls: BTreeMap::new(), served_after_calm: 0 }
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
            && self.random.random_bool(0.12)
        {
            self.begin_call(index);
        }
        self.drive_user(index)
    }

    fn begin_call(&mut self, index: usize) {
        let (id, key) = (self.calls.len(), self.random.random_range(0..user::KEYS));
        let seen = self.calls.iter().filter(|call| call.key == key).filter_map(Call::version).max();
        let action = user::choose(&mut self.random, seen.unwrap_or(0));
        self.steps += 1;
        self.calls.push(Call {
            key,
            action,
            began: self.steps,
            ended: u64::MAX,
            ending: Ending::Unknown,
        });
        let user = &mut self.users[index];
        let deadline = if self.now < CALM {
            self.now + self.random.random_range(300..6000)
        } else {
            2 * DEADLINE
        };
        user.open_calls.insert(id, self.now >= CALM);
        user.protocol.submit(id, user::operation(id, key, action), deadline);
        self.trace.narrate(self.now, &("call", id, index, key, action));
    }

    pub(super) fn tell_user(
        &mut self,
        index: usize,
        from: Seat,
        message: ToClient,
    ) -> Result<(), Violation> {
        let protocol = &mut self.users[index].protocol;
        match message {
            ToClient::Answer(answer) => protocol.on_answer(self.now, &answer),
            ToClient::NoAnswer(request) => protocol.on_no_answer(self.now, from, &request),
            ToClient::Status(host) => protocol.on_height(from, host.executed),
            ToClient::Changed(_) => {}
        }
        self.drive_user(index)
    }

    fn drive_user(&mut self, index: usize) -> Result<(), Violation> {
        for effect in self.users[index].protocol.take_effects(self.now) {
            match effect {
                Effect::Send(seats, frame) => {
                    secrecy::check("a request", &frame)?;
                    let message: ToHost =
                        decode(&frame).ok_or(Violation::Halted("a malformed request".into()))?;
                    if let ToHost::Request(request) = &message {
                        self.adversary.overhear_request(request);
                    }
                    for seat in seats {
                        self.transmit(None, Some(seat), || {
                            Happening::Host(seat, Event::Client(index as u64, message.clone()))
                        });
                    }
                }
                Effect::Finish(id, result) => self.end_call(index, id, user::ending(result)?)?,
            }
        }
        Ok(())
    }

    fn end_call(&mut self, index: usize, id: usize, ending: Ending) -> Result<(), Violation> {
        self.trace.narrate(self.now, &("return", id, ending));
        self.steps += 1;
        self.calls[id] = Call { ended: self.steps, ending, ..self.calls[id] };
        let user = &mut self.users[index];
        let after_calm = user.open_calls.remove(&id) == Some(true);
        user.served_after_calm += usize::from(after_calm);
        let failed = matches!(ending, Ending::NotRun | Ending::Unknown);
        self.trace.count(if failed { "calls timed out" } else { "calls answered" });
        if failed && after_calm {
            return Err(Violation::Progress(format!("call {id} failed after the faults stopped")));
        }
        Ok(())
    }
}
