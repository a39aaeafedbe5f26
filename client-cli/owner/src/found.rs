//! Founding a cluster on waiting nodes (R18).

use crate::draft::seats;
use crate::shares::Dealing;
use crate::survey::Survey;
use crate::waiting::Absent;
use crate::{Charter, ClusterFile, Error, NamedOwner, Owner, Report, genesis};
use splitbft_evidence::{Implementation, Policy};
use splitbft_wire::chain::Chain;
use splitbft_wire::crypto::SigningKey;
use splitbft_wire::seal::Key;

impl Owner {
    /// Seats the nodes that `file` lists, and returns root's private key once a quorum serves.
    ///
    /// Until [`Self::finish_founding`], it can be run again, and returns the same key.
    pub async fn found(
        &mut self,
        file: &ClusterFile,
        builtin: &[Implementation],
        report: Report<'_>,
    ) -> Result<Key, Error> {
        file.check()?;
        if file.owners.iter().all(|owner| owner.key != self.public_key()) {
            return Err(Error::NotOwner);
        }
        let root = self.begin_founding()?;
        let survey = self.await_nodes(&file.replicas, Absent::Awaited, report).await?;

        let mut policy = Policy::unprotected(Vec::new(), file.replicas.clone());
        for module in builtin.iter().chain(&file.modules) {
            if !policy.implementations.contains(module) {
                policy.implementations.push(module.clone());
            }
        }
        let members = survey
            .answers()
            .map(|(seat, sight)| seats(&policy, survey.replica(seat).id, &sight.evidence))
            .collect::<Result<_, _>>()?;
        let charter = Charter {
            owners: NamedOwner::enrol(&file.owners, &mut policy),
            owner_threshold: file.threshold,
            root_principal: SigningKey::from_seed(&root).public(),
            policy: policy.to_document(),
            checkpoint_interval: file.checkpoint_interval,
            quota: file.quota,
            members,
        };

        if survey.answers().all(|(_, sight)| sight.description.roster.is_none()) {
            let secret = rand::random();
            let step = genesis(&charter, &secret, &mut rand::rng())?;
            let dealing = Dealing::new(&secret, &step.decision.roster, &file.owners, &self.key)?;
            self.store_genesis(Chain::from_genesis([step.into()])?, dealing)?;
        } else {
            self.check_resumable(charter, &survey)?;
        }
        self.await_quorum(report).await?;
        Ok(root)
    }

    /// Checks that the nodes which are not blank took an earlier try of this same founding.
    fn check_resumable(&self, charter: Charter, survey: &Survey) -> Result<(), Error> {
        let earlier = self.chain().ok();
        let resumable = earlier.map(Chain::first).is_some_and(|first| {
            let charter = Charter { members: first.roster().members.clone(), ..charter };
            charter.roster(first.roster().secret_commitment) == *first.roster()
                && survey.check_quorum(first).is_ok()
        });
        for (seat, sight) in survey.answers() {
            let Some(roster) = sight.description.roster else { continue };
            let cause = match earlier.and_then(|chain| chain.find(&roster)) {
                Some(_) if resumable => continue,
                Some(_) => {
                    "took an unfinished `init`, and the keeps or cluster.toml have changed since. \
                     Stop the nodes, delete log/ in each one's directory, and start them again"
                }
                None => {
                    "already belongs to a cluster; a new one needs nodes with empty directories"
                }
            };
            return Err(Error::Unfit(survey.replica(seat).address.clone(), cause));
        }
        Ok(())
    }
}
