//! A `splitbft node` that a test starts by hand.

use super::{Process, Signal, eventually, read, show_tail, signal, splitbft};
use std::net::TcpListener;
use std::path::Path;
use std::process::ExitStatus;
use tempfile::NamedTempFile;

/// It is killed on drop, and shows its log if the test is failing.
pub struct Node {
    process: Process,
    log: NamedTempFile,
    address: String,
}

impl Node {
    /// Runs `node --dir DIRECTORY ARGUMENTS`, and returns once it answers owners.
    pub fn start(directory: &Path, arguments: &[&str]) -> Self {
        Self::start_in(&[], directory, arguments)
    }

    /// Likewise, with these variables set.
    pub fn start_in(environment: &[(&str, String)], directory: &Path, arguments: &[&str]) -> Self {
        let (log, stdout) = (NamedTempFile::new().unwrap(), NamedTempFile::new().unwrap());
        let mut command = splitbft(&["node", "--json", "--dir"]);
        command.arg(directory).args(arguments).envs(environment.iter().cloned());
        command.stdout(stdout.reopen().unwrap()).stderr(log.reopen().unwrap());
        let process = Process(command.spawn().unwrap());
        let mut node = Self { process, log, address: String::new() };
        node.address = eventually("the node answers", || {
            assert!(node.is_running(), "the node ended");
            node.log().find("waiting for admission")?;
            let line: serde_json::Value = serde_json::from_str(&read(stdout.path())).ok()?;
            Some(line["address"].as_str()?.to_owned())
        });
        node
    }

    /// A node on a free port. Its directory is made if it is missing.
    pub fn on_free_port(directory: &Path) -> Self {
        Self::start(directory, &["--listen", "127.0.0.1:0"])
    }

    pub fn address(&self) -> &str {
        &self.address
    }

    pub fn pid(&self) -> u32 {
        self.process.0.id()
    }

    pub fn is_running(&mut self) -> bool {
        self.process.0.try_wait().unwrap().is_none()
    }

    /// Its stderr so far.
    pub fn log(&self) -> String {
        read(self.log.path())
    }

    #[track_caller]
    pub fn wait_for_log(&self, text: &str) {
        eventually(&format!("the node logs {text:?}"), || self.log().contains(text).then_some(()));
    }

    /// Signals it, and waits for its end.
    pub fn stop(&mut self, how: Signal) -> ExitStatus {
        signal(self.pid(), how);
        eventually("the node has ended", || self.process.0.try_wait().unwrap())
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        if std::thread::panicking() {
            show_tail(&format!("node on {}", self.address), &self.log());
        }
    }
}

/// Distinct loopback addresses that were free a moment ago.
pub fn free_addresses(count: usize) -> Vec<String> {
    let listeners: Vec<_> = (0..count).map(|_| TcpListener::bind("127.0.0.1:0").unwrap()).collect();
    listeners.iter().map(|listener| listener.local_addr().unwrap().to_string()).collect()
}
