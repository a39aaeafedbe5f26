//! The layouts, keys and formulas of `docs/protocol.md` and `docs/execution.md`, written anew.
//!
//! It holds every seat's key and the cluster secret, so it can sign, seal and open anything.

mod client;
mod cluster;
mod layout;
mod model;
pub mod probe;

pub use layout::Compartment::*;
pub use {client::*, cluster::*, layout::*, model::*};

pub const COMPARTMENTS: [Compartment; 3] = [Preparation, Confirmation, Execution];
pub const KIB: usize = 1024;
pub const MIB: usize = 1024 * KIB;

pub fn frame(body: &[u8]) -> Bytes {
    encode(body)
}
