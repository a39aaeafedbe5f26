//! No slot of any roster has two outcomes, whether or not any host has yet put the second together.
//!
//! It sees only the keeps' frames, so it holds whatever their hosts do.

use super::Violation;
use splitbft_wire::frame::{Executed, Hello, Input, Output};
use splitbft_wire::roster::{Compartment, Roster, Rules};
use splitbft_wire::vote::{Claim, Vote};
use splitbft_wire::{Digest, Height, PublicKey, Seat, Slot};
use std::collections::{BTreeMap, BTreeSet};

/// What happened under one roster.
struct Term {
    roster: Roster,
    quorum: usize,
    /// They would sign any Commit, so they count towards all.
    traitors: BTreeSet<Seat>,
    commits: BTreeMap<Claim, BTreeSet<Seat>>,
    committed: BTreeMap<Slot, Digest>,
    states: BTreeMap<Height, Digest>,
    /// The height of the Replace that ended it.
    closed: Option<Height>,
}

pub struct Agreement {
    rules: fn(&Roster) -> Rules,
    stolen: BTreeSet<PublicKey>,
    terms: BTreeMap<Digest, Term>,
    /// The roster that each keep took last.
    seated: BTreeMap<PublicKey, Digest>,
    /// The height of each Execution's last unordered answer.
    answered: BTreeMap<PublicKey, Height>,
}

fn require(holds: bool, otherwise: impl FnOnce() -> String) -> Result<(), Violation> {
    if holds { Ok(()) } else { Err(Violation::Agreement(otherwise())) }
}

impl Agreement {
    pub fn new(rules: fn(&Roster) -> Rules) -> Self {
        let (stolen, terms, seated, answered) = Default::default();
        Self { rules, stolen, terms, seated, answered }
    }

    /// The adversary has this keep's key.
    pub fn distrust(&mut self, key: PublicKey) {
        self.stolen.insert(key);
    }

    pub fn records(&self) -> u64 {
        self.terms.values().map(|term| term.states.len() as u64).sum()
    }

    /// The highest record that any Execution has made under `roster`.
    pub fn height(&self, roster: &Digest) -> Option<Height> {
        self.terms.get(roster)?.states.keys().next_back().copied()
    }

    /// Whether any Execution has run a Replace of `roster`.
    pub fn is_closed(&self, roster: &Digest) -> bool {
        self.terms.get(roster).is_some_and(|term| term.closed.is_some())
    }

    pub fn roster_of(&self, keep: &Hello) -> Option<Digest> {
        self.seated.get(&keep.key).copied()
    }

    pub fn observe(
        &mut self,
        keep: &Hello,
        input: &Input,
        output: &Output,
    ) -> Result<(), Violation> {
        let seated = self.roster_of(keep);
        match (input, output, seated) {
            (_, Output::Refused(_), _) => Ok(()),
            (Input::Provision { .. }, _, Some(_)) => {
                require(false, || "an Execution took a second wrap".into())
            }
            (
                Input::Roster(roster)
                | Input::Provision { roster, .. }
                | Input::Advance { roster, .. },
                ..,
            ) => self.on_seated(keep, roster),
            (_, _, None) => require(false, || format!("a keep without a seat said {output:?}")),
            (Input::Prepared(_), Output::Voted(vote), Some(roster)) => {
                self.term(&roster).on_commit(vote)
            }
            (_, Output::Executed(executed), Some(roster)) => self.on_executed(roster, executed),
            (_, Output::Answered(answer), _) => {
                let height = answer.header.height;
                let before = self.answered.insert(keep.key, height);
                require(before <= Some(height), || {
                    format!("an Execution fell back to height {height}")
                })
            }
            _ => Ok(()),
        }
    }

    fn term(&mut self, roster: &Digest) -> &mut Term {
        self.terms.get_mut(roster).expect("the roster was learnt")
    }

    /// A line of history may pass through a roster that no keep ever took.
    pub fn learn(&mut self, roster: &Roster) -> Digest {
        let rules = (self.rules)(roster);
        let seat_of = |key| roster.seat_of(Compartment::Confirmation, key);
        self.terms.entry(rules.roster).or_insert_with(|| {
            let traitors = self.stolen.iter().filter_map(seat_of).collect();
            let (commits, committed, states, closed) = Default::default();
            Term {
                roster: roster.clone(),
                quorum: rules.quorum,
                traitors,
                commits,
                committed,
                states,
                closed,
            }
        });
        rules.roster
    }

    fn on_seated(&mut self, keep: &Hello, roster: &Roster) -> Result<(), Violation> {
        let hash = self.learn(roster);
        let before = self.seated.insert(keep.key, hash);
        let rises = before.is_none_or(|before| self.terms[&before].roster.epoch < roster.epoch);
        require(rises && roster.seat_of(keep.compartment, &keep.key).is_some(), || {
            format!("a keep took a seat in epoch {} that is not open to it", roster.epoch)
        })
    }

    fn on_executed(&mut self, seated: Digest, executed: &Executed) -> Result<(), Violation> {
        let (previous, head) = (executed.record.header.previous, executed.record.link());
        let roster = &self.terms[&seated].roster;
        let replayed = roster.kept.is_some_and(|kept| head.height <= kept.height);
        let speaks = !executed.answers.is_empty() || executed.checkpoint.is_some();
        require(!(replayed && speaks), || "an Execution spoke during a replay".into())?;

        let maker = if replayed { roster.predecessor } else { seated };
        let earlier = |term: &&Term| self.terms.get(&term.roster.predecessor);
        let before = std::iter::successors(self.terms.get(&maker), earlier)
            .find_map(|term| term.states.get(&previous.height));
        let linked = previous.height == 0 || before == Some(&previous.digest);
        let term = self.term(&maker);
        let place = format!("height {} of epoch {}", head.height, term.roster.epoch);
        require(linked, || format!("{place} does not follow the history of its line"))?;
        require(term.closed.is_none_or(|end| head.height <= end), || {
            format!("{place} follows a Replace")
        })?;
        if executed.checkpoint.is_some_and(|(checkpoint, _)| checkpoint.next.is_some()) {
            term.closed = Some(head.height);
        }
        let known = *term.states.entry(head.height).or_insert(head.digest);
        require(known == head.digest, || format!("there are two states at {place}"))
    }
}

impl Term {
    fn on_commit(&mut self, vote: &Vote) -> Result<(), Violation> {
        let Claim { slot, digest, .. } = vote.claim;
        let signers = self.commits.entry(vote.claim).or_insert_with(|| self.traitors.clone());
        signers.insert(vote.signer.seat);
        require(
            signers.len() < self.quorum || *self.committed.entry(slot).or_insert(digest) == digest,
            || format!("two batches are committed in slot {slot} of epoch {}", self.roster.epoch),
        )
    }
}
