//! The driver: gives hosts their events, and carries out their effects.

use super::machines::Stop;
use super::{Due, Happening, World};
use crate::machine::NodeId;
use crate::{Address, Millis, Violation};
use rand::RngExt;
use splitbft_host::event::{ClientId, Effect, Event, Now, TICK, client_id, origin};
use splitbft_host::log::Report;
use splitbft_host::message::Message;
use splitbft_wire::Digest;
use splitbft_wire::frame::{Input, Output, Refusal};
use splitbft_wire::link::{FromNode, ToHost};
use splitbft_wire::roster::Compartment;

/// Any date will do.
const DATE: Millis = 1_800_000_000_000;
/// The connection on which hostile hosts replay old requests.
const REPLAYER: ClientId = client_id(1000, 0);

impl World<'_> {
    pub(super) fn tick_host(&mut self, id: NodeId) -> Result<(), Violation> {
        let Some(node) = self.node(id) else { return Ok(()) };
        let roster = node.chain.as_ref().map(|chain| chain.last().hash);
        self.schedule(self.now + TICK, Happening::HostTick(id));
        if let Some(roster) = roster
            && self.is_hostile(id.0)
            && self.random.random_bool(if self.scenario.is_siege() { 0.05 } else { 0.2 })
        {
            self.meddle(id, &roster)?;
        }
        self.poll_chains(id);
        self.drive_host(id, None, Event::Tick)
    }

    fn meddle(&mut self, id: NodeId, roster: &Digest) -> Result<(), Violation> {
        if let Some((compartment, input)) = self.adversary.meddle(roster) {
            self.trace.count("inputs forged for a keep");
            self.sneak(id, compartment, &input)?;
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

    /// Gives a keep an input behind the back of its host's logic.
    pub(super) fn sneak(
        &mut self,
        id: NodeId,
        compartment: Compartment,
        input: &Input,
    ) -> Result<(), Violation> {
        let output = self.step_keep(id, compartment, input)?;
        self.trace.narrate(self.now, &("forged", id, &output, input));
        if !self.running(id).keeps[compartment as usize].early.note(input, &output) {
            self.schedule(self.now, Happening::Derailed(id));
        }
        Ok(())
    }

    /// Gives a keep an input from its host's logic.
    fn consult(
        &mut self,
        id: NodeId,
        compartment: Compartment,
        input: &Input,
    ) -> Result<Output, Violation> {
        let early = self.running(id).keeps[compartment as usize].early.take(input);
        let output = early.map_or_else(|| self.step_keep(id, compartment, input), Ok)?;
        self.running(id).keeps[compartment as usize].early.outdate(input, &output);
        if matches!(output, Output::Started { .. }) {
            self.trace.count("views started by a host");
        }
        Ok(output)
    }

    /// Whether the host acts as if the event had not happened, to starve the first user.
    fn starves(&mut self, id: NodeId, event: &Event) -> bool {
        let leads =
            || self.node_at(id.0).and_then(|node| node.host.status()).is_some_and(|it| it.primary);
        let starves = self.adversary.starving
            && matches!(event, Event::Client(0, _) | Event::Peer(_, Message::Forward(_)))
            && (self.scenario.is_traitor(id.0) || self.scenario.is_siege() && leads());
        if starves {
            self.trace.count("requests of a starved client ignored");
        }
        starves
    }

    pub(super) fn drive_host(
        &mut self,
        id: NodeId,
        roster: Option<Digest>,
        event: Event,
    ) -> Result<(), Violation> {
        let (now, ignored) = (self.now, self.starves(id, &event));
        let machine = self.machine(id.0);
        let wall = machine.wild_date.unwrap_or(DATE).saturating_add(now + machine.clock_offset);
        let Some(node) = self.node(id) else { return Ok(()) };
        let entering = matches!(event, Event::Log(Report::Adopted(..)));
        if !ignored && roster.is_none_or(|roster| node.is_under(&roster)) {
            node.host.handle(Now { steady: now - node.booted + node.leap, wall }, event);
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
                Effect::Client(client, message) => {
                    self.answer(id, origin(client) as usize, message)?
                }
                Effect::Owner(channel, FromNode::Served(served)) => {
                    self.serve_owners(id.0, channel, served)
                }
                Effect::Owner(_, FromNode::Refused(why)) => {
                    self.trace.narrate(self.now, &("refused", id, why))
                }
                Effect::Owner(_, FromNode::Described(_)) => {}
                Effect::Keep(compartment, input) => {
                    let output = self.consult(id, compartment, &input)?;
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
        if let Some(front) =
            self.agreement.roster_of(&hello).and_then(|it| self.adversary.front(&it))
        {
            front.note_step(input, &output);
        }
        let notable = match (input, &output) {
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
