//! The gateway that `dev` runs, on a thread of its own.

use super::{DEFAULT_PORT, Directory, Options};
use crate::exit::{self, Usage};
use crate::gateway;
use anyhow::Context;
use splitbft_client::Config;
use splitbft_gateway::{Settings, Url};
use splitbft_wire::limits::MAX_REPLICAS;
use std::net::{Ipv4Addr, TcpListener};
use std::path::Path;
use std::time::Duration;

/// In the client's directory, where `status` and the next `dev` find it.
const URL_FILE: &str = "gateway.url";
const RETRY_PAUSE: Duration = Duration::from_millis(500);

pub fn stored_url(client: &Path) -> Option<Url> {
    gateway::read_text(&client.join(URL_FILE)).ok()?.parse().ok()
}

/// Comes before the replicas start, so that a port that is taken fails at once.
pub async fn listen(
    options: &Options,
    directory: &Directory,
) -> anyhow::Result<Option<TcpListener>> {
    if options.no_gateway {
        return Ok(None);
    }
    let stored = stored_url(&directory.client()).map(|url| url.port());
    let port = match (options.gateway_port.or(stored), options.port.unwrap_or(DEFAULT_PORT)) {
        (Some(port), _) | (None, port @ 0) => port,
        (None, first) => first.checked_add(MAX_REPLICAS as u16).ok_or_else(|| {
            Usage(format!("--port {first} leaves no room for the gateway: ports end at 65535"))
        })?,
    };
    Ok(Some(gateway::listen((Ipv4Addr::LOCALHOST, port).into(), "--gateway-port").await?))
}

/// Connections wait in the listener's queue until the gateway has reached the cluster.
pub fn start(listener: Option<TcpListener>, directory: &Directory) -> anyhow::Result<Option<Url>> {
    let file = directory.client().join(URL_FILE);
    let Some(listener) = listener else {
        if file.exists() {
            std::fs::remove_file(&file)?;
        }
        return Ok(None);
    };
    let url = Url::of(listener.local_addr()?, false);
    let config = Config::load(directory.client())?;
    std::fs::write(&file, format!("{url}\n"))
        .with_context(|| format!("cannot write {}", file.display()))?;
    let runtime = gateway::runtime()?;
    std::thread::Builder::new().name("gateway".into()).spawn(move || {
        runtime.block_on(async {
            let mut told = String::new();
            while let Err(error) = serve(&listener, config.clone()).await {
                let cause = format!("{error:#}");
                if std::mem::replace(&mut told, cause) != told {
                    exit::note(format_args!("the gateway is waiting: {told}"));
                }
                tokio::time::sleep(RETRY_PAUSE).await;
            }
        })
    })?;
    Ok(Some(url))
}

async fn serve(listener: &TcpListener, config: Config) -> anyhow::Result<()> {
    let settings = Settings { tls: None, users: None, advertise: Vec::new(), sites: None };
    let gateway = gateway::connect(listener.try_clone()?, settings, config).await?;
    gateway.serve(std::future::pending()).await;
    Ok(())
}
