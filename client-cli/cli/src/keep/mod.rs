//! The hidden `keep` and `enclave` commands: the process that holds one compartment. They start
//! no tokio runtime.

mod launchers;

pub use launchers::{ENCLAVE_FILES, Launchers};

use crate::signals;
use anyhow::Context;
use rustix::fs::{MemfdFlags, memfd_create};
use rustix::process::{Resource, Rlimit, setrlimit};
use splitbft_evidence::{Backend, Opening, Origin};
use splitbft_host::Launch;
use splitbft_modules::{BUILTINS, KV, compartments};
use splitbft_owner::{Choice, parse_compartment, read_module};
use splitbft_wire::crypto::sha256;
use splitbft_wire::frame;
use splitbft_wire::roster::Compartment;
use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::IntoRawFd;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, ExitCode};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  splitbft keep execution c")]
pub struct Options {
    #[arg(value_parser = parse_compartment)]
    compartment: Compartment,
    /// A language, or a module file
    module: String,
    #[arg(long, default_value = "wasmtime")]
    backend: Backend,
}

#[derive(clap::Args)]
pub struct EnclaveOptions {
    /// The signed manifest fixes the arguments, and leaves this one out
    #[arg(long, value_name = "DIR", default_value = "/dev/attestation")]
    pub attestation: PathBuf,
}

pub fn run(options: Options) -> anyhow::Result<ExitCode> {
    let Options { compartment, module, backend } = options;
    signals::die_with_parent()?;
    name_this_process()?;
    let choice = Choice::parse(&module);
    let serve = || match backend {
        Backend::Wasmtime => {
            let cache = splitbft_module_builder::user_cache().map(|it| it.join("compiled"));
            Ok(splitbft_keep::serve(
                &self::module(compartment, &choice)?,
                &BUILTINS,
                cache.as_deref(),
            )?)
        }
        Backend::Enarx | Backend::EnarxSgx => {
            become_launcher(enarx(compartment, &choice, backend)?)
        }
        Backend::GramineSgx => {
            let launchers = Launchers::here()?;
            let mut command = Command::new(launchers.find(backend)?);
            command.arg("splitbft").current_dir(launchers.enclave);
            become_launcher(command)
        }
    };
    serve()
        .with_context(|| format!("cannot run the {choice} {} on {backend}", compartment.name()))?;
    Ok(ExitCode::SUCCESS)
}

pub fn run_in_enclave(options: EnclaveOptions) -> anyhow::Result<ExitCode> {
    splitbft_keep::serve_in_enclave(&options.attestation, &BUILTINS)?;
    Ok(ExitCode::SUCCESS)
}

/// Links the module, and writes the evidence that Enarx cannot.
fn enarx(compartment: Compartment, choice: &Choice, backend: Backend) -> anyhow::Result<Command> {
    let mut command = Command::new(Launchers::here()?.find(backend)?);
    let module = module(compartment, choice)?;
    // Left to itself, Enarx falls back to no protection without a word.
    let explicit = if backend.needs_sgx() { "sgx" } else { "nil" };
    command.arg0(format!("enarx ({})", compartment.name())).args(["run", "--backend", explicit]);
    command.arg("--wasmcfgfile").arg(inherited(splitbft_enarx::CONFIG.as_bytes())?);
    command.arg(inherited(&splitbft_enarx::link(&module, KV)?)?);

    let mut opening = Vec::new();
    frame::put(&mut opening, &Opening::Ok(Origin::new(backend, sha256(&[&module]), Vec::new())));
    io::stdout().write_all(&opening).and_then(|()| io::stdout().flush())?;
    Ok(command)
}

/// A path at which the next program in this process finds `content`. No disk holds it.
pub fn inherited(content: &[u8]) -> io::Result<String> {
    let mut file = File::from(memfd_create("splitbft", MemfdFlags::empty())?);
    file.write_all(content)?;
    Ok(format!("/proc/self/fd/{}", file.into_raw_fd()))
}

/// The launcher takes over this process, and with it the pipes and the tie to the node.
pub fn become_launcher(mut command: Command) -> anyhow::Result<()> {
    setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) })?;
    let cause = command.exec();
    Err(cause).with_context(|| format!("cannot start {}", command.get_program().display()))
}

pub fn module(compartment: Compartment, choice: &Choice) -> anyhow::Result<Cow<'static, [u8]>> {
    Ok(match choice {
        Choice::Builtin(language) => compartments(*language)[compartment as usize].into(),
        Choice::File(path) => read_module(path)?.into(),
    })
}

/// How a node starts a keep.
pub fn launch(compartment: Compartment, choice: &Choice, backend: Backend) -> io::Result<Launch> {
    let mut command = this_program();
    command.args(["keep", "--backend", backend.name(), compartment.name()]);
    match choice {
        Choice::File(path) => command.arg(std::path::absolute(path)?),
        Choice::Builtin(language) => command.arg(language.name()),
    };
    command.env_remove("SPLITBFT_CLUSTER");
    let module = (backend == Backend::GramineSgx).then(|| module(compartment, choice));
    let module = module.transpose().map_err(io::Error::other)?.map(Vec::from);
    Ok(Launch::process(compartment, command, module))
}

/// Runs the very binary that this process runs, even once its file has been replaced or removed.
/// A keep that restarts must have the measurement that its seat allows.
pub fn this_program() -> tokio::process::Command {
    let mut command = tokio::process::Command::new("/proc/self/exe");
    command.arg0(std::env::args_os().next().unwrap_or_else(|| "splitbft".into()));
    command
}

/// The kernel names a process after the file that it ran, which for [`this_program`] is `exe`.
pub fn name_this_process() -> io::Result<()> {
    Ok(rustix::thread::set_name(c"splitbft")?)
}
