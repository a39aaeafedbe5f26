//! The listener, and what all connections share.

use crate::access::{Access, Users};
use crate::limits::MAX_CONNECTIONS;
use crate::monitor::Monitor;
use crate::shares::Shares;
use crate::tls::Tls;
use crate::watch::Hub;
use crate::{Url, connection, etcd, rest};
use futures_util::future::BoxFuture;
use splitbft_client::{Client, Config, Error};
use std::io;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio::task::JoinSet;

/// Out of file descriptors, `accept` would fail again at once.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

/// Makes the body of `/v1/status`.
pub type StatusSource =
    Box<dyn Fn() -> BoxFuture<'static, Result<serde_json::Value, Error>> + Send + Sync>;

pub struct Settings {
    pub tls: Option<Tls>,
    pub users: Option<Users>,
    /// The URLs of this gateway and then of any others, for etcd's member list.
    pub advertise: Vec<Url>,
    /// The domain under which applications have sites. A gateway without credentials has `localhost`.
    pub sites: Option<String>,
}

impl Settings {
    pub fn needs_credentials(&self) -> bool {
        self.users.is_some() || self.tls.as_ref().is_some_and(Tls::checks_clients)
    }

    /// Refuses to put plaintext, or the gateway's own grants, on a network.
    pub fn check(&self, listen: SocketAddr) -> Result<(), String> {
        let lacks = match (self.tls.is_some(), self.needs_credentials()) {
            _ if listen.ip().to_canonical().is_loopback() => return Ok(()),
            (true, true) if listen.ip().is_unspecified() && self.advertise.is_empty() => {
                "--advertise with the URL that clients use"
            }
            (true, true) => return Ok(()),
            (true, false) => "authentication: --users or --client-ca",
            (false, true) => "TLS: --tls-cert and --tls-key",
            (false, false) => {
                "TLS (--tls-cert, --tls-key) and authentication (--users or --client-ca)"
            }
        };
        Err(format!("{listen} is not on loopback, so the gateway needs {lacks}"))
    }
}

pub(crate) struct Shared {
    pub client: Client,
    pub tls: Option<Tls>,
    pub access: Access,
    pub hub: Arc<Hub>,
    pub members: etcd::Members,
    pub status: rest::Status,
    pub ledger: rest::Reader,
    /// Apart from `ledger`, so that those who browse it delay no receipt.
    pub receipts: rest::Reader,
    pub monitor: Monitor,
    pub sites: Option<String>,
    pub shares: Shares,
    /// Each change closes the connections that are open.
    pub hang_up: watch::Sender<()>,
}

pub struct Gateway {
    listener: TcpListener,
    shared: Arc<Shared>,
}

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error("{0}")]
    Unsafe(String),
    #[error("cannot listen")]
    Listen(#[from] io::Error),
}

impl Gateway {
    /// `client` is connected by `config`.
    pub fn new(
        listener: std::net::TcpListener,
        settings: Settings,
        (client, config): (Client, &Config),
        status: StatusSource,
    ) -> Result<Self, StartError> {
        let address = listener.local_addr()?;
        settings.check(address).map_err(StartError::Unsafe)?;
        listener.set_nonblocking(true)?;
        let needs_credentials = settings.needs_credentials();
        let Settings { tls, users, mut advertise, sites } = settings;
        if advertise.is_empty() {
            advertise.push(Url::of(address, tls.is_some()));
        }
        let shared = Shared {
            access: Access::new(needs_credentials, users, &config.principal_seed),
            hub: Hub::new(),
            members: etcd::Members::new(&config.cluster_id, &advertise),
            status: rest::Status::new(status),
            ledger: rest::Reader::new(config),
            receipts: rest::Reader::new(config),
            monitor: Monitor::new(client.clone()),
            sites: sites.or_else(|| (!needs_credentials).then(|| "localhost".into())),
            shares: Shares::new(),
            hang_up: watch::Sender::new(()),
            client,
            tls,
        };
        let listener = TcpListener::from_std(listener)?;
        Ok(Self { listener, shared: shared.into() })
    }

    pub fn address(&self) -> io::Result<SocketAddr> {
        self.listener.local_addr()
    }

    pub fn url(&self) -> &Url {
        self.shared.members.own_url()
    }

    /// Streams outlive the credentials that opened them, so taking any away closes every connection.
    pub fn set_users(&self, users: Users) {
        if self.shared.access.replace(users) {
            self.shared.hang_up.send_replace(());
        }
    }

    /// Serves until `stop`, and then gives the requests under way a moment to finish.
    pub async fn serve(&self, stop: impl Future<Output = ()>) {
        let (shared, monitor) = (self.shared.clone(), &self.shared.monitor);
        let mut chores = JoinSet::new();
        chores.spawn(shared.hub.clone().poll(shared.client.clone()));
        chores.spawn(async move { shared.monitor.quorum.probe().await });
        let mut stop = pin!(stop);
        let mut connections = JoinSet::new();
        loop {
            tokio::select! {
                biased;
                () = &mut stop => break,
                Some(_) = connections.join_next() => {}
                accepted = self.listener.accept() => match accepted {
                    Ok((socket, peer)) if connections.len() < MAX_CONNECTIONS => {
                        connections.spawn(connection::serve(self.shared.clone(), socket, peer.ip()));
                    }
                    Ok(_) => monitor.at_limit("connections"),
                    Err(_) => {
                        monitor.at_limit("open files");
                        tokio::time::sleep(ACCEPT_PAUSE).await;
                    }
                },
            }
            monitor.metrics.connections.set(connections.len() as u64);
        }
        self.shared.hang_up.send_replace(());
        while connections.join_next().await.is_some() {}
    }
}
