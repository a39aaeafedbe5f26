//! A decision on its way from owner to owner, so that no two keys need meet.

use crate::difference::difference;
use crate::directory::policy_of;
use crate::draft::unix_time;
use crate::files::{Format, PUBLIC};
use crate::rosters::{position, sign_as_owner};
use crate::sealing::Sealed;
use crate::shares::{circle, combine};
use crate::survey::{Errand, keys};
use crate::{Error, NamedOwner, Owner, Report, approve};
use borsh::{BorshDeserialize, BorshSerialize};
use splitbft_evidence::{Evidence, Policy, Rejection, Replica};
use splitbft_wire::chain::{Broken, Epoch};
use splitbft_wire::decision::{Approval, Decision, approval_statement};
use splitbft_wire::limits::MAX_REVISION_FLOOR;
use splitbft_wire::roster::Roster;
use splitbft_wire::seal::Key;
use splitbft_wire::{Digest, Signature, Version, encode};
use std::collections::BTreeMap;
use std::path::Path;

const FORMAT: Format = Format { name: "splitbft-proposal", mode: PUBLIC, limit: 4 << 20 };

/// It carries no description: each owner works out what it does.
#[derive(Clone, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct Proposal {
    pub(crate) decision: Decision,
    /// A position among the deciding owners.
    pub(crate) proposer: u8,
    /// The proposer's, so that no one who passes the file on can divert the shares.
    signature: Signature,
    /// Where the secret is needed: each signer's share, sealed to the proposer.
    shares: BTreeMap<u8, Sealed>,
}

/// What one owner found a proposal to do, after checking it against the nodes.
#[derive(Clone, Debug)]
pub struct Review {
    /// One sentence for each change.
    pub changes: Vec<String>,
    /// The names of those who have signed.
    pub signers: Vec<String>,
    pub threshold: u8,
    roster: Digest,
    previous: Epoch,
}

impl Proposal {
    pub fn read(path: &Path) -> Result<Self, Error> {
        FORMAT.read(path)
    }

    pub fn write(&self, path: &Path) -> Result<(), Error> {
        FORMAT.write(path, self)
    }

    pub fn roster(&self) -> &Roster {
        &self.decision.roster
    }

    /// Takes the signatures from another copy of the same proposal.
    pub fn merge(&mut self, other: Self) -> Result<(), Error> {
        if (self.roster(), self.proposer) != (other.roster(), other.proposer) {
            let cause = "the files are not copies of one proposal. Apply each by itself";
            return Err(Error::Invalid(cause.into()));
        }
        self.shares.extend(other.shares);
        self.decision.approvals.extend(other.decision.approvals);
        self.decision.approvals.sort_by_key(|approval| approval.owner);
        self.decision.approvals.dedup_by_key(|approval| approval.owner);
        Ok(())
    }

    /// Whether it changes the owners or the threshold of `previous`.
    pub fn deals_shares(&self, previous: &Roster) -> bool {
        circle(self.roster()) != circle(previous)
    }

    /// A recovery wraps the secret, and new owners need shares of it.
    pub(crate) fn needs_secret(&self, previous: &Roster) -> bool {
        self.roster().kept.is_some() || self.deals_shares(previous)
    }

    fn share_info(&self) -> Vec<u8> {
        [b"splitbft proposal share".as_slice(), &self.roster().hash()].concat()
    }

    fn proposer(&self, previous: &Epoch) -> Result<NamedOwner, Error> {
        let proposer = owners_of(&previous.step.decision)?.into_iter().nth(self.proposer.into());
        proposer.ok_or(Error::Unsound("its proposer is not an owner"))
    }

    /// The checks that need no node.
    fn check(&self, previous: &Roster) -> Result<(), Error> {
        let Decision { roster, approvals, .. } = &self.decision;
        if !self.decision.is_whole()
            || !roster.follows(previous)
            || roster.kept.is_some_and(|kept| kept.revision_floor > MAX_REVISION_FLOOR)
        {
            return Err(Error::Unsound("its roster is out of bounds, or cannot follow the last"));
        }
        NamedOwner::check(&owners_of(&self.decision)?, roster.owner_threshold)?;
        let statement = approval_statement(&roster.hash());
        let claim = Approval { owner: self.proposer, signature: self.signature };
        if !claim.signs(&proposer_statement(roster), previous)
            || !approvals.is_sorted_by(|a, b| a.owner < b.owner)
            || !approvals.iter().all(|approval| approval.signs(&statement, previous))
        {
            return Err(Error::Unsound("it was changed after an owner signed it"));
        }
        Ok(())
    }
}

/// Keys that were made on one backend stay as exposed as they were, whatever they are called later.
fn check_backends(before: (&Roster, &Policy), after: (&Roster, &Policy)) -> Result<(), Error> {
    for (member, replica) in after.0.members.iter().zip(&after.1.replicas) {
        let mut known = before.0.members.iter().zip(&before.1.replicas);
        if known.any(|(old, was)| keys(old) == keys(member) && was.backend != replica.backend) {
            let cause = "still shows the keeps of its former backend; restart it on the new one";
            return Err(Error::Unfit(replica.address.clone(), cause));
        }
    }
    Ok(())
}

fn proposer_statement(roster: &Roster) -> Vec<u8> {
    encode(&(b"splitbft proposer", Version::<1>, roster.hash()))
}

pub(crate) fn owners_of(decision: &Decision) -> Result<Vec<NamedOwner>, Error> {
    NamedOwner::all(&decision.roster, &policy_of(decision)?)
}

impl Owner {
    /// Checks a proposal against this owner's own chain and the nodes, and says what it does.
    ///
    /// For a recovery it reads the disks too, other than those of the replicas in `without`.
    pub async fn review(
        &mut self,
        proposal: &Proposal,
        without: &[u16],
        report: Report<'_>,
    ) -> Result<Review, Error> {
        let roster = proposal.roster();
        if let Some(other) =
            roster.cluster.filter(|id| self.chain().is_ok_and(|own| own.cluster_id() != *id))
        {
            return Err(Error::OtherCluster(other));
        }
        let previous = match (roster.kept, roster.cluster) {
            (None, _) => self.vet_replace(roster).await?,
            (Some(_), Some(_)) => self.vet_recovery(roster, without, report).await?,
            (Some(_), None) => self.vet_restore(&proposal.decision, report).await?,
        };
        let review = self.review_after(proposal, previous)?;
        self.vet_members(&proposal.decision).await.map(|()| review)
    }

    /// What a proposal that this owner has just made does. It asks no node.
    pub fn explain(&self, proposal: &Proposal) -> Result<Review, Error> {
        let previous = self.chain()?.find(&proposal.roster().predecessor);
        self.review_after(proposal, previous.ok_or(Broken::Unconnected)?.clone())
    }

    fn review_after(&self, proposal: &Proposal, previous: Epoch) -> Result<Review, Error> {
        let roster = proposal.roster();
        proposal.check(previous.roster())?;
        let last = &self.chain()?.last().step.decision;
        check_backends((&last.roster, &self.policy()?), (roster, &policy_of(&proposal.decision)?))?;
        let mut changes = difference(last, &proposal.decision)?;
        if proposal.deals_shares(previous.roster()) {
            changes.push(format!(
                "Deal new shares of the secret. It is not rotated: any {} of the old shares \
                 still make it.",
                previous.roster().owner_threshold
            ));
        }
        if proposal.needs_secret(previous.roster()) && previous.roster().owner_threshold > 1 {
            let name = proposal.proposer(&previous)?.name;
            changes.push(format!(
                "Signing seals your share to {name:?}, who will hold the whole secret in memory."
            ));
        }
        let owners = owners_of(&previous.step.decision)?;
        let signers = proposal.decision.approvals.iter();
        Ok(Review {
            changes,
            signers: signers.map(|signer| owners[usize::from(signer.owner)].name.clone()).collect(),
            threshold: previous.roster().owner_threshold,
            roster: roster.hash(),
            previous,
        })
    }

    /// Checks that each new member is what its node shows, and that a quorum would be live.
    pub(crate) async fn vet_members(&self, decision: &Decision) -> Result<(), Error> {
        let (roster, policy) = (&decision.roster, policy_of(decision)?);
        let (last, former) = (self.chain()?.last().roster(), self.policy()?);
        check_backends((last, &former), (roster, &policy))?;
        let survey = self.look_at(&policy.replicas, Errand::Look).await;
        let mut live = 0;
        for (seat, (member, replica)) in roster.members.iter().zip(&policy.replicas).enumerate() {
            let new = last.members.iter().all(|old| keys(old) != keys(member));
            match survey.sight(seat) {
                Ok(sight) if sight.holds(member) => match policy.judge(roster, &sight.evidence) {
                    Ok(_) if new => {
                        self.vet_quotes(&policy, replica, &sight.evidence).await?;
                        live += 1;
                    }
                    Ok(_) => live += 1,
                    Err(Rejection::ModuleNotInPolicy(..)) if !new => {
                        return Err(Error::StillRuns(replica.id));
                    }
                    Err(rejection) if new => return Err(Error::Evidence(replica.id, rejection)),
                    Err(rejection) if former.judge(last, &sight.evidence).is_ok() => {
                        return Err(Error::LocksOut(replica.id, rejection));
                    }
                    Err(_) => {}
                },
                Ok(_) if new => {
                    let cause = format!("replica {} runs other keeps than it names", replica.id);
                    return Err(Error::Stale(cause));
                }
                Err(silence) if new => return Err(silence),
                _ => {}
            }
        }
        let quorum = roster.rules().quorum;
        if live < quorum { Err(Error::WouldStall { live, quorum }) } else { Ok(()) }
    }

    /// The proposer chose the archived collateral, and may have chosen one from before a revocation.
    async fn vet_quotes(
        &self,
        policy: &Policy,
        replica: &Replica,
        keeps: &[Evidence; 3],
    ) -> Result<(), Error> {
        let refused = |rejection| Error::Evidence(replica.id, rejection);
        policy.confirm(replica, keeps, unix_time()).map_err(refused)?;
        let own = self.applicant(policy, replica, keeps).await?;
        if own.collateral.is_some() {
            policy.clone().admit(replica, &own, unix_time()).map_err(refused)?;
        }
        Ok(())
    }

    /// Adds this owner's signature to the proposal that it has reviewed.
    pub fn sign(&self, proposal: &mut Proposal, review: &mut Review) -> Result<(), Error> {
        if proposal.roster().hash() != review.roster {
            return Err(Error::Unsound("it is not the one that was reviewed"));
        }
        self.endorse(proposal, &review.previous)?;
        *review = self.review_after(proposal, review.previous.clone())?;
        Ok(())
    }

    pub(crate) fn put_forward(
        &self,
        decision: Decision,
        previous: &Epoch,
    ) -> Result<Proposal, Error> {
        let statement = proposer_statement(&decision.roster);
        let Approval { owner: proposer, signature } =
            sign_as_owner(&statement, previous.roster(), &self.key.signing)?;
        let mut proposal = Proposal { decision, proposer, signature, shares: BTreeMap::new() };
        proposal.check(previous.roster())?;
        self.endorse(&mut proposal, previous)?;
        Ok(proposal)
    }

    fn endorse(&self, proposal: &mut Proposal, previous: &Epoch) -> Result<(), Error> {
        let position = position(previous.roster(), &self.key.signing)?;
        if proposal.needs_secret(previous.roster()) {
            let (share, proposer) = (self.share(previous.roster())?, proposal.proposer(previous)?);
            let is_owner = self.chain()?.last().roster().owners.contains(&proposer.key.signing);
            if !is_owner && proposer.key != self.public_key() {
                return Err(Error::Unsound("it would seal a share to an owner who was removed"));
            }
            let info = proposal.share_info();
            let sealed = Sealed::new(&share, &proposer.key.exchange, &info, &mut rand::rng())?;
            // A restore has an id of its own, so it is no rival to this cluster's recoveries.
            if proposal.roster().kept.is_some() && proposal.roster().cluster.is_some() {
                self.spend_count(proposal.roster())?;
            }
            proposal.shares.insert(position, sealed);
        }
        approve(&mut proposal.decision, previous.roster(), &self.key.signing)
    }

    /// The cluster secret, from the shares that the signers sealed to this owner.
    pub(crate) fn secret(&self, proposal: &Proposal, previous: &Epoch) -> Result<Key, Error> {
        let proposer = proposal.proposer(previous)?;
        if proposer.key != self.public_key() {
            return Err(Error::NotProposer(proposer.name));
        }
        let info = proposal.share_info();
        let shares =
            proposal.shares.values().filter_map(|share| share.open(&self.key.exchange, &info));
        combine(&shares.collect::<Vec<_>>(), previous.roster())
    }

    /// Carries out a proposal that enough owners have signed, and waits until it has taken effect.
    ///
    /// After a failure it can be run again.
    pub async fn apply(&mut self, proposal: &Proposal, report: Report<'_>) -> Result<(), Error> {
        match (proposal.roster().kept, proposal.roster().cluster) {
            (_, Some(id)) if id != self.chain()?.cluster_id() => Err(Error::OtherCluster(id)),
            (None, _) => self.apply_replace(proposal, report).await,
            (Some(_), Some(_)) => self.apply_recovery(proposal, report).await,
            (Some(_), None) => Err(Error::Invalid(
                "a restore makes a new cluster, so name a directory for it with --into".into(),
            )),
        }
    }
}
