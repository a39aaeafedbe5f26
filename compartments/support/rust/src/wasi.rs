//! The three WASI calls that a compartment makes.
#![allow(unsafe_code)]

use splitbft_wire::seal::Key;
use std::io;

#[repr(C)]
struct Vector {
    start: *const u8,
    length: usize,
}

#[link(wasm_import_module = "wasi_snapshot_preview1")]
unsafe extern "C" {
    fn fd_read(descriptor: u32, vectors: *const Vector, count: usize, read: *mut usize) -> u32;
    fn fd_write(descriptor: u32, vectors: *const Vector, count: usize, written: *mut usize) -> u32;
    fn random_get(start: *mut u8, length: usize) -> u32;
}

/// The only randomness that a compartment ever draws.
pub fn seed() -> Key {
    let mut seed = Key::default();
    // SAFETY: the call fills exactly this array.
    let error = unsafe { random_get(seed.as_mut_ptr(), seed.len()) };
    assert_eq!(error, 0, "a keep without a seed must not make keys");
    seed
}

fn checked(error: u32, count: usize) -> io::Result<usize> {
    if error == 0 { Ok(count) } else { Err(io::ErrorKind::BrokenPipe.into()) }
}

pub struct Stdio;

impl io::Read for Stdio {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let vector = Vector { start: buffer.as_mut_ptr(), length: buffer.len() };
        let mut count = 0;
        // SAFETY: the call writes within `buffer` and to `count`, which both outlive it.
        let error = unsafe { fd_read(0, &vector, 1, &mut count) };
        checked(error, count)
    }
}

impl io::Write for Stdio {
    fn write(&mut self, buffer: &[u8]) -> io::Result<usize> {
        let vector = Vector { start: buffer.as_ptr(), length: buffer.len() };
        let mut count = 0;
        // SAFETY: the call reads `buffer` and writes `count`, which both outlive it.
        let error = unsafe { fd_write(1, &vector, 1, &mut count) };
        checked(error, count)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
