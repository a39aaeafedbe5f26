//! Rosters that no owner approved, offered to keeps and to whoever follows the chain (R17, R18).

use super::{World, owners};
use crate::Violation;
use crate::check::halted;
use crate::machine::NodeId;
use rand::RngExt;
use splitbft_owner::{approve, successor, wrap};
use splitbft_wire::chain::Step;
use splitbft_wire::crypto::SigningKey;
use splitbft_wire::decision::Decision;
use splitbft_wire::frame::{Input, Output};
use splitbft_wire::roster::{Compartment, Kept, Roster};
use splitbft_wire::vote::{Checkpoint, Kind, StableCheckpoint};

fn taken(by: &str) -> Violation {
    Violation::Agreement(format!("{by} took a roster that the owners never approved"))
}

impl World<'_> {
    /// The next roster, with this node's keeps in it.
    fn invent_roster(&mut self, id: NodeId) -> Decision {
        self.trace.count("invented rosters");
        let mut decision = successor(self.owners.chain.last());
        owners::seat(&mut decision, self.running(id));
        decision.roster.root_principal = SigningKey::from_seed(&self.random.random()).public();
        decision
    }

    fn approve_as_stranger(&mut self, mut decision: Decision) -> Result<Decision, Violation> {
        let stranger = SigningKey::from_seed(&self.random.random());
        let pretence = Roster { owners: vec![stranger.public()], ..decision.roster.clone() };
        approve(&mut decision, &pretence, &stranger).map_err(halted)?;
        Ok(decision)
    }

    /// Preparation and Confirmation do take it, and are lost to the cluster: the node must restart.
    pub(super) fn lead_seated_keeps_astray(&mut self, id: NodeId) -> Result<(), Violation> {
        let (decision, last) = (self.invent_roster(id), self.owners.chain.last().clone());
        let roster = decision.roster.clone();
        let Some(front) = self.adversary.front(&last.hash) else { return Ok(()) };
        let checkpoint = Checkpoint { next: Some(roster.hash()), ..Checkpoint::default() };
        let certificate = front.certificate(Kind::Checkpoint, checkpoint.claim(1));
        let closing = StableCheckpoint { checkpoint, certificate };

        // As a recovery it needs no certificate, so only the approvals can give it away.
        let kept = Some(Kept { height: last.start(), revision_floor: 0 });
        let mut recovery = decision.clone();
        (recovery.roster.kept, recovery.roster.recoveries) = (kept, roster.recoveries + 1);
        for (decision, closing) in [(decision, Some(closing.clone())), (recovery, None)] {
            let step =
                Step { decision: self.approve_as_stranger(decision)?, closing, wraps: Vec::new() };
            if self.owners.chain.clone().graft(step.into()).is_ok() {
                return Err(taken("a chain"));
            }
        }
        let advance = Input::Advance { closing: closing.into(), roster: roster.clone() };
        if self.step_keep(id, Compartment::Execution, &advance)? == Output::Accepted {
            return Err(taken("a seated Execution"));
        }
        // One that came back to the true roster would have forgotten its votes.
        for compartment in [Compartment::Preparation, Compartment::Confirmation] {
            self.step_keep(id, compartment, &Input::Roster(roster.clone()))?;
            self.step_keep(id, compartment, &Input::Roster(last.roster().clone()))?;
        }
        Ok(())
    }

    /// With every wrap of the true secret, and one of a secret that the host made up. A host that
    /// knows the true secret could seat it, and would learn nothing by that.
    pub(super) fn lead_fresh_execution_astray(&mut self, id: NodeId) -> Result<(), Violation> {
        let roster = self.invent_roster(id).roster;
        let recipient = self.running(id).keeps[2].hello.exchange_key;
        let own = wrap(&self.random.random(), &roster.hash(), &recipient, &mut self.random);
        let known = self.owners.chain.last().step.wraps.clone();
        for wrap in known.into_iter().chain([own.map_err(halted)?]) {
            let provision = Input::Provision { roster: roster.clone(), wrap };
            if self.step_keep(id, Compartment::Execution, &provision)? == Output::Accepted {
                return Err(taken("a fresh Execution"));
            }
        }
        Ok(())
    }
}
