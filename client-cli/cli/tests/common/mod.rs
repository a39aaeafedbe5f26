//! Runs the real binary: a `dev` cluster on free ports in a temporary directory, and its clients.

#![allow(dead_code, reason = "each test binary uses its own part of this")]

pub use rustix::process::Signal;

use rustix::process::{Pid, kill_process};
use serde_json::Value;
use splitbft_client::{Client, Config};
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};
use tempfile::TempDir;

/// Long enough for a loaded machine. No test measures speed by it.
pub const PATIENCE: Duration = Duration::from_secs(60);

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

pub struct Cluster {
    dev: Child,
    scratch: TempDir,
    _turn: Option<MutexGuard<'static, ()>>,
}

impl Cluster {
    /// Returns once `dev` has printed `ready`.
    pub fn start(replicas: usize) -> Self {
        Self::launch(replicas, Some(take_turn()))
    }

    /// A second cluster, within this one's turn.
    pub fn start_another(&self, replicas: usize) -> Self {
        Self::launch(replicas, None)
    }

    fn launch(replicas: usize, turn: Option<MutexGuard<'static, ()>>) -> Self {
        let scratch = tempfile::tempdir().unwrap();
        let dev = splitbft(&["dev", "--port", "0", "--replicas", &replicas.to_string(), "--dir"])
            .arg(scratch.path().join("the cluster"))
            .stdout(File::create(scratch.path().join("dev.stdout")).unwrap())
            .stderr(File::create(scratch.path().join("dev.stderr")).unwrap())
            .spawn()
            .unwrap();
        let mut cluster = Self { dev, scratch, _turn: turn };
        eventually("dev is ready", || {
            assert!(cluster.dev.try_wait().unwrap().is_none(), "dev ended");
            cluster.dev_stdout().starts_with("ready").then_some(())
        });
        cluster
    }

    /// The `dev` directory. Its name has a space, to catch careless quoting.
    pub fn directory(&self) -> PathBuf {
        self.scratch().join("the cluster")
    }

    /// A place for a test's own files.
    pub fn scratch(&self) -> &Path {
        self.scratch.path()
    }

    /// A client command for this cluster, not yet started.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = splitbft(arguments);
        command.env("SPLITBFT_CLUSTER", self.directory());
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Output {
        run(&mut self.command(arguments))
    }

    pub fn run_with_input(&self, arguments: &[&str], input: &[u8]) -> Output {
        let mut command = self.command(arguments);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().unwrap();
        let mut stdin = child.stdin.take().unwrap();
        std::thread::scope(|scope| {
            // A command may refuse its input before it has read it all.
            scope.spawn(move || stdin.write_all(input).ok());
            child.wait_with_output().unwrap().into()
        })
    }

    pub fn config(&self) -> Config {
        Config { timeout: PATIENCE, ..Config::load(self.directory()).unwrap() }
    }

    pub async fn client(&self) -> Client {
        Client::connect(&self.config()).await.unwrap()
    }

    /// The `replicas` of `status --json`, whatever its exit code.
    pub fn replicas(&self) -> Vec<Value> {
        self.run(&["status", "--json"]).json()["replicas"].as_array().unwrap().clone()
    }

    /// Each node's process id. All must be up.
    pub fn pids(&self) -> Vec<u32> {
        eventually("all replicas are up", || {
            self.replicas().iter().map(|replica| Some(replica["pid"].as_u64()? as u32)).collect()
        })
    }

    pub fn primary(&self) -> usize {
        eventually("there is a primary", || {
            self.replicas().iter().position(|replica| replica["primary"] == true)
        })
    }

    pub fn log(&self, replica: usize) -> String {
        read(&self.directory().join(format!("replica-{replica}/node.log")))
    }

    pub fn dev_stdout(&self) -> String {
        read(&self.scratch().join("dev.stdout"))
    }

    pub fn dev_stderr(&self) -> String {
        read(&self.scratch().join("dev.stderr"))
    }

    /// Signals `dev`, and waits for its end.
    pub fn stop(&mut self, how: Signal) -> ExitStatus {
        signal(self.dev.id(), how);
        eventually("dev has ended", || self.dev.try_wait().unwrap())
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        if let Ok(None) = self.dev.try_wait() {
            signal(self.dev.id(), Signal::TERM);
            let _ = self.dev.wait();
        }
        if std::thread::panicking() {
            eprintln!("--- dev\n{}", self.dev_stderr());
            for log in (0..).map(|replica| self.log(replica)).take_while(|log| !log.is_empty()) {
                let lines: Vec<_> = log.lines().collect();
                eprintln!(
                    "--- next replica\n{}",
                    lines[lines.len().saturating_sub(30)..].join("\n")
                );
            }
        }
    }
}

fn read(path: &Path) -> String {
    fs::read_to_string(path).unwrap_or_default()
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
