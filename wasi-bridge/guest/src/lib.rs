//! Cryptography for a module, through its wasi-crypto imports (`docs/imports.md`).
//!
//! The interface is that of `splitbft-primitives`, which native code uses instead.
//! A bad signature, tag or public key is an ordinary result. Any other failure means
//! that the provider is broken or full, and panics, which halts the keep.
#![cfg(target_arch = "wasm32")]

mod asymmetric;
mod imports;
mod symmetric;

pub use asymmetric::{ExchangeKey, SigningKey, VerifyingKey};
pub use symmetric::{TAG_BYTES, decrypt, encrypt, hmac, sha256};
