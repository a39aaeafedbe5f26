//! The frame loop: many inputs per read, and their outputs in one write.

use crate::Machine;
use splitbft_wire::frame::{self, Output, Refusal};
use splitbft_wire::{decode, seal::Key};
use std::io::{self, BufReader, Read, Write};

const READ_BUFFER: usize = 64 * 1024;
/// Short inputs can have long outputs, so those held back need a bound too (R4).
const WRITE_THRESHOLD: usize = 1024 * 1024;

/// Writes held-back outputs just before any read, since a read may block.
struct Pipe<S> {
    stdio: S,
    outputs: Vec<u8>,
}

impl<S: Write> Pipe<S> {
    fn flush(&mut self) -> io::Result<()> {
        self.stdio.write_all(&self.outputs)?;
        self.outputs.clear();
        Ok(())
    }
}

impl<S: Read + Write> Read for Pipe<S> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.flush()?;
        self.stdio.read(buffer)
    }
}

/// Runs a compartment until its input ends, which it reports as an error.
pub fn serve<M: Machine>(seed: &Key, stdio: impl Read + Write) -> io::Result<()> {
    let mut machine = M::boot(seed);
    let mut pipe = BufReader::with_capacity(READ_BUFFER, Pipe { stdio, outputs: Vec::new() });
    frame::put(&mut pipe.get_mut().outputs, &machine.hello());
    let mut payload = Vec::new();
    loop {
        let mut length = [0; 4];
        pipe.read_exact(&mut length)?;
        let length = u32::from_le_bytes(length);
        let input = if length as usize <= M::MAX_FRAME {
            payload.resize(length as usize, 0);
            pipe.read_exact(&mut payload)?;
            decode(&payload)
        } else {
            io::copy(&mut pipe.by_ref().take(length.into()), &mut io::sink())?;
            None
        };
        let output = input.ok_or(Refusal::Malformed).and_then(|input| machine.step(input));
        let pipe = pipe.get_mut();
        frame::put(&mut pipe.outputs, &output.unwrap_or_else(Output::Refused));
        if pipe.outputs.len() >= WRITE_THRESHOLD {
            pipe.flush()?;
        }
    }
}
