//! Turns an error into text and an exit code.

use splitbft_client::Error;
use splitbft_owner::Failure;
use std::fmt::Display;
use std::io::{self, Write};
use std::process::ExitCode;

const REFUSED: u8 = 1;
const USAGE: u8 = 2;
const UNAVAILABLE: u8 = 3;
const TRUST: u8 = 4;

/// A mistake in the command line, or in a file that the user wrote.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Usage(pub String);

/// A file that fails verification.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Untrusted(pub String);

pub fn report(error: &anyhow::Error) -> ExitCode {
    note(format_args!("error: {error:#}"));
    error.chain().find_map(code).unwrap_or(REFUSED).into()
}

/// Writes a line to stderr. Unlike `eprintln!`, it outlives a reader that has gone.
pub fn note(line: impl Display) {
    let _ = writeln!(io::stderr(), "{line}");
}

/// Writes a result to stdout. A reader that left early, as `head` does, is no failure.
pub fn print(text: impl Display) -> io::Result<()> {
    match writeln!(io::stdout(), "{text}") {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result,
    }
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
        Error::Unavailable(_) | Error::OutcomeUnknown(_) => Some(UNAVAILABLE),
        Error::Trust(_) | Error::Rollback(_) => Some(TRUST),
        Error::Config(_) => Some(USAGE),
        _ => None,
    }
}
