//! Runs applications for the Execution compartment. `docs/imports.md` gives the ABI.
//!
//! [`abi`], [`handles`] and [`metering`] hold the rules and know no engine. [`native`] binds
//! them to wasmtime, and `wasi-bridge/linked` to wasmi.

pub mod abi;
pub mod handles;
pub mod metering;
#[cfg(not(target_arch = "wasm32"))]
pub mod native;

/// The module from which Execution imports the runner.
pub const RUNNER_MODULE: &str = "splitbft_runner_1";
/// The module from which an application imports, and the name of its entry point.
pub const APPLICATION_INTERFACE: &str = "splitbft_app_1";
/// The function that Execution exports to serve applications.
pub const SERVICE_EXPORT: &str = "splitbft_service";
/// The most memory that Execution may have.
pub const EXECUTION_MEMORY: usize = 3 << 30;
/// The most memory that another compartment may have.
pub const AGREEMENT_MEMORY: usize = 128 << 20;
/// The most memory that a builtin may have.
pub const BUILTIN_MEMORY: usize = 256 << 20;

/// An application that ships with the keep. It bounds its own work, so it runs unmetered.
#[derive(Clone, Copy)]
pub struct Builtin {
    pub name: &'static str,
    pub version: u32,
    pub wasm: &'static [u8],
}
