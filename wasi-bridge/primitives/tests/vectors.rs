//! Published vectors, and the Ed25519 acceptance rule (R3).

use curve25519_dalek::constants::{ED25519_BASEPOINT_POINT, EIGHT_TORSION};
use curve25519_dalek::{EdwardsPoint, Scalar};
use sha2::{Digest, Sha512};
use splitbft_primitives::{ExchangeKey, SigningKey, VerifyingKey, decrypt, encrypt, hmac, sha256};

fn bytes<const N: usize>(text: &str) -> [u8; N] {
    hex::decode(text).unwrap().try_into().unwrap()
}

#[test]
fn sha256_matches_fips_180_however_the_input_is_split() {
    let digest = bytes("ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
    assert_eq!(sha256(&[b"abc"]), digest);
    assert_eq!(sha256(&[b"a", b"", b"bc"]), digest);
}

#[test]
fn hmac_matches_rfc_4231() {
    assert_eq!(
        hmac(b"Jefe", &[b"what do ya want ", b"for nothing?"]),
        bytes("5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843")
    );
}

#[test]
fn aes_gcm_matches_its_specification_and_refuses_any_change() {
    let mut buffer = vec![0; 16];
    encrypt(&[0; 32], &[0; 12], &mut buffer);
    let expected = "cea7403d4d606b6e074ec5d3baf39d18d0d1c8a799996bf0265b98b5d48ab919";
    assert_eq!(hex::encode(&buffer), expected);
    assert_eq!(decrypt(&[0; 32], &[0; 12], &buffer), Some(vec![0; 16]));
    for index in 0..buffer.len() {
        let mut changed = buffer.clone();
        changed[index] ^= 1;
        assert_eq!(decrypt(&[0; 32], &[0; 12], &changed), None);
        assert_eq!(decrypt(&[0; 32], &[0; 12], &buffer[..index]), None);
    }
}

#[test]
fn x25519_refuses_a_peer_of_small_order() {
    let key = ExchangeKey::from_seed(&[7; 32]);
    for point in EIGHT_TORSION {
        assert_eq!(key.agree(&point.to_montgomery().to_bytes()), None);
    }
}

#[test]
fn keys_of_small_order_are_refused() {
    for point in EIGHT_TORSION {
        assert!(VerifyingKey::import(&point.compress().to_bytes()).is_none());
    }
}

#[test]
fn a_key_is_accepted_only_in_its_canonical_encoding() {
    // The field has 2^255 - 19 elements, so each y below 19 has a second encoding.
    let mut accepted = 0;
    for y in 0..19 {
        let (mut canonical, mut other) = ([0; 32], [0xff; 32]);
        (canonical[0], other[0], other[31]) = (y, 0xed + y, 0x7f);
        accepted += usize::from(VerifyingKey::import(&canonical).is_some());
        assert!(VerifyingKey::import(&other).is_none());
    }
    // Some are good keys, and the rest are off the curve or of small order.
    assert!((1..17).contains(&accepted));
}

#[test]
fn an_unreduced_s_is_refused() {
    let key = SigningKey::from_seed(&[1; 32]);
    let public = VerifyingKey::import(&key.public()).unwrap();
    let mut signature = key.sign(b"vote");
    assert!(public.verify(b"vote", &signature));
    // Add the group's order, as (order - 1) and a carry.
    let mut carry = 1;
    for (byte, addend) in signature[32..].iter_mut().zip((-Scalar::ONE).to_bytes()) {
        let sum = u16::from(*byte) + u16::from(addend) + carry;
        (*byte, carry) = (sum as u8, sum >> 8);
    }
    assert!(!public.verify(b"vote", &signature));
}

/// Whether a signature verifies that its signer made with R = `nonce` * B + `torsion`.
fn crafted_signature_verifies(nonce: u64, torsion: EdwardsPoint) -> bool {
    let (secret, nonce) = (Scalar::from(99_u64), Scalar::from(nonce));
    let public = (secret * ED25519_BASEPOINT_POINT).compress().to_bytes();
    let r = (nonce * ED25519_BASEPOINT_POINT + torsion).compress().to_bytes();
    let hash = Sha512::new().chain_update(r).chain_update(public).chain_update(b"vote");
    let s = nonce + Scalar::from_bytes_mod_order_wide(&hash.finalize().into()) * secret;
    let signature = [r, s.to_bytes()].concat().try_into().unwrap();
    VerifyingKey::import(&public).unwrap().verify(b"vote", &signature)
}

#[test]
fn signatures_that_only_a_laxer_rule_accepts_are_refused() {
    let identity = EIGHT_TORSION[0];
    assert!(crafted_signature_verifies(5, identity));
    assert!(!crafted_signature_verifies(0, identity), "R has small order");
    for torsion in &EIGHT_TORSION[1..] {
        assert!(!crafted_signature_verifies(5, *torsion), "only the cofactored equation holds");
    }
}
