//! Key derivation, and the one way that anything is encrypted.

use crate::crypto::{self, ExchangeKey};
use crate::{Digest, PublicKey, encode};
use borsh::BorshSerialize;

pub type Key = [u8; 32];

/// A key for one purpose, which reveals nothing of `parent` or its other children.
pub fn derive(parent: &Key, purpose: &str) -> Key {
    crypto::hmac(parent, &[b"splitbft ", purpose.as_bytes()])
}

/// The X25519 key that clients encrypt to. Its public half is the roster's commitment.
pub fn cluster_key(secret: &Key) -> ExchangeKey {
    ExchangeKey::from_seed(&derive(secret, "cluster key"))
}

/// The key of a session's requests, from the cluster key and the session's, one of them private.
pub fn request_key(own: &ExchangeKey, other: &PublicKey) -> Option<Key> {
    Some(derive(&own.agree(other)?, "request"))
}

/// The key of one Execution's answers, from its boot key and the session's (R13).
pub fn answer_key(own: &ExchangeKey, other: &PublicKey) -> Option<Key> {
    Some(derive(&own.agree(other)?, "answer"))
}

/// HPKE's `info` for the cluster secret's wrap (R18).
pub fn wrap_info(roster: &Digest) -> Vec<u8> {
    [b"splitbft wrap".as_slice(), roster].concat()
}

/// Encrypts under a key made for `header` alone, which authenticates the header too.
/// The caller must never seal two plaintexts under one key and header.
pub fn seal(key: &Key, header: &impl BorshSerialize, mut plaintext: Vec<u8>) -> Vec<u8> {
    crypto::encrypt(&crypto::hmac(key, &[&encode(header)]), &[0; 12], &mut plaintext);
    plaintext
}

pub fn unseal(key: &Key, header: &impl BorshSerialize, ciphertext: &[u8]) -> Option<Vec<u8>> {
    crypto::decrypt(&crypto::hmac(key, &[&encode(header)]), &[0; 12], ciphertext)
}
