//! A `dev` cluster on free ports in a temporary directory.

use super::processes::{family, is_dead, kill_all};
use super::{
    Node, Output, PATIENCE, Signal, eventually, read, run, show_tail, signal, splitbft, take_turn,
};
use serde_json::Value;
use splitbft_client::{Client, Config};
use splitbft_wire::limits::MAX_REPLICAS;
use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::MutexGuard;
use tempfile::TempDir;

/// Set this to keep the directory of a failed test.
const KEEP_FAILED: &str = "SPLITBFT_KEEP_FAILED";

pub struct Cluster {
    dev: Child,
    scratch: TempDir,
    _turn: Option<MutexGuard<'static, ()>>,
}

impl Cluster {
    /// Returns once `dev` has printed `ready`.
    pub fn start(replicas: usize) -> Self {
        Self::start_with(&["--replicas", &replicas.to_string()])
    }

    /// Likewise, with further arguments for `dev`.
    pub fn start_with(arguments: &[&str]) -> Self {
        let mut cluster = Self::spawn(arguments);
        cluster.wait_until_ready();
        cluster
    }

    /// Returns at once, while `dev` is still starting.
    pub fn spawn(arguments: &[&str]) -> Self {
        Self::launch(arguments, Some(take_turn()))
    }

    /// A second cluster, within this one's turn.
    pub fn start_another(&self, replicas: usize) -> Self {
        let mut other = Self::launch(&["--replicas", &replicas.to_string()], None);
        other.wait_until_ready();
        other
    }

    /// Likewise, on a directory that `prepare` makes.
    pub fn start_beside(&self, prepare: impl FnOnce(&Path)) -> Self {
        let scratch = tempfile::tempdir().unwrap();
        prepare(&directory_in(scratch.path()));
        let mut other = Self { dev: spawn_dev(scratch.path(), &[]), scratch, _turn: None };
        other.wait_until_ready();
        other
    }

    fn launch(arguments: &[&str], turn: Option<MutexGuard<'static, ()>>) -> Self {
        let scratch = tempfile::tempdir().unwrap();
        Self { dev: spawn_dev(scratch.path(), arguments), scratch, _turn: turn }
    }

    /// Signals `dev`, and waits for its end.
    pub fn stop(&mut self, how: Signal) -> ExitStatus {
        signal(self.dev.id(), how);
        eventually("dev has ended", || self.dev.try_wait().unwrap())
    }

    /// Sends SIGKILL to `dev` and to all its nodes and keeps. Some may still be dying on return.
    pub fn crash(&mut self) {
        kill_all(&family(self.dev.id()));
        self.dev.wait().unwrap();
    }

    /// Runs `dev` again on the same directory, and returns once it has printed `ready`.
    pub fn resume(&mut self) {
        self.respawn(&[]);
        self.wait_until_ready();
    }

    /// Runs `dev` again, and returns at once. Its stdout and stderr start afresh.
    pub fn respawn(&mut self, arguments: &[&str]) {
        assert!(self.dev.try_wait().unwrap().is_some(), "dev still runs");
        self.dev = spawn_dev(self.scratch(), arguments);
    }

    #[track_caller]
    pub fn wait_until_ready(&mut self) {
        eventually("dev is ready", || {
            assert!(self.dev.try_wait().unwrap().is_none(), "dev ended");
            let stdout = self.dev_stdout();
            (stdout.starts_with("ready") && stdout.ends_with('\n')).then_some(())
        });
    }

    /// Waits until every replica of the roster holds its seats and its state.
    #[track_caller]
    pub fn wait_until_all_serve(&self) {
        eventually("all replicas serve", || {
            let replicas = self.replicas();
            let serves = |replica: &Value| {
                replica["up"] == true
                    && replica["ready"] == true
                    && replica["epoch"] == replicas[0]["epoch"]
            };
            (!replicas.is_empty() && replicas.iter().all(serves)).then_some(())
        });
    }

    /// Writes until every replica has signed one checkpoint that covers all so far, alike.
    #[track_caller]
    pub fn wait_until_digests_agree(&self) {
        let height = |replica: &Value, field| replica[field].as_u64().unwrap_or(0);
        let top = self.replicas().iter().map(|it| height(it, "executed")).max().unwrap();
        eventually("all replicas have one checkpoint", || {
            let replicas = self.replicas();
            let first = height(&replicas[0], "checkpoint");
            if replicas.iter().all(|it| height(it, "checkpoint") < top) {
                self.ok("put filler x --timeout=120");
            }
            let is_level =
                first >= top && replicas.iter().all(|it| height(it, "checkpoint") == first);
            let alike = replicas.iter().all(|it| it["state_digest"] == replicas[0]["state_digest"]);
            is_level.then(|| assert!(alike, "{replicas:?}"))
        });
    }

    /// Sends SIGKILL to one replica's node, and waits until it and its keeps are dead.
    pub fn kill_replica(&self, id: usize) {
        let all = family(self.pid(id));
        kill_all(&all);
        eventually("the replica is dead", || all.iter().all(|pid| is_dead(*pid)).then_some(()));
    }

    /// Runs `node --dir D/replica-ID`, as a user restarts a replica. `dev` then admits it.
    pub fn start_node(&self, id: usize) -> Node {
        Node::start(&self.replica_directory(id), &[])
    }

    /// The `dev` directory. Its name has a space, to catch careless quoting.
    pub fn directory(&self) -> PathBuf {
        directory_in(self.scratch())
    }

    pub fn replica_directory(&self, id: usize) -> PathBuf {
        self.directory().join(format!("replica-{id}"))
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

    /// Runs `line`, split at spaces.
    pub fn line(&self, line: &str) -> Output {
        self.run(&line.split(' ').collect::<Vec<_>>())
    }

    /// The stdout of a line that must succeed.
    #[track_caller]
    pub fn ok(&self, line: &str) -> String {
        self.line(line).exits(0).text()
    }

    #[track_caller]
    pub fn ok_json(&self, line: &str) -> Value {
        self.line(&format!("{line} --json")).exits(0).json()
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

    /// The `replicas` of `status --json`, whatever its exit code. None if it printed nothing.
    pub fn replicas(&self) -> Vec<Value> {
        let status: Value =
            serde_json::from_slice(&self.run(&["status", "--json"]).stdout).unwrap_or_default();
        status["replicas"].as_array().cloned().unwrap_or_default()
    }

    /// One replica's entry in `status --json`, or null.
    pub fn replica(&self, id: usize) -> Value {
        self.replicas().into_iter().find(|replica| replica["id"] == id).unwrap_or_default()
    }

    /// A node's process id, once it is up.
    pub fn pid(&self, id: usize) -> u32 {
        eventually("the replica is up", || self.replica(id)["pid"].as_u64()) as u32
    }

    /// Each node's process id. All must be up.
    pub fn pids(&self) -> Vec<u32> {
        eventually("all replicas are up", || {
            let pid = |replica: &Value| Some(replica["pid"].as_u64()? as u32);
            let pids: Vec<_> = self.replicas().iter().map(pid).collect::<Option<_>>()?;
            (!pids.is_empty()).then_some(pids)
        })
    }

    pub fn dev_pid(&self) -> u32 {
        self.dev.id()
    }

    pub fn primary(&self) -> usize {
        eventually("there is a primary", || {
            self.replicas().iter().position(|replica| replica["primary"] == true)
        })
    }

    /// The log of a node that `dev` started.
    pub fn log(&self, id: usize) -> String {
        read(&self.replica_directory(id).join("node.log"))
    }

    pub fn dev_stdout(&self) -> String {
        read(&self.scratch().join("dev.stdout"))
    }

    pub fn dev_stderr(&self) -> String {
        read(&self.scratch().join("dev.stderr"))
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        if let Ok(None) = self.dev.try_wait() {
            signal(self.dev.id(), Signal::TERM);
            let _ = self.dev.wait();
        }
        if !std::thread::panicking() {
            return;
        }
        show_tail("dev", &self.dev_stderr());
        for id in (0..MAX_REPLICAS).filter(|id| self.replica_directory(*id).exists()) {
            show_tail(&format!("replica {id}"), &self.log(id));
        }
        if std::env::var_os(KEEP_FAILED).is_some() {
            self.scratch.disable_cleanup(true);
            eprintln!("--- kept {}", self.scratch().display());
        }
    }
}

fn directory_in(scratch: &Path) -> PathBuf {
    scratch.join("the cluster")
}

fn spawn_dev(scratch: &Path, arguments: &[&str]) -> Child {
    let is_new = !directory_in(scratch).join("client").exists();
    let unless_given = |flag: &str, value: &str| {
        let is_given = arguments.iter().any(|argument| argument.starts_with(flag));
        (is_new && !is_given).then(|| format!("{flag}={value}"))
    };
    splitbft(&["dev", "--port", "0", "--dir"])
        .arg(directory_in(scratch))
        .args(unless_given("--mix", super::mix().name()))
        .args(unless_given("--backend", super::backend().name()))
        .args(arguments)
        .stdout(File::create(scratch.join("dev.stdout")).unwrap())
        .stderr(File::create(scratch.join("dev.stderr")).unwrap())
        .spawn()
        .unwrap()
}
