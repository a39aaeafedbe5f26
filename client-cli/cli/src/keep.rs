//! The hidden `keep` command: the process that holds one compartment. It starts no tokio runtime.

use crate::signals;
use anyhow::{Context, ensure};
use splitbft_keep::Builtin;
use splitbft_wire::roster::Compartment;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

const MAX_MODULE: u64 = 64 << 20;

#[derive(clap::Args)]
#[group(id = "source", required = true, multiple = false)]
#[command(after_help = "Example:\n  splitbft keep --builtin execution")]
pub struct Options {
    /// The built-in module of this compartment
    #[arg(long, value_name = "COMPARTMENT", value_parser = compartment)]
    builtin: Option<Compartment>,
    /// A module file
    #[arg(long, value_name = "FILE")]
    module: Option<PathBuf>,
}

pub fn run(options: Options) -> anyhow::Result<ExitCode> {
    signals::die_with_parent()?;
    name_this_process()?;
    let applications = [Builtin { name: "kv", version: 1, wasm: splitbft_modules::KV }];
    match (options.builtin, options.module) {
        (Some(compartment), _) => splitbft_keep::serve(builtin(compartment), &applications)?,
        (None, Some(path)) => {
            let context = || format!("cannot run the module {}", path.display());
            let module = read_module(&path).with_context(context)?;
            splitbft_keep::serve(&module, &applications).with_context(context)?;
        }
        (None, None) => unreachable!("clap demands one of them"),
    }
    Ok(ExitCode::SUCCESS)
}

pub fn builtin(compartment: Compartment) -> &'static [u8] {
    match compartment {
        Compartment::Preparation => splitbft_modules::PREPARATION,
        Compartment::Confirmation => splitbft_modules::CONFIRMATION,
        Compartment::Execution => splitbft_modules::EXECUTION,
    }
}

/// The command that starts a keep of `module`, or else of the compartment's built-in one.
pub fn command(
    compartment: Compartment,
    module: Option<&Path>,
) -> std::io::Result<tokio::process::Command> {
    let mut command = this_program();
    match module {
        Some(path) => command.args(["keep", "--module"]).arg(std::path::absolute(path)?),
        None => command.args(["keep", "--builtin", compartment.name()]),
    };
    command.env_remove("SPLITBFT_CLUSTER");
    Ok(command)
}

/// Runs the very binary that this process runs, even once its file has been replaced or removed.
/// A keep that restarts must have the measurement that its seat allows.
pub fn this_program() -> tokio::process::Command {
    let mut command = tokio::process::Command::new("/proc/self/exe");
    command.arg0(std::env::args_os().next().unwrap_or_else(|| "splitbft".into()));
    command
}

/// The kernel names a process after the file that it ran, which for [`this_program`] is `exe`.
pub fn name_this_process() -> std::io::Result<()> {
    Ok(rustix::thread::set_name(c"splitbft")?)
}

pub fn read_module(path: &Path) -> anyhow::Result<Vec<u8>> {
    let mut module = Vec::new();
    File::open(path)?.take(MAX_MODULE + 1).read_to_end(&mut module)?;
    ensure!(module.len() as u64 <= MAX_MODULE, "it is over {} MiB", MAX_MODULE >> 20);
    Ok(module)
}

fn compartment(name: &str) -> Result<Compartment, &'static str> {
    let found = Compartment::ALL.into_iter().find(|compartment| compartment.name() == name);
    found.ok_or("give preparation, confirmation or execution")
}
