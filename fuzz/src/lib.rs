//! Seeded, structure-aware fuzzing of the parsers, as `docs/fuzzing.md` describes.

mod dice;
mod mutation;
mod samples;
mod tally;
mod targets;

pub use tally::Tally;

use dice::Dice;
use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

pub struct Target {
    pub name: &'static str,
    /// Makes its samples, and tries many inputs on them. It panics at a fault.
    case: fn(&mut Dice, &mut Tally),
}

pub const TARGETS: [Target; 7] = [
    Target { name: "frames", case: targets::frames::case },
    Target { name: "imports", case: targets::imports::case },
    Target { name: "wire", case: targets::wire::case },
    Target { name: "disk", case: targets::disk::case },
    Target { name: "receipts", case: targets::receipts::case },
    Target { name: "backups", case: targets::backups::case },
    Target { name: "gateway", case: targets::gateway::case },
];

thread_local! {
    /// tokio catches the panics of its tasks, so only the hook sees them all.
    static HAS_PANICKED: Cell<bool> = const { Cell::new(false) };
}

impl Target {
    pub fn named(name: &str) -> Option<&'static Self> {
        TARGETS.iter().find(|target| target.name == name)
    }

    /// Runs the case with this number. After a panic, which is on stderr, it gives the last input.
    pub fn run(&self, number: u64, tally: &mut Tally) -> Result<(), String> {
        static HOOK: Once = Once::new();
        HOOK.call_once(|| {
            let print = panic::take_hook();
            panic::set_hook(Box::new(move |panic| {
                HAS_PANICKED.set(true);
                print(panic);
            }));
        });
        let case = AssertUnwindSafe(|| (self.case)(&mut Dice::new(number), tally));
        if panic::catch_unwind(case).is_err() | HAS_PANICKED.take() {
            let input = tally.last_input().escape_ascii();
            return Err(format!("{} fails in case {number}, last given \"{input}\"", self.name));
        }
        Ok(())
    }
}
