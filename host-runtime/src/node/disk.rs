//! The log's thread. Commands that arrive during one sync share the next.

use super::Error;
use super::driver::{Inbound, Inbox};
use crate::log::{Command, Directory, Log};
use crate::replica::Event;
use std::path::PathBuf;
use std::sync::mpsc;

pub type LogSender = mpsc::Sender<Vec<Command>>;

pub fn spawn(mut log: Log<Directory>, directory: PathBuf, inbox: Inbox) -> LogSender {
    let (sender, queue) = mpsc::channel::<Vec<Command>>();
    std::thread::spawn(move || {
        // The inbox closes only when the node is stopping.
        let tell = |inbound| drop(inbox.blocking_send(inbound));
        while let Ok(first) = queue.recv() {
            let commands: Vec<Command> =
                first.into_iter().chain(queue.try_iter().flatten()).collect();
            // After a failed sync the kernel may have dropped the pages, so there is no retry.
            if let Err(cause) =
                log.apply(commands, |report| tell(Inbound::Event(Event::Log(report))))
            {
                return tell(Inbound::Failed(Error::Log { directory, cause }));
            }
        }
    });
    sender
}
