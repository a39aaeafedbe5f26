//! The hidden `keep` command: the process that holds one compartment. It starts no tokio runtime.

use crate::signals;
use anyhow::{Context, ensure};
use splitbft_keep::Builtin;
use splitbft_modules::{Language, compartments};
use splitbft_owner::{Choice, parse_compartment};
use splitbft_wire::roster::Compartment;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

const MAX_MODULE: u64 = 64 << 20;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("source").required(true))]
#[command(after_help = "Example:\n  splitbft keep --language c --builtin execution")]
pub struct Options {
    /// The built-in module of this compartment
    #[arg(long, value_name = "COMPARTMENT", value_parser = parse_compartment, group = "source")]
    builtin: Option<Compartment>,
    /// The language of that module
    #[arg(long, default_value = "rust", conflicts_with = "module")]
    language: Language,
    /// A module file
    #[arg(long, value_name = "FILE", group = "source")]
    module: Option<PathBuf>,
}

pub fn run(options: Options) -> anyhow::Result<ExitCode> {
    signals::die_with_parent()?;
    name_this_process()?;
    let applications = [Builtin { name: "kv", version: 1, wasm: splitbft_modules::KV }];
    match (options.builtin, options.module) {
        (Some(compartment), _) => {
            let module = compartments(options.language)[compartment as usize];
            splitbft_keep::serve(module, &applications)?
        }
        (None, Some(path)) => {
            let context = || format!("cannot run the module {}", path.display());
            let module = read_module(&path).with_context(context)?;
            splitbft_keep::serve(&module, &applications).with_context(context)?;
        }
        (None, None) => unreachable!("clap demands one of them"),
    }
    Ok(ExitCode::SUCCESS)
}

/// The command that starts a keep.
pub fn command(
    compartment: Compartment,
    choice: &Choice,
) -> std::io::Result<tokio::process::Command> {
    let mut command = this_program();
    match choice {
        Choice::File(path) => command.args(["keep", "--module"]).arg(std::path::absolute(path)?),
        Choice::Builtin(language) => {
            command.args(["keep", "--language", language.name(), "--builtin", compartment.name()])
        }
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
