//! Why a subject does not conform.

use crate::notation::{Term, wrapped};
use std::fmt::{self, Display, Formatter};

/// A decoded frame is cut at this many characters.
const MAX_SHOWN: usize = 2400;

#[derive(Debug, Default, thiserror::Error, serde::Serialize)]
pub struct Failure {
    /// What was being checked: a transcript's line and case, or a seed of the traffic.
    pub check: String,
    /// The rules that the case holds, such as `R5`.
    pub rules: Vec<String>,
    pub seed: Option<u64>,
    pub problem: String,
    pub input: Option<String>,
    pub expected: Option<String>,
    pub got: Option<String>,
    pub differences: Vec<String>,
}

impl Failure {
    pub(crate) fn new(problem: impl Into<String>) -> Box<Self> {
        Box::new(Self { problem: problem.into(), ..Self::default() })
    }

    pub(crate) fn during(mut self: Box<Self>, check: impl Into<String>) -> Box<Self> {
        self.check = check.into();
        self
    }

    pub(crate) fn on(mut self: Box<Self>, input: &Term) -> Box<Self> {
        self.input = Some(shown(input));
        self
    }

    pub(crate) fn between(mut self: Box<Self>, expected: &Term, got: Option<&Term>) -> Box<Self> {
        (self.expected, self.got) = (Some(shown(expected)), got.map(shown));
        if let Some(got) = got {
            let mut found = Vec::new();
            expected.differences(got, "", &mut found);
            let inside = found.iter().filter_map(|difference| difference.strip_prefix('.'));
            self.differences = inside.map(shown).collect();
        }
        self
    }
}

fn shown(value: &(impl Display + ?Sized)) -> String {
    let mut text = value.to_string();
    if let Some((cut, _)) = text.char_indices().nth(MAX_SHOWN) {
        text.replace_range(cut.., "…");
    }
    text
}

impl Display for Failure {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        write!(out, "{}\n  {}", self.check, self.problem.replace('\n', "\n  "))?;
        let frames = [("input", &self.input), ("expected", &self.expected), ("got", &self.got)];
        let frames = frames.into_iter().filter_map(|(label, text)| Some((label, text.as_ref()?)));
        for (label, text) in frames.chain(self.differences.iter().map(|text| ("differs", text))) {
            write!(out, "\n{}", wrapped(&format!("  {label:10}"), 12, text))?;
        }
        Ok(())
    }
}
