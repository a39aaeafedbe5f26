//! The rosters of a cluster, each proved by the one before (R17, R20).

use crate::crypto::VerifyingKey;
use crate::decision::Decision;
use crate::frame::Wrap;
use crate::history::History;
use crate::roster::{Point, Roster};
use crate::vote::{Certificate, Kind, StableCheckpoint, Vote};
use crate::{Digest, Height};
use borsh::{BorshDeserialize, BorshSerialize};
use std::sync::Arc;

/// One roster, and how it came to be.
#[derive(Clone, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct Step {
    pub decision: Decision,
    /// After a Replace: the last checkpoint of the epoch before.
    pub closing: Option<StableCheckpoint>,
    /// By seat. Only the Execution that one is for can tell whether it is good.
    pub wraps: Vec<Wrap>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Broken {
    #[error("a roster does not follow any that is known")]
    Unconnected,
    #[error("a roster is out of bounds, or comes with another policy than it names")]
    Malformed,
    #[error("a roster lacks the approval of the owners before it")]
    Unapproved,
    #[error("a roster lacks the closing checkpoint of the epoch before it")]
    Unclosed,
}

/// A [`Step`] that has been checked. Clones share it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Epoch {
    pub hash: Digest,
    pub step: Arc<Step>,
}

impl Epoch {
    pub fn roster(&self) -> &Roster {
        &self.step.decision.roster
    }

    /// A slot's height is this plus its number.
    pub fn start(&self) -> Height {
        let closed = self.step.closing.as_ref().map(|closing| closing.checkpoint.head.height);
        closed.or(self.roster().kept.map(|kept| kept.height)).unwrap_or(0)
    }

    fn rank(&self) -> (u32, u64) {
        (self.roster().recoveries, self.roster().epoch)
    }

    pub fn point(&self, height: Height) -> Point {
        Point { roster: self.hash, height }
    }

    pub fn has_signed(&self, kind: Kind, vote: &Vote) -> bool {
        let member = self.roster().members.get(usize::from(vote.signer.seat));
        let holder = member.zip(kind.signer()).map(|(member, signer)| member.holder(signer));
        let statement = vote.claim.statement(kind, &self.hash, vote.signer.seat);
        let key = holder.and_then(|holder| VerifyingKey::import(&holder.key));
        key.is_some_and(|key| key.verify(&statement, &vote.signer.signature))
    }

    /// R1.
    pub fn has_certified(&self, kind: Kind, certificate: &Certificate) -> bool {
        let Certificate { claim, signers } = certificate;
        signers.len() == self.roster().rules().quorum
            && signers.is_sorted_by(|a, b| a.seat < b.seat)
            && signers.iter().all(|&signer| self.has_signed(kind, &Vote { claim: *claim, signer }))
    }

    pub fn has_certified_checkpoint(&self, stable: &StableCheckpoint) -> bool {
        let claim = stable.certificate.claim;
        claim == stable.checkpoint.claim(claim.slot)
            && self.has_certified(Kind::Checkpoint, &stable.certificate)
    }

    /// Checks the proof that a step's roster comes next, and neither its policy nor its wraps.
    pub fn check_successor(&self, Step { decision, closing, .. }: &Step) -> Result<(), Broken> {
        if !decision.is_signed_after(self.roster()) {
            return Err(Broken::Unapproved);
        }
        let follows = match (closing, decision.roster.kept) {
            (Some(closing), None) => {
                closing.checkpoint.next == Some(decision.roster.hash())
                    && self.has_certified_checkpoint(closing)
            }
            (None, Some(kept)) => kept.height >= self.start(),
            _ => false,
        };
        follows.then_some(()).ok_or(Broken::Unclosed)
    }
}

/// One line of rosters. A recovery may start a rival line from any roster, and the higher
/// [`Chain::rank`] wins.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Chain(Vec<Epoch>);

impl Chain {
    /// Takes `step` on trust: the caller knows its roster's hash, or verified it earlier.
    pub fn anchored(step: Arc<Step>) -> Result<Self, Broken> {
        let hash = step.decision.roster.hash();
        if step.decision.is_whole() {
            Ok(Self(vec![Epoch { hash, step }]))
        } else {
            Err(Broken::Malformed)
        }
    }

    /// Checks a line that begins at a genesis. Which cluster it is, is for the caller to judge.
    pub fn from_genesis(steps: impl IntoIterator<Item = Arc<Step>>) -> Result<Self, Broken> {
        let mut steps = steps.into_iter();
        let is_genesis =
            |step: &Arc<Step>| step.decision.roster.is_genesis() && step.closing.is_none();
        let mut chain =
            Self::anchored(steps.next().filter(is_genesis).ok_or(Broken::Unconnected)?)?;
        steps.try_for_each(|step| chain.graft(step))?;
        Ok(chain)
    }

    /// Makes `step` the last, dropping all after its predecessor. An error changes nothing.
    pub fn graft(&mut self, step: Arc<Step>) -> Result<(), Broken> {
        let Step { decision, wraps, .. } = &*step;
        let hash = decision.roster.hash();
        if wraps.len() > decision.roster.members.len() {
            return Err(Broken::Malformed);
        }
        if hash == self.first().hash {
            // Its proof cannot be checked here, so only the wraps are taken.
            self.0.truncate(1);
            Arc::make_mut(&mut self.0[0].step).wraps = wraps.clone();
            return Ok(());
        }
        let position = self.position(&decision.roster.predecessor).ok_or(Broken::Unconnected)?;
        if !decision.is_whole() {
            return Err(Broken::Malformed);
        }
        self.0[position].check_successor(&step)?;
        self.0.truncate(position + 1);
        self.0.push(Epoch { hash, step });
        Ok(())
    }

    /// Oldest first.
    pub fn epochs(&self) -> &[Epoch] {
        &self.0
    }

    pub fn first(&self) -> &Epoch {
        &self.0[0]
    }

    pub fn last(&self) -> &Epoch {
        &self.0[self.0.len() - 1]
    }

    /// The last roster's. A restore goes on from the rosters of its backup, under a new id.
    pub fn cluster_id(&self) -> Digest {
        self.last().roster().cluster.unwrap_or(self.last().hash)
    }

    pub fn rank(&self) -> (u32, u64) {
        self.last().rank()
    }

    /// Whether to give this line up for `other`.
    pub fn yields_to(&self, other: &Self) -> bool {
        other.rank() > self.rank() && self.heeds(other)
    }

    /// Whether `other` can be the work of today's owners. Former ones can sign a recovery from
    /// their own time, also on top of one that was abandoned. So enough of today's must have
    /// approved a fork's last recovery, or a roster of it that outranks this line, and that
    /// roster must bring back no former owner.
    pub fn heeds(&self, other: &Self) -> bool {
        let recovered = other.0.iter().rfind(|epoch| epoch.roster().kept.is_some());
        let Some(recovered) = recovered.filter(|epoch| self.find(&epoch.hash).is_none()) else {
            return true;
        };
        let today = self.last().roster();
        let approved = |then: &Epoch, next: &Epoch| {
            let positions = next.step.decision.approvals.iter().map(|approval| approval.owner);
            let keys = positions.filter_map(|owner| then.roster().owners.get(usize::from(owner)));
            let was_removed = |key| {
                let mut earlier = self.0.iter().chain([then]);
                !today.owners.contains(key) && earlier.any(|it| it.roster().owners.contains(key))
            };
            keys.filter(|key| today.owners.contains(key)).count() >= today.owner_threshold.into()
                && !next.roster().owners.iter().any(was_removed)
        };
        other.find(&self.last().hash).is_some()
            || other.0.iter().zip(&other.0[1..]).any(|(then, next)| {
                (next.hash == recovered.hash || next.rank() > self.rank()) && approved(then, next)
            })
    }

    fn position(&self, roster: &Digest) -> Option<usize> {
        self.0.iter().rposition(|epoch| epoch.hash == *roster)
    }

    pub fn find(&self, roster: &Digest) -> Option<&Epoch> {
        Some(&self.0[self.position(roster)?])
    }

    /// The epoch with this roster and all after it, or none if it is not on this line.
    pub fn since(&self, roster: &Digest) -> &[Epoch] {
        &self.0[self.position(roster).unwrap_or(self.0.len())..]
    }

    /// The epoch that made the record at `height`.
    pub fn at(&self, height: Height) -> &Epoch {
        &self.0[self.0.partition_point(|epoch| epoch.start() < height).saturating_sub(1)]
    }

    /// Whether the point's roster is on this line, and no later recovery kept less (R20).
    pub fn holds(&self, point: &Point) -> bool {
        let Some((_, later)) = self.since(&point.roster).split_first() else { return false };
        later.iter().filter_map(|epoch| epoch.roster().kept).all(|kept| kept.height >= point.height)
    }

    /// Whether a history begins at genesis, or at a certified snapshot that this line holds.
    pub fn vouches_for(&self, history: &History) -> bool {
        let Some(epoch) = self.find(&history.roster) else { return false };
        let Some(snapshot) = &history.snapshot else { return epoch.roster().is_genesis() };
        let signer = match snapshot.checkpoint.next {
            None => Some(epoch),
            Some(next) => self.find(&epoch.roster().predecessor).filter(|_| next == epoch.hash),
        };
        self.holds(&epoch.point(history.head()))
            && signer.is_some_and(|signer| signer.has_certified_checkpoint(snapshot))
    }
}
