//! The tokio shell around a [`Replica`]: keep processes, channels, the log's thread and the clock.

mod disk;
mod driver;
mod keep;
mod network;

use crate::log::{Directory, Log, SEGMENT_BYTES};
use crate::replica::Replica;
use driver::Driver;
use keep::Keep;
use splitbft_channels::{Acceptor, Identity, TlsKey, Trust};
use splitbft_evidence::Evidence;
use splitbft_wire::frame::{Input, Output, Wrap};
use splitbft_wire::roster::Compartment;
use std::convert::Infallible;
use std::io;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use tokio::net::TcpListener;
use tokio::process::Command;
use tokio::sync::mpsc;
use tokio::task::JoinSet;

/// Inputs that wait for the driver. Beyond this, their senders wait.
const INBOX: usize = 256;

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error("cannot listen on {address}: {cause}. Free that port or choose another")]
    Listen { address: SocketAddr, cause: io::Error },
    #[error("{} holds an earlier run's log, and a restarted keep has no seat. Use a new directory", .0.display())]
    Used(PathBuf),
    #[error("the log in {} failed: {cause}", .directory.display())]
    Log { directory: PathBuf, cause: io::Error },
    #[error("the {} keep failed: {cause}", .compartment.name())]
    Keep { compartment: Compartment, cause: io::Error },
    #[error("the roster does not seat this replica's keeps")]
    NotSeated,
    #[error("the roster has {seats} seats, but there are {addresses} peer addresses")]
    Peers { seats: usize, addresses: usize },
    #[error(transparent)]
    Channel(#[from] splitbft_channels::Error),
}

/// A replica whose keeps are running and have made their keys, but hold no seats yet.
pub struct Node {
    listener: TcpListener,
    address: SocketAddr,
    keeps: [Keep; 3],
    identity: Identity,
    log_path: PathBuf,
    log_files: Directory,
}

impl Node {
    /// Starts Preparation, Confirmation and Execution from `commands`, in that order.
    pub async fn boot(
        directory: &Path,
        listen: SocketAddr,
        commands: [Command; 3],
    ) -> Result<Self, Error> {
        let log_path = directory.join("log");
        if log_path.exists() {
            return Err(Error::Used(log_path));
        }
        let cannot_listen = |cause| Error::Listen { address: listen, cause };
        let listener = TcpListener::bind(listen).await.map_err(cannot_listen)?;
        let address = listener.local_addr().map_err(cannot_listen)?;

        let key = TlsKey::generate();
        let [preparation, confirmation, execution] = commands;
        let keeps: [Keep; 3] = tokio::try_join!(
            Keep::start(Compartment::Preparation, preparation, &key),
            Keep::start(Compartment::Confirmation, confirmation, &key),
            Keep::start(Compartment::Execution, execution, &key),
        )?
        .into();
        let identity =
            Identity::new(key, keeps.each_ref().map(|keep| (keep.evidence, keep.binding)))?;
        let log_files = Directory::create(log_path.clone())
            .map_err(|cause| Error::Log { directory: log_path.clone(), cause })?;
        Ok(Self { listener, address, keeps, identity, log_path, log_files })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    pub fn evidence(&self) -> [Evidence; 3] {
        self.keeps.each_ref().map(|keep| keep.evidence)
    }

    /// Seats the keeps, and serves until one of them or the disk fails. `peers` goes by seat.
    pub async fn serve(
        self,
        trust: Trust,
        wrap: Wrap,
        peers: Vec<String>,
    ) -> Result<Infallible, Error> {
        let Self { listener, mut keeps, identity, log_path, log_files, .. } = self;
        let roster = trust.roster().clone();
        if peers.len() != roster.members.len() {
            return Err(Error::Peers { seats: roster.members.len(), addresses: peers.len() });
        }
        let seat = roster
            .seat_of(Compartment::Execution, &keeps[2].evidence.hello.key)
            .ok_or(Error::NotSeated)?;
        let inputs = [
            Input::Roster(roster.clone()),
            Input::Roster(roster.clone()),
            Input::Provision { roster: roster.clone(), wrap },
        ];
        for (keep, input) in keeps.iter_mut().zip(inputs) {
            keep.call(&input, |output| (*output == Output::Accepted).then_some(())).await?;
        }
        let replica = Replica::new(roster.rules(), seat, std::process::id());
        let log = Log::create(log_files, SEGMENT_BYTES, roster, trust.policy_document().to_vec())
            .map_err(|cause| Error::Log { directory: log_path.clone(), cause })?;

        // Dropping the tasks closes the channels and kills the keeps.
        let mut tasks = JoinSet::new();
        let (inbox, inputs) = mpsc::channel(INBOX);
        let keeps = keeps.map(|keep| keep.spawn(&mut tasks, inbox.clone()));
        let log = disk::spawn(log, log_path, inbox.clone());
        tasks.spawn(network::listen(listener, Acceptor::new(&identity, &trust)?, inbox.clone()));
        // One channel for each pair: the lower seat dials.
        for address in peers.into_iter().skip(usize::from(seat) + 1) {
            tasks.spawn(network::dial(address, identity.clone(), trust.clone(), inbox.clone()));
        }
        tracing::info!("serving as replica {seat}");
        Err(Driver::new(replica, keeps, log).run(inputs).await)
    }
}
