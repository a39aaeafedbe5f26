//! The driver: gives hosts their events, and carries out their effects.

use super::machines::Stop;
use super::{Due, Happening, World};
use crate::machine::NodeId;
use crate::{Address, Millis, Violation};
use rand::RngExt;
use splitbft_host::event::{ClientId, Effect, Event, Now, TICK};
use splitbft_host::log::Report;
use splitbft_wire::Digest;
use splitbft_wire::frame::{Input, Output, Refusal};
use splitbft_wire::link::{FromNode, ToHost};
use splitbft_wire::roster::Compartment;

/// Any date will do.
const DATE: Millis = 1_800_000_000_000;
/// The connection on which hostile hosts replay old requests.
const REPLAYER: ClientId = 1000;

impl World<'_> {
    pub(super) fn tick_host(&mut self, id: NodeId) -> Result<(), Violation> {
        let Some(node) = self.node(id) else { return Ok(()) };
        let roster = node.chain.as_ref().map(|chain| chain.last().hash);
        self.schedule(self.now + TICK, Happening::HostTick(id));
        if let Some(roster) = roster
            && self.scenario.is_hostile(id.0)
            && self.random.random_bool(0.2)
        {
            self.meddle(id, &roster)?;
        }
        self.poll_chains(id);
        self.drive_host(id, None, Event::Tick)
    }

    fn meddle(&mut self, id: NodeId, roster: &Digest) -> Result<(), Violation> {
        if let Some((compartment, input)) = self.adversary.meddle(roster) {
            self.trace.count("inputs forged for a keep");
            self.trace.narrate(self.now, &("forged", id, &input));
            self.step_keep(id, compartment, &input)?;
        }
        if self.random.random_bool(0.1)
            && let Some(request) = self.adversary.old_request()
        {
            self.trace.count("requests replayed");
            let target = self.random.random_range(0..self.machines.len()) as Address;
            self.send_to_host(None, target, || {
                Event::Client(REPLAYER, ToHost::Request(request.clone()))
            });
        }
        Ok(())
    }

    pub(super) fn drive_host(
        &mut self,
        id: NodeId,
        roster: Option<Digest>,
        event: Event,
    ) -> Result<(), Violation> {
        let ignored = self.scenario.is_traitor(id.0) && self.adversary.starves(&event, self.trace);
        let (now, wall) = (self.now, DATE + self.now + self.machine(id.0).clock_offset);
        let Some(node) = self.node(id) else { return Ok(()) };
        let entering = matches!(event, Event::Log(Report::Adopted(..)));
        if !ignored && roster.is_none_or(|roster| node.is_under(&roster)) {
            node.host.handle(Now { steady: now - node.booted, wall }, event);
        }
        // As in the real driver, events that arrive together are one burst.
        match self.agenda.first_key_value() {
            Some(((time, _), Due::Host(next, ..))) if (*time, *next) == (now, id) && !entering => {
                Ok(())
            }
            _ => self.carry_out(id),
        }
    }

    pub(super) fn carry_out(&mut self, id: NodeId) -> Result<(), Violation> {
        for effect in self.node(id).map(|node| node.host.take_effects()).unwrap_or_default() {
            match effect {
                Effect::Send(to, message) => self.send(id, Some(to), message)?,
                Effect::Broadcast(message) => self.send(id, None, message)?,
                Effect::Client(client, message) => self.answer(id, client as usize, message)?,
                Effect::Owner(channel, FromNode::Served(served)) => {
                    self.serve_owners(id.0, channel, served)
                }
                Effect::Owner(_, FromNode::Refused(why)) => {
                    self.trace.narrate(self.now, &("refused", id, why))
                }
                Effect::Owner(_, FromNode::Described(_)) => {}
                Effect::Keep(compartment, input) => {
                    let output = self.step_keep(id, compartment, &input)?;
                    let (now, delay) = (self.now, self.random.random_range(0..3));
                    let keep = &mut self.running(id).keeps[compartment as usize];
                    keep.busy_until = keep.busy_until.max(now) + delay;
                    let time = keep.busy_until;
                    self.enqueue(time, Due::Host(id, None, Event::Keep(compartment, output)));
                }
                Effect::Log(command) => {
                    self.running(id).unwritten.push(command);
                    let delay = self.random.random_range(1..20);
                    self.wake_log(id, delay);
                }
                Effect::Enter(chain, seat) => self.enter(id, chain, seat)?,
                Effect::Retire => {
                    self.trace.count("nodes retired");
                    self.stop(id.0, Stop::Killed);
                    break;
                }
            }
        }
        Ok(())
    }

    pub(super) fn running(&mut self, id: NodeId) -> &mut crate::machine::Node {
        self.node(id).expect("only a running node acts")
    }

    pub(super) fn step_keep(
        &mut self,
        id: NodeId,
        compartment: Compartment,
        input: &Input,
    ) -> Result<Output, Violation> {
        let keep = &mut self.running(id).keeps[compartment as usize];
        let (hello, output) = (keep.hello, keep.step(input)?);
        self.agreement.observe(&hello, input, &output)?;
        if let Some(roster) = self.agreement.roster_of(&hello) {
            self.adversary.overhear_keep(&roster, compartment, &output);
        }
        let notable = match (input, &output) {
            (_, Output::Started { .. }) => "views started by a keep",
            (_, Output::Imported { .. }) => "snapshots imported",
            (_, Output::Answered(_)) => "unordered answers",
            (_, Output::Refused(Refusal::BadSigner(_))) => "bad signers named",
            (_, Output::Refused(Refusal::BadViewChange(_))) => "bad view changes named",
            (_, Output::Refused(Refusal::BadRecord)) => "bad records refused",
            (_, Output::Refused(Refusal::BadWrap)) => "bad wraps refused",
            (Input::Stable(_), Output::Accepted) => "checkpoints taken by a keep",
            (Input::Advance { .. }, Output::Accepted) => "epochs entered by an Execution",
            (Input::Reopen, Output::Executed(_)) => "recoveries replayed by an Execution",
            _ => return Ok(output),
        };
        self.trace.count(notable);
        Ok(output)
    }
}
