//! Suspecting the primary, leaving its view, and starting the next.

use super::{Asked, Millis, Replica};
use crate::message::{Message, Progress};
use splitbft_wire::batch::Batch;
use splitbft_wire::frame::{Input, Output, Refusal};
use splitbft_wire::roster::Compartment;
use splitbft_wire::vote::{ViewChange, Vote};
use splitbft_wire::{Seat, Slot, View};
use std::collections::BTreeMap;
use std::sync::Arc;

/// How long work may wait before this replica complains. It doubles with each fruitless view.
const PATIENCE: Millis = 1000;
/// How many times longer a request may wait while other batches are being executed.
const BUSY_FACTOR: Millis = 5;
const MAX_DOUBLINGS: u64 = 4;
/// When a backup passes waiting requests on, in case the primary never got them.
const FORWARD_AFTER: Millis = 300;
const FORWARDED_REQUESTS: usize = 16;
const PARKED_PROPOSALS: usize = 8;

#[derive(Default)]
pub struct Views {
    /// Confirmation's view, once it has read its queued inputs.
    pub view: View,
    /// Preparation's view.
    pub started: View,
    /// The last slot that this view's start or this primary has used.
    pub last_proposed: Slot,
    complaining: bool,
    /// The highest view known to have committed a batch.
    fruitful: View,
    /// When a quorum was first seen in `view`, or it started, or this replica last lagged.
    timer_start: Option<Millis>,
    last_forward: Millis,
    /// Each seat's latest. `None` marks one that Preparation refused.
    changes: BTreeMap<Seat, (View, Option<ViewChange>)>,
    /// What this replica, as primary, started its view from.
    new_view: Vec<ViewChange>,
    parked: BTreeMap<Seat, Vec<(Vote, Arc<Batch>)>>,
}

impl Views {
    pub fn wanted(&self) -> View {
        self.view + u64::from(self.complaining)
    }

    pub fn note_commit(&mut self, view: View) {
        self.fruitful = self.fruitful.max(view);
    }

    /// Drops ViewChanges that were refused or are above `view`. A true one is sent again.
    pub fn pardon(&mut self, view: View) {
        self.changes.retain(|_, (known, change)| *known <= view && change.is_some());
    }

    fn patience(&self) -> Millis {
        PATIENCE << self.view.saturating_sub(self.fruitful + 1).min(MAX_DOUBLINGS)
    }
}

impl Replica {
    pub(super) fn is_primary(&self) -> bool {
        self.rules.primary(self.views.started) == self.seat
    }

    /// Sets aside a proposal that follows a NewView which Preparation has yet to judge.
    /// To act on it now would let any peer claim slots in the name of a view that never starts.
    pub(super) fn park(&mut self, from: Seat, vote: Vote, batch: Arc<Batch>) {
        if self.views_being_started().any(|starting| starting == vote.claim.view) {
            let parked = self.views.parked.entry(from).or_default();
            if parked.len() < PARKED_PROPOSALS {
                parked.push((vote, batch));
            }
        }
    }

    fn views_being_started(&self) -> impl Iterator<Item = View> {
        self.outstanding(Compartment::Preparation).filter_map(|asked| match asked {
            Asked::NewView(changes) => Some(changes[0].view),
            _ => None,
        })
    }

    /// Makes or withdraws this replica's complaint.
    pub(super) fn watch_primary(&mut self) {
        let complaining = self.waiting_since().is_some_and(|since| self.is_overdue(since));
        if complaining != self.views.complaining {
            self.views.complaining = complaining;
            self.send_heartbeat();
            self.follow_complaints();
        }
        self.forward_stuck_requests();
    }

    /// A primary that is gone, without state, stalled or starving someone. One that keeps
    /// Execution busy may only be overloaded, and the next would be too.
    fn is_overdue(&self, since: Millis) -> bool {
        let patience = if self.is_view_hopeless() { PATIENCE } else { self.views.patience() };
        let idle = self.execution.idle_since().map_or(0, |idle| self.elapsed(idle.max(since)));
        let primary = self.rules.primary(self.views.view);
        (primary != self.seat && (self.peers[primary].gone || !self.peers[primary].progress.ready))
            || idle >= patience
            || self.elapsed(since) >= BUSY_FACTOR * patience
    }

    /// Whether so many are past this view, or silent, that it cannot start. A Confirmation never
    /// goes back, so the rest must climb to it, and waiting longer in each view would not help.
    fn is_view_hopeless(&self) -> bool {
        let here = self.hears().filter(|seat| self.peers[*seat].progress.view <= self.views.view);
        self.views.started < self.views.view && here.count() + 1 < self.rules.quorum
    }

    /// Since when the primary has owed this replica something.
    fn waiting_since(&mut self) -> Option<Millis> {
        let now = self.now.steady;
        if self.views.started < self.views.view {
            // Timing a view that no quorum has reached would let one replica run ahead for ever.
            let quorum_arrived =
                self.reached_by(self.rules.quorum, |peer| peer.view) >= self.views.view;
            return quorum_arrived.then(|| *self.views.timer_start.get_or_insert(now));
        }
        let cluster = self.vouched(|peer| peer.executed);
        let lagging = cluster > self.execution.submitted + self.rules.checkpoint_interval;
        if lagging || !self.is_ready() || self.is_closed() {
            self.views.timer_start = Some(now);
            return None;
        }
        let idle = self.execution.idle_since().is_some();
        let tick = self.execution.tick_due.filter(|due| idle && *due <= now);
        let since = self.pool.stuck_since(now).into_iter().chain(tick).min()?;
        Some(since.max(self.views.timer_start.unwrap_or(0)))
    }

    fn forward_stuck_requests(&mut self) {
        let Some(since) = self.pool.stuck_since(self.now.steady) else { return };
        if self.is_primary() || self.elapsed(since.max(self.views.last_forward)) < FORWARD_AFTER {
            return;
        }
        self.views.last_forward = self.now.steady;
        let oldest = self.pool.overdue().take(FORWARDED_REQUESTS);
        for request in oldest.map(|pending| pending.bytes.clone()).collect::<Vec<_>>() {
            self.send(self.rules.primary(self.views.started), Message::Forward(request));
        }
    }

    pub(super) fn follow_complaints(&mut self) {
        self.leave_for(self.vouched(|peer| peer.wanted));
    }

    fn leave_for(&mut self, target: View) {
        if target <= self.views.view {
            return;
        }
        // Confirmation moves one view for each input, so a long way is gone a stretch at a time.
        let target = target.min(self.views.view + self.rules.replicas as u64);
        tracing::info!(view = self.views.view, next = target, "leaving the view");
        for view in self.views.view..target {
            self.ask(Compartment::Confirmation, Input::Timeout(view), Asked::Timeout);
        }
        self.views.view = target;
        self.views.complaining = false;
        self.views.timer_start = None;
        self.send_heartbeat();
        for slot in self.slots.keys().copied().collect::<Vec<_>>() {
            self.confirm(slot);
        }
    }

    pub(super) fn on_timeout_output(&mut self, output: Output) {
        if let Output::ViewChange(change) = output
            && change.view == self.views.view
        {
            self.send_view_change(&change);
            self.on_view_change(self.seat, change);
        }
    }

    /// Only the next primary needs the list. The others learn the view from heartbeats.
    fn send_view_change(&mut self, change: &ViewChange) {
        let primary = self.rules.primary(change.view);
        if primary != self.seat {
            self.send(primary, Message::ViewChange(change.clone()));
        }
    }

    /// Bounds a ViewChange's size, so that no peer can push a NewView past the frame limit.
    fn is_plausible(&self, change: &ViewChange) -> bool {
        let mut certificates = change.checkpoint.iter().chain(&change.prepared);
        change.prepared.len() as u64 <= self.rules.window()
            && certificates.all(|certificate| certificate.signers.len() == self.rules.quorum)
    }

    pub(super) fn on_view_change(&mut self, from: Seat, change: ViewChange) {
        let view = change.view;
        let newer = self.views.changes.get(&from).is_none_or(|(known, _)| *known < view);
        if change.signer.seat == from && newer && self.is_plausible(&change) {
            self.views.changes.insert(from, (view, Some(change)));
            self.lead(view);
        }
    }

    /// Starts `view` if this replica is its primary and has a quorum of ViewChanges.
    fn lead(&mut self, view: View) {
        let changes = self.views.changes.values().filter_map(|(_, change)| change.as_ref());
        let changes: Vec<_> =
            changes.filter(|change| change.view == view).take(self.rules.quorum).collect();
        if changes.len() == self.rules.quorum {
            self.on_new_view(self.seat, changes.into_iter().cloned().collect());
        }
    }

    /// Only the primary's choice of ViewChanges is used, so that all compute the same start.
    pub(super) fn on_new_view(&mut self, from: Seat, changes: Vec<ViewChange>) {
        let Some(view) = changes.first().map(|change| change.view) else { return };
        if from == self.rules.primary(view)
            && view > self.views.started
            && view >= self.views.view
            && changes.len() == self.rules.quorum
            && changes.iter().all(|change| self.is_plausible(change))
            && !self.views_being_started().any(|starting| self.rules.primary(starting) == from)
        {
            self.ask(
                Compartment::Preparation,
                Input::NewView(changes.clone()),
                Asked::NewView(changes),
            );
        }
    }

    pub(super) fn on_new_view_output(&mut self, changes: Vec<ViewChange>, output: Output) {
        let view = changes[0].view;
        let primary = self.rules.primary(view);
        let leading = primary == self.seat;
        let parked = self.views.parked.remove(&primary).unwrap_or_default();
        match output {
            Output::Started { top, votes } => {
                tracing::info!(view, primary_seat = primary, "the view has started");
                self.views.started = view;
                self.views.last_proposed = top;
                let checkpoints = changes.iter().filter_map(|change| change.checkpoint.as_ref());
                if let Some(highest) = checkpoints.max_by_key(|checkpoint| checkpoint.claim.slot) {
                    self.adopt_stable(highest.clone());
                }
                self.leave_for(view);
                if view == self.views.view {
                    self.views.timer_start = Some(self.now.steady);
                }
                self.pool.requeue();
                if leading {
                    self.broadcast(Message::NewView(changes.clone()));
                    self.views.new_view = changes;
                }
                votes.into_iter().for_each(|vote| self.cast_prepare(vote));
                parked.into_iter().for_each(|(vote, batch)| self.on_proposal(primary, vote, batch));
                self.watch_primary();
            }
            Output::Refused(Refusal::BadViewChange(seat)) if leading => {
                if let Some((_, change)) =
                    self.views.changes.get_mut(&seat).filter(|(known, _)| *known == view)
                {
                    *change = None;
                }
                self.lead(view);
            }
            _ => {}
        }
    }

    pub(super) fn resend_view_change(&mut self, peer: Seat, theirs: &Progress) {
        let Views { view, started, .. } = self.views;
        if theirs.started < started && theirs.view <= started && self.is_primary() {
            self.send(peer, Message::NewView(self.views.new_view.clone()));
        }
        if theirs.started < view
            && peer == self.rules.primary(view)
            && let Some((_, Some(change))) = self.views.changes.get(&self.seat)
        {
            self.send(peer, Message::ViewChange(change.clone()));
        }
    }
}
