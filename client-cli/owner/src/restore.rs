//! A recovery from a backup, which starts a new cluster with the same secret.

use crate::cluster_file::check_replicas;
use crate::directory::policy_of;
use crate::draft::Draft;
use crate::recover::check_keeps;
use crate::rosters::sign_as_owner;
use crate::survey::{Errand, Survey};
use crate::waiting::Absent;
use crate::{Error, Owner, Proposal, Reach, Report, successor};
use splitbft_channels::fetch_chain;
use splitbft_evidence::{Attestation, Implementation, Replica};
use splitbft_wire::chain::{Broken, Chain, Epoch};
use splitbft_wire::decision::{Approval, Decision};
use splitbft_wire::roster::Kept;
use splitbft_wire::{Digest, PublicKey, Version, encode};
use std::path::Path;

#[derive(Clone, Debug, Default)]
pub struct Restore {
    /// Waiting nodes. The log of at least one was seeded from the backup, and the rest are blank.
    pub replicas: Vec<Replica>,
    pub revision_floor: u64,
    /// Modules to allow besides the backup's.
    pub allow: Vec<Implementation>,
    /// Rules for evidence, in place of the backup's.
    pub attestation: Option<Attestation>,
    /// Without it, root keeps its key.
    pub root_principal: Option<PublicKey>,
}

/// The bytes that an owner signs to vouch for the backup with this digest.
pub fn backup_statement(digest: &Digest) -> Vec<u8> {
    encode(&(b"splitbft backup", Version::<1>, digest))
}

impl Owner {
    /// Signs a backup as an owner of the last roster, so that no one can cut it short unseen.
    pub fn endorse_backup(&self, digest: &Digest) -> Result<Approval, Error> {
        sign_as_owner(&backup_statement(digest), self.chain()?.last().roster(), &self.key.signing)
    }

    /// A proposal with this owner's signature. Those who owned the cluster at the backup decide.
    pub async fn propose_restore(
        &self,
        options: &Restore,
        report: Report<'_>,
    ) -> Result<Proposal, Error> {
        check_replicas(&options.replicas)?;
        let survey = self.await_nodes(&options.replicas, Absent::Awaited, report).await?;
        let (best, chain) = self.seeded_history(&survey, report).await?;
        let previous = chain.find(&best.roster).ok_or(Broken::Unconnected)?;

        let mut draft = Draft::new(successor(previous))?;
        let roster = &mut draft.roster;
        roster.cluster = None;
        // A seeded node may have learnt later rosters of the old cluster, and this must outrank them.
        roster.recoveries = self.recoveries()?.max(chain.rank().0).saturating_add(1);
        roster.kept = Some(Kept { height: best.height, revision_floor: options.revision_floor });
        roster.root_principal = options.root_principal.unwrap_or(roster.root_principal);
        roster.members.clear();
        draft.policy.replicas.clear();
        draft.policy.admissions.clear();
        draft.set_attestation(&options.attestation);
        options.allow.iter().try_for_each(|module| draft.allow_making_room(module))?;
        for (seat, sight) in survey.answers() {
            let replica = survey.replica(seat);
            let applicant = self.applicant(&draft.policy, replica, &sight.evidence).await?;
            draft.add(replica.clone(), &applicant)?;
        }
        self.put_forward(draft.finish()?, previous)
    }

    /// Carries out a restore, and returns this owner's new directory for the new cluster.
    ///
    /// The old directory is not changed. After a failure it can be run again.
    pub async fn apply_restore(
        &self,
        proposal: &Proposal,
        directory: impl AsRef<Path>,
        report: Report<'_>,
    ) -> Result<Self, Error> {
        let roster = proposal.roster();
        if roster.cluster.is_some() || roster.kept.is_none() {
            return Err(Error::Invalid(
                "this proposal is no restore, so it needs no --into".into(),
            ));
        }
        let mut restored = self.branch(directory)?;
        match restored.chain().map(Chain::cluster_id) {
            Ok(id) if id == roster.hash() => {}
            Ok(_) => return Err(Error::Occupied(restored.directory().into())),
            Err(_) => {
                let (_, chain) = self.proposed_history(&proposal.decision, report).await?;
                let (chain, dealings) = self.complete(proposal, chain).await?;
                restored.store(chain, dealings)?;
            }
        }
        restored.await_quorum(report).await?;
        Ok(restored)
    }

    /// Checks a restore against the seeded disks, and returns the epoch that it follows.
    pub(crate) async fn vet_restore(
        &self,
        decision: &Decision,
        report: Report<'_>,
    ) -> Result<Epoch, Error> {
        let (best, chain) = self.proposed_history(decision, report).await?;
        let previous = chain.find(&decision.roster.predecessor).ok_or(Broken::Unconnected)?;
        self.check_count(decision.roster.recoveries, chain.rank().0)?;
        check_keeps(&decision.roster, previous, best).map(|()| previous.clone())
    }

    async fn proposed_history(
        &self,
        decision: &Decision,
        report: Report<'_>,
    ) -> Result<(Reach, Chain), Error> {
        let replicas = policy_of(decision)?.replicas;
        check_replicas(&replicas)?;
        self.seeded_history(&self.look_at(&replicas, Errand::Look).await, report).await
    }

    /// The best history on the nodes that are not blank, with the chain that it is on.
    async fn seeded_history(
        &self,
        survey: &Survey,
        report: Report<'_>,
    ) -> Result<(Reach, Chain), Error> {
        let own = self.chain()?;
        let mut histories = Vec::new();
        for (seat, sight) in
            survey.answers().filter(|(_, sight)| sight.description.roster.is_some())
        {
            let replica = survey.replica(seat);
            if sight.status().is_some() {
                let cause = "holds seats in a running cluster; a restore needs fresh nodes";
                return Err(Error::Unfit(replica.address.clone(), cause));
            }
            let chain = fetch_chain(&replica.address, Some(own)).await;
            let chain = chain
                .map_err(|error| Error::Unreachable(replica.address.clone(), error.to_string()))?;
            if chain.first().hash != own.first().hash {
                return Err(Error::OtherCluster(chain.cluster_id()));
            }
            if !own.heeds(&chain) {
                return Err(Error::Rival);
            }
            histories
                .extend(self.read_disk(replica, &chain, report).await?.map(|reach| (reach, chain)));
        }
        let unseeded = "no node was seeded from the backup; see `splitbft backup seed --help`";
        let best = histories.into_iter().max_by_key(|(reach, _)| *reach);
        best.ok_or_else(|| survey.silences().next().unwrap_or(Error::Invalid(unseeded.into())))
    }
}
