//! Hashing, authentication and encryption.

use crate::imports::{Options, SymmetricKey, SymmetricState};

/// The bytes that [`encrypt`] appends.
pub const TAG_BYTES: usize = 16;

/// SHA-256 of the concatenated `parts`.
pub fn sha256(parts: &[&[u8]]) -> [u8; 32] {
    let state = SymmetricState::open("SHA-256", None, None);
    parts.iter().for_each(|part| state.absorb(part));
    state.squeeze()
}

/// HMAC-SHA-256 of the concatenated `parts`.
pub fn hmac(key: &[u8], parts: &[&[u8]]) -> [u8; 32] {
    let name = "HMAC/SHA-256";
    let state = SymmetricState::open(name, Some(&SymmetricKey::import(name, key)), None);
    parts.iter().for_each(|part| state.absorb(part));
    state.squeeze_tag()
}

/// AES-256-GCM with no associated data, in place. Appends the tag.
pub fn encrypt(key: &[u8; 32], nonce: &[u8; 12], buffer: &mut Vec<u8>) {
    cipher(key, nonce).encrypt(buffer);
}

/// Undoes [`encrypt`], or returns `None` if the tag is wrong.
pub fn decrypt(key: &[u8; 32], nonce: &[u8; 12], ciphertext: &[u8]) -> Option<Vec<u8>> {
    cipher(key, nonce).decrypt(ciphertext)
}

fn cipher(key: &[u8; 32], nonce: &[u8; 12]) -> SymmetricState {
    let name = "AES-256-GCM";
    let key = SymmetricKey::import(name, key);
    SymmetricState::open(name, Some(&key), Some(&Options::with_nonce(nonce)))
}
