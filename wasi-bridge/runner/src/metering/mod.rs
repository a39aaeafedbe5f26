//! Checks a user's module, and rewrites it to meter itself.
//!
//! The rewritten module counts its own fuel, stack and memory, and makes its NaNs canonical, so
//! it ends the same way on any engine. Replicas must agree on every verdict and figure here:
//! changing one changes Execution's behaviour version.

mod check;
pub(crate) mod cost;
mod function;
pub mod limits;
mod refusal;
mod rewrite;

pub use refusal::{Reason, Refusal};

use crate::abi::Outcome;

/// An optional export, to be called once on a fresh instance, before its first run.
pub const INITIALIZE_EXPORT: &str = "_initialize";
/// The rewritten module exports these mutable `i64` globals, in the order of [`Gauges`].
pub const GAUGE_EXPORTS: [&str; 3] = ["fuel", "stack", "pages"];

/// A module that any engine can compile, instantiate and run.
pub struct Metered {
    /// Functions keep their indices. Custom sections and unused exports are gone.
    pub wasm: Vec<u8>,
    /// The fuel that a fresh instance costs.
    pub instance_cost: i64,
}

/// The result depends on `wasm` alone.
pub fn instrument(wasm: &[u8]) -> Result<Metered, Refusal> {
    let survey = check::module(wasm)?;
    Ok(Metered { wasm: rewrite::module(wasm, &survey)?, instance_cost: survey.instance_cost })
}

/// What a module has left. It traps once one of these is negative.
#[derive(Clone, Copy, Debug)]
pub struct Gauges {
    /// The engine sets this whenever it enters the module, or returns to it.
    pub fuel: i64,
    /// The engine sets this to [`limits::STACK_SLOTS`] before it calls an export.
    pub stack: i64,
    pub pages: i64,
}

impl Gauges {
    /// Why the module trapped. Of the engine's own account, only `out_of_bounds` counts: whether
    /// it was an access outside linear memory.
    pub fn explain_trap(self, out_of_bounds: bool) -> Outcome {
        match self {
            Self { fuel: ..0, .. } => Outcome::OutOfFuel,
            Self { stack: ..0, .. } => Outcome::StackOverflow,
            Self { pages: ..0, .. } => Outcome::OutOfMemory,
            _ if out_of_bounds => Outcome::BadPointer,
            _ => Outcome::Trap,
        }
    }
}
