//! The cluster secret's wrap (R18): HPKE (RFC 9180) in base mode, with
//! DHKEM(X25519, HKDF-SHA256), HKDF-SHA256 and AES-256-GCM.
//!
//! wasi-crypto has the parts but no HPKE, so the key schedule is spelled out here.
//! Owners seal with the `hpke` crate, so every provisioning checks one against the other.

use splitbft_wire::crypto::{self, ExchangeKey};
use splitbft_wire::frame::Wrap;
use splitbft_wire::seal::{self, Key};
use splitbft_wire::{Digest, PublicKey};

const KEM: &[u8] = b"KEM\x00\x20";
const SUITE: &[u8] = b"HPKE\x00\x20\x00\x01\x00\x02";
const NO_SALT: Key = [0; 32];

fn extract(suite: &[u8], salt: &Key, label: &[u8], material: &[u8]) -> Key {
    crypto::hmac(salt, &[b"HPKE-v1", suite, label, material])
}

/// One block of HKDF-Expand, which is all that any length here needs.
fn expand(suite: &[u8], key: &Key, label: &[u8], context: &[u8], length: u16) -> Key {
    crypto::hmac(key, &[&length.to_be_bytes(), b"HPKE-v1", suite, label, context, &[1]])
}

/// The cipher's key and nonce, from the X25519 secret of the `encapsulated` key and the `recipient`.
fn schedule(
    agreed: &Key,
    encapsulated: PublicKey,
    recipient: PublicKey,
    roster: &Digest,
) -> (Key, [u8; 12]) {
    let agreed = extract(KEM, &NO_SALT, b"eae_prk", agreed);
    let shared = expand(KEM, &agreed, b"shared_secret", &[encapsulated, recipient].concat(), 32);

    let no_psk = extract(SUITE, &NO_SALT, b"psk_id_hash", &[]);
    let info = extract(SUITE, &NO_SALT, b"info_hash", &seal::wrap_info(roster));
    let context = [[0].as_slice(), &no_psk, &info].concat();
    let schedule = extract(SUITE, &shared, b"secret", &[]);
    let nonce = expand(SUITE, &schedule, b"base_nonce", &context, 12);
    (expand(SUITE, &schedule, b"key", &context, 32), std::array::from_fn(|byte| nonce[byte]))
}

pub fn open(own: &ExchangeKey, roster: &Digest, wrap: &Wrap) -> Option<Key> {
    let agreed = own.agree(&wrap.encapsulated)?;
    let (key, nonce) = schedule(&agreed, wrap.encapsulated, own.public(), roster);
    crypto::decrypt(&key, &nonce, &wrap.ciphertext)?.try_into().ok()
}

/// Every correct Execution makes the same wrap. A recipient of small order gets zeros, since
/// anyone could open a real one.
pub fn close(secret: &Key, roster: &Digest, recipient: &PublicKey) -> Wrap {
    let seed = crypto::hmac(&seal::derive(secret, "wrap"), &[roster, recipient]);
    let ephemeral = ExchangeKey::from_seed(&seed);
    let Some(agreed) = ephemeral.agree(recipient) else {
        return Wrap { encapsulated: [0; 32], ciphertext: [0; 48] };
    };
    let (key, nonce) = schedule(&agreed, ephemeral.public(), *recipient, roster);
    let mut sealed = secret.to_vec();
    crypto::encrypt(&key, &nonce, &mut sealed);
    let ciphertext = sealed.try_into().expect("a key and a tag make 48 bytes");
    Wrap { encapsulated: ephemeral.public(), ciphertext }
}
