//! Counts what happens in a run, and narrates it on request.

use crate::Millis;
use std::collections::BTreeMap;
use std::fmt::Debug;

pub type Counts = BTreeMap<String, u64>;

const LINE: usize = 240;
/// A list of at least this many bytes is a key, a digest or a body.
const LONG_LIST: usize = 17;

pub struct Trace {
    pub counts: Counts,
    verbose: bool,
}

impl Trace {
    pub fn new(verbose: bool) -> Self {
        Self { counts: Counts::new(), verbose }
    }

    pub fn count(&mut self, what: &str) {
        *self.counts.entry(what.into()).or_default() += 1;
    }

    pub fn narrate(&self, now: Millis, event: &impl Debug) {
        if self.verbose {
            eprintln!("{now:>7} {:.LINE$}", abridge(&format!("{event:?}")));
        }
    }
}

/// Shows each long list of bytes by its first two.
fn abridge(text: &str) -> String {
    let mut pieces = text.split('[');
    let first = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(first, |line, piece| {
        let (list, rest) = piece.split_once(']').unwrap_or_default();
        match list.split(", ").map(str::parse).collect::<Result<Vec<u8>, _>>() {
            Ok(bytes) if bytes.len() >= LONG_LIST => {
                line + &format!("#{:02x}{:02x}{rest}", bytes[0], bytes[1])
            }
            _ => line + "[" + piece,
        }
    })
}
