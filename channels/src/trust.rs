//! The rosters and policy that a handshake judges by.

use crate::{Distrust, Error};
use splitbft_evidence::{Evidence, Policy, Rejection};
use splitbft_wire::Seat;
use splitbft_wire::chain::Chain;
use splitbft_wire::roster::Roster;
use std::sync::Arc;

/// A chain of rosters, and the policy that its last one names. Clones share it.
#[derive(Clone, Debug)]
pub struct Trust(Arc<(Chain, Policy)>);

impl Trust {
    pub fn new(chain: Chain) -> Result<Self, Error> {
        let decision = &chain.last().step.decision;
        let policy =
            Policy::parse_for(&decision.roster, &decision.policy).map_err(Distrust::roster)?;
        Ok(Self(Arc::new((chain, policy))))
    }

    pub fn chain(&self) -> &Chain {
        &self.0.0
    }

    /// The last roster.
    pub fn roster(&self) -> &Roster {
        self.chain().last().roster()
    }

    pub fn policy(&self) -> &Policy {
        &self.0.1
    }

    pub(crate) fn judge(&self, keeps: &[Evidence; 3]) -> Result<Seat, Error> {
        self.policy().judge(self.roster(), keeps).map_err(|rejection| match rejection {
            Rejection::NotSeated(_) => Error::Unseated,
            other => Distrust::Evidence(other).into(),
        })
    }
}
