//! Stdout and stderr, whose readers may leave early, as `head` does.

use std::fmt::Display;
use std::io::{self, ErrorKind, Write};
use std::os::fd::AsFd;
use tokio::io::Interest;
use tokio::net::unix::pipe::Sender;

/// Ends a command that would go on printing, and is no failure.
#[derive(Debug, thiserror::Error)]
#[error("stdout is closed")]
pub struct ReaderGone;

/// Writes a line to stderr. Unlike `eprintln!`, it outlives a reader that has gone.
pub fn note(line: impl Display) {
    let _ = writeln!(io::stderr(), "{line}");
}

/// Writes a result to stdout. With no reader the command goes on, so its exit code stays true.
pub fn print(text: impl Display) -> io::Result<()> {
    write(format!("{text}\n").as_bytes()).map(drop)
}

/// Writes bytes to stdout as they are. With no reader it fails with [`ReaderGone`].
pub fn stream(bytes: &[u8]) -> anyhow::Result<()> {
    if write(bytes)? { Ok(()) } else { Err(ReaderGone.into()) }
}

/// Returns whether there is still a reader.
fn write(bytes: &[u8]) -> io::Result<bool> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(bytes).and_then(|()| stdout.flush()) {
        Ok(()) => Ok(true),
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(false),
        Err(error) => Err(io::Error::new(error.kind(), format!("cannot write to stdout: {error}"))),
    }
}

/// Returns once stdout's reader has left, for a command that may have nothing to write for days.
pub async fn reader_gone() {
    // Unchecked, it leaves stdout blocking. It fails for a file, which has no reader to lose.
    let copy = io::stdout().as_fd().try_clone_to_owned();
    if let Ok(stdout) = copy.and_then(Sender::from_owned_fd_unchecked)
        && stdout.ready(Interest::ERROR).await.is_ok()
    {
        return;
    }
    std::future::pending().await
}
