//! Waiting for nodes, for as long as they make progress.

use crate::survey::{Errand, GLANCE, Lookout, Sight, Survey, THOROUGH};
use crate::{Error, Event, Owner, Report};
use splitbft_evidence::Replica;
use splitbft_wire::Height;
use splitbft_wire::roster::Member;
use splitbft_wire::vote::Kind;
use std::time::{Duration, Instant};

/// The pause between the rounds of a wait.
pub(crate) const POLL: Duration = Duration::from_millis(25);
/// A wait that is shorter than this is not worth a word.
pub(crate) const BRIEF: Duration = Duration::from_secs(2);

/// Progress is the nodes' own word, so no wait lasts longer than this many timeouts.
const MAX_TIMEOUTS: u32 = 60;

/// How to take an address at which nothing listens.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Absent {
    Awaited,
    /// Its node is down, unless it was started a moment ago.
    Down,
}

/// Fails a wait in which a mark of progress stays the same for too long.
pub(crate) struct Patience<T> {
    limit: Duration,
    mark: T,
    since: Instant,
    began: Instant,
}

impl<T: Default + PartialEq> Patience<T> {
    pub fn new(limit: Duration) -> Self {
        Self { limit, mark: T::default(), since: Instant::now(), began: Instant::now() }
    }

    pub async fn pause(&mut self, mark: T, what: impl ToString) -> Result<(), Error> {
        if mark != self.mark {
            (self.mark, self.since) = (mark, Instant::now());
        }
        if self.since.elapsed() > self.limit {
            return Err(Error::TimedOut { what: what.to_string(), seconds: self.limit.as_secs() });
        }
        if self.began.elapsed() > self.limit.saturating_mul(MAX_TIMEOUTS) {
            let seconds = self.began.elapsed().as_secs();
            return Err(Error::Endless { what: what.to_string(), seconds });
        }
        tokio::time::sleep(POLL).await;
        Ok(())
    }
}

/// How far a node is on its way to serving.
fn advance(sight: &Sight) -> Option<(Option<(u64, u64)>, Height)> {
    sight.status().filter(|status| !status.ready).map(|status| (status.importing, status.executed))
}

/// `what`, with the reason that a node gave for not going along.
pub(crate) fn with_refusal(what: &str, survey: &Survey) -> String {
    match survey.answers().find_map(|(seat, sight)| Some((seat, sight.refusal.as_ref()?))) {
        Some((seat, cause)) => format!("{what}; replica {} says: {cause}", survey.replica(seat).id),
        None => what.into(),
    }
}

impl Owner {
    /// Waits until a node answers at each address. One listens while its keeps still boot.
    pub(crate) async fn await_nodes(
        &self,
        replicas: &[Replica],
        absent: Absent,
        report: Report<'_>,
    ) -> Result<Survey, Error> {
        let (mut lookout, mut patience) = (Lookout::default(), Patience::new(self.patience));
        let (began, mut remarked) = (Instant::now(), false);
        loop {
            let survey = lookout.survey(replicas, None, &Errand::Look, GLANCE).await;
            let slow = survey.silences().find(|silence| matches!(silence, Error::Slow(_)));
            let overdue = began.elapsed() > BRIEF;
            let given_up = overdue && slow.is_none() && absent == Absent::Down;
            let Some(silence) = slow.or_else(|| survey.silences().next()) else {
                return Ok(survey);
            };
            if given_up {
                return Err(silence);
            }
            if overdue && !std::mem::replace(&mut remarked, true) {
                let seconds = self.patience.as_secs();
                report(Event::Note(format!("{silence}. Waiting up to {seconds} s")));
            }
            let answered = survey.answers().count();
            patience.pause(answered, "").await.map_err(|_| silence)?;
        }
    }

    /// Offers the chain to every node, and waits until a quorum serves under its last roster.
    pub(crate) async fn await_quorum(&mut self, report: Report<'_>) -> Result<(), Error> {
        let (mut lookout, mut patience) = (Lookout::default(), Patience::new(self.patience));
        // The first round is thorough, so that a slow node too has had the offer.
        let mut wait = THOROUGH;
        loop {
            let survey = self.look_with(&mut lookout, Errand::Offer, wait).await?;
            wait = GLANCE;
            let last = self.chain()?.last();
            let rules = last.roster().rules();
            if survey.statuses(last).filter(|status| status.ready).count() >= rules.quorum {
                return Ok(());
            }
            if survey.strangers(last).count() > rules.replicas - rules.quorum {
                survey.check_quorum(last)?;
            }
            let imports = survey.statuses(last).filter_map(|status| status.importing);
            if let Some((done, total)) = imports.min() {
                report(Event::Progress { what: "importing records".into(), done, total });
            }
            let mark: Vec<_> = survey.answers().filter_map(|(_, sight)| advance(sight)).collect();
            patience.pause(mark, with_refusal("a quorum of replicas to serve", &survey)).await?;
        }
    }

    /// Waits until `member` serves. In the epoch that admitted it, it must prove that it holds
    /// the state, by its Execution's vote for a checkpoint.
    pub(crate) async fn await_member(
        &mut self,
        id: u16,
        member: &Member,
        admitted: Option<u64>,
        report: Report<'_>,
    ) -> Result<(), Error> {
        let (mut lookout, mut patience) = (Lookout::default(), Patience::new(self.patience));
        loop {
            let survey = self.look_with(&mut lookout, Errand::Offer, GLANCE).await?;
            let last = self.chain()?.last();
            let seat = usize::from(self.policy()?.seat_of(id).ok_or(Error::Roster)?);
            let sight = survey.sight(seat).ok();
            if sight.is_some_and(|sight| !sight.holds(member)) {
                let cause = "restarted again before it had joined; admit it again";
                return Err(Error::Unfit(survey.replica(seat).address.clone(), cause));
            }
            if let Some(status) = sight.and_then(Sight::status) {
                let proved = status.signed.is_some_and(|vote| {
                    usize::from(vote.signer.seat) == seat
                        && last.has_signed(Kind::Checkpoint, &vote)
                });
                if status.ready && (proved || admitted != Some(last.roster().epoch)) {
                    return Ok(());
                }
                if let Some((done, total)) = status.importing {
                    let what = format!("replica {id} is importing records");
                    report(Event::Progress { what, done, total });
                }
            }
            let what = format!("replica {id}, which has its seats, to sign a checkpoint");
            patience.pause(sight.and_then(advance), with_refusal(&what, &survey)).await?;
        }
    }
}
