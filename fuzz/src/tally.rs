//! How many inputs each parser got, and how deep they went.

use std::collections::BTreeMap;
use std::fmt;

#[derive(Default)]
pub struct Tally {
    /// For each parser, the inputs that it refused and those that it accepted.
    pub verdicts: BTreeMap<&'static str, [u64; 2]>,
    /// How often something happened behind the parsers.
    pub events: BTreeMap<&'static str, u64>,
    last_input: Vec<u8>,
}

impl Tally {
    /// Keeps an input that is about to be tried, to show it if it fails.
    pub(crate) fn trying(&mut self, input: &[u8]) {
        input.clone_into(&mut self.last_input);
    }

    pub(crate) fn last_input(&self) -> &[u8] {
        &self.last_input
    }

    pub(crate) fn count(&mut self, parser: &'static str, is_accepted: bool) {
        self.verdicts.entry(parser).or_default()[usize::from(is_accepted)] += 1;
    }

    pub(crate) fn note(&mut self, event: &'static str) {
        *self.events.entry(event).or_default() += 1;
    }

    pub fn executions(&self) -> u64 {
        self.verdicts.values().flatten().sum()
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (parser, [refused, accepted]) in &self.verdicts {
            let all = refused + accepted;
            let share = 100.0 * *accepted as f64 / all as f64;
            writeln!(out, "{all:12}  {parser}, {share:.1}% accepted")?;
        }
        self.events.iter().try_for_each(|(event, count)| writeln!(out, "{count:12}  {event}"))
    }
}
