//! A signed root of the ledger, with all that it takes to check it from the cluster id.

use super::stored::{self, File, encoded};
use super::{Invalid, TreeHead};
use serde::{Deserialize, Serialize};
use splitbft_evidence::Protection;
use splitbft_wire::chain::{Chain, Epoch, Step};
use splitbft_wire::decision::Decision;
use splitbft_wire::vote::StableCheckpoint;
use splitbft_wire::{Digest, Height, proof};
use std::sync::Arc;

/// A root of the ledger that a quorum of Executions signed. It has been verified.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Checkpoint {
    /// From the roster whose hash is the cluster id, to the one that signed.
    pub(super) epochs: Arc<[Epoch]>,
    pub(super) signed: StableCheckpoint,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Unverified {
    #[serde(with = "encoded")]
    signed: StableCheckpoint,
    #[serde(with = "encoded")]
    rosters: Vec<Arc<Step>>,
}

/// Leaves out what no signature would cover, and earlier policies, which can be large.
fn bare(step: &Step, is_first: bool, is_last: bool) -> Step {
    let Step { decision: Decision { roster, policy, approvals }, closing, .. } = step;
    let policy = if is_last { policy.clone() } else { Vec::new() };
    let (approvals, closing) =
        if is_first { Default::default() } else { (approvals.clone(), closing.clone()) };
    let decision = Decision { roster: roster.clone(), policy, approvals };
    Step { decision, closing, wraps: Vec::new() }
}

impl Unverified {
    pub fn verify(self, cluster_id: &Digest) -> Result<Checkpoint, Invalid> {
        let (count, mut epochs) = (self.rosters.len(), Vec::<Epoch>::new());
        for step in self.rosters {
            let (roster, is_last) = (&step.decision.roster, epochs.len() + 1 == count);
            let hash = roster.hash();
            let is_linked = match epochs.last() {
                None => hash == *cluster_id,
                Some(previous) => previous.check_successor(&step).is_ok(),
            };
            Invalid::unless(
                is_linked
                    && roster.cluster_id() == *cluster_id
                    && *step == bare(&step, epochs.is_empty(), is_last)
                    && (!is_last || step.decision.is_whole()),
                "its rosters do not follow from the cluster id",
            )?;
            epochs.push(Epoch { hash, step });
        }
        let is_signed = epochs.last().is_some_and(|it| it.has_certified_checkpoint(&self.signed));
        Invalid::unless(is_signed, "a quorum has not signed its checkpoint")?;
        Ok(Checkpoint { epochs: epochs.into(), signed: self.signed })
    }
}

impl Checkpoint {
    /// `None` unless the roster with this hash signed it, and `chain` still holds it.
    pub(super) fn on(chain: &Chain, roster: &Digest, signed: StableCheckpoint) -> Option<Self> {
        // A restored cluster's chain begins before its id does.
        let own = chain.since(&chain.cluster_id());
        let last = own.iter().position(|epoch| epoch.hash == *roster)?;
        let is_good = own[last].has_certified_checkpoint(&signed)
            && chain.holds(&own[last].point(signed.checkpoint.head.height));
        let epochs = own[..=last].iter().enumerate().map(|(index, epoch)| Epoch {
            hash: epoch.hash,
            step: bare(&epoch.step, index == 0, index == last).into(),
        });
        is_good.then(|| Self { epochs: epochs.collect(), signed })
    }

    pub(super) fn stored(&self) -> Unverified {
        let rosters = self.epochs.iter().map(|epoch| epoch.step.clone()).collect();
        Unverified { signed: self.signed.clone(), rosters }
    }

    pub(super) fn signer(&self) -> &Epoch {
        &self.epochs[self.epochs.len() - 1]
    }

    /// The cluster whose ledger it is.
    pub fn cluster_id(&self) -> Digest {
        self.epochs[0].hash
    }

    /// The ledger's size and root.
    pub fn head(&self) -> TreeHead {
        self.signed.checkpoint.ledger
    }

    /// How many batches the cluster had run.
    pub fn height(&self) -> Height {
        self.signed.checkpoint.head.height
    }

    /// With the hash of the roster that signed it.
    #[doc(hidden)]
    pub fn signed(&self) -> (Digest, splitbft_wire::vote::Checkpoint) {
        (self.signer().hash, self.signed.checkpoint)
    }

    /// The epoch of the roster that signed it.
    pub fn epoch(&self) -> u64 {
        self.signer().roster().epoch
    }

    /// How many recoveries the cluster had been through.
    pub fn recoveries(&self) -> u32 {
        self.signer().roster().recoveries
    }

    /// The weakest protection of the keeps that held seats when it was signed, as `status` names it.
    pub fn protection(&self) -> &'static str {
        Protection::weakest_under(&self.signer().step.decision.policy).name()
    }

    /// Its file, which [`Document::verify`](super::Document::verify) checks offline.
    pub fn to_json(&self) -> String {
        File::new(stored::CHECKPOINT, &self.cluster_id(), self.stored()).to_json()
    }
}

/// The proof that one checkpoint's ledger begins with another's.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Extension {
    earlier: Checkpoint,
    later: Checkpoint,
    proof: Vec<Digest>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct UnverifiedExtension {
    earlier: Unverified,
    later: Unverified,
    #[serde(with = "encoded")]
    proof: Vec<Digest>,
}

impl UnverifiedExtension {
    pub fn verify(self, cluster_id: &Digest) -> Result<Extension, Invalid> {
        Extension::new(self.earlier.verify(cluster_id)?, self.later.verify(cluster_id)?, self.proof)
    }
}

impl Extension {
    pub(super) fn new(
        earlier: Checkpoint,
        later: Checkpoint,
        proof: Vec<Digest>,
    ) -> Result<Self, Invalid> {
        let extends = proof::is_prefix(&earlier.head(), &later.head(), &proof);
        Invalid::unless(extends, "its proof does not lead from the earlier root to the later")?;
        Ok(Self { earlier, later, proof })
    }

    /// The checkpoint of the shorter ledger.
    pub fn earlier(&self) -> &Checkpoint {
        &self.earlier
    }

    /// The checkpoint of the ledger that begins with it.
    pub fn later(&self) -> &Checkpoint {
        &self.later
    }

    /// Its file, which [`Document::verify`](super::Document::verify) checks offline.
    pub fn to_json(&self) -> String {
        let (earlier, later) = (self.earlier.stored(), self.later.stored());
        let content = UnverifiedExtension { earlier, later, proof: self.proof.clone() };
        File::new(stored::EXTENSION, &self.later.cluster_id(), content).to_json()
    }
}
