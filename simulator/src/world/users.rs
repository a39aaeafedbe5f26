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

const CONCURRENT_CALLS: usize = 4;
/// Calls that each user makes after the calm. All of them must succeed.
const FINAL_CALLS: usize = 5;

pub struct User {
    protocol: Protocol<usize>,
    open_calls: usize,
    /// The calls made after the calm.
    final_calls: Vec<usize>,
}

impl User {
    pub fn new(protocol: Protocol<usize>) -> Self {
        Self { protocol, open_calls: 0, final_calls: Vec::new() }
    }

    pub fn is_satisfied(&self) -> bool {
        self.final_calls.len() == FINAL_CALLS && self.open_calls == 0
    }
}

impl World<'_> {
    pub(super) fn tick_user(&mut self, index: usize) -> Result<(), Violation> {
        self.schedule(self.now + TICK, Happening::UserTick(index));
        self.users[index].protocol.tick(self.now);
        let user = &self.users[index];
        if user.open_calls < CONCURRENT_CALLS
            && user.final_calls.len() < FINAL_CALLS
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
            user.final_calls.push(id);
            2 * DEADLINE
        };
        user.open_calls += 1;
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
            ToClient::Changed(_) | ToClient::Status(_) => {}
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
        self.users[index].open_calls -= 1;
        let failed = matches!(ending, Ending::NotRun | Ending::Unknown);
        self.trace.count(if failed { "calls timed out" } else { "calls answered" });
        if failed && self.users[index].final_calls.contains(&id) {
            return Err(Violation::Progress(format!("call {id} failed after the faults stopped")));
        }
        Ok(())
    }
}
