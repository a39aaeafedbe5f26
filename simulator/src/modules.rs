//! The real wasm modules, each run in lock step as a keep.

use crate::check::{Violation, halted, secrecy};
use crate::{Millis, Random};
use rand::RngExt;
use splitbft_keep::{Builtin, Module, Runtime, Stepped};
use splitbft_wire::decode;
use splitbft_wire::frame::{self, Hello, Input, Output};
use splitbft_wire::roster::{Roster, Rules};
use splitbft_wire::seal::Key;

/// What is simulated. The checks must catch each but the first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Build {
    Shipped,
    /// Modules and hosts settle for one vote fewer.
    WeakQuorum,
    /// A sync returns at once, and makes nothing durable.
    NoSync,
}

impl Build {
    pub(crate) fn rules(self) -> fn(&Roster) -> Rules {
        match self {
            Self::WeakQuorum => {
                |roster| Rules { quorum: roster.rules().quorum - 1, ..roster.rules() }
            }
            Self::Shipped | Self::NoSync => Roster::rules,
        }
    }
}

pub struct Modules {
    pub(crate) build: Build,
    compartments: [Module; 3],
}

impl Modules {
    pub fn compile(build: Build) -> Result<Self, splitbft_keep::Error> {
        use {splitbft_modules as shipped, splitbft_weak_modules as weak};
        let runtime = Runtime::new(&[Builtin { name: "kv", version: 1, wasm: shipped::KV }])?;
        let [preparation, confirmation, execution] = match build {
            Build::WeakQuorum => [weak::PREPARATION, weak::CONFIRMATION, weak::EXECUTION],
            _ => [shipped::PREPARATION, shipped::CONFIRMATION, shipped::EXECUTION],
        }
        .map(|wasm| runtime.compile(wasm));
        Ok(Self { build, compartments: [preparation?, confirmation?, execution?] })
    }

    pub(crate) fn boot(&self, random: &mut Random) -> Result<[Keep; 3], Violation> {
        let [preparation, confirmation, execution] =
            self.compartments.each_ref().map(|module| Keep::boot(module, random.random()));
        Ok([preparation?, confirmation?, execution?])
    }
}

pub struct Keep {
    pub seed: Key,
    pub hello: Hello,
    module: Stepped,
    /// When its last output reaches the host. Outputs keep their order.
    pub busy_until: Millis,
}

fn payload(written: &[u8]) -> Result<&[u8], Violation> {
    match frame::take(written) {
        Some((payload, [])) => Ok(payload),
        _ => Err(halted("a keep did not write exactly one frame")),
    }
}

impl Keep {
    fn boot(module: &Module, seed: Key) -> Result<Self, Violation> {
        let (module, written) = Stepped::start(module, seed).map_err(halted)?;
        let hello = decode(payload(&written)?).ok_or_else(|| halted("a malformed Hello"))?;
        Ok(Self { seed, hello, module, busy_until: 0 })
    }

    pub fn step(&mut self, input: &Input) -> Result<Output, Violation> {
        let mut bytes = Vec::new();
        frame::put(&mut bytes, input);
        secrecy::check("an input frame", &bytes)?;
        let written = self.module.step(bytes).map_err(halted)?;
        secrecy::check("an output frame", &written)?;
        decode(payload(&written)?).ok_or_else(|| halted("a malformed output"))
    }
}
