//! The tokio shell around a [`Host`]: keep processes, channels, the log's thread and the clock.

mod census;
mod disk;
mod driver;
mod keep;
mod listener;
mod metrics;
mod network;
mod pace;
mod probes;

use crate::Host;
use crate::event::Setup;
use crate::log::{Directory, Log, SEGMENT_BYTES};
use driver::Driver;
use keep::Keep;
pub use keep::Launch;
use listener::Doorway;
use metrics::Tallies;
use network::Network;
use splitbft_channels::{Identity, TlsKey};
use splitbft_wire::Digest;
use splitbft_wire::roster::{Compartment, Roster};
use std::convert::Infallible;
use std::fs::{File, TryLockError};
use std::io;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use tokio::net::TcpListener;
use tokio::sync::mpsc;
use tokio::task::JoinSet;

/// Inputs that wait for the driver. Beyond this, their senders wait.
const INBOX: usize = 256;
/// Keeps are started at most this often.
const RESTART_PAUSE: Duration = Duration::from_secs(1);

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error("cannot listen on {address}: {cause}. Free that port or choose another")]
    Listen { address: SocketAddr, cause: io::Error },
    #[error("another node is running in {}. Stop it, or name another directory", .0.display())]
    Locked(PathBuf),
    #[error("the log in {} failed: {cause}", .directory.display())]
    Log { directory: PathBuf, cause: io::Error },
    #[error("the {} keep failed: {cause}", .compartment.name())]
    Keep { compartment: Compartment, cause: io::Error },
    #[error("cannot start the keeps: {0}")]
    Launch(io::Error),
    #[error("the keeps have lost their seats")]
    Unseated,
    #[error(transparent)]
    Channel(#[from] splitbft_channels::Error),
}

/// A replica's port and directory, which outlive its keeps.
pub struct Node {
    doorway: Doorway,
    _listening: JoinSet<()>,
    address: SocketAddr,
    log_path: PathBuf,
    cluster_id: Option<Digest>,
    tallies: Tallies,
    _lock: File,
}

impl Node {
    /// With `cluster_id`, the node joins no other cluster.
    pub async fn bind(
        directory: &Path,
        listen: SocketAddr,
        cluster_id: Option<Digest>,
    ) -> Result<Self, Error> {
        let failed = |cause| Error::Log { directory: directory.to_owned(), cause };
        let lock = File::open(directory).map_err(failed)?;
        lock.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => Error::Locked(directory.to_owned()),
            TryLockError::Error(cause) => failed(cause),
        })?;
        let cannot_listen = |cause| Error::Listen { address: listen, cause };
        let listener = TcpListener::bind(listen).await.map_err(cannot_listen)?;
        let address = listener.local_addr().map_err(cannot_listen)?;
        let log_path = directory.join("log");
        let (doorway, tallies) = (Doorway::new(None), Tallies::new());
        let mut listening = JoinSet::new();
        listening.spawn(listener::listen(listener, doorway.clone(), tallies.clone()));
        Ok(Self {
            doorway,
            _listening: listening,
            address,
            log_path,
            cluster_id,
            tallies,
            _lock: lock,
        })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Runs Preparation, Confirmation and Execution from `commands`. When one dies, the log fails
    /// or they lose their seats, it starts three fresh ones, which wait for the owners (R16).
    ///
    /// It fails only if the first start does, for a cause that waiting would not mend.
    pub async fn serve(
        self,
        commands: impl Fn() -> io::Result<[Launch; 3]>,
    ) -> Result<Infallible, Error> {
        let mut first = true;
        loop {
            let started = Instant::now();
            let ended = match tokio::try_join!(start_keeps(&commands), self.open_log()) {
                Ok(((keeps, identity), log)) => self.run(keeps, identity, log).await,
                Err(Error::Log { cause, directory }) if disk::is_full(&cause) => {
                    self.tallies.disk_full.set(1);
                    Error::Log { cause, directory }
                }
                Err(error) if first => return Err(error),
                Err(error) => error,
            };
            first = false;
            tracing::error!("{ended}. Starting fresh keeps, which the owners must admit");
            tokio::time::sleep(RESTART_PAUSE.saturating_sub(started.elapsed())).await;
        }
    }

    async fn open_log(&self) -> Result<Log<Directory>, Error> {
        let path = self.log_path.clone();
        if !path.exists() {
            tracing::warn!(
                "the log directory {} is missing, so this replica starts blank",
                path.display()
            );
        }
        // On this thread, so that no open of a failed start is still at work in the next.
        Directory::open(path.clone())
            .and_then(|files| Log::open(files, SEGMENT_BYTES))
            .map_err(|cause| Error::Log { directory: path, cause })
    }

    async fn run(&self, keeps: [Keep; 3], identity: Identity, log: Log<Directory>) -> Error {
        let setup = Setup {
            keeps: keeps.each_ref().map(|keep| keep.evidence.hello),
            pid: std::process::id(),
            cluster_id: self.cluster_id,
            rules: Roster::rules,
        };
        let host = Host::new(setup, log.chain().cloned(), log.holdings());
        let (inbox, inputs) = mpsc::channel(INBOX);
        let network =
            match Network::new(self.doorway.clone(), identity, inbox.clone(), self.tallies.clone())
            {
                Ok(network) => network,
                Err(error) => return error.into(),
            };
        self.tallies.keep_starts.inc();
        tracing::info!(address = %self.address, "listening, and waiting for admission");
        let mut tasks = JoinSet::new();
        let keeps = keeps.map(|keep| keep.spawn(&mut tasks, inbox.clone()));
        let (log, log_thread) =
            disk::spawn(log, self.log_path.clone(), inbox, self.tallies.clone());
        let ended = Driver::new(host, keeps, log, network, self.tallies.clone()).run(inputs).await;
        // This kills the keeps. The log must be closed before it is opened again.
        tasks.shutdown().await;
        let _ = log_thread.await;
        ended
    }
}

async fn start_keeps(
    commands: &impl Fn() -> io::Result<[Launch; 3]>,
) -> Result<([Keep; 3], Identity), Error> {
    let key = TlsKey::generate();
    let [preparation, confirmation, execution] = commands().map_err(Error::Launch)?;
    let keeps: [Keep; 3] = tokio::try_join!(
        Keep::start(Compartment::Preparation, preparation, &key),
        Keep::start(Compartment::Confirmation, confirmation, &key),
        Keep::start(Compartment::Execution, execution, &key),
    )?
    .into();
    let identity =
        Identity::new(key, keeps.each_ref().map(|keep| (keep.evidence.clone(), keep.binding)))?;
    Ok((keeps, identity))
}
