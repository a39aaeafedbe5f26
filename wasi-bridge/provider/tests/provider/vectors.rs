//! Published vectors, through the imports.

use crate::guest::*;
use splitbft_provider::Errno;

#[test]
fn sha256_matches_fips_180_and_can_absorb_after_a_squeeze() {
    let mut guest = Guest::new();
    let state = guest.open("SHA-256", None, None).unwrap();
    for (part, digest) in [
        ("", "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"),
        ("abc", "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"),
    ] {
        call!(guest.symmetric_state_absorb(state, [part])).unwrap();
        call!(guest.symmetric_state_squeeze(state, OUTPUT, 32)).unwrap();
        assert_eq!(guest.bytes(OUTPUT, 32), unhex(digest));
    }
}

#[test]
fn hmac_matches_rfc_4231_with_short_and_long_keys() {
    let mut guest = Guest::new();
    for (key, data, expected) in [
        (
            vec![0x0b; 20],
            "Hi There",
            "b0344c61d8db38535ca8afceaf0bf12b881dc200c9833da726e9376c2e32cff7",
        ),
        (
            vec![0xaa; 131],
            "Test Using Larger Than Block-Size Key - Hash Key First",
            "60e431591ee0b67f0d8a26aacbf5b77f8e0bc6213728c5140546040f0ee37f54",
        ),
    ] {
        let key = call!(guest.symmetric_key_import([HMAC], [key], RESULT)).unwrap();
        let state = guest.open(HMAC, Some(key), None).unwrap();
        call!(guest.symmetric_state_absorb(state, [data])).unwrap();
        let tag = call!(guest.symmetric_state_squeeze_tag(state, RESULT)).unwrap();
        assert_eq!(call!(guest.symmetric_tag_pull(tag, OUTPUT, 31, RESULT)), Err(Errno::Overflow));
        assert_eq!(call!(guest.symmetric_tag_pull(tag, OUTPUT, 32, RESULT)), Ok(32));
        assert_eq!(guest.bytes(OUTPUT, 32), unhex(expected));
        assert_eq!(call!(guest.symmetric_tag_close(tag)), Err(Errno::InvalidHandle));
    }
}

#[test]
fn aes_gcm_matches_its_specification_however_the_buffers_overlap() {
    let key = unhex(&"feffe9928665731c6d6a8f9467308308".repeat(2));
    let nonce = unhex("cafebabefacedbaddecaf888");
    let plaintext = unhex(
        "d9313225f88406e5a55909c5aff5269a86a7a9531534f7da2e4c303d8a318a72\
         1c3c0c95956809532fcf0e2449a6b525b16aedf5aa0de657ba637b391aafd255",
    );
    let ciphertext = unhex(
        "522dc1f099567d07f47f37a32a84427d643a8cdcbfe5c0c97598a2bd2555d1aa\
         8cb08e48590dbb3da7b08b1056828838c5f61e6393ba7a0abcc9f662898015ad\
         b094dac5d93471bdec1a502270e3cc6c",
    );
    for shift in [0, 7, -7, 70, -70, 100] {
        let mut guest = Guest::new();
        let data = guest.place([&[0; 100][..], &plaintext, &[0; 200]].concat()).0 + 100;
        let output = data.wrapping_add_signed(shift);
        let state = guest.cipher(&key, &nonce).unwrap();
        assert_eq!(
            call!(guest.symmetric_state_encrypt(state, output, 80, data, 64, RESULT)),
            Ok(80)
        );
        assert_eq!(guest.bytes(output, 80), ciphertext);
        let state = guest.cipher(&key, &nonce).unwrap();
        assert_eq!(
            call!(guest.symmetric_state_decrypt(state, data, 64, output, 80, RESULT)),
            Ok(64)
        );
        assert_eq!(guest.bytes(data, 64), plaintext);
    }
}

#[test]
fn aes_gcm_authenticates_an_empty_message() {
    let mut guest = Guest::new();
    let state = guest.cipher(&[0; 32], &[0; 12]).unwrap();
    assert_eq!(call!(guest.symmetric_state_encrypt(state, OUTPUT, 16, [""], RESULT)), Ok(16));
    assert_eq!(guest.bytes(OUTPUT, 16), unhex("530f8afbc74536b9a963b4f1c4cb738b"));
    let state = guest.cipher(&[0; 32], &[0; 12]).unwrap();
    assert_eq!(call!(guest.symmetric_state_decrypt(state, 1, 0, OUTPUT, 16, RESULT)), Ok(0));
}

#[test]
fn ed25519_matches_rfc_8032() {
    let seed = unhex("c5aa8df43f9f837bedb7442f31dcb7b166d38535076f094b85ce3a2e0b4458f7");
    let public = unhex("fc51cd8e6218a1a38da47ed00230f0580816ed13ba3303ac5deb911548908025");
    let expected = unhex(
        "6291d657deec24024827e69c3abe01a30ce548a284743a445e3680d7db5ac3ac\
         18ff9b538d16f290ae67f760984dc6594a7c15e9716ed28dc027beceea1ec40a",
    );
    let mut guest = Guest::new();
    assert_eq!(guest.secret_key(ED25519, &seed).1, public);
    let state = guest.signer(&seed);
    call!(guest.signature_state_update(state, [b"\xaf"])).unwrap();
    call!(guest.signature_state_update(state, [b"\x82"])).unwrap();
    let signature = call!(guest.signature_state_sign(state, RESULT)).unwrap();
    let output = call!(guest.signature_export(signature, RAW, RESULT)).unwrap();
    assert_eq!(guest.pull(output), expected);
    assert_eq!(guest.pull(signature), expected, "the handle is also an array output");

    assert_eq!(guest.verify(&public, b"\xaf\x82", &expected), Ok(()));
    assert_eq!(guest.verify(&public, b"\xaf\x83", &expected), Err(Errno::VerificationFailed));
}

#[test]
fn x25519_matches_rfc_7748_and_its_output_streams() {
    let seed = unhex("77076d0a7318a57d3c16c17251b26645df4c2f87ebc0992ab177fba51db92c2a");
    let public = unhex("8520f0098930a754748b7ddcb43ef75a0dbf3a0d26381af4eba4a98eaa9b4e6a");
    let peer = unhex("de9edb7d7b7dc1b4d35b61c2ece435373f8343c85b78674dadfc7e146f882b4f");
    let shared = unhex("4a5d9d5ba4ce2de1728e3bf480350f25e07e21c947d19e3376f09b3c1e161742");
    let mut guest = Guest::new();
    let (secret, derived) = guest.secret_key(X25519, &seed);
    assert_eq!(derived, public);
    let peer = guest.public_key(X25519, &peer).unwrap();
    let output = call!(guest.kx_dh(peer, secret, RESULT)).unwrap();
    assert_eq!(call!(guest.array_output_len(output, RESULT)), Ok(32));
    assert_eq!(call!(guest.array_output_pull(output, OUTPUT, 20, RESULT)), Ok(20));
    assert_eq!(call!(guest.array_output_pull(output, OUTPUT + 20, 20, RESULT)), Ok(12));
    assert_eq!(guest.bytes(OUTPUT, 32), shared);
    assert_eq!(call!(guest.array_output_len(output, RESULT)), Err(Errno::InvalidHandle));
}
