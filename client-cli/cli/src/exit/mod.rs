//! Turns an error into text and an exit code.

mod streams;
#[cfg(test)]
mod tests;

pub use streams::{ReaderGone, note, print, reader_gone, stream};

use splitbft_client::Error;
use splitbft_durable::remedy;
use splitbft_owner::Failure;
use std::io;
use std::path::Path;
use std::process::ExitCode;

const REFUSED: u8 = 1;
const USAGE: u8 = 2;
const UNAVAILABLE: u8 = 3;
const TRUST: u8 = 4;

/// A mistake in the command line, or in a file that the user wrote.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Usage(pub String);

impl Usage {
    /// For a path that the user named.
    pub fn cannot(verb: &str, path: &Path, error: &io::Error) -> Self {
        Self(format!("cannot {verb} {}: {error}{}", path.display(), remedy(error)))
    }
}

/// A file that fails verification.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Untrusted(pub String);

pub fn report(error: &anyhow::Error) -> ExitCode {
    if error.is::<ReaderGone>() {
        return ExitCode::SUCCESS;
    }
    let remedy = error.root_cause().downcast_ref().map_or("", remedy);
    note(format_args!("error: {error:#}{remedy}"));
    error.chain().find_map(code).unwrap_or(REFUSED).into()
}

/// A line that the user can paste into a shell: this program, and `words`.
pub fn command_line(words: &[&str]) -> String {
    let program = std::env::current_exe().ok().filter(|program| program.exists());
    let program = program.unwrap_or_else(|| "splitbft".into());
    shlex::try_join([&[&*program.to_string_lossy()], words].concat())
        .expect("no path holds a zero byte")
}

fn code(cause: &(dyn std::error::Error + 'static)) -> Option<u8> {
    if cause.is::<Usage>() {
        return Some(USAGE);
    }
    if cause.is::<Untrusted>() {
        return Some(TRUST);
    }
    if let Some(error) = cause.downcast_ref::<splitbft_channels::Error>() {
        return error.is_trust_failure().then_some(TRUST);
    }
    if let Some(error) = cause.downcast_ref::<splitbft_gateway::import::Error>() {
        return error.is_unavailable().then_some(UNAVAILABLE);
    }
    if let Some(error) = cause.downcast_ref::<splitbft_owner::Error>() {
        return Some(match error.failure() {
            Failure::Refused => REFUSED,
            Failure::Usage => USAGE,
            Failure::Unavailable => UNAVAILABLE,
            Failure::Trust => TRUST,
        });
    }
    match cause.downcast_ref::<Error>()? {
        error if error.is_unanswered() => Some(UNAVAILABLE),
        Error::Trust(_) | Error::Rollback(_) => Some(TRUST),
        Error::Config(_) => Some(USAGE),
        _ => None,
    }
}
