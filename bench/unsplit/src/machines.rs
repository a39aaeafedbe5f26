//! Compartments inside the host's process. Inputs are moved to them, and outputs are never encoded.

use futures_util::{StreamExt, future, sink, stream};
use splitbft_evidence::Evidence;
use splitbft_host::Launch;
use splitbft_support::Machine;
use splitbft_wire::frame::{self, Hello, Output, Refusal};
use splitbft_wire::seal::Key;
use splitbft_wire::{Digest, decode};
use std::sync::mpsc;
use std::{io, mem, thread};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

/// A compartment that has booted.
pub struct Running {
    pub hello: Hello,
    /// Takes a run of input frames.
    pub give: Box<dyn FnMut(Vec<u8>) + Send>,
    /// It ends if the compartment does.
    pub outputs: UnboundedReceiver<Vec<Output>>,
}

impl Running {
    pub fn launch(self, measurement: Digest) -> Launch {
        let Self { hello, mut give, mut outputs } = self;
        let inputs = sink::unfold((), move |(), run| {
            give(run);
            future::ok::<(), io::Error>(())
        });
        let outputs = stream::poll_fn(move |task| outputs.poll_recv(task)).flat_map(stream::iter);
        Launch::running(Evidence::unprotected(measurement, hello), inputs, outputs)
    }
}

/// Runs on the host's thread, so a vote wakes no other.
pub fn inline<M: Machine + Send + 'static>(seed: Key) -> Running {
    let mut machine = M::boot(&seed);
    let (sender, outputs) = unbounded_channel();
    let hello = machine.hello();
    Running { hello, give: Box::new(move |run| answer(&mut machine, &run, &sender)), outputs }
}

/// Runs beside the host, until the result is dropped.
pub fn on_thread<M: Machine + 'static>(seed: Key) -> io::Result<Running> {
    let (greeter, greeting) = mpsc::channel();
    let (inputs, runs) = mpsc::channel::<Vec<u8>>();
    let (sender, outputs) = unbounded_channel();
    thread::Builder::new().name("compartment".into()).spawn(move || {
        let mut machine = M::boot(&seed);
        let _ = greeter.send(machine.hello());
        runs.iter().for_each(|run| answer(&mut machine, &run, &sender));
    })?;
    let hello = greeting.recv().map_err(io::Error::other)?;
    Ok(Running { hello, give: Box::new(move |run| drop(inputs.send(run))), outputs })
}

/// Wakes the host once for the whole run, but at once for a batch, which the log waits for.
fn answer(machine: &mut impl Machine, mut run: &[u8], outputs: &UnboundedSender<Vec<Output>>) {
    let mut held = Vec::new();
    while let Some((payload, rest)) = frame::take(run) {
        run = rest;
        let output = decode(payload).ok_or(Refusal::Malformed).and_then(|it| machine.step(it));
        let is_due = run.is_empty() || matches!(output, Ok(Output::Executed(_)));
        held.push(output.unwrap_or_else(Output::Refused));
        if is_due {
            // A host that has let go of the outputs has let go of the inputs too.
            let _ = outputs.send(mem::take(&mut held));
        }
    }
}
