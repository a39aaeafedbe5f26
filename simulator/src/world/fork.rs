//! The hosts' best attempt to commit two batches in one slot.
//!
//! They let as few correct seats as they can hear of a proposal, commit it, change the view by
//! those that know least, and offer the slot to the no-op. Random meddling would seldom get this
//! far. With one faulty Preparation or Confirmation more than the budget, it works.

use super::World;
use crate::Violation;
use crate::adversary::Front;
use crate::machine::NodeId;
use crate::modules::Keep;
use rand::RngExt;
use rand::seq::SliceRandom;
use splitbft_host::event::Event;
use splitbft_host::message::Message;
use splitbft_wire::batch::Batch;
use splitbft_wire::frame::{Input, Output};
use splitbft_wire::roster::Compartment::{self, Confirmation, Preparation};
use splitbft_wire::vote::{Claim, Kind, Signer, ViewChange, Vote};
use splitbft_wire::{Digest, Seat};
use std::sync::Arc;

#[derive(Clone, Debug)]
pub struct Fork {
    pub roster: Digest,
    /// The proposal, which no other host has seen.
    pub vote: Vote,
    pub batch: Arc<Batch>,
    /// Whether the faulty seats also run a second instance, which hears only the rival's side.
    pub twins: bool,
}

impl World<'_> {
    fn front(&mut self, fork: &Fork) -> &mut Front {
        self.adversary.front(&fork.roster).expect("its primary entered the roster")
    }

    /// The running nodes whose keep of this kind is correct, in a random order.
    fn correct(&mut self, fork: &Fork, compartment: Compartment) -> Vec<NodeId> {
        let faulty: Vec<_> = self.front(fork).faulty(compartment).collect();
        let under = self.nodes().filter(|node| node.is_under(&fork.roster));
        let correct = under.filter(|node| node.seat.is_some_and(|seat| !faulty.contains(&seat)));
        let mut nodes: Vec<_> = correct.map(|node| node.id).collect();
        nodes.shuffle(&mut self.random);
        nodes
    }

    fn give_all(&mut self, fork: &Fork, to: Compartment, input: &Input) -> Result<(), Violation> {
        self.correct(fork, to).into_iter().try_for_each(|id| self.sneak(id, to, input))
    }

    pub(super) fn attempt_fork(&mut self, fork: &Fork) -> Result<(), Violation> {
        self.trace.count("attempts to fork");
        let claim = fork.vote.claim;
        let rival = Claim { digest: Batch::default().digest(), ..claim };
        // By the hosts' logic, so that whoever votes holds the body.
        for id in self.correct(fork, Preparation) {
            if !self.front(fork).can_certify(Kind::Prepare, claim) {
                let proposal = Message::Proposal { vote: fork.vote, batch: fork.batch.clone() };
                self.drive_host(id, None, Event::Peer(fork.vote.signer.seat, proposal))?;
                self.carry_out(id)?;
            }
        }
        self.prepare(fork, rival)?;
        // Otherwise the first batch is offered only once the second is committed.
        if self.random.random_bool(0.75) {
            self.commit(fork, claim)?;
        }
        self.commit(fork, rival)?;

        self.give_all(fork, Confirmation, &Input::Timeout(claim.view))?;
        self.start_view(fork, rival)?;
        let rival = Claim { view: claim.view + 1, ..rival };
        self.prepare(fork, rival)?;
        self.commit(fork, rival)?;
        self.commit(fork, claim)
    }

    fn prepare(&mut self, fork: &Fork, claim: Claim) -> Result<(), Violation> {
        self.give_all(fork, Preparation, &Input::Propose(claim))?;
        let front = self.front(fork);
        let primary = front.rules.primary(claim.view);
        let start = front.starts.get(&claim.view).cloned().map(Input::NewView);
        let inputs: Vec<_> = start.into_iter().chain([Input::Propose(claim)]).collect();
        let vote = match self.ask_twin(fork, Preparation, primary, &inputs)? {
            Some(Output::Voted(vote)) => Some(vote),
            _ => self.front(fork).vote(Kind::Prepare, primary, claim),
        };
        vote.map_or(Ok(()), |vote| self.give_all(fork, Preparation, &Input::PrePrepare(vote)))
    }

    /// Stops as soon as the claim is committed, to leave the other seats unaware of it.
    fn commit(&mut self, fork: &Fork, claim: Claim) -> Result<(), Violation> {
        let prepared = Input::Prepared(self.front(fork).certificate(Kind::Prepare, claim));
        for id in self.correct(fork, Confirmation) {
            if !self.front(fork).can_certify(Kind::Commit, claim) {
                self.sneak(id, Confirmation, &prepared)?;
            }
        }
        Ok(())
    }

    /// Has the faulty Confirmations leave the view with the rival's certificate, or with none.
    fn testify_falsely(&mut self, fork: &Fork, rival: Claim) -> Result<(), Violation> {
        let timeouts: Vec<_> = (0..=rival.view).map(Input::Timeout).collect();
        for seat in self.front(fork).faulty(Confirmation).collect::<Vec<_>>() {
            let twins = self.ask_twin(fork, Confirmation, seat, &timeouts)?;
            let front = self.front(fork);
            let change = if let Some(Output::ViewChange(change)) = twins {
                Some(change)
            } else {
                let blank = ViewChange {
                    view: rival.view + 1,
                    checkpoint: front.stable.clone(),
                    prepared: Vec::new(),
                    signer: Signer { seat, signature: [0; 64] },
                };
                let certified = front.can_certify(Kind::Prepare, rival);
                let prepared = certified.then(|| front.certificate(Kind::Prepare, rival));
                front.rewrite(&blank, Vec::from_iter(prepared))
            };
            change.inspect(|change| front.note_view_change(change));
        }
        Ok(())
    }

    /// Tries each false start, and then the true one that says least of the first batch.
    fn start_view(&mut self, fork: &Fork, rival: Claim) -> Result<(), Violation> {
        self.testify_falsely(fork, rival)?;
        let front = self.front(fork);
        let knows =
            |change: &ViewChange| change.prepared.iter().any(|it| it.claim == fork.vote.claim);
        let changes =
            front.view_changes.get(&(rival.view + 1)).into_iter().flat_map(|it| it.values());
        let mut changes: Vec<_> = changes.cloned().collect();
        changes.sort_by_key(knows);
        changes.truncate(front.rules.quorum);
        let Some(unaware) = changes.first().cloned() else { return Ok(()) };
        changes.sort_by_key(|change| change.signer.seat);

        let invented = vec![front.certificate(Kind::Prepare, rival)];
        let replacing = |by: &dyn Fn(&ViewChange) -> Option<ViewChange>| -> Vec<_> {
            changes.iter().map(|change| by(change).unwrap_or_else(|| change.clone())).collect()
        };
        let stripped = |change: &ViewChange| ViewChange { prepared: Vec::new(), ..change.clone() };
        let false_starts = [
            ("stripped view changes", replacing(&|change| knows(change).then(|| stripped(change)))),
            ("repeated view changes", replacing(&|change| knows(change).then(|| unaware.clone()))),
            ("forged view changes", replacing(&|change| front.rewrite(change, invented.clone()))),
        ];
        for (deed, start) in false_starts.into_iter().filter(|(_, start)| *start != changes) {
            self.trace.count(deed);
            self.give_all(fork, Preparation, &Input::NewView(start))?;
        }
        self.give_all(fork, Preparation, &Input::NewView(changes))
    }

    /// Boots a second instance of a faulty seat, and gives its last output.
    fn ask_twin(
        &mut self,
        fork: &Fork,
        compartment: Compartment,
        seat: Seat,
        inputs: &[Input],
    ) -> Result<Option<Output>, Violation> {
        let front = self.front(fork);
        let (seed, stable) = (front.seed(compartment, seat), front.stable.clone());
        let roster = self.owners.chain.find(&fork.roster).map(|epoch| epoch.roster().clone());
        let Some((seed, roster)) = seed.zip(roster).filter(|_| fork.twins) else { return Ok(None) };
        self.trace.count(&format!("twins of a {}", compartment.name()));
        let language = self.modules.draw_language(seat, &mut self.random);
        let mut twin = Keep::boot(self.modules, language, compartment, seed, &self.signatures)?;
        let setup: Vec<_> =
            [Input::Roster(roster)].into_iter().chain(stable.map(Input::Stable)).collect();
        setup.iter().chain(inputs).try_fold(None, |_, input| twin.step(input).map(Some))
    }
}
