//! Long work, shown as a bar on stderr if that is a terminal.

use crate::exit;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use std::fmt::Display;
use std::sync::{Mutex, PoisonError};

/// Shows nothing before the first update, and clears its bar when dropped.
#[derive(Default)]
pub struct Progress(Mutex<Option<ProgressBar>>);

fn new_bar() -> ProgressBar {
    let style = ProgressStyle::with_template("{msg} {wide_bar} {percent}% {elapsed}");
    let bar = ProgressBar::no_length().with_style(style.expect("the template is fixed"));
    bar.with_finish(ProgressFinish::AndClear)
}

impl Progress {
    pub fn update(&self, what: &str, done: u64, total: u64) {
        let mut shown = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let bar = shown.get_or_insert_with(new_bar);
        bar.set_length(total);
        bar.set_position(done);
        bar.set_message(what.to_owned());
    }

    /// Writes a line in place of the bar, which the next update brings back.
    pub fn note(&self, line: impl Display) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).take();
        exit::note(line);
    }
}
