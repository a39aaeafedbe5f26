//! `wasi_ephemeral_crypto_signatures`: Ed25519.
//!
//! Ed25519 reads its message twice to sign it, and hashes R before it to verify, so a
//! state has to keep a copy of the message.

use crate::common::{ArrayOutput, SIGNATURES, require_raw};
use crate::errno::{Errno, Result, require};
use crate::keys::{Algorithm, KeyPair, PublicKey};
use crate::memory::{Memory, read_array};
use crate::{MAX_MESSAGE_BYTES, Provider};
use splitbft_primitives::{SigningKey, VerifyingKey};
use std::rc::Rc;

/// Remembers good signatures, for a simulation whose keeps would all check the same ones.
/// No keep of a cluster has one.
pub trait Witness: Send + Sync {
    fn note(&self, public: &[u8; 32], message: &[u8], signature: &[u8; 64]);
    fn saw(&self, public: &[u8; 32], message: &[u8], signature: &[u8; 64]) -> bool;
}

pub(crate) struct Signature(pub [u8; 64]);

pub(crate) struct SignatureState {
    key: Rc<SigningKey>,
    message: Vec<u8>,
}

pub(crate) struct VerificationState {
    public: [u8; 32],
    key: Rc<VerifyingKey>,
    message: Vec<u8>,
}

impl Provider {
    pub fn signature_import(
        &mut self,
        memory: &mut impl Memory,
        name: u32,
        name_length: u32,
        signature: u32,
        length: u32,
        encoding: u32,
        result: u32,
    ) -> Result {
        Algorithm::read(memory, SIGNATURES, name, name_length)?;
        require_raw(encoding)?;
        let bytes = read_array(memory, signature, length, Errno::InvalidSignature)?;
        self.table.open(memory, result, Signature(bytes))
    }

    pub fn signature_export(
        &mut self,
        memory: &mut impl Memory,
        signature: u32,
        encoding: u32,
        result: u32,
    ) -> Result {
        let Signature(bytes) = *self.table.get(signature)?;
        require_raw(encoding)?;
        self.table.open(memory, result, ArrayOutput::new(bytes))
    }

    pub fn signature_close(&mut self, _: &mut impl Memory, signature: u32) -> Result {
        self.table.close::<Signature>(signature)
    }

    pub fn signature_state_open(
        &mut self,
        memory: &mut impl Memory,
        key: u32,
        result: u32,
    ) -> Result {
        let key = self.table.get::<KeyPair>(key)?.0.clone();
        self.table.open(memory, result, SignatureState { key, message: Vec::new() })
    }

    pub fn signature_state_update(
        &mut self,
        memory: &mut impl Memory,
        state: u32,
        data: u32,
        length: u32,
    ) -> Result {
        let state = self.table.get::<SignatureState>(state)?;
        append(&mut state.message, &mut self.message_bytes, &memory.read(data, length)?)
    }

    pub fn signature_state_sign(
        &mut self,
        memory: &mut impl Memory,
        state: u32,
        result: u32,
    ) -> Result {
        let SignatureState { key, message } = self.table.get(state)?;
        let signature = Signature(key.sign(message));
        if let Some(witness) = &self.witness {
            witness.note(&key.public(), message, &signature.0);
        }
        self.table.open(memory, result, signature)
    }

    pub fn signature_state_close(&mut self, _: &mut impl Memory, state: u32) -> Result {
        self.message_bytes -= self.table.get::<SignatureState>(state)?.message.len();
        self.table.close::<SignatureState>(state)
    }

    pub fn signature_verification_state_open(
        &mut self,
        memory: &mut impl Memory,
        key: u32,
        result: u32,
    ) -> Result {
        let PublicKey::Ed25519(public, key) = self.table.get(key)? else {
            return Err(Errno::InvalidHandle);
        };
        let state = VerificationState { public: *public, key: key.clone(), message: Vec::new() };
        self.table.open(memory, result, state)
    }

    pub fn signature_verification_state_update(
        &mut self,
        memory: &mut impl Memory,
        state: u32,
        data: u32,
        length: u32,
    ) -> Result {
        let state = self.table.get::<VerificationState>(state)?;
        append(&mut state.message, &mut self.message_bytes, &memory.read(data, length)?)
    }

    pub fn signature_verification_state_verify(
        &mut self,
        _: &mut impl Memory,
        state: u32,
        signature: u32,
    ) -> Result {
        let Signature(signature) = *self.table.get(signature)?;
        let VerificationState { public, key, message } = self.table.get(state)?;
        let known = self.witness.as_ref().is_some_and(|it| it.saw(public, message, &signature));
        require(known || key.verify(message, &signature), Errno::VerificationFailed)
    }

    pub fn signature_verification_state_close(
        &mut self,
        _: &mut impl Memory,
        state: u32,
    ) -> Result {
        self.message_bytes -= self.table.get::<VerificationState>(state)?.message.len();
        self.table.close::<VerificationState>(state)
    }
}

fn append(message: &mut Vec<u8>, total: &mut usize, data: &[u8]) -> Result {
    require(data.len() <= MAX_MESSAGE_BYTES - *total, Errno::Overflow)?;
    *total += data.len();
    message.extend_from_slice(data);
    Ok(())
}
