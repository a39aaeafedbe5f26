//! The built-in wasm modules, which the build script compiles from this repository.

/// The Preparation compartment.
pub const PREPARATION: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/preparation.wasm"));
/// The Confirmation compartment.
pub const CONFIRMATION: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/confirmation.wasm"));
/// The Execution compartment.
pub const EXECUTION: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/execution.wasm"));
/// The key-value application.
pub const KV: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/kv.wasm"));
