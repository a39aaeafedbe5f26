//! The wasmtime keep: runs one compartment module, with the imports of `docs/imports.md`.
//!
//! [`serve`] is the whole keep process. [`Runtime`] runs modules inside another process,
//! with a chosen seed, for tests and the simulator. A keep protects the machine from the
//! module. It does not hide the module's memory from the machine.

mod announce;
#[cfg(target_os = "linux")]
mod confine;
mod crypto;
mod error;
mod gauge;
mod process;
mod runtime;
mod stepped;
mod wasi;

pub use error::Error;
pub use gauge::MemoryUse;
pub use process::serve;
pub use runtime::{AGREEMENT_MEMORY, EXECUTION_MEMORY, Module, Runtime};
pub use splitbft_runner::Builtin;
pub use stepped::Stepped;
