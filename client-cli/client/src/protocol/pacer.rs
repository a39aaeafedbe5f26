//! When to fetch the chain. Any host can give a reason, so reasons alone do not set the rate.

use super::Millis;

/// The first and the longest pause between two fetches.
const PAUSE: (Millis, Millis) = (50, 1000);
/// How long calls may wait, with no reply at all, before the roster is in doubt.
const SILENCE: Millis = 500;

#[derive(Default)]
pub struct Pacer {
    wanted: bool,
    last: Option<Millis>,
    pause: Millis,
    silent_since: Option<Millis>,
}

impl Pacer {
    pub fn want(&mut self) {
        self.wanted = true;
    }

    pub fn is_wanted(&self) -> bool {
        self.wanted
    }

    pub fn on_reply(&mut self) {
        self.silent_since = None;
    }

    /// Whether to fetch now. `waiting` says whether any call is.
    pub fn is_due(&mut self, now: Millis, waiting: bool) -> bool {
        self.silent_since = waiting.then(|| self.silent_since.unwrap_or(now));
        self.wanted |= self.silent_since.is_some_and(|since| now - since >= SILENCE);
        let rested = self.last.map_or(Millis::MAX, |last| now - last);
        if !self.wanted || rested < self.pause {
            return false;
        }
        self.pause = if rested > 2 * PAUSE.1 { PAUSE.0 } else { (self.pause * 2).min(PAUSE.1) };
        (self.wanted, self.last) = (false, Some(now));
        true
    }
}
