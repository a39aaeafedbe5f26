//! The log's thread. Commands that arrive during one sync share the next.

use super::Error;
use super::driver::{Inbound, Inbox};
use super::metrics::Tallies;
use crate::event::Event;
use crate::log::{Command, Directory, Log, Report};
use std::io::{self, ErrorKind};
use std::path::PathBuf;
use std::sync::mpsc;
use std::time::{Duration, Instant};
use tokio::task::JoinHandle;

const RETRY: Duration = Duration::from_millis(500);

pub type LogSender = mpsc::Sender<Vec<Command>>;

pub fn is_full(error: &io::Error) -> bool {
    use ErrorKind::*;
    matches!(error.kind(), StorageFull | QuotaExceeded | FileTooLarge)
}

/// The thread ends once the sender or the inbox is dropped.
pub fn spawn(
    mut log: Log<Directory>,
    directory: PathBuf,
    inbox: Inbox,
    tallies: Tallies,
) -> (LogSender, JoinHandle<()>) {
    let (sender, queue) = mpsc::channel::<Vec<Command>>();
    let thread = tokio::task::spawn_blocking(move || {
        let tell = |inbound| drop(inbox.blocking_send(inbound));
        let name = directory.display();
        tallies.disk_full.set(0);
        while let Ok(first) = queue.recv() {
            log.submit(first.into_iter().chain(queue.try_iter().flatten()));
            let began = Instant::now();
            let report = |report| {
                if matches!(report, Report::Synced(..)) {
                    tallies.sync_seconds.observe(began.elapsed().as_secs_f64());
                }
                tell(Inbound::Event(Event::Log(report)))
            };
            while let Err(cause) = log.work(report) {
                if !is_full(&cause) || inbox.is_closed() {
                    return tell(Inbound::Failed(Error::Log { directory, cause }));
                }
                if tallies.disk_full.set(1) == 0 {
                    tracing::error!(
                        "the disk is full, so this replica waits for room in {name}: {cause}"
                    );
                }
                std::thread::sleep(RETRY);
            }
            if tallies.disk_full.set(0) == 1 {
                tracing::info!("the disk has room again");
            }
        }
    });
    (sender, thread)
}
