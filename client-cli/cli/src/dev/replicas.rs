//! The `node` processes that `dev` runs.

use super::directory::Directory;
use super::log;
use crate::exit::{self, Usage};
use crate::node::Listening;
use crate::{keep, logging, signals};
use anyhow::{Context, anyhow};
use futures_util::future::select_all;
use rustix::process::{self, Pid, Signal, WaitOptions};
use splitbft_evidence::{Backend, Replica};
use splitbft_owner::Layout;
use splitbft_wire::roster::Compartment;
use std::io::{self, ErrorKind};
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::path::PathBuf;
use std::pin::pin;
use std::process::Stdio;
use std::thread::{self, JoinHandle};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Child;

#[derive(Default)]
pub struct Replicas {
    running: Vec<Running>,
    logging: logging::Options,
}

struct Running {
    id: u16,
    node: Child,
    /// The node leads a process group, which its keeps are in too.
    group: Pid,
    log: PathBuf,
    logger: JoinHandle<()>,
}

/// Where the replicas of a new cluster listen: on `first` and the ports after it, or on free ones.
pub fn addresses(first: u16, replicas: u16) -> Result<Vec<SocketAddr>, Usage> {
    let port = |id| if first == 0 { Some(0) } else { first.checked_add(id) };
    let addresses = (0..replicas).map(|id| Some((Ipv4Addr::LOCALHOST, port(id)?).into()));
    addresses.collect::<Option<_>>().ok_or_else(|| {
        Usage(format!("--port {first} leaves no room for {replicas} replicas: ports end at 65535"))
    })
}

impl Replicas {
    pub fn logging_as(logging: logging::Options) -> Self {
        Self { running: Vec::new(), logging }
    }

    /// Starts the replicas of a new cluster, with ids from 0, and returns where they listen.
    pub async fn start_new(
        &mut self,
        directory: &Directory,
        addresses: &[SocketAddr],
        layout: &Layout,
        backends: &[Backend],
    ) -> anyhow::Result<Vec<Replica>> {
        let fix = "choose other ports with --port, or free ones with --port 0";
        let mut replicas = Vec::new();
        for ((id, listen), &backend) in (0..).zip(addresses).zip(backends) {
            let address = self.start(directory, id, *listen, backend, Some(layout), fix).await?;
            replicas.push(Replica { id, address: address.to_string(), backend });
        }
        Ok(replicas)
    }

    /// Returns once the node listens. `fix` tells the user what to do if its port is taken.
    /// Without a `layout`, the node reads it from the directory's `cluster.toml`.
    pub(super) async fn start(
        &mut self,
        directory: &Directory,
        id: u16,
        listen: SocketAddr,
        backend: Backend,
        layout: Option<&Layout>,
        fix: &str,
    ) -> anyhow::Result<SocketAddr> {
        keep::Launchers::here()?.find(backend)?;
        let is_held = |error: &io::Error| error.kind() == ErrorKind::AddrInUse;
        signals::outwait_the_dying(async || TcpListener::bind(listen).map(drop), is_held)
            .await
            .map_err(|cause| anyhow!("replica {id} cannot listen on {listen}: {cause}; {fix}"))?;

        let mut running =
            Running::spawn(directory.replica(id), id, listen, backend, layout, self.logging)
                .with_context(|| format!("cannot start replica {id}"))?;
        let stdout = running.node.stdout.take().context("its stdout is piped")?;
        self.running.push(running);
        match BufReader::new(stdout).lines().next_line().await? {
            Some(line) => Ok(serde_json::from_str::<Listening>(&line)?.address),
            None => Err(self.failure().await),
        }
    }

    pub(super) fn runs(&self, id: u16) -> bool {
        self.running.iter().any(|running| running.id == id)
    }

    /// Those of `replicas` that run here.
    pub(super) fn among(&self, mut replicas: Vec<Replica>) -> Vec<Replica> {
        replicas.retain(|replica| self.runs(replica.id));
        replicas
    }

    /// Each node's replica id and process id.
    pub(super) fn processes(&self) -> Vec<(u16, u32)> {
        self.running.iter().filter_map(|running| Some((running.id, running.node.id()?))).collect()
    }

    /// Runs `work`, which fails if a replica ends first.
    pub async fn needed_for<T>(
        &mut self,
        work: impl Future<Output = anyhow::Result<T>>,
    ) -> anyhow::Result<T> {
        tokio::select! {
            biased;
            failure = self.failure() => Err(failure),
            outcome = work => outcome,
        }
    }

    /// Runs `work`, and tells of each replica that ends meanwhile.
    pub(super) async fn watched_during<T>(&mut self, work: impl Future<Output = T>) -> T {
        let mut work = pin!(work);
        loop {
            tokio::select! {
                biased;
                Ended { id, how, log } = self.next_to_end() => exit::note(format_args!(
                    "replica {id} ended ({how}) and stays down. Its log is {}\n\
                     To bring it back:\n  {}",
                    log.display(),
                    exit::command_line(&["node", "--dir", &log.parent().unwrap_or(&log).to_string_lossy()]),
                )),
                outcome = &mut work => return outcome,
            }
        }
    }

    /// It quotes the log, which a failed start is about to remove.
    async fn failure(&mut self) -> anyhow::Error {
        let Ended { id, how, log } = self.next_to_end().await;
        anyhow!("replica {id} did not start: {how}{}", log::tail(&log))
    }

    /// Waits for a replica to end by itself. It is safe to cancel.
    async fn next_to_end(&mut self) -> Ended {
        if self.running.is_empty() {
            return std::future::pending().await;
        }
        let waits = self.running.iter_mut().map(|running| Box::pin(running.node.wait()));
        let (status, position, _) = select_all(waits).await;
        let running = self.running.remove(position);
        let (id, log) = (running.id, running.log.clone());
        running.kill();
        running.clear_away();
        let how = status.map_or_else(|error| error.to_string(), |status| status.to_string());
        Ended { id, how, log }
    }

    /// Returns once the nodes that `is_chosen` by id, and their keeps, are gone.
    pub(super) async fn stop_where(&mut self, is_chosen: impl Fn(u16) -> bool) {
        let is_chosen = |running: &Running| is_chosen(running.id);
        self.running.iter().filter(|running| is_chosen(running)).for_each(Running::kill);
        while let Some(position) = self.running.iter().position(is_chosen) {
            let _ = self.running[position].node.wait().await;
            self.running.remove(position).clear_away();
        }
    }

    /// Returns once every node and keep is gone.
    pub async fn stop(mut self) {
        self.stop_where(|_| true).await;
    }
}

struct Ended {
    id: u16,
    how: String,
    log: PathBuf,
}

impl Running {
    fn spawn(
        directory: PathBuf,
        id: u16,
        listen: SocketAddr,
        backend: Backend,
        layout: Option<&Layout>,
        logging: logging::Options,
    ) -> anyhow::Result<Self> {
        // The keeps of a killed node then pass to this process, which can wait for their end.
        process::set_child_subreaper(Some(process::getpid()))?;
        let (lines, stderr) = io::pipe()?;
        let modules = layout.into_iter().flat_map(|layout| {
            Compartment::ALL.map(|it| format!("--module={}={}", it.name(), layout.choice(id, it)))
        });
        let node = keep::this_program()
            .args(["node", "--json", "--parent", &std::process::id().to_string()])
            .args(["--backend", backend.name(), "--listen", &listen.to_string(), "--dir"])
            .arg(&directory)
            .args(modules)
            .args(logging.arguments())
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(stderr)
            .process_group(0)
            .spawn()?;
        let group = node.id().and_then(|id| Pid::from_raw(id as i32)).context("it has no pid")?;
        let log = directory.join(log::NAME);
        let path = log.clone();
        let logger = thread::Builder::new().spawn(move || log::copy(lines, &path))?;
        Ok(Self { id, node, group, log, logger })
    }

    /// SIGKILL also ends a stopped process, and loses nothing: a host syncs before it replies (R19).
    fn kill(&self) {
        // It fails only if the group is already gone.
        let _ = process::kill_process_group(self.group, Signal::KILL);
    }

    /// Once the node has ended: reaps its keeps, and lets the last of its log be written.
    fn clear_away(self) {
        let wait = || process::waitpgid(self.group, WaitOptions::empty());
        while rustix::io::retry_on_intr(wait).is_ok() {}
        let _ = self.logger.join();
    }
}
