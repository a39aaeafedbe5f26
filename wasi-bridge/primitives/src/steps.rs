//! The symmetric algorithms in the steps by which the wasi-crypto provider is called.

use crate::TAG_BYTES;
use aes_gcm::Aes256Gcm;
use aes_gcm::aead::{AeadInOut, KeyInit};
use hmac::{Hmac, Mac};
use sha2::{Digest, Sha256};

/// SHA-256.
#[derive(Clone, Default)]
pub struct Hasher(Sha256);

impl Hasher {
    pub fn update(&mut self, data: &[u8]) {
        self.0.update(data);
    }

    pub fn finish(self) -> [u8; 32] {
        self.0.finalize().into()
    }
}

/// HMAC-SHA-256.
#[derive(Clone)]
pub struct Authenticator(Hmac<Sha256>);

impl Authenticator {
    pub fn new(key: &[u8]) -> Self {
        Self(Hmac::new_from_slice(key).expect("HMAC takes a key of any size"))
    }

    pub fn update(&mut self, data: &[u8]) {
        self.0.update(data);
    }

    pub fn finish(self) -> [u8; 32] {
        self.0.finalize().into_bytes().into()
    }
}

/// AES-256-GCM with no associated data, in place. Returns the tag.
pub fn encrypt_detached(key: &[u8; 32], nonce: &[u8; 12], buffer: &mut [u8]) -> [u8; TAG_BYTES] {
    Aes256Gcm::new(key.into())
        .encrypt_inout_detached(nonce.into(), &[], buffer.into())
        .expect("no message here nears GCM's limit of 64 GiB")
        .into()
}

/// Undoes [`encrypt_detached`], and says whether the tag was right.
#[must_use]
pub fn decrypt_detached(
    key: &[u8; 32],
    nonce: &[u8; 12],
    buffer: &mut [u8],
    tag: &[u8; TAG_BYTES],
) -> bool {
    Aes256Gcm::new(key.into())
        .decrypt_inout_detached(nonce.into(), &[], buffer.into(), tag.into())
        .is_ok()
}
