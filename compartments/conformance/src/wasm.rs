//! A wasm module as a subject, run as the wasmtime keep runs it.

use crate::harness::{Compartment, MIB, frame};
use crate::{Failure, Instance, Subject};
use splitbft_keep::{MemoryUse, Module, Runtime, Stepped};
use splitbft_modules::{BUILTINS, Language, compartments};
use std::sync::{LazyLock, OnceLock};
use std::time::Duration;

/// The largest Output, with room for its length.
const MAX_WRITTEN: usize = 97 * MIB;

static RUNTIME: LazyLock<Result<Runtime, splitbft_keep::Error>> =
    LazyLock::new(|| Runtime::new(&BUILTINS));

pub struct Wasm(Module);

impl Wasm {
    pub fn compile(wasm: &[u8]) -> Result<Self, Box<Failure>> {
        let module = RUNTIME.as_ref().map_err(ToString::to_string).and_then(|runtime| {
            if !wasm.starts_with(b"\0asm") {
                return Err("it is not a wasm module".into());
            }
            runtime.compile(wasm).map_err(|error| error.to_string())
        });
        module.map(Self).map_err(|problem| Failure::new(problem).during("loading"))
    }

    /// The built-in Rust module, which every subject is compared with.
    pub fn reference(compartment: Compartment) -> &'static Self {
        static MODULES: [OnceLock<Wasm>; 3] = [const { OnceLock::new() }; 3];
        MODULES[compartment as usize].get_or_init(|| {
            let wasm = compartments(Language::Rust)[compartment as usize];
            Self::compile(wasm).expect("a built-in module compiles")
        })
    }
}

impl Subject for Wasm {
    fn boot(&self, seed: [u8; 32]) -> Result<Box<dyn Instance>, String> {
        Ok(Box::new(Running {
            stepped: Stepped::spawn(&self.0, seed, MAX_WRITTEN),
            greeted: false,
        }))
    }
}

struct Running {
    stepped: Stepped,
    greeted: bool,
}

impl Instance for Running {
    fn exchange(&mut self, input: &[u8], _: usize, patience: Duration) -> Result<Vec<u8>, String> {
        self.stepped.limit_time(patience);
        let greeted = std::mem::replace(&mut self.greeted, true);
        let written = if greeted { self.stepped.step(input.into()) } else { self.stepped.wait() };
        written.map_err(|error| error.to_string())
    }

    fn close(&mut self, patience: Duration) -> Result<Vec<u8>, String> {
        self.stepped.limit_time(patience);
        self.stepped.close().map_err(|error| error.to_string())
    }

    fn memory(&mut self) -> Option<MemoryUse> {
        // An empty frame is refused, and changes nothing.
        self.stepped.measure(frame(&[])).ok()
    }
}
