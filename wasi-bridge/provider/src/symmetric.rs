//! `wasi_ephemeral_crypto_symmetric`: SHA-256, HMAC/SHA-256 and AES-256-GCM.

use crate::Provider;
use crate::common::{Options, deliver};
use crate::errno::{Errno, Result, require};
use crate::memory::{Memory, read_array, read_optional, write_number};
use splitbft_primitives::TAG_BYTES;
use splitbft_primitives::steps::{Authenticator, Hasher, decrypt_detached, encrypt_detached};

enum Algorithm {
    Sha256,
    Hmac,
    AesGcm,
}

impl Algorithm {
    fn read(memory: &impl Memory, name: u32, length: u32) -> Result<Self> {
        match &*memory.read(name, length)? {
            b"SHA-256" => Ok(Self::Sha256),
            b"HMAC/SHA-256" => Ok(Self::Hmac),
            b"AES-256-GCM" => Ok(Self::AesGcm),
            _ => Err(Errno::UnsupportedAlgorithm),
        }
    }
}

pub(crate) enum SymmetricKey {
    Hmac(Authenticator),
    AesGcm([u8; 32]),
}

pub(crate) enum SymmetricState {
    Sha256(Hasher),
    Hmac(Authenticator),
    /// Encrypting uses the nonce up, since a second message under it would leak both.
    AesGcm {
        key: [u8; 32],
        nonce: Option<[u8; 12]>,
    },
}

pub(crate) struct Tag([u8; 32]);

impl Provider {
    pub fn symmetric_key_import(
        &mut self,
        memory: &mut impl Memory,
        name: u32,
        name_length: u32,
        key: u32,
        key_length: u32,
        result: u32,
    ) -> Result {
        let key = match Algorithm::read(memory, name, name_length)? {
            Algorithm::Sha256 => return Err(Errno::KeyNotSupported),
            Algorithm::Hmac => {
                SymmetricKey::Hmac(Authenticator::new(&memory.read(key, key_length)?))
            }
            Algorithm::AesGcm => {
                SymmetricKey::AesGcm(read_array(memory, key, key_length, Errno::InvalidKey)?)
            }
        };
        self.table.open(memory, result, key)
    }

    pub fn symmetric_key_close(&mut self, _: &mut impl Memory, key: u32) -> Result {
        self.table.close::<SymmetricKey>(key)
    }

    pub fn symmetric_state_open(
        &mut self,
        memory: &mut impl Memory,
        name: u32,
        name_length: u32,
        key: u32,
        options: u32,
        result: u32,
    ) -> Result {
        let algorithm = Algorithm::read(memory, name, name_length)?;
        let nonce = match read_optional(memory, options)? {
            Some(options) => self.table.get::<Options>(options)?.nonce,
            None => None,
        };
        let key = read_optional(memory, key)?.map(|key| self.table.get(key)).transpose()?;
        let state = match (algorithm, key) {
            (Algorithm::Sha256, None) => SymmetricState::Sha256(Hasher::default()),
            (Algorithm::Sha256, Some(_)) => return Err(Errno::KeyNotSupported),
            (Algorithm::Hmac, Some(SymmetricKey::Hmac(key))) => SymmetricState::Hmac(key.clone()),
            (Algorithm::AesGcm, Some(SymmetricKey::AesGcm(key))) => {
                require(nonce.is_some(), Errno::NonceRequired)?;
                SymmetricState::AesGcm { key: *key, nonce }
            }
            (_, Some(_)) => return Err(Errno::InvalidKey),
            (_, None) => return Err(Errno::KeyRequired),
        };
        self.table.open(memory, result, state)
    }

    pub fn symmetric_state_absorb(
        &mut self,
        memory: &mut impl Memory,
        state: u32,
        data: u32,
        length: u32,
    ) -> Result {
        match self.table.get(state)? {
            SymmetricState::Sha256(hasher) => hasher.update(&memory.read(data, length)?),
            SymmetricState::Hmac(authenticator) => {
                authenticator.update(&memory.read(data, length)?)
            }
            SymmetricState::AesGcm { .. } => return Err(Errno::UnsupportedFeature),
        }
        Ok(())
    }

    pub fn symmetric_state_squeeze(
        &mut self,
        memory: &mut impl Memory,
        state: u32,
        output: u32,
        length: u32,
    ) -> Result {
        let SymmetricState::Sha256(hasher) = self.table.get(state)? else {
            return Err(Errno::InvalidOperation);
        };
        let digest = hasher.clone().finish();
        memory.write(output, digest.get(..length as usize).ok_or(Errno::InvalidLength)?)
    }

    pub fn symmetric_state_squeeze_tag(
        &mut self,
        memory: &mut impl Memory,
        state: u32,
        result: u32,
    ) -> Result {
        let SymmetricState::Hmac(authenticator) = self.table.get(state)? else {
            return Err(Errno::InvalidOperation);
        };
        let tag = Tag(authenticator.clone().finish());
        self.table.open(memory, result, tag)
    }

    pub fn symmetric_state_encrypt(
        &mut self,
        memory: &mut impl Memory,
        state: u32,
        output: u32,
        output_length: u32,
        data: u32,
        data_length: u32,
        result: u32,
    ) -> Result {
        let SymmetricState::AesGcm { key, nonce: unused } = self.table.get(state)? else {
            return Err(Errno::InvalidOperation);
        };
        let nonce = unused.ok_or(Errno::NonceRequired)?;
        let length = data_length.checked_add(TAG_BYTES as u32).ok_or(Errno::Overflow)?;
        require_room(output_length, length)?;
        memory.transform((data, data_length), (output, length), |bytes| {
            let (body, tag) = bytes.split_at_mut(data_length as usize);
            tag.copy_from_slice(&encrypt_detached(key, &nonce, body));
            *unused = None;
            Ok(())
        })?;
        write_number(memory, result, length)
    }

    pub fn symmetric_state_decrypt(
        &mut self,
        memory: &mut impl Memory,
        state: u32,
        output: u32,
        output_length: u32,
        data: u32,
        data_length: u32,
        result: u32,
    ) -> Result {
        let SymmetricState::AesGcm { key, nonce } = self.table.get(state)? else {
            return Err(Errno::InvalidOperation);
        };
        let nonce = nonce.ok_or(Errno::NonceRequired)?;
        let length = data_length.checked_sub(TAG_BYTES as u32).ok_or(Errno::InvalidLength)?;
        require_room(output_length, length)?;
        let tag = data.checked_add(length).ok_or(Errno::GuestError)?;
        let tag = read_array(memory, tag, TAG_BYTES as u32, Errno::GuestError)?;
        memory.transform((data, length), (output, length), |body| {
            if decrypt_detached(key, &nonce, body, &tag) {
                return Ok(());
            }
            body.fill(0);
            Err(Errno::InvalidTag)
        })?;
        write_number(memory, result, length)
    }

    pub fn symmetric_state_close(&mut self, _: &mut impl Memory, state: u32) -> Result {
        self.table.close::<SymmetricState>(state)
    }

    /// Closes the tag.
    pub fn symmetric_tag_pull(
        &mut self,
        memory: &mut impl Memory,
        tag: u32,
        buffer: u32,
        length: u32,
        result: u32,
    ) -> Result {
        deliver(memory, &self.table.get::<Tag>(tag)?.0, buffer, length, result)?;
        self.table.close::<Tag>(tag)
    }

    pub fn symmetric_tag_close(&mut self, _: &mut impl Memory, tag: u32) -> Result {
        self.table.close::<Tag>(tag)
    }
}

/// An output must have the exact size, as the reference implementation also demands.
fn require_room(given: u32, needed: u32) -> Result {
    require(given >= needed, Errno::Overflow)?;
    require(given == needed, Errno::InvalidLength)
}
