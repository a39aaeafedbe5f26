//! The application runner, as code that is linked into Execution's module (`docs/enarx.md`).
//!
//! `kv` is linked in compiled, and deployed applications are interpreted.

#![cfg(target_arch = "wasm32")]
#![allow(unsafe_code, reason = "all of this stands at the import boundary")]

mod builtin;
mod execution;
mod interpreted;

/// Ends the keep on what no reply could report alike everywhere.
fn or_halt<T>(result: Result<T, impl ToString>) -> T {
    result.unwrap_or_else(|cause| splitbft_bridge::halt(&cause.to_string()))
}
