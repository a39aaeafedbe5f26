//! Changing the roster of a cluster that has a quorum (R17).

use crate::cluster_file::check_replicas;
use crate::directory::policy_of;
use crate::draft::Draft;
use crate::proposal::owners_of;
use crate::rosters::approved;
use crate::shares::{Dealing, circle};
use crate::survey::{Errand, GLANCE, Lookout, keys};
use crate::waiting::{Absent, Patience, with_refusal};
use crate::{Error, Event, NamedOwner, Owner, Proposal, Report, successor};
use splitbft_evidence::{Attestation, Backend, Implementation, Replica};
use splitbft_wire::chain::{Broken, Epoch};
use splitbft_wire::decision::Decision;
use splitbft_wire::roster::Roster;
use splitbft_wire::{Digest, PublicKey};

/// How often [`Owner::admit`] starts over because another decision came first.
const MAX_ATTEMPTS: usize = 8;

/// One replica to seat. More at once would pause the quorum for their imports.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Seating {
    Restarted(u16),
    /// A new replica, by its id and address.
    Added(u16, String),
    /// A replica's seats go to the node at another address.
    Moved(u16, String),
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Change {
    pub seat: Option<Seating>,
    /// The seated replica's backend. A node's own word never changes it.
    pub backend: Option<Backend>,
    /// The hashes of the modules that the seated replica must run, if not any that are allowed.
    pub modules: Option<[Digest; 3]>,
    pub attestation: Option<Attestation>,
    pub remove: Option<u16>,
    pub add_owners: Vec<NamedOwner>,
    pub remove_owners: Vec<String>,
    pub threshold: Option<u8>,
    pub allow: Vec<Implementation>,
    pub retire: Vec<Digest>,
    pub root_principal: Option<PublicKey>,
}

impl Change {
    /// All but the seating, which needs evidence.
    fn draft(&self, last: &Epoch) -> Result<Draft, Error> {
        let mut draft = Draft::new(successor(last))?;
        draft.set_attestation(&self.attestation);
        self.allow.iter().for_each(|module| draft.allow(module));
        self.retire.iter().try_for_each(|hash| draft.retire(hash))?;
        if let Some(id) = self.remove {
            draft.remove(draft.seat_of(id)?);
        }
        let mut owners = owners_of(&last.step.decision)?;
        for name in &self.remove_owners {
            let names: Vec<_> = owners.iter().map(|owner| &owner.name).collect();
            let unknown =
                || Error::Invalid(format!("no owner is named {name:?}; they are {names:?}"));
            let position = names.iter().position(|known| *known == name).ok_or_else(unknown)?;
            owners.remove(position);
        }
        owners.extend(self.add_owners.iter().cloned());
        draft.set_owners(&owners, self.threshold.unwrap_or(draft.roster.owner_threshold))?;
        draft.roster.root_principal = self.root_principal.unwrap_or(draft.roster.root_principal);
        Ok(draft)
    }
}

impl Owner {
    /// Proposes and applies `change`, where one owner's word is enough.
    ///
    /// Returns what it applied, which is nothing if all was already as asked.
    pub async fn admit(
        &mut self,
        change: &Change,
        report: Report<'_>,
    ) -> Result<Option<Proposal>, Error> {
        let mut attempts = 1..MAX_ATTEMPTS;
        loop {
            let Some(proposal) = self.propose(change, report).await? else {
                if let Some(Seating::Restarted(id)) = change.seat {
                    let seat = usize::from(self.policy()?.seat_of(id).ok_or(Error::Roster)?);
                    let member = self.chain()?.last().roster().members[seat].clone();
                    self.await_member(id, &member, None, report).await?;
                }
                return Ok(None);
            };
            self.explain(&proposal)?.changes.into_iter().map(Event::Note).for_each(report);
            match self.apply(&proposal, report).await {
                Err(Error::Stale(_)) if attempts.next().is_some() => {}
                applied => return applied.map(|()| Some(proposal)),
            }
        }
    }

    /// A proposal with this owner's signature, or none if all is already as `change` asks.
    pub async fn propose(
        &mut self,
        change: &Change,
        report: Report<'_>,
    ) -> Result<Option<Proposal>, Error> {
        let survey = self.look(Errand::Look).await?;
        let last = self.chain()?.last();
        let mut draft = change.draft(last)?;
        survey.check_quorum(last)?;
        if let Some(seating) = &change.seat {
            self.seat(&mut draft, seating, change, report).await?;
        }
        let decision = draft.finish()?;
        if decision == successor(last) {
            return Ok(None);
        }
        self.vet_members(&decision).await?;
        self.put_forward(decision, last).map(Some)
    }

    async fn seat(
        &self,
        draft: &mut Draft,
        seating: &Seating,
        Change { backend, modules, .. }: &Change,
        report: Report<'_>,
    ) -> Result<(), Error> {
        let mut replicas = draft.policy.replicas.clone();
        let seat = match seating {
            Seating::Restarted(id) => draft.seat_of(*id)?,
            Seating::Moved(id, address) => {
                let seat = draft.seat_of(*id)?;
                replicas[seat].address = address.clone();
                seat
            }
            Seating::Added(id, address) => {
                let backend = backend.or(draft.policy.sole_backend()).ok_or(Error::WhichBackend)?;
                replicas.push(Replica { id: *id, address: address.clone(), backend });
                replicas.len() - 1
            }
        };
        replicas[seat].backend = backend.unwrap_or(replicas[seat].backend);
        check_replicas(&replicas)?;
        let replica = replicas[seat].clone();

        // Evidence comes first, since a blank node keeps the first chain that it is offered.
        let survey = self.await_nodes(&replicas[seat..=seat], Absent::Down, report).await?;
        let sight = survey.sight(0)?;
        if modules.is_some_and(|it| it != sight.evidence.each_ref().map(|keep| keep.measurement)) {
            let cause = "runs other modules than were meant for it; check its release";
            return Err(Error::Unfit(replica.address, cause));
        }
        if seat == draft.roster.members.len() {
            let applicant = self.applicant(&draft.policy, &replica, &sight.evidence).await?;
            draft.add(replica.clone(), &applicant)?;
        } else {
            draft.policy.replicas = replicas;
            if sight.holds(&draft.roster.members[seat]) {
                return Ok(());
            }
            draft.reseat(seat, &self.applicant(&draft.policy, &replica, &sight.evidence).await?)?;
        }
        let survey = self.look_at(std::slice::from_ref(&replica), Errand::Offer).await;
        match survey.sight(0)? {
            // A watcher was quicker. Applying the proposal finds that out.
            sight if sight.is_ahead_of(self.chain()?) => Ok(()),
            sight => sight.check_waiting(&replica.address, self.chain()?.last()),
        }
    }

    /// Checks that a Replace follows the last roster, which it returns.
    pub(crate) async fn vet_replace(&mut self, roster: &Roster) -> Result<Epoch, Error> {
        let survey = self.look(Errand::Look).await?;
        let last = self.check_current(roster)?;
        survey.check_quorum(last).map(|()| last.clone())
    }

    fn check_current(&self, roster: &Roster) -> Result<&Epoch, Error> {
        let chain = self.chain()?;
        if chain.find(&roster.hash()).is_some() {
            return Err(Error::Applied);
        }
        if roster.predecessor != chain.last().hash {
            let (then, now) = (roster.epoch.saturating_sub(1), chain.last().roster().epoch);
            return Err(Error::Stale(format!(
                "it changes the roster of epoch {then}, and the latest is another, of epoch {now}"
            )));
        }
        Ok(chain.last())
    }

    pub(crate) async fn apply_replace(
        &mut self,
        proposal: &Proposal,
        report: Report<'_>,
    ) -> Result<(), Error> {
        let roster = proposal.roster();
        match self.vet_replace(roster).await {
            Ok(previous) => {
                let decision = approved(proposal.decision.clone(), previous.roster())?;
                self.vet_members(&decision).await?;
                // First, or a crash would leave the new owners without shares.
                self.deal(proposal)?;
                self.order(decision).await?;
            }
            // Anyone who holds the signed file can have it ordered.
            Err(Error::Applied) => self.deal(proposal)?,
            Err(error) => return Err(error),
        }

        let previous = self.chain()?.find(&roster.predecessor).ok_or(Broken::Unconnected)?.clone();
        let replicas = policy_of(&proposal.decision)?.replicas;
        for (member, replica) in roster.members.iter().zip(replicas) {
            if previous.roster().members.iter().all(|old| keys(old) != keys(member)) {
                report(Event::Seated { replica: replica.id, epoch: roster.epoch });
                self.await_member(replica.id, member, Some(roster.epoch), report).await?;
            }
        }
        self.await_quorum(report).await
    }

    /// Stores shares for the owners that a Replace brings in, unless they have some.
    pub(crate) fn deal(&mut self, proposal: &Proposal) -> Result<(), Error> {
        let (roster, chain) = (proposal.roster(), self.chain()?.clone());
        let previous = chain.find(&roster.predecessor).ok_or(Broken::Unconnected)?;
        if !proposal.deals_shares(previous.roster())
            || self.dealings()?.iter().any(|dealing| dealing.circle == circle(roster))
        {
            return Ok(());
        }
        let (secret, owners) = (self.secret(proposal, previous)?, owners_of(&proposal.decision)?);
        let dealing = Dealing::new(&secret, roster, &owners, &self.key)?;
        self.store(chain, vec![dealing])
    }

    /// Gives an approved Replace to the seated nodes, until the chain moves.
    async fn order(&mut self, decision: Decision) -> Result<(), Error> {
        let (mut lookout, mut patience) = (Lookout::default(), Patience::new(self.patience));
        loop {
            let errand = Errand::Approve(decision.clone().into());
            let survey = self.look_with(&mut lookout, errand, GLANCE).await?;
            let last = match self.check_current(&decision.roster) {
                Err(Error::Applied) => return Ok(()),
                current => current?,
            };
            let imports: Vec<_> =
                survey.statuses(last).filter_map(|status| status.importing).collect();
            let what = "the replicas to order the change, which they still may";
            patience.pause(imports, with_refusal(what, &survey)).await?;
        }
    }
}
