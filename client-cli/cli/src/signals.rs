//! How a long-running command learns that it must stop.

use rustix::process::{Signal, set_parent_process_death_signal};
use std::io;
use tokio::signal::unix::{SignalKind, signal};

/// Catches Ctrl-C and SIGTERM from now on. The future ends at the first of them.
pub fn stop_requested() -> io::Result<impl Future<Output = ()>> {
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}

/// Has the kernel kill this process when its parent ends, even while it is stopped or busy.
pub fn die_with_parent() -> io::Result<()> {
    Ok(set_parent_process_death_signal(Some(Signal::KILL))?)
}
