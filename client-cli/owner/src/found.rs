//! Founding a cluster on waiting nodes (R18).

use crate::draft::seats;
use crate::shares::Dealing;
use crate::survey::Survey;
use crate::waiting::Absent;
use crate::{
    Charter, Choice, ClusterFile, Error, Layout, NamedOwner, Owner, Report, genesis, measure,
};
use splitbft_evidence::{Implementation, Policy};
use splitbft_wire::chain::Chain;
use splitbft_wire::crypto::SigningKey;
use splitbft_wire::roster::Compartment;
use splitbft_wire::seal::Key;
use std::collections::BTreeSet;

/// The language of a module that the layout names by its file, and nothing else describes.
const CUSTOM: &str = "custom";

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
        let mut policy = Policy::unprotected(file.allowed(builtin)?, file.replicas.clone());
        policy.attestation = file.attestation.clone();
        let root = self.begin_founding()?;
        let survey = self.await_nodes(&file.replicas, Absent::Awaited, report).await?;
        let mut members = Vec::new();
        for (seat, sight) in survey.answers() {
            let applicant = self.applicant(&policy, survey.replica(seat), &sight.evidence).await?;
            members.push(seats(&mut policy, survey.replica(seat), &applicant)?);
        }
        check_layout(&file.layout, &policy, &survey)?;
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

impl ClusterFile {
    /// Each module that the file and `builtin` allow: once, under the first language that it is given.
    pub fn allowed(&self, builtin: &[Implementation]) -> Result<Vec<Implementation>, Error> {
        let mut modules = [builtin, &self.modules].concat();
        for (&(_, compartment), choice) in &self.layout.exceptions {
            if let Choice::File(path) = choice {
                let (language, measurement) = (CUSTOM.into(), measure(path)?);
                modules.push(Implementation { compartment, language, measurement });
            }
        }
        let mut seen = BTreeSet::new();
        modules.retain(|module| seen.insert((module.compartment, module.measurement)));
        Ok(modules)
    }
}

/// A node picks its own modules, so one that was started carelessly would spoil the mix.
fn check_layout(layout: &Layout, policy: &Policy, survey: &Survey) -> Result<(), Error> {
    let mut fixes = String::new();
    for (seat, sight) in survey.answers() {
        let id = survey.replica(seat).id;
        let (mut flags, mut fits) = (format!("--mix {}", layout.mix.language(id).name()), true);
        for (compartment, keep) in Compartment::ALL.into_iter().zip(&sight.evidence) {
            let choice = layout.choice(id, compartment);
            fits &= match &choice {
                Choice::File(path) => measure(path)? == keep.measurement,
                Choice::Builtin(language) => {
                    policy.implementation(keep).is_some_and(|it| it.language == language.name())
                }
            };
            if choice != Choice::Builtin(layout.mix.language(id)) {
                flags += &format!(" --module {}={choice}", compartment.name());
            }
        }
        if !fits {
            fixes += &format!("\n  replica {id}: splitbft node {flags} …");
        }
    }
    if fixes.is_empty() { Ok(()) } else { Err(Error::OtherLayout(fixes)) }
}
