//! A stand-in for a module, with the call sequences of `docs/imports.md`.

use splitbft_provider::{Errno, Provider};

/// Where calls write their results.
pub const RESULT: u32 = 0;
/// Room for 64 bytes of output.
pub const OUTPUT: u32 = 4;
pub const RAW: u32 = 0;
pub const ED25519: (u32, &str) = (0, "Ed25519");
pub const X25519: (u32, &str) = (2, "X25519");
pub const AES: &str = "AES-256-GCM";
pub const HMAC: &str = "HMAC/SHA-256";

/// Calls an import, and returns what is then at [`RESULT`]. A bracketed argument is copied
/// into memory, and passed as a pointer and a length.
macro_rules! call {
    ($guest:ident . $name:ident($($arguments:tt)*)) => {
        call!(@ $guest $name () $($arguments)*,)
    };
    (@ $guest:ident $name:ident ($($done:expr,)*) [$bytes:expr], $($rest:tt)*) => {{
        let (pointer, length) = $guest.place($bytes);
        call!(@ $guest $name ($($done,)* pointer, length,) $($rest)*)
    }};
    (@ $guest:ident $name:ident ($($done:expr,)*) $number:expr, $($rest:tt)*) => {{
        let number = $number;
        call!(@ $guest $name ($($done,)* number,) $($rest)*)
    }};
    (@ $guest:ident $name:ident ($($done:expr,)*)) => {
        $guest.provider.$name(&mut &mut $guest.memory[..], $($done),*).map(|()| $guest.result())
    };
}

pub struct Guest {
    pub provider: Provider,
    pub memory: Vec<u8>,
}

impl Guest {
    pub fn new() -> Self {
        Self { provider: Provider::default(), memory: vec![0; 68] }
    }

    pub fn place(&mut self, bytes: impl AsRef<[u8]>) -> (u32, u32) {
        let pointer = self.memory.len() as u32;
        self.memory.extend_from_slice(bytes.as_ref());
        (pointer, bytes.as_ref().len() as u32)
    }

    pub fn bytes(&self, pointer: u32, length: u32) -> &[u8] {
        &self.memory[pointer as usize..][..length as usize]
    }

    pub fn result(&self) -> u32 {
        u32::from_le_bytes(self.bytes(RESULT, 4).try_into().unwrap())
    }

    pub fn optional(&mut self, handle: Option<u32>) -> u32 {
        // The padding is not zero, since a C compiler need not clear it.
        let tag = [handle.is_none().into(), 0xaa, 0xaa, 0xaa];
        self.place([tag, handle.unwrap_or(0).to_le_bytes()].concat()).0
    }

    pub fn pull(&mut self, output: u32) -> Vec<u8> {
        let length = call!(self.array_output_pull(output, OUTPUT, 64, RESULT)).unwrap();
        self.bytes(OUTPUT, length).to_vec()
    }

    pub fn open(
        &mut self,
        name: &str,
        key: Option<u32>,
        options: Option<u32>,
    ) -> Result<u32, Errno> {
        call!(self.symmetric_state_open([name], self.optional(key), self.optional(options), RESULT))
    }

    pub fn cipher(&mut self, key: &[u8], nonce: &[u8]) -> Result<u32, Errno> {
        let key = call!(self.symmetric_key_import([AES], [key], RESULT))?;
        let options = call!(self.options_open(1, RESULT))?;
        call!(self.options_set(options, ["nonce"], [nonce]))?;
        let state = self.open(AES, Some(key), Some(options))?;
        call!(self.options_close(options))?;
        call!(self.symmetric_key_close(key))?;
        Ok(state)
    }

    pub fn public_key(&mut self, (kind, name): (u32, &str), key: &[u8]) -> Result<u32, Errno> {
        call!(self.publickey_import(kind, [name], [key], RAW, RESULT))
    }

    /// The secret key's handle, and the public key's bytes.
    pub fn secret_key(&mut self, (kind, name): (u32, &str), seed: &[u8]) -> (u32, Vec<u8>) {
        let secret = call!(self.secretkey_import(kind, [name], [seed], RAW, RESULT)).unwrap();
        let public = call!(self.publickey_from_secretkey(secret, RESULT)).unwrap();
        let output = call!(self.publickey_export(public, RAW, RESULT)).unwrap();
        (secret, self.pull(output))
    }

    /// A signing state, whose key pair is already closed.
    pub fn signer(&mut self, seed: &[u8]) -> u32 {
        let pair = [seed, &self.secret_key(ED25519, seed).1].concat();
        let pair = call!(self.keypair_import(0, ["Ed25519"], [pair], RAW, RESULT)).unwrap();
        let state = call!(self.signature_state_open(pair, RESULT)).unwrap();
        call!(self.keypair_close(pair)).unwrap();
        state
    }

    pub fn verify(&mut self, key: &[u8], message: &[u8], signature: &[u8]) -> Result<(), Errno> {
        let key = self.public_key(ED25519, key)?;
        let signature = call!(self.signature_import(["Ed25519"], [signature], RAW, RESULT))?;
        let state = call!(self.signature_verification_state_open(key, RESULT))?;
        call!(self.signature_verification_state_update(state, [message]))?;
        call!(self.signature_verification_state_verify(state, signature)).map(drop)
    }
}

pub fn unhex(text: &str) -> Vec<u8> {
    hex::decode(text).unwrap()
}
