//! Signing the disks' history over to fresh keeps, when no quorum is left (R20).

use crate::draft::Draft;
use crate::proposal::owners_of;
use crate::rosters::approved;
use crate::shares::Dealing;
use crate::survey::{Errand, Survey};
use crate::waiting::Absent;
use crate::{Error, Event, Owner, Proposal, Reach, Report, recovery, recovery_step};
use splitbft_evidence::{Attestation, Implementation};
use splitbft_wire::Height;
use splitbft_wire::chain::{Broken, Chain, Epoch};
use splitbft_wire::roster::Roster;

/// How far a proposal may skip ahead in the count, so that no one owner can use it up.
const MAX_COUNT_STEP: u32 = 1000;

#[derive(Clone, Debug, Default)]
pub struct Recovery {
    /// Replicas to take as down, whatever their nodes say.
    pub without: Vec<u16>,
    /// Modules to allow from now on.
    pub allow: Vec<Implementation>,
    /// Rules for evidence from now on.
    pub attestation: Option<Attestation>,
    /// A recovery number that another owner has spent.
    pub above: u32,
    /// Whether to go on if no disk holds a write.
    pub accept_empty: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Recovered {
    pub epoch: u64,
    /// The last height that was kept.
    pub height: Height,
}

impl Owner {
    /// Proposes and applies a recovery, where one owner's word is enough.
    pub async fn recover(
        &mut self,
        options: &Recovery,
        report: Report<'_>,
    ) -> Result<Recovered, Error> {
        if let Some(proposal) = self.propose_recovery(options, report).await? {
            self.apply(&proposal, report).await?;
        }
        let last = self.chain()?.last();
        Ok(Recovered { epoch: last.roster().epoch, height: last.start() })
    }

    /// A proposal with this owner's signature, or none if an interrupted recovery only needed
    /// finishing, which this has then done.
    pub async fn propose_recovery(
        &mut self,
        options: &Recovery,
        report: Report<'_>,
    ) -> Result<Option<Proposal>, Error> {
        let mut awaited = self.policy()?.replicas;
        awaited.retain(|replica| !options.without.contains(&replica.id));
        // Whoever stays silent is named when the disks are read.
        let _ = self.await_nodes(&awaited, Absent::Down, report).await;
        let survey = self.look(Errand::Offer).await?;
        let last = self.chain()?.last();
        let ready = survey.statuses(last).filter(|status| status.ready).count();
        if last.roster().kept.is_some()
            && survey.check_quorum(last).is_ok()
            && ready < last.roster().rules().quorum
        {
            report(Event::Note("finishing the recovery that was under way".into()));
            return self.await_quorum(report).await.map(|()| None);
        }
        check_unseated(&survey, last, &options.without)?;
        let listed = Draft::new(last.step.decision.clone())?;
        options.without.iter().try_for_each(|id| listed.seat_of(*id).map(drop))?;
        let best = self.best_history(&survey, &options.without, report).await?;
        // The real disks may only be unmounted, and this recovery would outrank them.
        if best.height == 0 && !options.accept_empty {
            return Err(Error::NothingWritten);
        }

        let count = self.recoveries()?.max(options.above).saturating_add(1);
        self.check_count(count, 0)?;
        let mut draft = Draft::new(recovery(self.chain()?, best, count)?)?;
        draft.set_attestation(&options.attestation);
        options.allow.iter().try_for_each(|module| draft.allow_making_room(module))?;
        for (seat, sight) in survey.answers() {
            let replica = survey.replica(seat);
            if !options.without.contains(&replica.id)
                && sight.check_waiting(&replica.address, last).is_ok()
            {
                let applicant = self.applicant(&draft.policy, replica, &sight.evidence).await?;
                draft.reseat(seat, &applicant)?;
            }
        }
        let previous = self.chain()?.find(&best.roster).ok_or(Broken::Unconnected)?;
        if previous.roster().owner_threshold < last.roster().owner_threshold {
            return Err(Error::BeforeThreshold);
        }
        self.put_forward(draft.finish()?, previous).map(Some)
    }

    /// `seen` is the count on a chain other than this owner's.
    pub(crate) fn check_count(&self, count: u32, seen: u32) -> Result<(), Error> {
        if count.saturating_sub(self.recoveries()?.max(seen)) > MAX_COUNT_STEP {
            return Err(Error::Unsound("its recovery number skips too far ahead"));
        }
        Ok(())
    }

    /// Checks a recovery against the disks, and returns the epoch that it follows.
    pub(crate) async fn vet_recovery(
        &mut self,
        roster: &Roster,
        without: &[u16],
        report: Report<'_>,
    ) -> Result<Epoch, Error> {
        let survey = self.look(Errand::Offer).await?;
        let previous = self.check_unovertaken(roster, &survey)?;
        check_unseated(&survey, self.chain()?.last(), without)?;
        self.check_count(roster.recoveries, 0)?;
        check_keeps(roster, &previous, self.best_history(&survey, without, report).await?)?;
        Ok(previous)
    }

    fn check_unovertaken(&self, roster: &Roster, survey: &Survey) -> Result<Epoch, Error> {
        let chain = self.chain()?;
        if chain.find(&roster.hash()).is_some() {
            return Err(Error::Applied);
        }
        if roster.recoveries <= chain.rank().0 {
            return Err(Error::Stale(format!("recovery {} has been made since", chain.rank().0)));
        }
        check_stopped(survey, chain.last())?;
        Ok(chain.find(&roster.predecessor).ok_or(Broken::Unconnected)?.clone())
    }

    pub(crate) async fn apply_recovery(
        &mut self,
        proposal: &Proposal,
        report: Report<'_>,
    ) -> Result<(), Error> {
        let survey = self.look(Errand::Look).await?;
        match self.check_unovertaken(proposal.roster(), &survey) {
            Ok(_) => {
                let (chain, dealings) = self.complete(proposal, self.chain()?.clone()).await?;
                if !self.chain()?.yields_to(&chain) {
                    return Err(Error::Rival);
                }
                self.store(chain, dealings)?;
            }
            Err(Error::Applied) => {}
            Err(error) => return Err(error),
        }
        self.await_quorum(report).await
    }

    /// `chain` with a recovery or a restore at its end, and the shares that go with it.
    pub(crate) async fn complete(
        &self,
        proposal: &Proposal,
        mut chain: Chain,
    ) -> Result<(Chain, Vec<Dealing>), Error> {
        let roster = proposal.roster();
        let previous = chain.find(&roster.predecessor).ok_or(Broken::Unconnected)?.clone();
        let decision = approved(proposal.decision.clone(), previous.roster())?;
        let secret = self.secret(proposal, &previous)?;
        self.vet_members(&decision).await?;
        let mut dealings = self.dealings()?;
        if proposal.deals_shares(previous.roster()) {
            dealings.push(Dealing::new(&secret, roster, &owners_of(&decision)?, &self.key)?);
        }
        chain
            .graft(recovery_step(decision, previous.roster(), &secret, &mut rand::rng())?.into())?;
        Ok((chain, dealings))
    }
}

fn check_stopped(survey: &Survey, last: &Epoch) -> Result<(), Error> {
    if survey.check_quorum(last).is_ok() { Err(Error::Serving) } else { Ok(()) }
}

/// Old keeps that went on running beside the new ones could be a fork. The owners may overrule
/// a node, or one hostile host could hold up a recovery for ever.
fn check_unseated(survey: &Survey, last: &Epoch, without: &[u16]) -> Result<(), Error> {
    check_stopped(survey, last)?;
    let seated: Vec<_> = survey
        .answers()
        .filter(|(seat, sight)| {
            sight.status().is_some() || sight.holds(&last.roster().members[*seat])
        })
        .map(|(seat, _)| survey.replica(seat).id)
        .filter(|id| !without.contains(id))
        .collect();
    if seated.is_empty() { Ok(()) } else { Err(Error::StillSeated(seated)) }
}

/// Checks that `roster` keeps no less than `seen`.
pub(crate) fn check_keeps(roster: &Roster, previous: &Epoch, seen: Reach) -> Result<(), Error> {
    let kept = Reach::new(previous, roster.kept.map_or(0, |kept| kept.height));
    if kept < seen {
        let (kept, seen) = ((kept.epoch, kept.height), (seen.epoch, seen.height));
        return Err(Error::KeepsLess { kept, seen });
    }
    Ok(())
}
