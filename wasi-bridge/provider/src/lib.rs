//! The subset of wasi-crypto that the compartments import, as `docs/imports.md` gives it.
//!
//! Each function of the standard is a method of [`Provider`] with the same name and the
//! same core-wasm arguments. Nothing here knows an engine or draws randomness.

#![expect(clippy::too_many_arguments, reason = "the standard fixes the signatures")]

mod common;
mod errno;
mod keys;
mod memory;
mod signatures;
mod symmetric;
mod table;

pub use errno::Errno;
pub use memory::Memory;
pub use signatures::Witness;

use std::sync::Arc;

/// Handles that may be open at once, of all types together.
pub const MAX_HANDLES: usize = 1 << 16;
/// Message bytes that all open signing and verification states may hold together.
pub const MAX_MESSAGE_BYTES: usize = 96 << 20;

/// The open objects of one module.
#[derive(Default)]
pub struct Provider {
    table: table::Table,
    message_bytes: usize,
    witness: Option<Arc<dyn Witness>>,
}

impl Provider {
    pub fn with(witness: Option<Arc<dyn Witness>>) -> Self {
        Self { witness, ..Self::default() }
    }
}

/// Hands `$bind!` every function, as `"module" { name(argument, ...); }`, so that each engine
/// links the same list. Every argument is a `u32`.
#[macro_export]
macro_rules! with_functions {
    ($bind:ident) => {
        $bind! {
            "wasi_ephemeral_crypto_common" {
                options_open(kind, result);
                options_set(options, name, name_length, value, value_length);
                options_close(options);
                array_output_len(output, result);
                array_output_pull(output, buffer, length, result);
            }
            "wasi_ephemeral_crypto_symmetric" {
                symmetric_key_import(name, name_length, key, key_length, result);
                symmetric_key_close(key);
                symmetric_state_open(name, name_length, key, options, result);
                symmetric_state_absorb(state, data, length);
                symmetric_state_squeeze(state, output, length);
                symmetric_state_squeeze_tag(state, result);
                symmetric_state_encrypt(state, output, output_length, data, data_length, result);
                symmetric_state_decrypt(state, output, output_length, data, data_length, result);
                symmetric_state_close(state);
                symmetric_tag_pull(tag, buffer, length, result);
                symmetric_tag_close(tag);
            }
            "wasi_ephemeral_crypto_asymmetric_common" {
                keypair_import(kind, name, name_length, key, key_length, encoding, result);
                keypair_close(key);
                publickey_import(kind, name, name_length, key, key_length, encoding, result);
                publickey_from_secretkey(key, result);
                publickey_export(key, encoding, result);
                publickey_close(key);
                secretkey_import(kind, name, name_length, key, key_length, encoding, result);
                secretkey_close(key);
            }
            "wasi_ephemeral_crypto_signatures" {
                signature_import(name, name_length, signature, length, encoding, result);
                signature_export(signature, encoding, result);
                signature_close(signature);
                signature_state_open(key, result);
                signature_state_update(state, data, length);
                signature_state_sign(state, result);
                signature_state_close(state);
                signature_verification_state_open(key, result);
                signature_verification_state_update(state, data, length);
                signature_verification_state_verify(state, signature);
                signature_verification_state_close(state);
            }
            "wasi_ephemeral_crypto_kx" {
                kx_dh(public, secret, result);
            }
        }
    };
}
