//! Scripted cases that random faults would not stumble on. The tests play keeps, peers and disk.

mod chains;
mod faulty_peers;
pub mod fixture;
mod greedy_clients;
mod rosters;

use crate::Host;
use crate::event::{Effect, Event, Now, Setup};
use crate::log::{Asker, Command, Holdings, Report};
use crate::message::Message;
use fixture::Cluster;
use splitbft_wire::frame::{Input, Output};
use splitbft_wire::history::Served;
use splitbft_wire::roster::{Compartment, Roster};
use splitbft_wire::vote::{Signer, ViewChange};
use splitbft_wire::{Seat, View};

/// The host of seat 2.
struct Subject {
    host: Host,
    time: u64,
    cluster: Cluster,
}

impl Subject {
    fn blank(replicas: Seat) -> Self {
        let setup =
            Setup { keeps: fixture::keeps(2), pid: 0, cluster_id: None, rules: Roster::rules };
        Self {
            host: Host::new(setup, None, Holdings::default()),
            time: 0,
            cluster: Cluster::new(replicas),
        }
    }

    fn seated(replicas: Seat) -> Self {
        let mut subject = Self::blank(replicas);
        subject.learn_chain();
        for compartment in
            [Compartment::Execution, Compartment::Preparation, Compartment::Confirmation]
        {
            subject.handle(Event::Keep(compartment, Output::Accepted));
        }
        subject
    }

    /// A chain is stored at once, and the disk holds nothing else.
    fn handle(&mut self, event: Event) -> Vec<Effect> {
        self.host.handle(Now { steady: self.time, wall: 0 }, event);
        let store = |effect| match effect {
            Effect::Log(Command::Adopt(chain)) => Err(Report::Adopted(chain, Holdings::default())),
            Effect::Log(Command::Serve(Asker::Own, fetch)) => {
                Err(Report::Served(Asker::Own, fetch, Served::Records(vec![])))
            }
            other => Ok(other),
        };
        let effects: Vec<_> = self.host.take_effects().into_iter().map(store).collect();
        let follow = |effect: Result<_, _>| {
            effect.map_or_else(|report| self.handle(Event::Log(report)), |it| vec![it])
        };
        effects.into_iter().flat_map(follow).collect()
    }

    fn learn_chain(&mut self) -> Vec<Effect> {
        self.handle(Event::Chain(self.cluster.chain.clone()))
    }

    fn hear(&mut self, from: Seat, message: Message) -> Vec<Effect> {
        self.handle(Event::Peer(from, message))
    }

    fn wait(&mut self, millis: u64) -> Vec<Effect> {
        self.time += millis;
        self.handle(Event::Tick)
    }
}

fn asks(effects: Vec<Effect>, wanted: fn(&Input) -> bool) -> bool {
    effects.iter().any(|effect| matches!(effect, Effect::Keep(_, input) if wanted(input)))
}

fn view_change(seat: Seat, view: View) -> Message {
    let signer = Signer { seat, signature: [0; 64] };
    Message::ViewChange(ViewChange { view, checkpoint: None, prepared: vec![], signer })
}
