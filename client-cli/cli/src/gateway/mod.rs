//! `splitbft gateway`: HTTP and etcd's protocol in front of a cluster.

mod attest;
pub mod enclave;
mod files;
mod users;

pub use files::{read_secret, read_text};

use crate::exit::{self, Usage};
use crate::{connection, logging, signals, status};
use anyhow::{Context, bail};
use serde_json::json;
use splitbft_client::{Client, Config};
use splitbft_gateway::tls::Tls;
use splitbft_gateway::{Gateway, Settings, Url};
use std::net::{SocketAddr, TcpListener};
use std::path::PathBuf;
use std::process::ExitCode;
use tokio::runtime::{Builder, Runtime};

/// More threads would only contend for the one client of the cluster.
const MAX_THREADS: usize = 4;

#[derive(clap::Args)]
#[group(skip)]
#[command(
    args_conflicts_with_subcommands = true,
    mut_args = connection::hide_request_options,
    after_help = "\
Without --users or --client-ca, whoever reaches it has the grants of the key in --cluster. With \
either, each caller acts as its own principal, and that key needs a delegate grant.

Examples:
  splitbft gateway
  curl -X PUT localhost:2379/v1/kv/greeting -d hello
  splitbft gateway --cluster gateway/ --listen 10.0.0.5:2379 --users users.toml \\
      --tls-cert cert.pem --tls-key key.pem"
)]
pub struct Options {
    #[command(subcommand)]
    command: Option<Command>,
    /// Where to listen. Anywhere but on loopback, it needs TLS and authentication
    #[arg(long, value_name = "HOST:PORT", default_value = "127.0.0.1:2379", value_parser = address)]
    listen: SocketAddr,
    /// The URL that clients use. Repeat it for the other gateways, to put them in etcd's member list
    #[arg(long, value_name = "URL")]
    advertise: Vec<Url>,
    /// Serve application NAME as a site at NAME.DOMAIN [default: localhost, if it asks for no credentials]
    #[arg(long, value_name = "DOMAIN", value_parser = domain, conflicts_with = "gramine")]
    sites: Option<String>,
    /// The gateway's certificate chain, in PEM
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// That certificate's private key, in PEM
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    #[command(flatten)]
    credentials: files::Credentials,
    /// Run in an SGX enclave under Gramine, with keys of its own; see `gateway attest`
    #[arg(long, conflicts_with = "tls_cert")]
    gramine: bool,
    #[command(flatten)]
    logging: logging::Options,
    #[command(flatten)]
    connection: connection::Options,
}

#[derive(clap::Subcommand)]
enum Command {
    #[command(flatten)]
    Users(users::Command),
    /// Verify a gateway in an enclave, give it its principal, and save its certificate
    Attest(Box<attest::Options>),
}

fn address(text: &str) -> Result<SocketAddr, String> {
    crate::node::resolve(text).map_err(|_| "give a host and a port, like 127.0.0.1:2379".into())
}

fn domain(text: &str) -> Result<String, String> {
    let domain = text.trim().trim_matches('.').to_ascii_lowercase();
    let is_name = format!("http://{domain}").parse().is_ok_and(|url: Url| url.host() == domain)
        && domain.ends_with(char::is_alphabetic);
    is_name.then_some(domain).ok_or_else(|| "give a domain alone, like apps.example.org".into())
}

pub fn run(options: Options, json: bool) -> anyhow::Result<ExitCode> {
    match options.command {
        Some(Command::Users(command)) => users::run(command, json)?,
        Some(Command::Attest(options)) => runtime()?.block_on(attest::run(*options, json))?,
        None if options.gramine => enclave::launch(&options, json)?,
        None => {
            let runtime = runtime()?;
            let result = runtime.block_on(serve(options, json));
            runtime.shutdown_background();
            result?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// Half the cores, since a gateway mostly shares its machine with its clients.
pub fn runtime() -> std::io::Result<Runtime> {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let mut builder = match cores / 2 {
        0 | 1 => Builder::new_current_thread(),
        _ => Builder::new_multi_thread(),
    };
    builder.worker_threads((cores / 2).clamp(1, MAX_THREADS)).enable_all().build()
}

async fn serve(options: Options, json: bool) -> anyhow::Result<()> {
    let stop = signals::stop_requested()?;
    options.logging.start();
    options.connection.refuse_request_options()?;
    let client_ca = options.credentials.client_ca()?;
    let tls = match (&options.tls_cert, &options.tls_key) {
        (Some(chain), Some(key)) => Some(
            Tls::new(&read_text(chain)?, &read_text(key)?, client_ca.as_deref())
                .map_err(|error| Usage(error.to_string()))?,
        ),
        _ if client_ca.is_some() => {
            bail!(Usage("--client-ca needs --tls-cert and --tls-key".into()))
        }
        _ => None,
    };
    let mut users = options.credentials.users.as_deref().map(users::Follower::new);
    let first = users.as_mut().map(users::Follower::read).transpose()?;
    let settings =
        Settings { tls, users: first, advertise: options.advertise, sites: options.sites };
    settings.check(options.listen).map_err(Usage)?;
    let is_open = !settings.needs_credentials();

    let listener = listen(options.listen, "--listen").await?;
    let gateway = connect(listener, settings, options.connection.config()?).await?;
    announce(&gateway, is_open, json)?;
    let follow = async {
        match users {
            Some(users) => users.follow(&gateway).await,
            None => std::future::pending().await,
        }
    };
    tokio::select! {
        () = gateway.serve(stop) => Ok(()),
        never = follow => match never {},
    }
}

/// `flag` is what chooses another address.
pub async fn listen(address: SocketAddr, flag: &str) -> anyhow::Result<TcpListener> {
    let is_held = |error: &std::io::Error| error.kind() == std::io::ErrorKind::AddrInUse;
    // tokio's has a longer backlog than the standard library's, and reuses the address as it does.
    let bind = async || {
        let socket = match address {
            SocketAddr::V4(_) => tokio::net::TcpSocket::new_v4()?,
            SocketAddr::V6(_) => tokio::net::TcpSocket::new_v6()?,
        };
        socket.set_reuseaddr(true)?;
        socket.bind(address)?;
        socket.listen(splitbft_gateway::limits::MAX_CONNECTIONS as u32)?.into_std()
    };
    let failed = || format!("the gateway cannot listen on {address}; choose another with {flag}");
    signals::outwait_the_dying(bind, is_held).await.with_context(failed)
}

pub async fn connect(
    listener: TcpListener,
    settings: Settings,
    config: Config,
) -> anyhow::Result<Gateway> {
    connection::allow_many_sockets();
    let config = Config { stores_points: false, ..config };
    let client = Client::connect(&config).await?;
    let asking = Config { accept_rollback: false, ..config.clone() };
    let status = Box::new(move || Box::pin(status::as_json(asking.clone())) as _);
    Ok(Gateway::new(listener, settings, (client, &config), status)?)
}

fn announce(gateway: &Gateway, is_open: bool, json: bool) -> anyhow::Result<()> {
    let (url, address) = (gateway.url(), gateway.address()?);
    exit::print(match json {
        true => json!({ "ready": true, "gateway": url, "address": address }).to_string(),
        false => format!("ready: gateway on {url}"),
    })?;
    if is_open {
        exit::note("It asks for no credentials: every user of this machine has its grants.");
    }
    Ok(())
}
