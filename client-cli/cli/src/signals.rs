//! How a long-running command stops, and how it follows one that was killed.

use rustix::process::{Signal, set_parent_process_death_signal};
use std::io;
use std::time::{Duration, Instant};
use tokio::signal::unix::{SignalKind, signal};

const DYING: Duration = Duration::from_secs(3);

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

/// Makes a write past the file size limit fail, as one to a full disk does, and not end the process.
pub fn survive_file_size_limit() -> io::Result<()> {
    // tokio never removes a handler.
    signal(SignalKind::from_raw(Signal::XFSZ.as_raw())).map(drop)
}

/// Repeats `attempt` for a short while as long as it fails on something that `is_held`.
/// A process that was just killed holds its locks and ports until the kernel has cleared it away.
pub async fn outwait_the_dying<T, E>(
    mut attempt: impl AsyncFnMut() -> Result<T, E>,
    is_held: impl Fn(&E) -> bool,
) -> Result<T, E> {
    let deadline = Instant::now() + DYING;
    loop {
        match attempt().await {
            Err(error) if is_held(&error) && Instant::now() < deadline => {
                tokio::time::sleep(Duration::from_millis(25)).await;
            }
            outcome => return outcome,
        }
    }
}
