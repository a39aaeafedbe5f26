//! The protocol unsplit, to measure what the split costs. It is never shipped.
//!
//! The real host, the three Rust compartments and `kv` are compiled natively into one process.
//! Channels, signatures, encryption and the log are those of `splitbft node`.

mod machines;
mod runner;
#[cfg(test)]
mod tests;

use anyhow::Context;
use clap::Parser;
use splitbft_confirmation::Confirmation;
use splitbft_execution::Execution;
use splitbft_host::Node;
use splitbft_preparation::Preparation;
use splitbft_wire::crypto::sha256;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::{env, fs, io};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// For the benchmark only: a replica with no keeps, which protects nothing from its host.
///
/// It waits for `splitbft init`, whose cluster.toml must allow this program's SHA-256 as the Rust
/// module of each compartment. It runs only `kv`, and refuses every deploy.
#[derive(Parser)]
struct Options {
    /// The replica's directory. It is made if it is missing
    #[arg(long, value_name = "DIR")]
    dir: PathBuf,
    /// The IP address and port to listen on. Port 0 picks a free one
    #[arg(long, value_name = "ADDRESS")]
    listen: SocketAddr,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let Options { dir, listen } = Options::parse();
    tracing_subscriber::fmt().with_writer(io::stderr).with_target(false).init();
    // Its evidence names no built-in module, so no ordinary cluster would seat it.
    let program = env::current_exe().and_then(fs::read).context("cannot read this program")?;
    let measurement = sha256(&[&program]);
    drop(program);

    splitbft_durable::create_directory(&dir, 0o777)
        .with_context(|| format!("cannot make the directory {}", dir.display()))?;
    let node = Node::bind(&dir, listen, None).await?;
    println!("listening on {}", node.address());
    let compartments = || {
        Ok([
            machines::inline::<Preparation>(rand::random()).launch(measurement),
            machines::inline::<Confirmation>(rand::random()).launch(measurement),
            machines::on_thread::<Execution>(rand::random())?.launch(measurement),
        ])
    };
    match node.serve(compartments).await? {}
}
