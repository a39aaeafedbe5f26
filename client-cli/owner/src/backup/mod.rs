//! A backup's file, as `docs/backup.md` gives it.

mod contents;
mod file;
mod verify;

pub use contents::Contents;
pub use file::{Flaw, Part, Reader, Writer};
pub use verify::{read_opening, read_part};
