//! The wasmtime keep: runs one compartment module, with the imports of `docs/imports.md`.
//!
//! [`serve`] is the whole keep process. [`Runtime`] runs modules inside another process,
//! with a chosen seed, for tests and the simulator. A keep protects the machine from the
//! module. Only in an enclave is the module's memory hidden from the machine.

mod announce;
mod cache;
#[cfg(target_os = "linux")]
mod confine;
mod crypto;
mod error;
mod gauge;
pub mod gramine;
mod process;
mod runtime;
mod stepped;
mod wasi;

pub use error::Error;
pub use gauge::MemoryUse;
pub use process::{serve, serve_in_enclave};
pub use runtime::{Module, Runtime};
pub use splitbft_provider::Witness;
pub use splitbft_runner::{AGREEMENT_MEMORY, Builtin, EXECUTION_MEMORY};
pub use stepped::Stepped;
