//! Compartments whose quorum is one too small, so that the simulator can show that it catches
//! the fault. They are unsafe by design: nothing but the simulator may depend on this crate.

/// The Preparation compartment, with a weak quorum.
pub const PREPARATION: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/preparation.wasm"));
/// The Confirmation compartment, with a weak quorum.
pub const CONFIRMATION: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/confirmation.wasm"));
/// The Execution compartment, with a weak quorum.
pub const EXECUTION: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/execution.wasm"));
