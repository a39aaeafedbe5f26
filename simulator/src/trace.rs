//! Counts what happens in a run, and narrates it on request.

use crate::Millis;
use std::collections::BTreeMap;
use std::fmt::Debug;

pub type Counts = BTreeMap<&'static str, u64>;

const LINE: usize = 200;

pub struct Trace {
    pub counts: Counts,
    verbose: bool,
}

impl Trace {
    pub fn new(verbose: bool) -> Self {
        Self { counts: Counts::new(), verbose }
    }

    pub fn count(&mut self, what: &'static str) {
        *self.counts.entry(what).or_default() += 1;
    }

    pub fn narrate(&self, now: Millis, event: &impl Debug) {
        if self.verbose {
            eprintln!("{now:>7} {:.LINE$}", format!("{event:?}"));
        }
    }
}
