//! Signatures and key exchange. Each key holds a handle, and closes it when dropped.

use crate::imports::{ED25519, KeyPair, PublicKey, SecretKey, Signature, X25519};

/// An Ed25519 private key.
pub struct SigningKey {
    pair: KeyPair,
    public: [u8; 32],
}

impl SigningKey {
    pub fn from_seed(seed: &[u8; 32]) -> Self {
        let public = SecretKey::import(ED25519, seed).public();
        Self { pair: KeyPair::import(seed, &public), public }
    }

    pub fn public(&self) -> [u8; 32] {
        self.public
    }

    pub fn sign(&self, message: &[u8]) -> [u8; 64] {
        self.pair.sign(message)
    }
}

/// An Ed25519 public key. The provider applies the one acceptance rule (R3).
pub struct VerifyingKey(PublicKey);

impl VerifyingKey {
    /// Refuses points off the curve, points of small order and non-canonical encodings.
    pub fn import(bytes: &[u8; 32]) -> Option<Self> {
        PublicKey::import(ED25519, bytes).map(Self)
    }

    /// The cofactorless equation, with a canonical S and a canonical R of large order.
    pub fn verify(&self, message: &[u8], signature: &[u8; 64]) -> bool {
        Signature::import(signature).is_some_and(|signature| self.0.verify(message, &signature))
    }
}

/// An X25519 private key.
pub struct ExchangeKey(SecretKey);

impl ExchangeKey {
    pub fn from_seed(seed: &[u8; 32]) -> Self {
        Self(SecretKey::import(X25519, seed))
    }

    pub fn public(&self) -> [u8; 32] {
        self.0.public()
    }

    /// The shared secret, or `None` if `peer` has small order and so would fix it at zero.
    pub fn agree(&self, peer: &[u8; 32]) -> Option<[u8; 32]> {
        self.0.agree(&PublicKey::import(X25519, peer)?)
    }
}
