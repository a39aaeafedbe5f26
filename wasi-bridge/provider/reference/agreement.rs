//! The provider and the `wasi-crypto` crate, on the same seeded inputs.

#[macro_use]
#[allow(dead_code, reason = "the provider's own tests use the rest")]
#[path = "../tests/provider/guest.rs"]
mod guest;

use guest::*;
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use splitbft_provider::Errno;
use wasi_crypto::AlgorithmType::{KeyExchange, Signatures, Symmetric};
use wasi_crypto::{
    CryptoCtx, CryptoError, Handle, KeyPairEncoding, PublicKeyEncoding, SecretKeyEncoding,
    SignatureEncoding,
};

/// Runs `compare` with a message of each length around the block sizes, and 32 random bytes.
fn each_case(compare: impl Fn(&mut Guest, &CryptoCtx, &[u8], [u8; 32])) {
    let mut random = ChaCha8Rng::seed_from_u64(1);
    for length in (0..=130).chain([4096]) {
        let message: Vec<u8> = (0..length).map(|_| random.random()).collect();
        compare(&mut Guest::new(), &CryptoCtx::new(), &message, random.random());
    }
}

fn pull(reference: &CryptoCtx, output: Handle) -> Vec<u8> {
    let mut bytes = vec![0; reference.array_output_len(output).unwrap()];
    reference.array_output_pull(output, &mut bytes).unwrap();
    bytes
}

#[test]
fn hashes_and_tags_agree() {
    each_case(|guest, reference, message, text| {
        let mut theirs = [0; 32];
        let state = reference.symmetric_state_open("SHA-256", None, None).unwrap();
        reference.symmetric_state_absorb(state, message).unwrap();
        reference.symmetric_state_squeeze(state, &mut theirs).unwrap();
        let state = guest.open("SHA-256", None, None).unwrap();
        call!(guest.symmetric_state_absorb(state, [message])).unwrap();
        call!(guest.symmetric_state_squeeze(state, OUTPUT, 32)).unwrap();
        assert_eq!(guest.bytes(OUTPUT, 32), theirs);

        // The message serves as the key, to try every length of that.
        let key = reference.symmetric_key_import(HMAC, message).unwrap();
        let state = reference.symmetric_state_open(HMAC, Some(key), None).unwrap();
        reference.symmetric_state_absorb(state, &text).unwrap();
        let tag = reference.symmetric_state_squeeze_tag(state).unwrap();
        reference.symmetric_tag_pull(tag, &mut theirs).unwrap();
        let key = call!(guest.symmetric_key_import([HMAC], [message], RESULT)).unwrap();
        let state = guest.open(HMAC, Some(key), None).unwrap();
        call!(guest.symmetric_state_absorb(state, [text])).unwrap();
        let tag = call!(guest.symmetric_state_squeeze_tag(state, RESULT)).unwrap();
        call!(guest.symmetric_tag_pull(tag, OUTPUT, 32, RESULT)).unwrap();
        assert_eq!(guest.bytes(OUTPUT, 32), theirs);
    });
}

#[test]
fn ciphertexts_agree_and_both_refuse_a_changed_one() {
    each_case(|guest, reference, message, key| {
        let cipher = || {
            let options = reference.options_open(Symmetric).unwrap();
            reference.options_set(options, "nonce", &key[..12]).unwrap();
            let key = reference.symmetric_key_import(AES, &key).unwrap();
            reference.symmetric_state_open(AES, Some(key), Some(options)).unwrap()
        };
        let mut theirs = vec![0; message.len() + 16];
        reference.symmetric_state_encrypt(cipher(), &mut theirs, message).unwrap();
        let ((output, length), state) =
            (guest.place(vec![0; theirs.len()]), guest.cipher(&key, &key[..12]));
        call!(guest.symmetric_state_encrypt(state.unwrap(), output, length, [message], RESULT))
            .unwrap();
        assert_eq!(guest.bytes(output, length), theirs);

        let state = guest.cipher(&key, &key[..12]).unwrap();
        call!(guest.symmetric_state_decrypt(state, output, length - 16, [&theirs], RESULT))
            .unwrap();
        assert_eq!(guest.bytes(output, length - 16), message);
        theirs[0] ^= 1;
        let refusal = reference.symmetric_state_decrypt(cipher(), &mut message.to_vec(), &theirs);
        assert!(matches!(refusal, Err(CryptoError::InvalidTag)));
        let refusal =
            call!(guest.symmetric_state_decrypt(state, output, length - 16, [&theirs], RESULT));
        assert_eq!(refusal, Err(Errno::InvalidTag));
    });
}

/// The reference's signatures are not RFC 8032's deterministic ones, so each side verifies the other's.
#[test]
fn each_verifies_the_others_signatures_and_both_refuse_another_message() {
    each_case(|guest, reference, message, seed| {
        let public = guest.secret_key(ED25519, &seed).1;
        let pair = [&seed[..], &public].concat();
        let pair = reference.keypair_import(Signatures, "Ed25519", &pair, KeyPairEncoding::Raw);
        let state = reference.signature_state_open(pair.unwrap()).unwrap();
        reference.signature_state_update(state, message).unwrap();
        let theirs = reference.signature_state_sign(state).unwrap();
        let theirs =
            pull(reference, reference.signature_export(theirs, SignatureEncoding::Raw).unwrap());
        assert_eq!(guest.verify(&public, message, &theirs), Ok(()));
        assert_eq!(guest.verify(&public, &seed, &theirs), Err(Errno::VerificationFailed));

        let state = guest.signer(&seed);
        call!(guest.signature_state_update(state, [message])).unwrap();
        let ours = call!(guest.signature_state_sign(state, RESULT)).unwrap();
        let ours = reference
            .signature_import("Ed25519", &guest.pull(ours), SignatureEncoding::Raw)
            .unwrap();
        let key = reference
            .publickey_import(Signatures, "Ed25519", &public, PublicKeyEncoding::Raw)
            .unwrap();
        let verify = |message| {
            let state = reference.signature_verification_state_open(key).unwrap();
            reference.signature_verification_state_update(state, message).unwrap();
            reference.signature_verification_state_verify(state, ours)
        };
        verify(message).unwrap();
        assert!(matches!(verify(&seed), Err(CryptoError::VerificationFailed)));
    });
}

/// The reference imports no X25519 key, so it makes both pairs, and the provider imports those.
#[test]
fn shared_secrets_agree() {
    each_case(|guest, reference, _, _| {
        let [own, peer] =
            [(); 2].map(|()| reference.keypair_generate(KeyExchange, "X25519", None).unwrap());
        let (secret, public) =
            (reference.keypair_secretkey(own).unwrap(), reference.keypair_publickey(peer).unwrap());
        let theirs = pull(reference, reference.kx_dh(public, secret).unwrap());
        let seed =
            pull(reference, reference.secretkey_export(secret, SecretKeyEncoding::Raw).unwrap());
        let public =
            pull(reference, reference.publickey_export(public, PublicKeyEncoding::Raw).unwrap());
        let (secret, public) =
            (guest.secret_key(X25519, &seed).0, guest.public_key(X25519, &public).unwrap());
        let ours = call!(guest.kx_dh(public, secret, RESULT)).unwrap();
        assert_eq!(guest.pull(ours), theirs);
    });
}
