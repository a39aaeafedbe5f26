//! How calls in flight move from one roster to the next, or end at a rollback.

use super::{Effect, Error, Lines, Millis, Protocol, Report};
use crate::Rollback;
use splitbft_wire::Digest;
use splitbft_wire::chain::Chain;
use splitbft_wire::roster::Point;
use std::mem::take;
use std::sync::Arc;

impl<T> Protocol<T> {
    /// The line that it follows. Seats are those of its last roster.
    pub fn chain(&self) -> &Chain {
        self.lines.current()
    }

    /// The latest that a quorum has answered with.
    pub fn point(&self) -> Option<Point> {
        self.lines.point()
    }

    pub fn rollback(&self) -> Option<Rollback> {
        self.rollback
    }

    pub(crate) fn lines(&self) -> &Lines {
        &self.lines
    }

    /// Asks for an [`Effect::FetchChain`], as soon as their rate allows.
    pub fn want_chain(&mut self) {
        self.fetches.want();
    }

    pub(super) fn on_mention(&mut self, roster: &Digest) {
        if self.chain().find(roster).is_none() {
            self.want_chain();
        }
    }

    /// Takes what the node called `source` said to a fetch, or `None` if it said nothing of use.
    pub fn on_chain(&mut self, source: &str, report: Option<Report>) {
        self.lines.take(source, report);
        self.rollback = self.lines.rollback();
        if let Some(rollback) = self.rollback {
            self.abandon(&Error::Rollback(rollback));
        }
    }

    /// Lets calls through again, on the history that the cluster has now.
    pub fn accept_rollback(&mut self) {
        self.lines.accept_rollback();
        self.rollback = None;
    }

    /// Moves to the chain's last roster. Sessions outlive rosters, so the same bytes go out again (R11).
    pub(super) fn keep_up(&mut self, now: Millis) {
        let epoch = self.lines.current().last();
        if epoch.hash == self.rules.roster {
            return;
        }
        let roster = epoch.roster();
        self.rules = roster.rules();
        self.survey = None;
        self.panel.dissolve();
        // These name the seats of the roster before.
        self.effects.retain(|effect| !matches!(effect, Effect::Send(..)));
        // Every roster of a cluster has the same commitment, so a session that began goes on.
        let carry = |session: &Arc<super::Session>| {
            session.under(roster).map_or_else(|| session.clone(), Arc::new)
        };
        if let Some(open) = &mut self.open {
            open.session = carry(&open.session);
        }
        for (digest, flight) in take(&mut self.flights) {
            self.effects.push(Effect::Send(self.rules.seats().collect(), flight.frame.clone()));
            let session = carry(&flight.session);
            self.flights.insert(digest, flight.recounted(now, session));
        }
    }

    /// The session goes too: the new history may lack it, or the numbers that it has used.
    fn abandon(&mut self, error: &Error) {
        (self.open, self.survey) = (None, None);
        self.effects.retain(|effect| !matches!(effect, Effect::Send(..)));
        for flight in take(&mut self.flights).into_values() {
            self.fail(flight.calls, error);
        }
        self.fail_queued(error);
    }
}
