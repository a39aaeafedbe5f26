//! The keep as a process.

use crate::announce::Announcer;
use crate::runtime::on_large_stack;
use crate::{Builtin, Error, Module, Runtime, cache, gramine};
use rustix::fd::BorrowedFd;
use rustix::process::{Resource, Rlimit, setrlimit};
use splitbft_evidence::Opening;
use splitbft_runner::native::Place;
use splitbft_wire::crypto::sha256;
use splitbft_wire::frame;
use splitbft_wire::limits::MAX_FRAME;
use std::io::{self, Read, Write};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// Runs `wasm` on this process's stdin and stdout until it exits. The first frame written
/// is the evidence. Compiled code is kept in the folder `cache`.
///
/// On Linux this confines the process for good, and has it killed when the thread that
/// spawned it ends. Afterwards the caller can write to stderr and exit, and little else.
pub fn serve(wasm: &[u8], builtins: &[Builtin], cache: Option<&Path>) -> Result<(), Error> {
    #[cfg(target_os = "linux")]
    crate::confine::die_with_parent()?;
    // A core dump would put the module's keys and plaintext on disk.
    setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) })
        .map_err(Error::system("disable core dumps"))?;
    let module =
        Runtime::in_place(Place::Process, builtins, cache.and_then(cache::open))?.compile(wasm)?;
    // A confined process can start no thread.
    on_large_stack(|| {
        #[cfg(target_os = "linux")]
        crate::confine::confine(module.compiles())?;
        run(&module, wasm, None, &Arc::default())
    })
}

/// As [`serve`], under Gramine, whose attestation folder is `attestation`. The module comes as the
/// first frame on stdin, so that one signed enclave runs any module, and quotes which.
///
/// Gramine has no seccomp, and its manifest does the confining.
pub fn serve_in_enclave(attestation: &Path, builtins: &[Builtin]) -> Result<(), Error> {
    let announced = Arc::default();
    let start = || {
        let wasm = receive_module().map_err(Error::Stdio)?;
        gramine::check(attestation)?;
        let module = Runtime::in_place(Place::Enclave, builtins, None)?.compile(&wasm)?;
        on_large_stack(|| run(&module, &wasm, Some(attestation), &announced))
    };
    // Gramine may join stderr to stdout, where the host would take the cause for a frame.
    start().inspect_err(|error| {
        if !announced.load(Relaxed) {
            let mut opening = Vec::new();
            frame::put(&mut opening, &Opening::Err(error.to_string()));
            let _ = Unbuffered(rustix::stdio::stdout()).write_all(&opening);
        }
    })
}

fn receive_module() -> io::Result<Vec<u8>> {
    let (mut input, mut length) = (Unbuffered(rustix::stdio::stdin()), [0; 4]);
    input.read_exact(&mut length)?;
    let length = u32::from_le_bytes(length) as usize;
    if length > MAX_FRAME {
        return Err(io::Error::other(format!("the module is over {} MiB", MAX_FRAME >> 20)));
    }
    let mut wasm = vec![0; length];
    input.read_exact(&mut wasm).map(|()| wasm)
}

fn run(
    module: &Module,
    wasm: &[u8],
    attestation: Option<&Path>,
    announced: &Arc<AtomicBool>,
) -> Result<(), Error> {
    let mut seed = [0; 32];
    getrandom::fill(&mut seed).map_err(Error::system("draw a random seed"))?;
    let stdio = Announcer {
        input: Unbuffered(rustix::stdio::stdin()),
        output: Unbuffered(rustix::stdio::stdout()),
        measurement: sha256(&[wasm]),
        attestation: attestation.map(Path::to_owned),
        held: Vec::new(),
        announced: announced.clone(),
    };
    module.run_here(seed, stdio)?;
    if announced.load(Relaxed) { Ok(()) } else { Err(Error::NoHello) }
}

/// The standard library's stdout would split a write at its last newline byte.
struct Unbuffered(BorrowedFd<'static>);

impl Read for Unbuffered {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        Ok(rustix::io::read(self.0, buffer)?)
    }
}

impl Write for Unbuffered {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        Ok(rustix::io::write(self.0, bytes)?)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
