//! The four calls of WASI preview 1 that a module gets.

use crate::Error;
use crate::runtime::{State, parts};
use splitbft_runner::abi::Span;
use std::io::{self, ErrorKind, Read, Write};
use std::ops::Range;
use wasmtime::{Caller, Linker, Result};

const MODULE: &str = "wasi_snapshot_preview1";

const SUCCESS: u32 = 0;
const BAD_DESCRIPTOR: u32 = 8;
const BAD_ADDRESS: u32 = 21;
const IO_ERROR: u32 = 29;

pub trait Stdio: Read + Write {}
impl<T: Read + Write> Stdio for T {}

pub fn add_to_linker(linker: &mut Linker<State>) -> Result<()> {
    linker.func_wrap(MODULE, "fd_read", fd_read)?;
    linker.func_wrap(MODULE, "fd_write", fd_write)?;
    linker.func_wrap(MODULE, "random_get", random_get)?;
    linker.func_wrap(MODULE, "proc_exit", |status: u32| -> Result<()> {
        Err(Error::Exit(status).into())
    })?;
    Ok(())
}

fn fd_read(
    caller: Caller<'_, State>,
    descriptor: u32,
    vectors: u32,
    count: u32,
    result: u32,
) -> Result<u32> {
    if descriptor != 0 {
        return Ok(BAD_DESCRIPTOR);
    }
    transfer(caller, vectors, count, result, |stdio, buffer| {
        loop {
            match stdio.read(buffer) {
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                outcome => return outcome,
            }
        }
    })
}

fn fd_write(
    caller: Caller<'_, State>,
    descriptor: u32,
    vectors: u32,
    count: u32,
    result: u32,
) -> Result<u32> {
    if descriptor != 1 {
        return Ok(BAD_DESCRIPTOR);
    }
    transfer(caller, vectors, count, result, |stdio, buffer| {
        stdio.write_all(buffer)?;
        stdio.flush()?;
        Ok(buffer.len())
    })
}

/// Moves bytes through the first buffer that is not empty. WASI allows the short count.
fn transfer(
    mut caller: Caller<'_, State>,
    vectors: u32,
    count: u32,
    result: u32,
    operation: impl FnOnce(&mut dyn Stdio, &mut [u8]) -> io::Result<usize>,
) -> Result<u32> {
    let (memory, state) = parts(&mut caller)?;
    if let Some(gauge) = &state.gauge {
        gauge.offer(memory);
    }
    let result = Span::new(result, 4).within(memory.len());
    let Some((buffer, result)) = first_buffer(memory, vectors, count).zip(result) else {
        return Ok(BAD_ADDRESS);
    };
    let mut moved = 0;
    if !buffer.is_empty() {
        moved = operation(&mut *state.stdio, &mut memory[buffer])
            .map_err(|error| error.downcast().unwrap_or_else(Error::Stdio))?;
    }
    memory[result].copy_from_slice(&(moved as u32).to_le_bytes());
    Ok(SUCCESS)
}

fn first_buffer(memory: &[u8], vectors: u32, count: u32) -> Option<Range<usize>> {
    let vectors = &memory[Span::new(vectors, count.checked_mul(8)?).within(memory.len())?];
    let (pairs, _) = vectors.as_chunks::<4>().0.as_chunks();
    pairs
        .iter()
        .map(|&[pointer, length]| {
            Span::new(u32::from_le_bytes(pointer), u32::from_le_bytes(length))
        })
        .find(|buffer| buffer.length > 0)
        .unwrap_or_default()
        .within(memory.len())
}

/// Yields the seed and no more, so that a module is deterministic after its boot.
fn random_get(mut caller: Caller<'_, State>, buffer: u32, length: u32) -> Result<u32> {
    let (memory, state) = parts(&mut caller)?;
    let Some(buffer) = Span::new(buffer, length).within(memory.len()) else {
        return Ok(BAD_ADDRESS);
    };
    if buffer.len() > state.seed.len() {
        return Ok(IO_ERROR);
    }
    let drawn = state.seed.drain(..buffer.len());
    memory[buffer].copy_from_slice(drawn.as_slice());
    Ok(SUCCESS)
}
