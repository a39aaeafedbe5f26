//! Which line of rosters to follow, and whether the cluster was rolled back (R17, R20).
//!
//! A valid line may be dead: an old disk holds one, and it can even outrank the live one. So one
//! host's word moves the client only forward, along a history that holds its point. Anything else
//! takes a quorum of the line's own seats.

use crate::Rollback;
use splitbft_wire::chain::Chain;
use splitbft_wire::roster::Point;
use splitbft_wire::{Height, Seat};
use std::collections::{BTreeMap, BTreeSet};

/// What one node said to a roster fetch.
#[derive(Clone, Debug)]
pub struct Report {
    pub chain: Chain,
    /// The seat in that chain's last roster that the node proved it holds.
    pub seat: Option<Seat>,
}

pub struct Lines {
    current: Chain,
    /// `current` always holds it.
    point: Option<Point>,
    /// One for each source, so that no node can crowd out another's.
    reports: BTreeMap<String, Report>,
    /// The line that a quorum serves, once that does not hold the point.
    rolled_back: Option<Chain>,
}

impl Lines {
    pub fn new(current: Chain, point: Option<Point>) -> Self {
        Self { current, point, reports: BTreeMap::new(), rolled_back: None }
    }

    pub fn current(&self) -> &Chain {
        &self.current
    }

    pub fn point(&self) -> Option<Point> {
        self.point
    }

    /// The current line, and the reported ones that might take its place.
    pub fn candidates(&self) -> impl Iterator<Item = &Chain> {
        self.all().filter(|line| !self.is_past(line))
    }

    /// Notes that a quorum of the current roster has answered as of `height`.
    pub fn advance(&mut self, height: Height) {
        let seen = self.point.map_or(0, |point| point.height);
        self.point = Some(self.current.last().point(height.max(seen)));
        // They are older than this proof that the current line lives.
        self.reports.clear();
    }

    /// Replaces the last report of `source`. A node that gave none withdraws it.
    pub fn take(&mut self, source: &str, report: Option<Report>) {
        match report.filter(|report| report.chain.cluster_id() == self.current.cluster_id()) {
            Some(report) => self.reports.insert(source.into(), report),
            None => self.reports.remove(source),
        };
        self.reports.retain(|_, report| self.current.heeds(&report.chain));
        if self.rolled_back.is_some() {
            return;
        }
        let holds = |line: &Chain| self.point.is_none_or(|point| line.holds(&point));
        let served = self.candidates().filter(|line| self.is_served(line));
        let next = served.max_by_key(|line| line.rank()).or_else(|| {
            let ahead = self.all().filter(|line| line.rank() > self.current.rank() && holds(line));
            ahead.max_by_key(|line| line.rank())
        });
        match next.filter(|line| line.last().hash != self.current.last().hash) {
            Some(line) if holds(line) => self.current = line.clone(),
            Some(line) => self.rolled_back = Some(line.clone()),
            None => {}
        }
    }

    pub fn rollback(&self) -> Option<Rollback> {
        let (line, point) = self.rolled_back.as_ref().zip(self.point)?;
        Some(Rollback::new(self.current.find(&point.roster)?, point.height, line))
    }

    /// Gives up the point, and goes on from the start of the roster that the cluster is in now.
    pub fn accept_rollback(&mut self) {
        if let Some(line) = self.rolled_back.take() {
            self.point = Some(line.last().point(line.last().start()));
            self.current = line;
        }
    }

    fn all(&self) -> impl Iterator<Item = &Chain> {
        std::iter::once(&self.current).chain(self.reports.values().map(|report| &report.chain))
    }

    /// Whether a roster is known to follow this line's last.
    fn is_past(&self, line: &Chain) -> bool {
        // The current line may begin at a stored roster, but only a recovery can fork from it.
        line.rank().0 == 0 && line.rank() < self.current.rank()
            || self.all().any(|other| other.since(&line.last().hash).len() > 1)
    }

    fn is_served(&self, line: &Chain) -> bool {
        let alike = self.reports.values().filter(|one| one.chain.last().hash == line.last().hash);
        let seats: BTreeSet<Seat> = alike.filter_map(|report| report.seat).collect();
        seats.len() >= line.last().roster().rules().quorum
    }
}
