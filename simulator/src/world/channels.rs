//! What passes between nodes, and from them to users, with the adversary in the way where a host is hostile.

use super::siege::ROGUE;
use super::{Due, Happening, World};
use crate::check::durability;
use crate::machine::{NodeId, addresses};
use crate::{Address, Millis, Violation};
use rand::RngExt;
use splitbft_host::event::{Event, origin};
use splitbft_host::message::Message;
use splitbft_wire::chain::Chain;
use splitbft_wire::link::ToClient;
use splitbft_wire::roster::Point;
use splitbft_wire::{Digest, Height, Seat};

const POLL: Millis = 300;

impl World<'_> {
    pub(super) fn send_to_host(
        &mut self,
        from: Option<Address>,
        to: Address,
        event: impl Fn() -> Event,
    ) {
        if let Some(id) = self.node_at(to).map(|node| node.id) {
            self.transmit((from, Some(to)), || Due::Host(id, None, event()));
        }
    }

    /// The other nodes that are seated under `roster`. Only they have channels to its seats.
    fn peers(&self, of: Address, roster: &Digest) -> Vec<(NodeId, Seat)> {
        let peers = self.nodes().filter(|node| node.id.0 != of && node.is_under(roster));
        peers.filter_map(|node| Some((node.id, node.seat?))).collect()
    }

    pub(super) fn close_channels(
        &mut self,
        of: Address,
        (roster, seat): (Digest, Seat),
        noticed_after: Millis,
    ) {
        for (peer, _) in self.peers(of, &roster) {
            let time =
                self.now + noticed_after + self.random.random_range(1..=self.scenario.max_delay);
            self.enqueue(time, Due::Host(peer, Some(roster), Event::PeerGone(seat)));
        }
    }

    pub(super) fn enter(
        &mut self,
        id: NodeId,
        chain: Chain,
        seat: Option<Seat>,
    ) -> Result<(), Violation> {
        let roster = chain.last().hash;
        self.trace
            .narrate(self.now, &("enter", id, chain.rank(), roster, chain.last().start(), seat));
        self.adversary.overhear_chain(&chain, self.modules.build.rules()(chain.last().roster()));
        self.agreement.learn(chain.last().roster());
        let node = self.running(id);
        if seat.is_some() && seat != node.seat_in(chain.last()) {
            return Err(Violation::Agreement(format!("machine {} took another's seat", id.0)));
        }
        let left = node.post();
        (node.chain, node.seat) = (Some(chain), seat);
        if let Some(post) = left {
            self.close_channels(id.0, post, 0);
        }
        if let Some(seat) = seat {
            for (peer, theirs) in self.peers(id.0, &roster) {
                self.transmit((Some(id.0), Some(peer.0)), || {
                    Due::Host(peer, Some(roster), Event::PeerUp(seat))
                });
                self.transmit((Some(peer.0), Some(id.0)), || {
                    Due::Host(id, Some(roster), Event::PeerUp(theirs))
                });
            }
        }
        (0..self.users.len()).try_for_each(|user| self.answer(id, user, ToClient::Roster(roster)))
    }

    /// What a fetch of this machine's chain gets.
    pub(super) fn chain_served_at(&mut self, address: Address) -> Option<Chain> {
        let chain = self.node_at(address)?.chain.clone()?;
        let hostile = self.is_hostile(address);
        Some(if hostile { self.adversary.misrepresent(chain, self.trace) } else { chain })
    }

    pub(super) fn poll_chains(&mut self, id: NodeId) {
        let now = self.now;
        let node = self.running(id);
        if now < node.next_poll || !node.host.wants_chain() {
            return;
        }
        node.next_poll = now + POLL;
        let others = node.chain.as_ref().map(|chain| addresses(chain.last()).to_vec());
        for other in others.into_iter().flatten().filter(|other| *other != id.0) {
            if let Some(chain) = self.chain_served_at(other) {
                self.send_to_host(Some(other), id.0, || Event::Chain(chain.clone()));
            }
        }
    }

    /// To one seat, or to all the others.
    pub(super) fn send(
        &mut self,
        from: NodeId,
        to: Option<Seat>,
        message: Message,
    ) -> Result<(), Violation> {
        let node = self.running(from);
        let (Some(post @ (roster, seat)), Some(chain)) = (node.post(), &node.chain) else {
            return Ok(());
        };
        if let Message::Checkpoint(vote) = &message {
            let height = chain.last().start() + vote.claim.slot;
            self.check_synced(from.0, height)?;
        }
        self.adversary.overhear(&roster, &message);
        if to.is_none() && self.intercept(roster, &message) {
            return Ok(());
        }
        for (peer, theirs) in self.peers(from.0, &roster) {
            let messages = match to {
                Some(to) if to != theirs => continue,
                _ if self.is_hostile(from.0) => {
                    self.adversary.distort(from.0, post, theirs, message.clone(), self.trace)
                }
                _ => vec![message.clone()],
            };
            for message in messages {
                let due = || Due::Host(peer, Some(roster), Event::Peer(seat, message.clone()));
                self.transmit((Some(from.0), Some(peer.0)), due);
            }
        }
        Ok(())
    }

    pub(super) fn answer(
        &mut self,
        from: NodeId,
        user: usize,
        message: ToClient,
    ) -> Result<(), Violation> {
        if let ToClient::Answer(answer) = &message {
            self.check_synced(from.0, answer.header.height)?;
            self.check_recoverable(
                from,
                Point { roster: answer.header.roster, height: answer.header.height },
            )?;
        }
        match &message {
            ToClient::Answer(answer) if user == origin(ROGUE) as usize => {
                return self.rogue.hear(answer);
            }
            _ if user >= self.users.len() => return Ok(()),
            ToClient::Answer(answer) if !self.siege.laggards.is_empty() => {
                self.answer_stalely(from, user, answer);
                return Ok(());
            }
            _ => {}
        }
        let key = self.running(from).keeps[2].hello.key;
        let hostile = self.is_hostile(from.0);
        let messages =
            if hostile { self.adversary.mislead(message, self.trace) } else { vec![message] };
        for message in messages {
            self.transmit((Some(from.0), None), || {
                Due::Other(Happening::User(user, key, message.clone()))
            });
        }
        Ok(())
    }

    fn keeps_its_log(&self, address: Address) -> bool {
        !self.is_lawless() && !self.scenario.is_traitor(address)
    }

    /// R19.
    fn check_synced(&mut self, address: Address, height: Height) -> Result<(), Violation> {
        let durable = self.machine(address).disk.platter().durable;
        if height > durable && self.keeps_its_log(address) {
            return Err(Violation::Durability(format!(
                "machine {address} spoke for height {height} with {durable} synced"
            )));
        }
        Ok(())
    }

    /// R19 in full. It reads the whole disk, so after a node's first answer under a roster it samples.
    fn check_recoverable(&mut self, id: NodeId, point: Point) -> Result<(), Violation> {
        let first = self.running(id).inspected.replace(point.roster) != Some(point.roster);
        let disk = self.machine(id.0).disk.clone();
        // A host cannot know that its disk lies. That must show as a loss.
        let excused = !self.keeps_its_log(id.0) || disk.platter().ignores_sync;
        if excused
            || !(first || self.random.random_bool(0.02))
            || durability::could_recover(&disk, point)?
        {
            return Ok(());
        }
        Err(Violation::Durability(format!(
            "machine {} answered at height {}, which no recovery would get from its disk",
            id.0, point.height
        )))
    }
}
