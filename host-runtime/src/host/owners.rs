//! What the owners ask of a node. Only their signatures count, never who is on the channel.

use super::Host;
use crate::event::{ClientId, Effect};
use crate::log::Asker;
use splitbft_wire::Digest;
use splitbft_wire::chain::{Chain, Step};
use splitbft_wire::decision::{Approval, Decision, approval_statement};
use splitbft_wire::limits::MAX_OWNERS;
use splitbft_wire::link::{Description, FromNode, ToNode, pass_statement};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

#[derive(Default)]
pub struct Owners {
    /// The channels that have shown a pass.
    pub passed: BTreeSet<ClientId>,
    /// Each owner's latest approval in this epoch, with the hash of the roster approved.
    pub approvals: BTreeMap<u8, (Digest, Approval)>,
}

impl Host {
    pub(super) fn on_owner(&mut self, id: ClientId, message: ToNode) {
        let done = match message {
            ToNode::Describe => Ok(()),
            ToNode::Offer(steps) => self.on_offer(steps),
            ToNode::Approve(decision) => self.on_approve(*decision),
            ToNode::Pass(pass) => self.on_pass(id, &pass),
            ToNode::Fetch(fetch) if self.owners.passed.contains(&id) => {
                return self.on_fetch(Asker::Owner(id), fetch);
            }
            ToNode::Fetch(_) => Err("only an owner may fetch, and must first show a pass".into()),
        };
        let answer = done.map_or_else(FromNode::Refused, |()| {
            FromNode::Described(
                Description {
                    roster: self.latest.as_ref().map(|chain| chain.last().hash),
                    status: self.status(),
                }
                .into(),
            )
        });
        self.effects.push(Effect::Owner(id, answer));
    }

    fn on_offer(&mut self, steps: Vec<Arc<Step>>) -> Result<(), String> {
        let offered = match self.latest.clone() {
            Some(mut chain) => {
                steps.into_iter().try_for_each(|step| chain.graft(step)).map(|()| chain)
            }
            None => Chain::from_genesis(steps),
        };
        Ok(self.consider(offered.map_err(|broken| broken.to_string())?)?)
    }

    fn on_approve(&mut self, mut decision: Decision) -> Result<(), String> {
        let (Some(chain), Some(replica)) = (&self.stored, &mut self.replica) else {
            return Err("this node has no seat".into());
        };
        let (current, hash) = (chain.last().roster(), decision.roster.hash());
        if !decision.roster.follows(current) {
            return Err(format!("it does not follow the roster of epoch {}", current.epoch));
        }
        let statement = approval_statement(&hash);
        let signed = |approval: &Approval| approval.signs(&statement, current);
        if decision.approvals.len() > MAX_OWNERS || !decision.approvals.iter().all(signed) {
            return Err("an approval is not signed by a current owner".into());
        }
        let approvals = &mut self.owners.approvals;
        approvals
            .extend(decision.approvals.iter().map(|approval| (approval.owner, (hash, *approval))));
        let agreeing = approvals.values().filter(|(approved, _)| *approved == hash);
        let threshold = usize::from(current.owner_threshold);
        decision.approvals = agreeing.map(|(_, approval)| *approval).take(threshold).collect();
        if decision.approvals.len() == threshold && !replica.order_replace(decision.to_replace()) {
            return Err("it is not a valid Replace".into());
        }
        Ok(())
    }

    fn on_pass(&mut self, id: ClientId, pass: &Approval) -> Result<(), String> {
        let statement = pass_statement(&self.setup.keeps[2].key);
        if !self.latest.as_ref().is_some_and(|chain| pass.signs(&statement, chain.last().roster()))
        {
            return Err("the pass is not signed by an owner in this node's last roster".into());
        }
        self.owners.passed.insert(id);
        Ok(())
    }
}
