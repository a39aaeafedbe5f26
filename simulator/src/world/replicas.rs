//! Carries out the hosts' effects, with the adversary in the way where a host is hostile.

use super::{Happening, World};
use crate::check::secrecy;
use crate::{Millis, Violation};
use rand::RngExt;
use splitbft_host::message::Message;
use splitbft_host::replica::{ClientId, Effect, Event, Now, TICK};
use splitbft_wire::frame::{Input, Output, Refusal};
use splitbft_wire::link::{ToClient, ToHost};
use splitbft_wire::roster::Compartment;
use splitbft_wire::{Height, Seat};

/// Any date will do.
const EPOCH: Millis = 1_800_000_000_000;
/// The connection on which hostile hosts replay old requests.
const REPLAYER: ClientId = 1000;

impl World<'_> {
    pub(super) fn tick_host(&mut self, seat: Seat) -> Result<(), Violation> {
        if self.machines[usize::from(seat)].crashed {
            return Ok(());
        }
        self.schedule(self.now + TICK, Happening::HostTick(seat));
        if self.scenario.is_hostile(seat) && self.random.random_bool(0.2) {
            self.meddle(seat)?;
        }
        self.drive_host(seat, Event::Tick)
    }

    fn meddle(&mut self, seat: Seat) -> Result<(), Violation> {
        if let Some((compartment, input)) = self.adversary.meddle() {
            self.trace.count("inputs forged for a keep");
            self.trace.narrate(self.now, &("forged", seat, &input));
            self.step_keep(seat, compartment, &input)?;
        }
        if self.random.random_bool(0.1)
            && let Some(request) = self.adversary.old_request()
        {
            self.trace.count("requests replayed");
            let target = self.random.random_range(0..self.scenario.replicas as Seat);
            let event = || {
                Happening::Host(target, Event::Client(REPLAYER, ToHost::Request(request.clone())))
            };
            self.transmit(None, Some(target), event);
        }
        Ok(())
    }

    pub(super) fn crash(&mut self, seat: Seat) {
        self.trace.count("crashes");
        self.machines[usize::from(seat)].crashed = true;
        // A killed process closes its channels, and a machine that loses power does not.
        if self.random.random_bool(0.5) {
            for peer in 0..self.scenario.replicas as Seat {
                self.transmit(Some(seat), Some(peer), || {
                    Happening::Host(peer, Event::PeerGone(seat))
                });
            }
        }
    }

    pub(super) fn drive_host(&mut self, seat: Seat, event: Event) -> Result<(), Violation> {
        let machine = &mut self.machines[usize::from(seat)];
        if machine.crashed || self.adversary.starves(seat, &event, self.trace) {
            return Ok(());
        }
        machine
            .host
            .handle(Now { steady: self.now, wall: EPOCH + self.now + machine.clock_offset }, event);
        for effect in machine.host.take_effects() {
            match effect {
                Effect::Send(to, message) => self.send(seat, to, message)?,
                Effect::Broadcast(message) => {
                    for to in (0..self.scenario.replicas as Seat).filter(|to| *to != seat) {
                        self.send(seat, to, message.clone())?;
                    }
                }
                Effect::Client(client, message) => self.answer(seat, client as usize, message)?,
                Effect::Keep(compartment, input) => {
                    let output = self.step_keep(seat, compartment, &input)?;
                    let keep = &mut self.machines[usize::from(seat)].keeps[compartment as usize];
                    keep.busy_until =
                        keep.busy_until.max(self.now) + self.random.random_range(0..3);
                    let time = keep.busy_until;
                    self.schedule(time, Happening::Host(seat, Event::Keep(compartment, output)));
                }
                Effect::Log(command) => {
                    let unwritten = &mut self.machines[usize::from(seat)].unwritten;
                    unwritten.push(command);
                    if unwritten.len() == 1 {
                        let time = self.now + self.random.random_range(1..20);
                        self.schedule(time, Happening::Disk(seat));
                    }
                }
            }
        }
        Ok(())
    }

    fn step_keep(
        &mut self,
        seat: Seat,
        compartment: Compartment,
        input: &Input,
    ) -> Result<Output, Violation> {
        let output = self.machines[usize::from(seat)].keeps[compartment as usize].step(input)?;
        self.agreement.observe(seat, compartment, &output)?;
        self.adversary.overhear_keep(compartment, &output);
        match (input, &output) {
            (_, Output::Started { .. }) => self.trace.count("views started by a keep"),
            (_, Output::Imported { .. }) => self.trace.count("snapshots imported"),
            (_, Output::Answered(_)) => self.trace.count("unordered answers"),
            (_, Output::Refused(Refusal::BadSigner(_))) => self.trace.count("bad signers named"),
            (_, Output::Refused(Refusal::BadViewChange(_))) => {
                self.trace.count("bad view changes named")
            }
            (_, Output::Refused(Refusal::BadRecord)) => self.trace.count("bad records refused"),
            (Input::Stable(_), Output::Accepted) => self.trace.count("checkpoints taken by a keep"),
            _ => {}
        }
        Ok(output)
    }

    pub(super) fn write_disk(&mut self, seat: Seat) -> Result<(), Violation> {
        let machine = &mut self.machines[usize::from(seat)];
        let mut reports = Vec::new();
        machine
            .log
            .apply(machine.unwritten.drain(..), |report| reports.push(report))
            .map_err(|error| Violation::Halted(format!("the log failed: {error}")))?;
        if let Some(segment) = machine.disk.0.borrow().segments.values().next_back() {
            secrecy::check("a log segment", segment)?;
        }
        reports.into_iter().try_for_each(|report| self.drive_host(seat, Event::Log(report)))
    }

    /// R19, which only a correct host keeps.
    fn check_durable(&self, seat: Seat, height: Height) -> Result<(), Violation> {
        let durable = self.machines[usize::from(seat)].disk.0.borrow().durable;
        if height > durable && !self.scenario.is_hostile(seat) {
            return Err(Violation::Durability(format!(
                "replica {seat} spoke for height {height} with {durable} synced"
            )));
        }
        Ok(())
    }

    fn send(&mut self, from: Seat, to: Seat, message: Message) -> Result<(), Violation> {
        if let Message::Checkpoint(vote) = &message {
            self.check_durable(from, vote.claim.slot)?;
        }
        self.adversary.overhear(&message);
        let hostile = self.scenario.is_hostile(from);
        let messages = if hostile {
            self.adversary.distort(from, to, message, self.trace)
        } else {
            vec![message]
        };
        for message in messages {
            self.transmit(Some(from), Some(to), || {
                Happening::Host(to, Event::Peer(from, message.clone()))
            });
        }
        Ok(())
    }

    fn answer(&mut self, from: Seat, user: usize, message: ToClient) -> Result<(), Violation> {
        if let ToClient::Answer(answer) = &message {
            self.check_durable(from, answer.header.height)?;
        }
        if user >= self.users.len() {
            return Ok(());
        }
        let hostile = self.scenario.is_hostile(from);
        let messages =
            if hostile { self.adversary.mislead(from, message, self.trace) } else { vec![message] };
        for message in messages {
            self.transmit(Some(from), None, || Happening::User(user, from, message.clone()));
        }
        Ok(())
    }
}
