//! A compartment's imports, as code that is linked into its module (`docs/enarx.md`).
//!
//! An export named `MODULE.NAME` stands in for that import. `keeps/enarx` does the linking.

#![cfg(target_arch = "wasm32")]
#![allow(unsafe_code, reason = "all of this stands at the import boundary")]

mod crypto;
mod region;
mod wasi;

pub use region::Region;
pub use wasi::halt;
