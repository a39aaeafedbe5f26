//! Faulty compartments, so that the simulator can show what it catches and what a cluster
//! survives. They are unsafe by design: nothing but the simulator may depend on this crate.

/// The three Rust compartments, with a quorum that is one too small.
pub const WEAK_QUORUM: [&[u8]; 3] = [
    include_bytes!(concat!(env!("OUT_DIR"), "/compartments/preparation/rust.wasm")),
    include_bytes!(concat!(env!("OUT_DIR"), "/compartments/confirmation/rust.wasm")),
    include_bytes!(concat!(env!("OUT_DIR"), "/compartments/execution/rust.wasm")),
];

/// The C Execution, altering some answers.
pub const BACKDOOR: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/examples/backdoor.wasm"));
