//! The subject and the built-in Rust module, which get the same bytes and must write the same.

use crate::harness::*;
use crate::notation::Term;
use crate::{Failure, Instance, Subject, Wasm, opened};
use std::time::{Duration, Instant};

/// A subject hangs if it takes this long, and [`SLOWER`] times what the reference took.
pub const PATIENCE: Duration = Duration::from_secs(10);
/// A linked Execution interprets applications, which the Rust one runs compiled.
const SLOWER: u32 = 300;

pub struct Side {
    pub instance: Box<dyn Instance>,
    /// What all its exchanges took.
    pub time: Duration,
}

pub struct Pair {
    pub reference: Side,
    pub subject: Side,
    pub identity: u8,
}

impl Pair {
    pub fn boot(
        subject: &dyn Subject,
        compartment: Compartment,
        identity: u8,
    ) -> Result<Self, Box<Failure>> {
        let side = |subject: &dyn Subject| {
            let instance = subject.boot(seed(compartment, identity)).map_err(Failure::new)?;
            Ok::<_, Box<Failure>>(Side { instance, time: Duration::ZERO })
        };
        let reference = side(Wasm::reference(compartment))?;
        let mut pair = Self { reference, subject: side(subject)?, identity };
        pair.exchange(&[], 1, opened::hello)?;
        Ok(pair)
    }

    pub fn ask(&mut self, body: &[u8]) -> Result<Output, Box<Failure>> {
        let identity = self.identity;
        let written = self
            .exchange(&frame(body), 1, |written| opened::output(written, body, identity))
            .map_err(|failure| failure.on(&opened::input(body)))?;
        Ok(decode(&written[4..]).expect("the reference writes an Output"))
    }

    /// Gives both any bytes, for which they owe this many frames. `show` decodes what one wrote.
    pub fn exchange(
        &mut self,
        input: &[u8],
        frames: usize,
        show: impl Fn(&[u8]) -> Term,
    ) -> Result<Bytes, Box<Failure>> {
        let start = Instant::now();
        let expected = (self.reference.instance.exchange(input, frames, Duration::MAX))
            .map_err(|error| Failure::new(format!("the built-in Rust module failed: {error}")))?;
        let taken = start.elapsed();
        let got = self.subject.instance.exchange(input, frames, PATIENCE + taken * SLOWER);
        self.reference.time += taken;
        self.subject.time += start.elapsed() - taken;
        match got {
            Ok(got) if got == expected => Ok(expected),
            Ok(got) => Err(Failure::new("its output differs from the built-in Rust module's")
                .between(&show(&expected), Some(&show(&got)))),
            Err(problem) => Err(Failure::new(problem).between(&show(&expected), None)),
        }
    }

    pub fn close(mut self) -> Result<(), Box<Failure>> {
        let problem = match self.subject.instance.close(PATIENCE) {
            Ok(written) if written.is_empty() => return Ok(()),
            Ok(written) => format!("it wrote {} more bytes", written.len()),
            Err(problem) => problem,
        };
        Err(Failure::new(format!("it must exit in silence when its input ends, but {problem}")))
    }
}
