//! A siege's course: the plots, the truces, and the calm once enough has happened under attack.

use super::fork::Fork;
use super::{Due, Happening, World};
use crate::machine::{NodeId, addresses};
use crate::scenario::{Plot, SIEGE_BATCHES, quorum};
use crate::{Address, Millis, Violation};
use rand::RngExt;
use rand::seq::{IndexedRandom, IteratorRandom};
use splitbft_host::event::{ClientId, Event, client_id};
use splitbft_host::message::Message;
use splitbft_wire::link::{ToClient, ToHost};
use splitbft_wire::request::Answer;
use splitbft_wire::roster::Compartment;
use splitbft_wire::{Digest, Height};

const TICK: Millis = 100;
/// When no batch has run for this long, all faults stop until one does.
const STALL: Millis = 6000;
pub const ROGUE: ClientId = client_id(2000, 0);

#[derive(Default)]
pub struct Siege {
    /// How many of the scenario's plots have begun, and the one that has yet to end.
    begun: usize,
    running: Option<Plot>,
    pub truce: bool,
    height: Height,
    /// The batches that ran outside truces.
    attacked: Height,
    pub last_batch: Millis,
    /// Machines that hear no peer, so that their Executions fall behind.
    pub laggards: Vec<Address>,
}

impl World<'_> {
    pub(super) fn tick_siege(&mut self) -> Result<(), Violation> {
        let last = self.owners.chain.last();
        let height = self.agreement.height(&last.hash).unwrap_or(last.start());
        if height > self.siege.height {
            if !self.siege.truce {
                self.siege.attacked += height - self.siege.height;
            }
            (self.siege.height, self.siege.last_batch, self.siege.truce) =
                (height, self.now, false);
        } else if !self.siege.truce && self.now - self.siege.last_batch >= STALL {
            self.trace.count("truces");
            self.trace.narrate(self.now, &"truce");
            self.siege.truce = true;
            if !matches!(self.siege.running, Some(Plot::Fork { .. })) {
                self.end_plot();
            }
        }
        let attacked = self.siege.attacked;
        let has = |what| self.trace.counts.contains_key(what);
        let is_enough = attacked >= SIEGE_BATCHES
            && has("views started by a host")
            && has("checkpoints taken by a keep");
        match self.scenario.plots.get(self.siege.begun) {
            _ if self.siege.truce || self.siege.running.is_some() => {}
            Some((due, _)) if height < *due => {}
            Some((_, plot)) => self.siege.begun += usize::from(self.begin_plot(*plot)?),
            None if is_enough => {
                self.trace.counts.insert("batches under attack".into(), attacked);
                self.trace.narrate(self.now, &"calm");
                self.calm = self.now;
                return Ok(());
            }
            None if attacked >= SIEGE_BATCHES => {
                _ = self.begin_plot(Plot::Fork { twins: false })?
            }
            None => {}
        }
        if !self.siege.truce && self.random.random_bool(0.05) {
            self.let_rogue_act();
        }
        self.schedule(self.now + TICK, Happening::SiegeTick);
        Ok(())
    }

    fn let_rogue_act(&mut self) {
        for request in self.rogue.misbehave(&mut self.adversary, self.trace) {
            for address in addresses(self.owners.chain.last()).to_vec() {
                if self.random.random_bool(0.7) {
                    let event = || Event::Client(ROGUE, ToHost::Request(request.clone()));
                    self.send_to_host(None, address, event);
                }
            }
        }
    }

    /// Says whether it began, for which some member must be running.
    fn begin_plot(&mut self, plot: Plot) -> Result<bool, Violation> {
        self.trace.narrate(self.now, &("plot", plot));
        let members = addresses(self.owners.chain.last()).to_vec();
        let running = members.iter().filter_map(|address| self.node_at(*address));
        let running: Vec<_> = running.map(|node| node.id).collect();
        let Some(victim) = running.choose(&mut self.random).copied() else { return Ok(false) };
        let lasts = match plot {
            // It ends at the next proposal.
            Plot::Fork { .. } => None,
            Plot::StaleReads => {
                let faulty = &self.scenario.faulty[Compartment::Execution as usize];
                let correct = members.iter().copied().filter(|address| !faulty.contains(address));
                let spare = members.len() - quorum(members.len());
                self.siege.laggards = correct.sample(&mut self.random, spare);
                Some(500..1500)
            }
            Plot::Starve => {
                self.adversary.starving = true;
                Some(1000..6000)
            }
            Plot::WildClocks => {
                self.set_clocks_wild(victim.0);
                Some(300..1500)
            }
            Plot::InventRoster => {
                self.lead_seated_keeps_astray(victim)?;
                self.restart(victim.0);
                return Ok(true);
            }
            Plot::Strike(blow) => return self.strike(blow).map(|()| true),
        };
        self.siege.running = Some(plot);
        if let Some(lasts) = lasts {
            let end = self.now + self.random.random_range(lasts);
            self.schedule(end, Happening::EndPlot(self.siege.begun + 1));
        }
        Ok(true)
    }

    /// One machine's clock, or all of them alike, so that the wild stamps are committed.
    fn set_clocks_wild(&mut self, victim: Address) {
        self.trace.count("wild clocks");
        let year: Millis = 365 * 86_400_000;
        let dates = [0, 30 * year, 60 * year, 1 << 63, Millis::MAX];
        let (date, all) = (dates.choose(&mut self.random).copied(), self.random.random_bool(0.7));
        for (address, machine) in (0..).zip(&mut self.machines) {
            machine.wild_date = date.filter(|_| all || address == victim);
        }
        if let Some(node) = &mut self.machines[usize::from(victim)].node {
            node.leap += self.random.random_range(0..1_000_000);
        }
    }

    pub(super) fn end_plot_if_still(&mut self, begun: usize) {
        if self.siege.begun == begun {
            self.end_plot();
        }
    }

    fn end_plot(&mut self) {
        (self.siege.running, self.adversary.starving) = (None, false);
        self.siege.laggards.clear();
        self.machines.iter_mut().for_each(|machine| machine.wild_date = None);
    }

    /// Says whether a broadcast is held back for an attempt to fork.
    pub(super) fn intercept(&mut self, roster: Digest, message: &Message) -> bool {
        let (Some(Plot::Fork { twins }), false, Message::Proposal { vote, batch }) =
            (self.siege.running, self.siege.truce, message)
        else {
            return false;
        };
        let fork = Fork { roster, vote: *vote, batch: batch.clone(), twins };
        self.schedule(self.now, Happening::Fork(fork));
        self.end_plot();
        true
    }

    /// While some Executions lag, the faulty ones answer each read as those do, and all else truly.
    pub(super) fn answer_stalely(&mut self, from: NodeId, user: usize, answer: &Answer) {
        let is_read = self.adversary.is_read(&answer.header.request);
        let faulty = &self.scenario.faulty[Compartment::Execution as usize];
        let execution = &self.running(from).keeps[2];
        let (key, seed) = (execution.hello.key, execution.seed);
        let mut answers = vec![answer.clone()];
        if is_read && faulty.contains(&from.0) {
            answers.clear();
        } else if is_read && self.siege.laggards.first() == Some(&from.0) {
            self.trace.count("stale reads");
            let seats = 0..addresses(self.owners.chain.last()).len() as u8;
            answers.extend(seats.filter_map(|seat| self.adversary.echo(&seed, answer, seat)));
        }
        for answer in answers {
            let message = ToClient::Answer(answer);
            self.transmit((Some(from.0), None), || {
                Due::Other(Happening::User(user, key, message.clone()))
            });
        }
    }

    /// A host whose logic has lost track of a keep can only start again.
    pub(super) fn on_derailed(&mut self, id: NodeId) {
        if self.scenario.is_siege() && self.node(id).is_some() {
            self.trace.count("restarts of a host that lost track of its keep");
            self.stop(id.0, super::machines::Stop::Killed);
        }
    }
}
