//! Wakes watchers when hosts say that something was written. A hint is never believed, only tried.

use splitbft_wire::roster::Rules;
use splitbft_wire::{Height, Seat};
use tokio::sync::oneshot;

#[derive(Clone, Default)]
struct Host {
    changed: Height,
    /// The height that it has been asked to report a change above.
    asked: Option<Height>,
}

pub struct Hints {
    faults: usize,
    hosts: Vec<Host>,
    waiters: Vec<(Height, oneshot::Sender<()>)>,
}

impl Hints {
    pub fn new(rules: &Rules) -> Self {
        Self {
            faults: rules.faults,
            hosts: vec![Host::default(); rules.replicas],
            waiters: Vec::new(),
        }
    }

    /// Seats are numbered anew in each roster, so only the waiters stay.
    pub fn on_roster(&mut self, rules: &Rules) {
        *self = Self { waiters: std::mem::take(&mut self.waiters), ..Self::new(rules) };
    }

    pub fn wait(&mut self, after: Height, waiter: oneshot::Sender<()>) {
        self.waiters.push((after, waiter));
    }

    pub fn on_connected(&mut self, seat: Seat) {
        self.hosts[usize::from(seat)].asked = None;
    }

    pub fn on_changed(&mut self, seat: Seat, height: Height) {
        self.hosts[usize::from(seat)] = Host { changed: height, asked: None };
    }

    /// Wakes whom `f + 1` hosts vouch for, so that no faulty host can keep a watcher spinning.
    /// Returns the hosts to ask on behalf of the rest.
    pub fn settle(&mut self) -> Vec<(Seat, Height)> {
        let Self { faults, hosts, waiters } = self;
        let is_due =
            |after: Height| hosts.iter().filter(|host| host.changed > after).count() > *faults;
        for (_, waiter) in
            waiters.extract_if(.., |(after, waiter)| waiter.is_closed() || is_due(*after))
        {
            let _ = waiter.send(());
        }
        let Some(after) = waiters.iter().map(|(after, _)| *after).min() else { return Vec::new() };
        let unasked = (0..).zip(hosts).filter(|(_, host)| {
            host.changed <= after && host.asked.is_none_or(|asked| asked > after)
        });
        unasked.map(|(seat, host)| (seat, *host.asked.insert(after))).collect()
    }
}
