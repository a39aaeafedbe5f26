//! The real wasm modules, each run in lock step as a keep.

use crate::check::{Violation, halted, secrecy};
use crate::early::Early;
use crate::trace::Trace;
use crate::witness::Signatures;
use crate::{Address, Millis, Random};
use rand::RngExt;
use splitbft_evidence::{Language, Mix};
use splitbft_keep::{Module, Runtime, Stepped};
use splitbft_wire::decode;
use splitbft_wire::frame::{self, Hello, Input, Output};
use splitbft_wire::roster::{Compartment, Roster, Rules};
use splitbft_wire::seal::Key;
use std::sync::Arc;

/// The language of the Execution that `examples/backdoor` subverts.
pub const SUBVERTED: Language = Language::C;

/// What is simulated.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Build {
    Shipped,
    /// Modules and hosts settle for one vote fewer.
    WeakQuorum,
    /// A sync returns at once, and makes nothing durable.
    NoSync,
    /// Five replicas of this mix, on hostile hosts, with a backdoor in one language's Execution.
    Backdoor(Mix),
}

impl Build {
    pub(crate) fn rules(self) -> fn(&Roster) -> Rules {
        match self {
            Self::WeakQuorum => {
                |roster| Rules { quorum: roster.rules().quorum - 1, ..roster.rules() }
            }
            _ => Roster::rules,
        }
    }
}

pub struct Modules {
    pub(crate) build: Build,
    /// By language, and then by compartment.
    compartments: Vec<Vec<Module>>,
}

impl Modules {
    pub fn compile(build: Build) -> Result<Self, splitbft_keep::Error> {
        use {splitbft_modules as shipped, splitbft_weak_modules as weak};
        let runtime = Runtime::new(&shipped::BUILTINS)?;
        let compile = |language| {
            let mut modules = shipped::compartments(language);
            match (build, language) {
                (Build::WeakQuorum, Language::Rust) => modules = weak::WEAK_QUORUM,
                (Build::Backdoor(_), SUBVERTED) => modules[2] = weak::BACKDOOR,
                _ => {}
            }
            modules.into_iter().map(|wasm| runtime.compile(wasm)).collect()
        };
        let compartments = Language::ALL.into_iter().map(compile).collect::<Result<_, _>>()?;
        Ok(Self { build, compartments })
    }

    /// Each keep draws its language at each boot, unless the build fixes it.
    pub(crate) fn draw_language(&self, address: Address, random: &mut Random) -> Language {
        match self.build {
            Build::WeakQuorum => Language::Rust,
            Build::Backdoor(mix) => mix.language(address.into()),
            _ => Language::ALL[random.random_range(0..Language::ALL.len())],
        }
    }

    pub(crate) fn boot(
        &self,
        address: Address,
        signatures: &Arc<Signatures>,
        random: &mut Random,
        trace: &mut Trace,
    ) -> Result<[Keep; 3], Violation> {
        let [preparation, confirmation, execution] = Compartment::ALL.map(|compartment| {
            let language = self.draw_language(address, random);
            trace.count(&format!("{} keeps in {}", compartment.name(), language.name()));
            Keep::boot(self, language, compartment, random.random(), signatures)
        });
        Ok([preparation?, confirmation?, execution?])
    }
}

pub struct Keep {
    pub seed: Key,
    pub hello: Hello,
    module: Stepped,
    /// When its last output reaches the host. Outputs keep their order.
    pub busy_until: Millis,
    pub early: Early,
}

fn payload(written: &[u8]) -> Result<&[u8], Violation> {
    match frame::take(written) {
        Some((payload, [])) => Ok(payload),
        _ => Err(halted("a keep did not write exactly one frame")),
    }
}

impl Keep {
    pub fn boot(
        modules: &Modules,
        language: Language,
        compartment: Compartment,
        seed: Key,
        signatures: &Arc<Signatures>,
    ) -> Result<Self, Violation> {
        let module = &modules.compartments[language as usize][compartment as usize];
        let (module, written) =
            Stepped::start(&module.witnessed(signatures.clone()), seed).map_err(halted)?;
        let hello = decode(payload(&written)?).ok_or_else(|| halted("a malformed Hello"))?;
        Ok(Self { seed, hello, module, busy_until: 0, early: Early::default() })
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
