//! Holds every built-in module to the formulas of `docs/protocol.md` and `docs/execution.md`.
//!
//! `splitbft conform` compares a module with the Rust one, and its transcripts cannot show what a
//! digest or key should be. These tests compute them from the pages.

#![cfg(test)]

mod executor;
mod formulas;
mod keep;
mod records;
