//! Admitting restarted replicas unattended (R16, R17).
//!
//! Each owner computes the same roster from what it sees, and the nodes collect the approvals,
//! so watchers need no contact with each other.

use crate::draft::{Draft, unix_time};
use crate::rosters::position;
use crate::survey::{Errand, GLANCE, Lookout, Sight, Survey};
use crate::waiting::{BRIEF, POLL};
use crate::{Error, Event, Owner, Report, approve, successor};
use splitbft_evidence::{Backend, Rejection};
use splitbft_wire::Seat;
use splitbft_wire::chain::Epoch;
use splitbft_wire::decision::Decision;
use splitbft_wire::link::HostStatus;
use splitbft_wire::roster::Rules;
use std::collections::HashMap;
use std::convert::Infallible;
use std::time::{Duration, Instant};

/// The pause between rounds while no approval is under way.
const IDLE: Duration = Duration::from_millis(200);
/// The further pause while every replica holds its seats. A restart closes a link, which ends it.
const REST: Duration = Duration::from_secs(3);

/// How long one seat comes first, when several wait.
const TURN: Duration = Duration::from_secs(10);
/// Each admission lengthens the chain for good, so a replica gets this many at once, and then
/// one for each [`REFILL`].
const BURST: u32 = 20;
const REFILL: Duration = Duration::from_secs(3600);

/// Policies with quotes are large, and no new client could fetch a chain of twice this.
const MAX_POLICY_BYTES: usize = 128 << 20;

/// By replica: when its allowance of admissions is whole again.
#[derive(Default)]
pub(crate) struct Allowances(HashMap<u16, Instant>);

impl Allowances {
    pub fn spend(&mut self, replica: u16, now: Instant) {
        let whole = self.0.entry(replica).or_insert(now);
        *whole = now.max(*whole) + REFILL;
    }

    pub fn is_spent(&self, replica: u16, now: Instant) -> bool {
        self.0.get(&replica).is_some_and(|whole| *whole > now + REFILL * (BURST - 1))
    }
}

/// An approved Replace for one replica's new keeps.
struct Admission {
    replica: u16,
    seat: usize,
    decision: Decision,
}

/// Reports each remark once, when it has held for a while.
#[derive(Default)]
struct Remarks(Vec<(Event, Option<Instant>)>);

impl Remarks {
    fn update(&mut self, current: Vec<Event>, report: Report<'_>) {
        self.0.retain(|(remark, _)| current.contains(remark));
        for remark in current {
            if self.0.iter().all(|(known, _)| *known != remark) {
                self.0.push((remark, Some(Instant::now())));
            }
        }
        for (remark, since) in &mut self.0 {
            if since.take_if(|since| since.elapsed() >= BRIEF).is_some() {
                report(remark.clone());
            }
        }
    }
}

impl Owner {
    /// Approves each restarted replica that runs what its seats already allow, for ever.
    pub async fn watch(&mut self, report: Report<'_>) -> Result<Infallible, Error> {
        let (mut lookout, mut remarks) = (Lookout::default(), Remarks::default());
        let (mut pending, mut allowances) = (None::<Admission>, Allowances::default());
        loop {
            let errand = match &pending {
                Some(admission) => Errand::Approve(admission.decision.clone().into()),
                None => Errand::Offer,
            };
            let (mut current, mut is_whole) = (Vec::new(), false);
            match self.look_with(&mut lookout, errand, GLANCE).await {
                Ok(survey) => {
                    let last = self.chain()?.last();
                    position(last.roster(), &self.key.signing)?;
                    if let Some(Admission { replica, seat, decision }) = pending
                        && last.roster().members.contains(&decision.roster.members[seat])
                    {
                        allowances.spend(replica, Instant::now());
                        report(Event::Seated { replica, epoch: last.roster().epoch });
                    }
                    is_whole = survey.statuses(last).count() == last.roster().members.len();
                    pending = self.next_admission(last, &survey, &allowances, &mut current).await;
                }
                // The chain is known in memory, so a full disk need not stop admissions.
                Err(error @ Error::Write(..)) => report(Event::Warning(error.to_string())),
                Err(error) => return Err(error),
            }
            remarks.update(current, report);
            tokio::time::sleep(if pending.is_some() { 2 * POLL } else { IDLE }).await;
            if is_whole {
                let _ = tokio::time::timeout(REST, lookout.any_closed()).await;
            }
        }
    }

    /// For the first seat that qualifies. Watchers agree on the order by their clocks, and it
    /// turns, so that one host cannot keep them all busy.
    async fn next_admission(
        &self,
        last: &Epoch,
        survey: &Survey,
        allowances: &Allowances,
        remarks: &mut Vec<Event>,
    ) -> Option<Admission> {
        let Rules { replicas, quorum, .. } = last.roster().rules();
        if let Err(error) = survey.check_quorum(last) {
            remarks.push(match survey.strangers(last).count() {
                lost if lost > replicas - quorum => Event::NeedsRecovery { lost, replicas },
                _ => Event::Warning(error.to_string()),
            });
            return None;
        }
        let turn = unix_time() / TURN.as_secs();
        let mut strangers: Vec<_> = survey.strangers(last).collect();
        strangers.sort_by_key(|(seat, _)| (*seat as u64 + turn) % replicas as u64);
        for (seat, sight) in strangers {
            let replica = survey.replica(seat).id;
            let admission = if allowances.is_spent(replica, Instant::now()) {
                let cause =
                    "restarts too often to be admitted unattended; mend it, and run `admit`";
                Err(Error::Unfit(survey.replica(seat).address.clone(), cause))
            } else {
                self.admission(last, survey, seat, sight).await
            };
            remarks.push(match (&admission, last.roster().owner_threshold) {
                (Err(error), _) => {
                    Event::Warning(format!("not admitting replica {replica}: {error}"))
                }
                (Ok(_), 1) => {
                    Event::Note(format!("approved replica {replica}; waiting for a quorum"))
                }
                (Ok(_), needed) => Event::Note(format!(
                    "approved replica {replica}; waiting until {needed} owners have"
                )),
            });
            if let Ok(decision) = admission {
                return Some(Admission { replica, seat, decision });
            }
        }
        None
    }

    async fn admission(
        &self,
        last: &Epoch,
        survey: &Survey,
        seat: usize,
        sight: &Sight,
    ) -> Result<Decision, Error> {
        let replica = survey.replica(seat);
        sight.check_waiting(&replica.address, last)?;
        let policies = self.chain()?.epochs().iter().map(|epoch| epoch.step.decision.policy.len());
        if policies.sum::<usize>() > MAX_POLICY_BYTES {
            let cause = "needs `admit` by hand: the chain of rosters is past half its limit";
            return Err(Error::Unfit(replica.address.clone(), cause));
        }
        // Nothing shows what its host launched this time, so a person must answer for that.
        if replica.backend == Backend::EnarxSgx {
            let cause = "has no quote, so the owners must vouch for its launch by running `admit`";
            return Err(Error::Unfit(replica.address.clone(), cause));
        }
        for (holder, keep) in last.roster().members[seat].holders.iter().zip(&sight.evidence) {
            if !holder.measurements.contains(&keep.measurement) {
                let rejection =
                    Rejection::ModuleNotInRoster(keep.hello.compartment, keep.measurement);
                return Err(Error::Evidence(replica.id, rejection));
            }
        }
        if !is_gone(seat as Seat, survey.statuses(last), last.roster().rules()) {
            let cause = "shows new keeps, but the peers may still hear the seated ones";
            return Err(Error::Unfit(replica.address.clone(), cause));
        }
        let mut draft = Draft::new(successor(last))?;
        draft.reseat(seat, &self.applicant(&draft.policy, replica, &sight.evidence).await?)?;
        let mut decision = draft.finish()?;
        approve(&mut decision, last.roster(), &self.key.signing)?;
        Ok(decision)
    }
}

/// Whether the peers have stopped hearing `seat`. Liars can neither evict it nor protect it.
pub(crate) fn is_gone<'a>(
    seat: Seat,
    peers: impl Iterator<Item = &'a HostStatus>,
    rules: Rules,
) -> bool {
    let (hearing, deaf): (Vec<_>, Vec<_>) = peers.partition(|status| status.hears.contains(&seat));
    hearing.len() <= rules.faults && deaf.len() >= rules.quorum - rules.faults
}
