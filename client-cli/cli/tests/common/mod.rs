//! Runs the real binary: a `dev` cluster on free ports in a temporary directory, and its clients.

#![allow(dead_code, unused_imports, reason = "each test binary uses its own part of this")]

mod cluster;
mod load;
mod node;
pub mod processes;

pub use cluster::Cluster;
pub use load::{Load, Work, Written};
pub use node::{Node, free_addresses};
pub use rustix::process::Signal;

use rustix::process::{Pid, kill_process};
use serde_json::Value;
use splitbft_evidence::{Backend, Mix};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

/// Long enough for a loaded machine. No test measures speed by it.
pub const PATIENCE: Duration = Duration::from_secs(120);

/// The mix of every cluster whose test names none.
pub fn mix() -> Mix {
    std::env::var("SPLITBFT_TEST_MIX").map_or(Mix::Diverse, |mix| mix.parse().unwrap())
}

/// The backend of every cluster whose test names none.
pub fn backend() -> Backend {
    std::env::var("SPLITBFT_TEST_BACKEND").map_or(Backend::Wasmtime, |name| name.parse().unwrap())
}

/// The Execution that a replica of such a cluster runs.
pub fn execution(replica: u16) -> &'static [u8] {
    splitbft_modules::compartments(mix().language(replica))[2]
}

/// Clusters take turns, or they would starve each other into view changes.
pub fn take_turn() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    TURN.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Polls until `check` gives a value.
#[track_caller]
pub fn eventually<T>(what: &str, mut check: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + PATIENCE;
    loop {
        if let Some(value) = check() {
            return value;
        }
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(25));
    }
}

/// The binary, with no cluster named.
pub fn splitbft(arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_splitbft"));
    command.args(arguments).env_remove("SPLITBFT_CLUSTER").stdin(Stdio::null());
    command
}

pub fn signal(pid: u32, signal: Signal) {
    kill_process(Pid::from_raw(pid as i32).unwrap(), signal).unwrap();
}

/// What a finished command left.
#[derive(Debug)]
pub struct Output {
    pub code: Option<i32>,
    pub stdout: Vec<u8>,
    pub stderr: String,
}

pub fn run(command: &mut Command) -> Output {
    command.output().unwrap().into()
}

impl From<std::process::Output> for Output {
    fn from(output: std::process::Output) -> Self {
        let stderr = String::from_utf8_lossy(&output.stderr).into_owned();
        Self { code: output.status.code(), stdout: output.stdout, stderr }
    }
}

impl Output {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "stdout: {:.2000}\nstderr: {}", self.text(), self.stderr);
        self
    }

    /// Asserts that stderr holds `text`.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.stderr.contains(text), "no {text:?} in: {}", self.stderr);
        self
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.stdout).into_owned()
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }
}

/// A child that is killed on drop.
pub struct Process(pub Child);

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// A file's text, or none if it is missing.
pub fn read(path: &Path) -> String {
    String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned()
}

/// Every file under `directory`, with its content, in order of name.
pub fn files(directory: &Path) -> Vec<(PathBuf, Vec<u8>)> {
    let mut found = Vec::new();
    for path in fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            found.extend(files(&path));
        } else {
            found.push((path.clone(), fs::read(path).unwrap()));
        }
    }
    found.sort();
    found
}

/// Copies a directory with all that it holds. `to` must not exist.
pub fn copy_directory(from: &Path, to: &Path) {
    assert!(!to.exists(), "{} exists", to.display());
    run(Command::new("cp").arg("-a").args([from, to])).exits(0);
}

/// Shows the end of a log, for a test that is failing.
fn show_tail(name: &str, log: &str) {
    let lines: Vec<_> = log.lines().collect();
    eprintln!("--- {name}\n{}", lines[lines.len().saturating_sub(30)..].join("\n"));
}
