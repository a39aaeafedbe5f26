//! Long work, shown on stderr: a bar on a terminal, and an occasional line elsewhere.

use crate::exit;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use std::fmt::Display;
use std::io::{self, IsTerminal};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

/// The time before the first line, and between lines.
const LINE_INTERVAL: Duration = Duration::from_secs(2);

/// Shows nothing before the first update, and clears its bar when dropped.
#[derive(Default)]
pub struct Progress(Mutex<Option<Shown>>);

enum Shown {
    Bar(ProgressBar),
    Lines { last: Instant },
}

impl Shown {
    fn new() -> Self {
        if !io::stderr().is_terminal() {
            return Self::Lines { last: Instant::now() };
        }
        let style = ProgressStyle::with_template("{msg} {wide_bar} {percent}% {elapsed}");
        let bar = ProgressBar::no_length().with_style(style.expect("the template is fixed"));
        Self::Bar(bar.with_finish(ProgressFinish::AndClear))
    }
}

impl Progress {
    pub fn update(&self, what: &str, done: u64, total: u64) {
        let mut shown = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        match shown.get_or_insert_with(Shown::new) {
            Shown::Bar(bar) => {
                bar.set_length(total);
                bar.set_position(done);
                bar.set_message(what.to_owned());
            }
            Shown::Lines { last } if last.elapsed() >= LINE_INTERVAL => {
                *last = Instant::now();
                exit::note(format_args!("{what}: {done} of {total}"));
            }
            Shown::Lines { .. } => {}
        }
    }

    /// Writes a line in place of the bar, which the next update brings back.
    pub fn note(&self, line: impl Display) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).take();
        exit::note(line);
    }
}
