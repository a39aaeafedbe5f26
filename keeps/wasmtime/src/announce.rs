//! Puts the keep's evidence in front of the module's output.

use crate::{Error, gramine};
use splitbft_evidence::{Backend, Opening, Origin, report_data};
use splitbft_wire::frame::Hello;
use splitbft_wire::{Digest, decode, frame};
use std::io::{self, Read, Write};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// Far more than a Hello frame needs.
const MAX_HELD: usize = 1024;

/// Holds the module's output back until its Hello is whole, since the evidence binds the
/// keys in it. After that it passes everything through.
pub struct Announcer<R, W> {
    pub input: R,
    pub output: W,
    pub measurement: Digest,
    /// In an enclave, Gramine's attestation folder.
    pub attestation: Option<PathBuf>,
    pub held: Vec<u8>,
    pub announced: Arc<AtomicBool>,
}

impl<R, W> Announcer<R, W> {
    fn origin(&self, hello: &Hello) -> Result<Origin, Error> {
        let Some(folder) = &self.attestation else {
            return Ok(Origin::new(Backend::Wasmtime, self.measurement, Vec::new()));
        };
        let quote = gramine::quote(folder, &report_data(&self.measurement, hello))?;
        Ok(Origin::new(Backend::GramineSgx, self.measurement, quote))
    }
}

impl<R: Read, W> Read for Announcer<R, W> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        // The host sends nothing before the Hello, so both would wait for ever.
        if !self.announced.load(Relaxed) {
            return Err(io::Error::other(Error::NoHello));
        }
        self.input.read(buffer)
    }
}

impl<R, W: Write> Write for Announcer<R, W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.announced.load(Relaxed) {
            return self.output.write(bytes);
        }
        let count = bytes.len().min(MAX_HELD - self.held.len());
        self.held.extend(&bytes[..count]);
        let hello = match frame::take(&self.held) {
            None if self.held.len() < MAX_HELD => return Ok(count),
            first => first.and_then(|(payload, _)| decode(payload)),
        };
        let hello = hello.ok_or_else(|| io::Error::other(Error::NoHello))?;
        let mut opening = Vec::new();
        frame::put(&mut opening, &Opening::Ok(self.origin(&hello).map_err(io::Error::other)?));
        opening.append(&mut self.held);
        self.output.write_all(&opening)?;
        self.announced.store(true, Relaxed);
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.output.flush()
    }
}
