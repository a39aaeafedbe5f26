//! `splitbft node`: one replica, in the foreground.

mod modules;
mod settings;

use crate::{exit, keep, logging, signals};
use anyhow::{Context, ensure};
pub use modules::{Modules, named_choice};
use settings::Settings;
pub use settings::{directory_name, resolve};
use splitbft_evidence::Backend;
use splitbft_host::{Error, Node};
use splitbft_wire::roster::Compartment;
use std::convert::Infallible;
use std::io::ErrorKind;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::ExitCode;

#[derive(clap::Args)]
#[command(after_help = "\
The replica starts three fresh keeps, and has no vote until the owners seat them with `init`, \
`admit` or `recover`. A running `dev` does that by itself. The log goes to stderr, and its port \
also serves /metrics, /livez and /readyz in plain HTTP.

Its address is --listen, or else `listen` in DIR/node.toml, or else, for a directory named \
replica-I, that of replica I in the cluster.toml beside it. Its modules and backend are chosen in \
the same order. If nothing names them, replica-I takes its turn in the diverse mix, and any other runs Rust.

Examples:
  splitbft node --dir .splitbft/dev/replica-2
  splitbft node --dir /var/lib/splitbft --listen 10.0.0.5:7400 --mix c")]
pub struct Options {
    /// The replica's directory. It is made if it is missing
    #[arg(long, value_name = "DIR")]
    dir: PathBuf,
    /// The IP address and port to listen on. Port 0 picks a free one
    #[arg(long, value_name = "ADDRESS", value_parser = settings::address)]
    listen: Option<SocketAddr>,
    #[command(flatten)]
    modules: Modules,
    /// What runs its keeps: wasmtime, enarx, enarx-sgx or gramine-sgx [default: wasmtime]
    #[arg(long)]
    backend: Option<Backend>,
    #[command(flatten)]
    logging: logging::Options,
    /// Die with the parent process, which has this id
    #[arg(long, hide = true, value_name = "PID")]
    parent: Option<u32>,
}

/// What `--json` prints once the node listens.
#[derive(serde::Serialize, serde::Deserialize)]
pub struct Listening {
    pub address: SocketAddr,
}

pub async fn run(options: Options, json: bool) -> anyhow::Result<ExitCode> {
    if let Some(parent) = options.parent {
        signals::die_with_parent()?;
        ensure!(std::os::unix::process::parent_id() == parent, "process {parent} has ended");
    }
    keep::name_this_process()?;
    let stop = signals::stop_requested()?;
    signals::survive_file_size_limit()?;
    options.logging.start();
    // Ctrl-C reaches the keeps too. Their ending then is no failure.
    tokio::select! {
        biased;
        () = stop => Ok(ExitCode::SUCCESS),
        Err(error) = serve(&options, json) => Err(error),
    }
}

async fn serve(options: &Options, json: bool) -> anyhow::Result<Infallible> {
    let directory = &options.dir;
    let Settings { listen, cluster_id, modules, backend } = Settings::read(options)?;
    keep::Launchers::here()?.find(backend)?;
    splitbft_durable::create_directory(directory, 0o777)
        .with_context(|| format!("cannot make the directory {}", directory.display()))?;
    let bind = async || Node::bind(directory, listen, cluster_id).await;
    let node = signals::outwait_the_dying(bind, is_held).await?;

    let address = node.address();
    exit::print(if json {
        serde_json::to_string(&Listening { address })?
    } else {
        format!("listening on {address}")
    })?;
    let keeps = || {
        let [preparation, confirmation, execution] = Compartment::ALL
            .map(|compartment| keep::launch(compartment, &modules[compartment as usize], backend));
        Ok([preparation?, confirmation?, execution?])
    };
    Ok(node.serve(keeps).await?)
}

fn is_held(error: &Error) -> bool {
    match error {
        Error::Listen { cause, .. } => cause.kind() == ErrorKind::AddrInUse,
        other => matches!(other, Error::Locked(_)),
    }
}
