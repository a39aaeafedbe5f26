//! A module that is driven in lock step, so that a run depends only on its seed and inputs.

use crate::gauge::Gauge;
use crate::{Error, MemoryUse, Module};
use std::collections::VecDeque;
use std::io::{self, Read, Write};
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::thread::JoinHandle;
use std::time::Duration;

/// A running module. It blocks in its reads, so it has a thread, which runs only during a step.
pub struct Stepped {
    inputs: Option<Sender<Vec<u8>>>,
    outputs: Receiver<Vec<u8>>,
    thread: Option<JoinHandle<Result<(), Error>>>,
    time_limit: Duration,
    gauge: Gauge,
}

struct Stdio {
    /// None once they have ended.
    inputs: Option<Receiver<Vec<u8>>>,
    outputs: Sender<Vec<u8>>,
    unread: VecDeque<u8>,
    written: Vec<u8>,
    write_limit: usize,
}

impl Read for Stdio {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.unread.is_empty()
            && let Some(inputs) = &self.inputs
        {
            let _ = self.outputs.send(std::mem::take(&mut self.written));
            match inputs.recv() {
                Ok(input) => self.unread = input.into(),
                Err(_) => self.inputs = None,
            }
        }
        self.unread.read(buffer)
    }
}

impl Write for Stdio {
    fn write(&mut self, buffer: &[u8]) -> io::Result<usize> {
        if self.written.len() + buffer.len() > self.write_limit {
            return Err(io::Error::other(Error::Flood(self.write_limit)));
        }
        self.written.write(buffer)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Drop for Stdio {
    fn drop(&mut self) {
        if self.inputs.is_none() {
            let _ = self.outputs.send(std::mem::take(&mut self.written));
        }
    }
}

impl Stepped {
    /// Starts `module`, and returns with what it wrote before its first read.
    pub fn start(module: &Module, seed: [u8; 32]) -> Result<(Self, Vec<u8>), Error> {
        let mut stepped = Self::spawn(module, seed, usize::MAX);
        let greeting = stepped.wait()?;
        Ok((stepped, greeting))
    }

    /// Starts a module that may write at most `write_limit` bytes in a step. The first
    /// [`wait`](Self::wait) gives what it wrote before its first read.
    pub fn spawn(module: &Module, seed: [u8; 32], write_limit: usize) -> Self {
        let ((inputs, their_inputs), (their_outputs, outputs)) = (channel(), channel());
        let stdio = Stdio {
            inputs: Some(their_inputs),
            outputs: their_outputs,
            unread: VecDeque::new(),
            written: Vec::new(),
            write_limit,
        };
        let gauge = Gauge::new();
        let module = module.gauged(gauge.clone());
        let thread = Some(std::thread::spawn(move || module.run(seed, stdio)));
        Self { inputs: Some(inputs), outputs, thread, time_limit: Duration::MAX, gauge }
    }

    /// Bounds each later step. Nothing can stop a module that takes longer, so its thread then
    /// runs until the process exits.
    pub fn limit_time(&mut self, limit: Duration) {
        self.time_limit = limit;
    }

    /// Gives the module `input`, and returns what it wrote until it wanted more.
    pub fn step(&mut self, input: Vec<u8>) -> Result<Vec<u8>, Error> {
        // If the module has ended, waiting says why.
        let _ = self.inputs.as_ref().map(|inputs| inputs.send(input));
        self.wait()
    }

    /// Returns what the module wrote until it wanted input.
    pub fn wait(&mut self) -> Result<Vec<u8>, Error> {
        match self.outputs.recv_timeout(self.time_limit) {
            Ok(written) => Ok(written),
            Err(RecvTimeoutError::Timeout) => {
                self.thread = None;
                Err(Error::Overdue(self.time_limit))
            }
            Err(RecvTimeoutError::Disconnected) => {
                self.join()?;
                Err(Error::Exit(0))
            }
        }
    }

    /// Ends the module's input, and returns what it wrote from then until it exited.
    pub fn close(&mut self) -> Result<Vec<u8>, Error> {
        self.inputs = None;
        let written = self.wait()?;
        self.join()?;
        Ok(written)
    }

    /// Takes a step for the sake of measuring the module's memory, which only its thread can see.
    pub fn measure(&mut self, input: Vec<u8>) -> Result<MemoryUse, Error> {
        *self.gauge.reading() = None;
        self.step(input)?;
        Ok(self.gauge.reading().unwrap_or_default())
    }

    fn join(&mut self) -> Result<(), Error> {
        self.thread.take().and_then(|thread| thread.join().ok()).unwrap_or(Ok(()))
    }
}

impl Drop for Stepped {
    /// Waits for the module to exit, so that its place in the runtime is free again.
    fn drop(&mut self) {
        self.inputs = None;
        while self.thread.is_some() && self.wait().is_ok() {}
    }
}
