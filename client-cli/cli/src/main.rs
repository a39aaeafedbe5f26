//! The `splitbft` command. Results go to stdout, and all else to stderr.

mod app;
mod backup;
mod bench;
mod build;
mod call;
mod completions;
mod conform;
mod connection;
mod deploy;
mod dev;
mod doctor;
mod exit;
mod gateway;
mod import;
mod keep;
mod ledger;
mod logging;
mod manual;
mod node;
mod owners;
mod principal;
mod progress;
mod receipt;
mod signals;
mod staged;
mod status;
mod store;

use clap::parser::ValueSource;
use clap::{ArgMatches, CommandFactory, FromArgMatches, Parser, Subcommand};
use std::process::ExitCode;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const AFTER_HELP: &str = "\
Example:
  splitbft dev                    # in one terminal
  splitbft put greeting hello     # in another
  splitbft get greeting

Exit codes:
  0 done, 1 not found or refused, 2 usage, 3 unavailable or outcome unknown, 4 trust failure";

const WITH_RECEIPTS: &str = "are for put, get, del, txn, compact, lease, call, app and principal";

/// An encrypted key-value store that tolerates Byzantine replicas
#[derive(Parser)]
#[command(name = "splitbft", version, after_help = AFTER_HELP)]
struct Arguments {
    /// Print results as JSON
    #[arg(long, global = true, display_order = 100)]
    json: bool,
    /// Lets these options come before the command too. clap hands them down to it.
    #[command(flatten)]
    connection: connection::Options,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run a whole cluster on this machine, until Ctrl-C
    Dev(dev::Options),
    /// Run one replica, until Ctrl-C
    Node(node::Options),
    /// Serve plain HTTP and etcd's protocol for a cluster, until Ctrl-C
    Gateway(gateway::Options),
    #[command(flatten)]
    Store(store::Command),
    /// Call a method of an application
    Call(call::Options),
    /// Write, test, deploy and remove applications
    App(app::Options),
    /// Verify receipts, read the public ledger, and audit disks
    Ledger(ledger::Options),
    /// Manage who may do what
    Principal(principal::Options),
    #[command(flatten)]
    Owners(owners::Command),
    /// Save the cluster to one encrypted file, verify one, or restore one
    Backup(backup::Options),
    /// Copy another store's data into the cluster
    #[command(subcommand, after_help = "Example:\n  splitbft import etcd http://127.0.0.1:2379")]
    Import(import::Command),
    /// Install, found or upgrade a cluster on its hosts, over ssh or on Kubernetes
    Deploy(deploy::Options),
    /// Check that this machine can run a replica
    Doctor(doctor::Options),
    /// Show each replica and its keeps
    Status(status::Options),
    /// Load a running cluster, and measure its rate and latency
    Bench(bench::Options),
    /// Judge whether a wasm module is a correct compartment
    Conform(conform::Options),
    /// Compile compartments, or check a cluster's against their source
    Build(build::Options),
    /// Print the script by which bash, zsh or fish completes these commands
    Completions(completions::Options),
    /// Write the manual pages into a folder
    Manual(manual::Options),
    /// Run one compartment module on stdin and stdout. `node` starts three of these
    #[command(hide = true)]
    Keep(keep::Options),
    /// Be a keep inside Gramine, which starts this
    #[command(hide = true)]
    Enclave(keep::EnclaveOptions),
    /// Be a gateway inside Gramine, which starts this
    #[command(hide = true)]
    GatewayEnclave(keep::EnclaveOptions),
}

fn main() -> ExitCode {
    let matches = parser().get_matches();
    let arguments = Arguments::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    run(arguments, &matches).unwrap_or_else(|error| exit::report(&error))
}

fn parser() -> clap::Command {
    // A client command shows its own copies of these; the others have no use for them.
    connection::FLAGS
        .into_iter()
        .fold(Arguments::command(), |parser, flag| parser.mut_arg(flag, |flag| flag.hide(true)))
}

fn run(arguments: Arguments, matches: &ArgMatches) -> anyhow::Result<ExitCode> {
    let Arguments { json, command, connection } = arguments;
    let typed = |flag: &&str| matches.value_source(flag) == Some(ValueSource::CommandLine);
    if matches!(command, Command::Dev(_) | Command::Node(_))
        && let Some(flag) = connection::FLAGS.into_iter().find(typed)
    {
        let fix = "is for client commands; `dev` and `node` take their directory from --dir";
        return Err(exit::Usage(format!("--{flag} {fix}")).into());
    }
    if let Some((destination, completes)) = connection.destination() {
        return match command {
            Command::Store(command) if command.ends() => {
                block_on(destination.around(completes, store::run(command, json)))
            }
            Command::Call(options) => {
                block_on(destination.around(completes, call::run(options, json)))
            }
            Command::App(options) => {
                block_on(destination.around(completes, app::run(options, json)))
            }
            Command::Principal(options) => {
                block_on(destination.around(completes, principal::run(options, json)))
            }
            _ => Err(exit::Usage(format!("--receipt and --save-reply {WITH_RECEIPTS}")).into()),
        };
    }
    match command {
        Command::Dev(options) => block_on(dev::run(options, json)),
        Command::Node(options) => block_on(node::run(options, json)),
        Command::Gateway(options) => gateway::run(options, json),
        Command::GatewayEnclave(options) => gateway::enclave::run(options),
        Command::Import(command) => block_on(import::run(command, json)),
        Command::Store(command) => block_on(store::run(command, json)),
        Command::Call(options) => block_on(call::run(options, json)),
        Command::App(options) => block_on(app::run(options, json)),
        Command::Principal(options) => block_on(principal::run(options, json)),
        Command::Ledger(options) => block_on(ledger::run(options, json)),
        Command::Owners(command) => block_on(owners::run(command, json)),
        Command::Backup(options) => block_on(backup::run(options, json)),
        Command::Deploy(options) => block_on(deploy::run(options, json)),
        Command::Doctor(options) => doctor::run(options, json),
        Command::Status(options) => block_on(status::run(options, json)),
        Command::Bench(options) => block_on(bench::run(options, json)),
        Command::Conform(options) => conform::run(options, json),
        Command::Build(options) => block_on(build::run(options, json)),
        Command::Completions(options) => completions::run(options, &parser(), json),
        Command::Manual(options) => manual::run(options, parser(), json),
        Command::Keep(options) => keep::run(options),
        Command::Enclave(options) => keep::run_in_enclave(options),
    }
}

/// Runs on the main thread, so a child that asks to die with its parent thread dies with us.
fn block_on(command: impl Future<Output = anyhow::Result<ExitCode>>) -> anyhow::Result<ExitCode> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let result = runtime.block_on(command);
    // A pending read of stdin or name lookup must not delay the exit.
    runtime.shutdown_background();
    result
}
