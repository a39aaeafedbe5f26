//! The keep as a process.

use crate::announce::Announcer;
use crate::runtime::on_large_stack;
use crate::{Builtin, Error, Module, Runtime};
use rustix::fd::BorrowedFd;
use rustix::process::{Resource, Rlimit, setrlimit};
use splitbft_wire::Digest;
use splitbft_wire::crypto::sha256;
use std::io::{self, Read, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// Runs `wasm` on this process's stdin and stdout until it exits. The first frame written
/// is the evidence.
///
/// On Linux this confines the process for good, and has it killed when the thread that
/// spawned it ends. Afterwards the caller can write to stderr and exit, and little else.
pub fn serve(wasm: &[u8], builtins: &[Builtin]) -> Result<(), Error> {
    #[cfg(target_os = "linux")]
    crate::confine::die_with_parent()?;
    // A core dump would put the module's keys and plaintext on disk.
    setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) })
        .map_err(Error::system("disable core dumps"))?;
    let module = Runtime::new(builtins)?.compile(wasm)?;
    // A confined process can start no thread.
    on_large_stack(|| confine_and_run(&module, sha256(&[wasm])))
}

fn confine_and_run(module: &Module, measurement: Digest) -> Result<(), Error> {
    #[cfg(target_os = "linux")]
    crate::confine::confine(module.compiles())?;

    let mut seed = [0; 32];
    getrandom::fill(&mut seed).map_err(Error::system("draw a random seed"))?;
    let announced = Arc::new(AtomicBool::new(false));
    let stdio = Announcer {
        input: Unbuffered(rustix::stdio::stdin()),
        output: Unbuffered(rustix::stdio::stdout()),
        measurement,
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
