//! The `node` processes that `dev` runs.

use crate::node::settings::Settings;
use anyhow::Context;
use futures_util::future::select_all;
use rustix::process::{self, Pid, Signal, WaitOptions};
use std::fs::{self, File};
use std::net::{SocketAddr, TcpListener};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use tokio::process::{Child, Command};

#[derive(Default)]
pub struct Replicas {
    running: Vec<Replica>,
    started: usize,
}

struct Replica {
    index: usize,
    node: Child,
    /// The node leads a process group, which its keeps are in too.
    group: Pid,
    log: PathBuf,
}

pub struct Ended {
    pub index: usize,
    pub how: String,
    pub log: PathBuf,
}

impl Replicas {
    pub fn start(&mut self, directory: &Path, listen: SocketAddr) -> anyhow::Result<()> {
        // The node would fail too, but later, and without knowing of --port.
        TcpListener::bind(listen).with_context(|| {
            format!("cannot listen on {listen}; choose other ports with --port, or free ones with --port 0")
        })?;
        Settings::write(directory, listen)?;
        // The keeps of a killed node then pass to this process, which can wait for their end.
        process::set_child_subreaper(Some(process::getpid()))?;

        let log = directory.join("node.log");
        let node = Command::new(std::env::current_exe()?)
            .args(["node", "--parent", &std::process::id().to_string(), "--dir"])
            .arg(directory)
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(File::create(&log)?)
            .process_group(0)
            .spawn()
            .context("cannot start a replica")?;
        let group = node.id().and_then(|id| Pid::from_raw(id as i32)).context("it has no pid")?;
        self.running.push(Replica { index: self.started, node, group, log });
        self.started += 1;
        Ok(())
    }

    pub fn running(&self) -> usize {
        self.running.len()
    }

    /// Waits for a replica to end by itself. It is safe to cancel.
    pub async fn next_to_end(&mut self) -> Ended {
        if self.running.is_empty() {
            return std::future::pending().await;
        }
        let waits = self.running.iter_mut().map(|replica| Box::pin(replica.node.wait()));
        let (status, position, _) = select_all(waits).await;
        let replica = self.running.remove(position);
        replica.kill();
        replica.reap_keeps();
        let how = status.map_or_else(|error| error.to_string(), |status| status.to_string());
        Ended { index: replica.index, how, log: replica.log }
    }

    /// Returns once every node and keep is gone.
    pub async fn stop(self) {
        self.running.iter().for_each(Replica::kill);
        for mut replica in self.running {
            let _ = replica.node.wait().await;
            replica.reap_keeps();
        }
    }
}

impl Replica {
    /// SIGKILL also ends a stopped process, and loses nothing: a host syncs before it replies (R19).
    fn kill(&self) {
        // It fails only if the group is already gone.
        let _ = process::kill_process_group(self.group, Signal::KILL);
    }

    fn reap_keeps(&self) {
        let wait = || process::waitpgid(self.group, WaitOptions::empty());
        while rustix::io::retry_on_intr(wait).is_ok() {}
    }
}

impl Ended {
    /// The end of its log, which a failed start is about to remove.
    pub fn last_words(&self) -> String {
        let log = fs::read_to_string(&self.log).unwrap_or_default();
        let lines: Vec<_> = log.lines().collect();
        let tail = &lines[lines.len().saturating_sub(10)..];
        tail.iter().fold(self.how.clone(), |text, line| text + "\n  " + line)
    }
}
