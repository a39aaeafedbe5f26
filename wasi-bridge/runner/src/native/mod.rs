//! The runner on wasmtime.
//!
//! A store never frees an instance, so each application instance has a store of its own,
//! which a reset drops.

mod application;
mod cap;
mod execution;

pub use application::{Applications, MAX_EXECUTIONS};
pub use cap::{MemoryCap, OutOfMemory};
pub use execution::{Runner, add_to_linker};

/// The engine settings that compartments and applications share. They leave a module one
/// 32-bit memory, and no instruction whose result depends on the processor.
pub fn deterministic_config() -> wasmtime::Config {
    let mut config = wasmtime::Config::new();
    config
        .wasm_multi_memory(false)
        .wasm_memory64(false)
        .wasm_relaxed_simd(false)
        .cranelift_nan_canonicalization(true);
    config
}
