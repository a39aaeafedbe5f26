//! A module that is driven in lock step, so that a run depends only on its seed and inputs.

use crate::{Error, Module};
use std::collections::VecDeque;
use std::io::{self, Read, Write};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread::JoinHandle;

/// A running module. It blocks in its reads, so it has a thread, which runs only during a step.
pub struct Stepped {
    inputs: Option<Sender<Vec<u8>>>,
    outputs: Receiver<Vec<u8>>,
    thread: Option<JoinHandle<Result<(), Error>>>,
}

struct Stdio {
    inputs: Receiver<Vec<u8>>,
    outputs: Sender<Vec<u8>>,
    unread: VecDeque<u8>,
    written: Vec<u8>,
}

impl Read for Stdio {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.unread.is_empty() {
            let _ = self.outputs.send(std::mem::take(&mut self.written));
            let Ok(input) = self.inputs.recv() else { return Ok(0) };
            self.unread = input.into();
        }
        self.unread.read(buffer)
    }
}

impl Write for Stdio {
    fn write(&mut self, buffer: &[u8]) -> io::Result<usize> {
        self.written.write(buffer)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Stepped {
    /// Starts `module`, and returns with what it wrote before its first read.
    pub fn start(module: &Module, seed: [u8; 32]) -> Result<(Self, Vec<u8>), Error> {
        let ((inputs, their_inputs), (their_outputs, outputs)) = (channel(), channel());
        let stdio = Stdio {
            inputs: their_inputs,
            outputs: their_outputs,
            unread: VecDeque::new(),
            written: Vec::new(),
        };
        let module = module.clone();
        let thread = Some(std::thread::spawn(move || module.run(seed, stdio)));
        let mut stepped = Self { inputs: Some(inputs), outputs, thread };
        let greeting = stepped.wait()?;
        Ok((stepped, greeting))
    }

    /// Gives the module `input`, and returns what it wrote until it wanted more.
    pub fn step(&mut self, input: Vec<u8>) -> Result<Vec<u8>, Error> {
        // If the module has ended, waiting says why.
        let _ = self.inputs.as_ref().map(|inputs| inputs.send(input));
        self.wait()
    }

    fn wait(&mut self) -> Result<Vec<u8>, Error> {
        self.outputs.recv().map_err(|_| match self.thread.take().map(JoinHandle::join) {
            Some(Ok(Err(error))) => error,
            _ => Error::Stdio(io::ErrorKind::UnexpectedEof.into()),
        })
    }
}

impl Drop for Stepped {
    /// Waits for the module to exit, so that its place in the runtime is free again.
    fn drop(&mut self) {
        self.inputs = None;
        let _ = self.thread.take().map(JoinHandle::join);
    }
}
