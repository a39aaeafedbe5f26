//! The compartment's WASI calls, passed on with their addresses made absolute.

use crate::Region::Compartment;
use splitbft_runner::abi::Span;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

const STDERR: u32 = 2;
const BAD_DESCRIPTOR: u32 = 8;
const BAD_ADDRESS: u32 = 21;
const IO_ERROR: u32 = 29;

/// What is left of the seed. With no more than that, a compartment is deterministic after its boot.
static UNDRAWN: AtomicU32 = AtomicU32::new(32);

#[repr(C)]
struct Vector {
    bytes: *const u8,
    length: usize,
}

type Transfer = unsafe extern "C" fn(u32, *const Vector, u32, *mut u32) -> u32;

#[link(wasm_import_module = "wasi_snapshot_preview1")]
unsafe extern "C" {
    fn fd_read(descriptor: u32, vectors: *const Vector, count: u32, moved: *mut u32) -> u32;
    fn fd_write(descriptor: u32, vectors: *const Vector, count: u32, moved: *mut u32) -> u32;
    fn random_get(buffer: *mut u8, length: u32) -> u32;
    safe fn proc_exit(status: u32);
}

/// Ends the keep. The host reads `cause`, so it must hold nothing of a request.
pub fn halt(cause: &str) -> ! {
    for text in ["the keep halted: ", cause, "\n"] {
        // SAFETY: the vector describes `text`, which is only read.
        unsafe {
            fd_write(STDERR, &Vector { bytes: text.as_ptr(), length: text.len() }, 1, &mut 0)
        };
    }
    std::process::abort()
}

/// Moves bytes through the first buffer that is not empty, as our own keep does.
fn transfer(call: Transfer, descriptor: u32, vectors: u32, count: u32, result: u32) -> Option<u32> {
    let word = |index: u32| {
        let mut bytes = [0; 4];
        Compartment.read_into(vectors.checked_add(index.checked_mul(4)?)?, &mut bytes)?;
        Some(u32::from_le_bytes(bytes))
    };
    let mut buffer = Span::default();
    for index in 0..count {
        buffer = Span::new(word(2 * index)?, word(2 * index + 1)?);
        if buffer.length > 0 {
            break;
        }
    }
    let vector = Vector { bytes: Compartment.locate(buffer)?, length: buffer.length as usize };
    // Checked first, or the bytes would be moved and lost.
    Compartment.locate(Span::new(result, 4))?;
    let mut moved = 0;
    // SAFETY: the vector lies in the compartment's region, which nothing moves meanwhile.
    let status = unsafe { call(descriptor, &vector, 1, &mut moved) };
    Compartment.store(result, &moved.to_le_bytes()).map(|()| status)
}

#[unsafe(export_name = "wasi_snapshot_preview1.fd_read")]
extern "C" fn read(descriptor: u32, vectors: u32, count: u32, result: u32) -> u32 {
    if descriptor != 0 {
        return BAD_DESCRIPTOR;
    }
    transfer(fd_read, descriptor, vectors, count, result).unwrap_or(BAD_ADDRESS)
}

#[unsafe(export_name = "wasi_snapshot_preview1.fd_write")]
extern "C" fn write(descriptor: u32, vectors: u32, count: u32, result: u32) -> u32 {
    if descriptor != 1 {
        return BAD_DESCRIPTOR;
    }
    transfer(fd_write, descriptor, vectors, count, result).unwrap_or(BAD_ADDRESS)
}

#[unsafe(export_name = "wasi_snapshot_preview1.random_get")]
extern "C" fn random(buffer: u32, length: u32) -> u32 {
    let Some(buffer) = Compartment.locate(Span::new(buffer, length)) else { return BAD_ADDRESS };
    if UNDRAWN.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(length)).is_err() {
        return IO_ERROR;
    }
    // SAFETY: the buffer lies in the compartment's region.
    unsafe { random_get(buffer, length) }
}

#[unsafe(export_name = "wasi_snapshot_preview1.proc_exit")]
extern "C" fn exit(status: u32) {
    proc_exit(status);
}
