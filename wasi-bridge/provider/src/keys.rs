//! `wasi_ephemeral_crypto_asymmetric_common` and `_kx`: Ed25519 and X25519 keys.

use crate::Provider;
use crate::common::{ArrayOutput, KEY_EXCHANGE, SIGNATURES, require_raw};
use crate::errno::{Errno, Result, require};
use crate::memory::{Memory, read_array};
use splitbft_primitives::{ExchangeKey, SigningKey, VerifyingKey};
use std::rc::Rc;

pub(crate) enum Algorithm {
    Ed25519,
    X25519,
}

impl Algorithm {
    pub fn read(memory: &impl Memory, kind: u32, name: u32, length: u32) -> Result<Self> {
        require(kind <= KEY_EXCHANGE, Errno::GuestError)?;
        match (kind, &*memory.read(name, length)?) {
            (SIGNATURES, b"Ed25519") => Ok(Self::Ed25519),
            (KEY_EXCHANGE, b"X25519") => Ok(Self::X25519),
            _ => Err(Errno::UnsupportedAlgorithm),
        }
    }
}

// A state shares its key, since the key's handle may be closed first.
pub(crate) struct KeyPair(pub Rc<SigningKey>);

pub(crate) enum PublicKey {
    Ed25519([u8; 32], Rc<VerifyingKey>),
    X25519([u8; 32]),
}

impl PublicKey {
    fn new(algorithm: Algorithm, bytes: [u8; 32]) -> Result<Self> {
        Ok(match algorithm {
            Algorithm::Ed25519 => {
                Self::Ed25519(bytes, VerifyingKey::import(&bytes).ok_or(Errno::InvalidKey)?.into())
            }
            Algorithm::X25519 => Self::X25519(bytes),
        })
    }
}

pub(crate) enum SecretKey {
    Ed25519(Box<SigningKey>),
    X25519(ExchangeKey),
}

impl Provider {
    /// The raw form of an Ed25519 pair is the seed and then the public key.
    pub fn keypair_import(
        &mut self,
        memory: &mut impl Memory,
        kind: u32,
        name: u32,
        name_length: u32,
        key: u32,
        key_length: u32,
        encoding: u32,
        result: u32,
    ) -> Result {
        let Algorithm::Ed25519 = Algorithm::read(memory, kind, name, name_length)? else {
            return Err(Errno::UnsupportedFeature);
        };
        require_raw(encoding)?;
        let bytes: [u8; 64] = read_array(memory, key, key_length, Errno::InvalidKey)?;
        let (halves, _) = bytes.as_chunks();
        let key = SigningKey::from_seed(&halves[0]);
        require(key.public() == halves[1], Errno::InvalidKey)?;
        self.table.open(memory, result, KeyPair(key.into()))
    }

    pub fn keypair_close(&mut self, _: &mut impl Memory, key: u32) -> Result {
        self.table.close::<KeyPair>(key)
    }

    pub fn publickey_import(
        &mut self,
        memory: &mut impl Memory,
        kind: u32,
        name: u32,
        name_length: u32,
        key: u32,
        key_length: u32,
        encoding: u32,
        result: u32,
    ) -> Result {
        let algorithm = Algorithm::read(memory, kind, name, name_length)?;
        require_raw(encoding)?;
        let bytes = read_array(memory, key, key_length, Errno::InvalidKey)?;
        self.table.open(memory, result, PublicKey::new(algorithm, bytes)?)
    }

    pub fn publickey_from_secretkey(
        &mut self,
        memory: &mut impl Memory,
        key: u32,
        result: u32,
    ) -> Result {
        let public = match self.table.get(key)? {
            SecretKey::Ed25519(key) => PublicKey::new(Algorithm::Ed25519, key.public())?,
            SecretKey::X25519(key) => PublicKey::X25519(key.public()),
        };
        self.table.open(memory, result, public)
    }

    pub fn publickey_export(
        &mut self,
        memory: &mut impl Memory,
        key: u32,
        encoding: u32,
        result: u32,
    ) -> Result {
        let (PublicKey::Ed25519(bytes, _) | PublicKey::X25519(bytes)) = *self.table.get(key)?;
        require_raw(encoding)?;
        self.table.open(memory, result, ArrayOutput::new(bytes))
    }

    pub fn publickey_close(&mut self, _: &mut impl Memory, key: u32) -> Result {
        self.table.close::<PublicKey>(key)
    }

    pub fn secretkey_import(
        &mut self,
        memory: &mut impl Memory,
        kind: u32,
        name: u32,
        name_length: u32,
        key: u32,
        key_length: u32,
        encoding: u32,
        result: u32,
    ) -> Result {
        let algorithm = Algorithm::read(memory, kind, name, name_length)?;
        require_raw(encoding)?;
        let seed = read_array(memory, key, key_length, Errno::InvalidKey)?;
        let key = match algorithm {
            Algorithm::Ed25519 => SecretKey::Ed25519(SigningKey::from_seed(&seed).into()),
            Algorithm::X25519 => SecretKey::X25519(ExchangeKey::from_seed(&seed)),
        };
        self.table.open(memory, result, key)
    }

    pub fn secretkey_close(&mut self, _: &mut impl Memory, key: u32) -> Result {
        self.table.close::<SecretKey>(key)
    }

    pub fn kx_dh(
        &mut self,
        memory: &mut impl Memory,
        public: u32,
        secret: u32,
        result: u32,
    ) -> Result {
        let PublicKey::X25519(public) = *self.table.get(public)? else {
            return Err(Errno::IncompatibleKeys);
        };
        let SecretKey::X25519(secret) = self.table.get(secret)? else {
            return Err(Errno::IncompatibleKeys);
        };
        let shared = secret.agree(&public).ok_or(Errno::InvalidKey)?;
        self.table.open(memory, result, ArrayOutput::new(shared))
    }
}
