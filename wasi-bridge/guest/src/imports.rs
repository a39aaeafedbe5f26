//! The wasi-crypto imports, each behind a safe function.
#![allow(unsafe_code)]

use crate::TAG_BYTES;

type Errno = u32;
const INVALID_KEY: Errno = 8;
const VERIFICATION_FAILED: Errno = 10;
const INVALID_SIGNATURE: Errno = 13;
const INVALID_TAG: Errno = 21;

const RAW: u32 = 0;
const SYMMETRIC: u32 = 1;

/// An asymmetric algorithm: the standard's `algorithm_type`, and its name.
#[derive(Clone, Copy)]
pub struct Algorithm(u32, &'static str);
pub const ED25519: Algorithm = Algorithm(0, "Ed25519");
pub const X25519: Algorithm = Algorithm(2, "X25519");

/// The standard's `opt_options` and `opt_symmetric_key`.
#[repr(C)]
struct Optional {
    absent: u8,
    handle: u32,
}

impl From<Option<u32>> for Optional {
    fn from(handle: Option<u32>) -> Self {
        Self { absent: handle.is_none().into(), handle: handle.unwrap_or(0) }
    }
}

// Those marked `safe` take only numbers and references, and keep no reference.
#[link(wasm_import_module = "wasi_ephemeral_crypto_common")]
unsafe extern "C" {
    safe fn options_open(kind: u32, result: &mut u32) -> Errno;
    fn options_set(
        options: u32,
        name: *const u8,
        name_length: usize,
        value: *const u8,
        value_length: usize,
    ) -> Errno;
    safe fn options_close(options: u32) -> Errno;
    fn array_output_pull(output: u32, buffer: *mut u8, length: usize, result: &mut u32) -> Errno;
}

#[link(wasm_import_module = "wasi_ephemeral_crypto_symmetric")]
unsafe extern "C" {
    fn symmetric_key_import(
        name: *const u8,
        name_length: usize,
        key: *const u8,
        key_length: usize,
        result: &mut u32,
    ) -> Errno;
    safe fn symmetric_key_close(key: u32) -> Errno;
    fn symmetric_state_open(
        name: *const u8,
        name_length: usize,
        key: &Optional,
        options: &Optional,
        result: &mut u32,
    ) -> Errno;
    fn symmetric_state_absorb(state: u32, data: *const u8, length: usize) -> Errno;
    fn symmetric_state_squeeze(state: u32, output: *mut u8, length: usize) -> Errno;
    safe fn symmetric_state_squeeze_tag(state: u32, result: &mut u32) -> Errno;
    fn symmetric_state_encrypt(
        state: u32,
        output: *mut u8,
        output_length: usize,
        data: *const u8,
        data_length: usize,
        result: &mut u32,
    ) -> Errno;
    fn symmetric_state_decrypt(
        state: u32,
        output: *mut u8,
        output_length: usize,
        data: *const u8,
        data_length: usize,
        result: &mut u32,
    ) -> Errno;
    safe fn symmetric_state_close(state: u32) -> Errno;
    fn symmetric_tag_pull(tag: u32, buffer: *mut u8, length: usize, result: &mut u32) -> Errno;
}

type KeyImport =
    unsafe extern "C" fn(u32, *const u8, usize, *const u8, usize, u32, &mut u32) -> Errno;

#[link(wasm_import_module = "wasi_ephemeral_crypto_asymmetric_common")]
unsafe extern "C" {
    fn keypair_import(
        kind: u32,
        name: *const u8,
        name_length: usize,
        key: *const u8,
        key_length: usize,
        encoding: u32,
        result: &mut u32,
    ) -> Errno;
    safe fn keypair_close(key: u32) -> Errno;
    fn publickey_import(
        kind: u32,
        name: *const u8,
        name_length: usize,
        key: *const u8,
        key_length: usize,
        encoding: u32,
        result: &mut u32,
    ) -> Errno;
    safe fn publickey_from_secretkey(key: u32, result: &mut u32) -> Errno;
    safe fn publickey_export(key: u32, encoding: u32, result: &mut u32) -> Errno;
    safe fn publickey_close(key: u32) -> Errno;
    fn secretkey_import(
        kind: u32,
        name: *const u8,
        name_length: usize,
        key: *const u8,
        key_length: usize,
        encoding: u32,
        result: &mut u32,
    ) -> Errno;
    safe fn secretkey_close(key: u32) -> Errno;
}

#[link(wasm_import_module = "wasi_ephemeral_crypto_signatures")]
unsafe extern "C" {
    fn signature_import(
        name: *const u8,
        name_length: usize,
        signature: *const u8,
        signature_length: usize,
        encoding: u32,
        result: &mut u32,
    ) -> Errno;
    safe fn signature_export(signature: u32, encoding: u32, result: &mut u32) -> Errno;
    safe fn signature_close(signature: u32) -> Errno;
    safe fn signature_state_open(key: u32, result: &mut u32) -> Errno;
    fn signature_state_update(state: u32, data: *const u8, length: usize) -> Errno;
    safe fn signature_state_sign(state: u32, result: &mut u32) -> Errno;
    safe fn signature_state_close(state: u32) -> Errno;
    safe fn signature_verification_state_open(key: u32, result: &mut u32) -> Errno;
    fn signature_verification_state_update(state: u32, data: *const u8, length: usize) -> Errno;
    safe fn signature_verification_state_verify(state: u32, signature: u32) -> Errno;
    safe fn signature_verification_state_close(state: u32) -> Errno;
}

#[link(wasm_import_module = "wasi_ephemeral_crypto_kx")]
unsafe extern "C" {
    safe fn kx_dh(public: u32, secret: u32, result: &mut u32) -> Errno;
}

/// Whether a call succeeded. Panics unless it did, or failed with one of `refusals`.
fn accepted(errno: Errno, refusals: &[Errno]) -> bool {
    assert!(errno == 0 || refusals.contains(&errno), "wasi-crypto failed");
    errno == 0
}

fn succeed(errno: Errno) {
    accepted(errno, &[]);
}

/// The result of a call that may fail only with one of `refusals`.
fn attempt(refusals: &[Errno], call: impl FnOnce(&mut u32) -> Errno) -> Option<u32> {
    let mut result = 0;
    accepted(call(&mut result), refusals).then_some(result)
}

fn obtain(call: impl FnOnce(&mut u32) -> Errno) -> u32 {
    let mut result = 0;
    succeed(call(&mut result));
    result
}

/// Reads an array output whole, which closes it.
fn pull<const N: usize>(output: u32) -> [u8; N] {
    let mut bytes = [0; N];
    // SAFETY: the provider writes at most `N` bytes.
    let length =
        obtain(|result| unsafe { array_output_pull(output, bytes.as_mut_ptr(), N, result) });
    assert!(length as usize == N, "wasi-crypto gave a short output");
    bytes
}

macro_rules! handles {
    ($($name:ident closed by $close:ident;)*) => {$(
        pub struct $name(u32);

        impl Drop for $name {
            fn drop(&mut self) {
                succeed($close(self.0));
            }
        }
    )*};
}

handles! {
    Options closed by options_close;
    SymmetricKey closed by symmetric_key_close;
    SymmetricState closed by symmetric_state_close;
    KeyPair closed by keypair_close;
    PublicKey closed by publickey_close;
    SecretKey closed by secretkey_close;
    Signature closed by signature_close;
    SignatureState closed by signature_state_close;
    VerificationState closed by signature_verification_state_close;
}

impl Options {
    pub fn with_nonce(nonce: &[u8]) -> Self {
        let options = Self(obtain(|result| options_open(SYMMETRIC, result)));
        let name = "nonce";
        // SAFETY: the provider only reads the two slices, during the call.
        succeed(unsafe {
            options_set(options.0, name.as_ptr(), name.len(), nonce.as_ptr(), nonce.len())
        });
        options
    }
}

impl SymmetricKey {
    pub fn import(name: &str, key: &[u8]) -> Self {
        // SAFETY: the provider only reads the two slices, during the call.
        Self(obtain(|result| unsafe {
            symmetric_key_import(name.as_ptr(), name.len(), key.as_ptr(), key.len(), result)
        }))
    }
}

impl SymmetricState {
    pub fn open(name: &str, key: Option<&SymmetricKey>, options: Option<&Options>) -> Self {
        let key = key.map(|key| key.0).into();
        let options = options.map(|options| options.0).into();
        // SAFETY: the provider only reads the name, during the call.
        Self(obtain(|result| unsafe {
            symmetric_state_open(name.as_ptr(), name.len(), &key, &options, result)
        }))
    }

    pub fn absorb(&self, data: &[u8]) {
        // SAFETY: the provider only reads the slice, during the call.
        succeed(unsafe { symmetric_state_absorb(self.0, data.as_ptr(), data.len()) });
    }

    pub fn squeeze(&self) -> [u8; 32] {
        let mut digest = [0; 32];
        // SAFETY: the provider writes only the bytes that it is given.
        succeed(unsafe { symmetric_state_squeeze(self.0, digest.as_mut_ptr(), digest.len()) });
        digest
    }

    pub fn squeeze_tag(&self) -> [u8; 32] {
        let tag = obtain(|result| symmetric_state_squeeze_tag(self.0, result));
        let mut bytes = [0; 32];
        // SAFETY: the provider writes only the bytes that it is given.
        obtain(|result| unsafe {
            symmetric_tag_pull(tag, bytes.as_mut_ptr(), bytes.len(), result)
        });
        bytes
    }

    pub fn encrypt(&self, buffer: &mut Vec<u8>) {
        let length = buffer.len();
        buffer.extend([0; TAG_BYTES]);
        let bytes = buffer.as_mut_ptr();
        // SAFETY: both ranges lie in `buffer`, and the standard lets them overlap.
        obtain(|result| unsafe {
            symmetric_state_encrypt(self.0, bytes, length + TAG_BYTES, bytes, length, result)
        });
    }

    pub fn decrypt(&self, ciphertext: &[u8]) -> Option<Vec<u8>> {
        let length = ciphertext.len().checked_sub(TAG_BYTES)?;
        let mut plaintext = vec![0; length];
        let (output, data) = (plaintext.as_mut_ptr(), ciphertext.as_ptr());
        // SAFETY: the provider reads `ciphertext`, and writes only within `plaintext`.
        attempt(&[INVALID_TAG], |result| unsafe {
            symmetric_state_decrypt(self.0, output, length, data, ciphertext.len(), result)
        })?;
        Some(plaintext)
    }
}

fn import_key(import: KeyImport, Algorithm(kind, name): Algorithm, key: &[u8]) -> Option<u32> {
    // SAFETY: each of the three imports only reads the two slices, during the call.
    attempt(&[INVALID_KEY], |result| unsafe {
        import(kind, name.as_ptr(), name.len(), key.as_ptr(), key.len(), RAW, result)
    })
}

impl SecretKey {
    pub fn import(algorithm: Algorithm, seed: &[u8; 32]) -> Self {
        Self(import_key(secretkey_import, algorithm, seed).expect("every seed is a key"))
    }

    pub fn public(&self) -> [u8; 32] {
        let public = PublicKey(obtain(|result| publickey_from_secretkey(self.0, result)));
        pull(obtain(|result| publickey_export(public.0, RAW, result)))
    }

    pub fn agree(&self, peer: &PublicKey) -> Option<[u8; 32]> {
        attempt(&[INVALID_KEY], |result| kx_dh(peer.0, self.0, result)).map(pull)
    }
}

impl KeyPair {
    pub fn import(seed: &[u8; 32], public: &[u8; 32]) -> Self {
        let pair = import_key(keypair_import, ED25519, [*seed, *public].as_flattened());
        Self(pair.expect("the public key came from the seed"))
    }

    pub fn sign(&self, message: &[u8]) -> [u8; 64] {
        let state = SignatureState(obtain(|result| signature_state_open(self.0, result)));
        // SAFETY: the provider only reads the slice, during the call.
        succeed(unsafe { signature_state_update(state.0, message.as_ptr(), message.len()) });
        let signature = Signature(obtain(|result| signature_state_sign(state.0, result)));
        pull(obtain(|result| signature_export(signature.0, RAW, result)))
    }
}

impl Signature {
    pub fn import(bytes: &[u8; 64]) -> Option<Self> {
        let name = ED25519.1;
        // SAFETY: the provider only reads the two slices, during the call.
        let handle = attempt(&[INVALID_SIGNATURE], |result| unsafe {
            signature_import(name.as_ptr(), name.len(), bytes.as_ptr(), bytes.len(), RAW, result)
        });
        handle.map(Self)
    }
}

impl PublicKey {
    pub fn import(algorithm: Algorithm, bytes: &[u8; 32]) -> Option<Self> {
        import_key(publickey_import, algorithm, bytes).map(Self)
    }

    pub fn verify(&self, message: &[u8], signature: &Signature) -> bool {
        let state =
            VerificationState(obtain(|result| signature_verification_state_open(self.0, result)));
        // SAFETY: the provider only reads the slice, during the call.
        succeed(unsafe {
            signature_verification_state_update(state.0, message.as_ptr(), message.len())
        });
        let errno = signature_verification_state_verify(state.0, signature.0);
        accepted(errno, &[VERIFICATION_FAILED, INVALID_SIGNATURE])
    }
}
