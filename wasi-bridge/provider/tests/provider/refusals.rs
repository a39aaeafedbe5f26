//! Bad input, and the limits.

use crate::guest::*;
use rand::SeedableRng;
use rand::rngs::ChaCha8Rng;
use rand::seq::IndexedRandom;
use splitbft_provider::Errno::{self, *};
use splitbft_provider::{MAX_HANDLES, MAX_MESSAGE_BYTES};

#[test]
fn error_codes_are_the_standards() {
    let codes = [
        (GuestError, 1),
        (UnsupportedFeature, 3),
        (UnsupportedEncoding, 5),
        (UnsupportedAlgorithm, 6),
        (UnsupportedOption, 7),
        (InvalidKey, 8),
        (InvalidLength, 9),
        (VerificationFailed, 10),
        (InvalidSignature, 13),
        (InvalidHandle, 15),
        (Overflow, 16),
        (TooManyHandles, 18),
        (KeyNotSupported, 19),
        (KeyRequired, 20),
        (InvalidTag, 21),
        (InvalidOperation, 22),
        (NonceRequired, 23),
        (InvalidNonce, 24),
        (IncompatibleKeys, 29),
    ];
    for (errno, code) in codes {
        assert_eq!(Errno::code(Err(errno)), code);
    }
    assert_eq!(Errno::code(Ok(())), 0);
}

#[test]
fn ed25519_follows_the_acceptance_rule() {
    let mut guest = Guest::new();
    let order_eight = "26e8958fc2b227b045c3f489f2ef98f0d5dfac05d3c63339b13802886d53fc05".into();
    let small = |y: &str| format!("{y}{}", "00".repeat(31));
    let three_unreduced = format!("f0{}7f", "ff".repeat(30));
    assert!(guest.public_key(ED25519, &unhex(&small("03"))).is_ok());
    for key in [small("01"), order_eight, small("02"), three_unreduced, "00".into()] {
        assert_eq!(guest.public_key(ED25519, &unhex(&key)), Err(InvalidKey), "{key}");
    }

    // RFC 8032's first signature, and the same with the group's order added to S.
    let key = unhex("d75a980182b10ab7d54bfed3c964073a0ee172f3daa62325af021a68f707511a");
    let r = "e5564300c360ac729086e2cc806e828a84877f1eb8e5d974d873e06522490155";
    let mut verify = |s: &str| guest.verify(&key, b"", &unhex(&format!("{r}{s}")));
    assert_eq!(verify("5fb8821590a33bacc61e39701cf9b46bd25bf5f0595bbe24655141438e7a100b"), Ok(()));
    assert_eq!(
        verify("4c8c7872aa064e049dbb3013fbf29380d25bf5f0595bbe24655141438e7a101b"),
        Err(VerificationFailed)
    );
    assert_eq!(verify(""), Err(InvalidSignature));
}

#[test]
fn keys_must_fit_their_use() {
    let mut guest = Guest::new();
    let (signing, public) = guest.secret_key(ED25519, &[1; 32]);
    let (exchange, _) = guest.secret_key(X25519, &[1; 32]);
    let zero = guest.public_key(X25519, &[0; 32]).unwrap();
    assert_eq!(call!(guest.kx_dh(zero, exchange, RESULT)), Err(InvalidKey));
    assert_eq!(call!(guest.kx_dh(zero, signing, RESULT)), Err(IncompatibleKeys));
    assert_eq!(call!(guest.signature_verification_state_open(zero, RESULT)), Err(InvalidHandle));
    let mismatched = [&[2; 32][..], &public].concat();
    let pair = call!(guest.keypair_import(0, ["Ed25519"], [mismatched], RAW, RESULT));
    assert_eq!(pair, Err(InvalidKey));
    assert_eq!(guest.public_key((0, "X25519"), &public), Err(UnsupportedAlgorithm));
    let pem = call!(guest.publickey_import(0, ["Ed25519"], [public], 2, RESULT));
    assert_eq!(pem, Err(UnsupportedEncoding));
}

#[test]
fn a_symmetric_state_needs_the_right_key_and_nonce() {
    let mut guest = Guest::new();
    let key = call!(guest.symmetric_key_import([AES], [[0; 32]], RESULT)).unwrap();
    assert_eq!(guest.open("SHA-512", None, None), Err(UnsupportedAlgorithm));
    assert_eq!(guest.open("SHA-256", Some(key), None), Err(KeyNotSupported));
    assert_eq!(guest.open(HMAC, None, None), Err(KeyRequired));
    assert_eq!(guest.open(HMAC, Some(key), None), Err(InvalidKey));
    assert_eq!(guest.open(AES, Some(key), None), Err(NonceRequired));
    assert_eq!(guest.cipher(&[0; 16], &[0; 12]), Err(InvalidKey));
    assert_eq!(guest.cipher(&[0; 32], &[0; 8]), Err(InvalidNonce));
    let options = call!(guest.options_open(1, RESULT)).unwrap();
    assert_eq!(call!(guest.options_set(options, ["salt"], [""])), Err(UnsupportedOption));
    let hash = guest.open("SHA-256", None, None).unwrap();
    assert_eq!(call!(guest.symmetric_state_squeeze(hash, OUTPUT, 33)), Err(InvalidLength));
    assert_eq!(call!(guest.symmetric_state_squeeze_tag(hash, RESULT)), Err(InvalidOperation));
}

#[test]
fn a_cipher_encrypts_once_and_into_an_exact_buffer() {
    let mut guest = Guest::new();
    let state = guest.cipher(&[0; 32], &[0; 12]).unwrap();
    assert_eq!(call!(guest.symmetric_state_absorb(state, ["header"])), Err(UnsupportedFeature));
    let mut encrypt =
        |room| call!(guest.symmetric_state_encrypt(state, OUTPUT, room, ["a"], RESULT));
    assert_eq!(encrypt(16), Err(Overflow));
    assert_eq!(encrypt(18), Err(InvalidLength));
    assert_eq!(encrypt(17), Ok(17));
    assert_eq!(encrypt(17), Err(NonceRequired));
}

#[test]
fn a_wrong_tag_leaves_zeros() {
    let mut guest = Guest::new();
    let state = guest.cipher(&[0; 32], &[0; 12]).unwrap();
    let opened = call!(guest.symmetric_state_decrypt(state, OUTPUT, 8, [[9; 24]], RESULT));
    assert_eq!(opened, Err(InvalidTag));
    assert_eq!(guest.bytes(OUTPUT, 8), [0; 8]);
    let opened = call!(guest.symmetric_state_decrypt(state, OUTPUT, 0, [[9; 15]], RESULT));
    assert_eq!(opened, Err(InvalidLength));
}

#[test]
fn a_handle_works_only_as_its_own_type_and_until_it_is_closed() {
    let mut guest = Guest::new();
    let first = guest.open("SHA-256", None, None).unwrap();
    assert_eq!(call!(guest.keypair_close(first)), Err(InvalidHandle));
    call!(guest.symmetric_state_close(first)).unwrap();
    let second = guest.open("SHA-256", None, None).unwrap();
    for handle in [first, 0, second + 1, u32::MAX] {
        assert_eq!(call!(guest.symmetric_state_close(handle)), Err(InvalidHandle));
    }
    call!(guest.symmetric_state_close(second)).unwrap();
}

#[test]
fn handles_are_bounded_and_can_be_reused_for_ever() {
    let mut guest = Guest::new();
    // A call that cannot hand back its handle must not use one up.
    assert_eq!(call!(guest.options_open(1, u32::MAX)), Err(GuestError));
    let mut last = 0;
    for _ in 0..MAX_HANDLES {
        last = call!(guest.options_open(1, RESULT)).unwrap();
    }
    assert_eq!(call!(guest.options_open(1, RESULT)), Err(TooManyHandles));
    for _ in 0..200_000 {
        call!(guest.options_close(last)).unwrap();
        last = call!(guest.options_open(1, RESULT)).unwrap();
    }
}

#[test]
fn ranges_outside_memory_are_guest_errors() {
    let mut guest = Guest::new();
    let hash = guest.open("SHA-256", None, None).unwrap();
    let cipher = guest.cipher(&[0; 32], &[0; 12]).unwrap();
    let signer = guest.signer(&[1; 32]);
    let (name, _) = guest.place("SHA-256");
    let (bad_tag, _) = guest.place([2; 8]);
    let none = guest.optional(None);
    let end = guest.memory.len() as u32;
    for bad in [end - 3, end, u32::MAX - 3, u32::MAX] {
        let outcomes = [
            call!(guest.symmetric_state_absorb(hash, bad, 4)),
            call!(guest.symmetric_state_absorb(hash, 4, bad)),
            call!(guest.symmetric_state_squeeze(hash, bad, 32)),
            call!(guest.symmetric_state_open(bad, 7, none, none, RESULT)),
            call!(guest.symmetric_state_open(name, 7, bad, none, RESULT)),
            call!(guest.symmetric_state_open(name, 7, none, bad_tag, RESULT)),
            call!(guest.symmetric_state_open(name, 7, none, none, bad)),
            call!(guest.symmetric_state_encrypt(cipher, bad, 20, OUTPUT, 4, RESULT)),
            call!(guest.symmetric_state_encrypt(cipher, OUTPUT, 20, bad, 4, RESULT)),
            call!(guest.symmetric_state_decrypt(cipher, bad, 4, OUTPUT, 20, RESULT)),
            call!(guest.symmetric_state_decrypt(cipher, OUTPUT, 4, bad, 20, RESULT)),
            call!(guest.signature_state_update(signer, bad, 4)),
            call!(guest.signature_state_sign(signer, bad)),
        ];
        assert_eq!(outcomes, [Err(GuestError); 13]);
    }
}

#[test]
fn no_arguments_make_any_function_panic() {
    let mut guest = Guest::new();
    let mut values = vec![0, 1, 2, 12, 16, 32, 64, u32::MAX - 15, u32::MAX];
    values.extend([guest.signer(&[1; 32]), guest.cipher(&[0; 32], &[0; 12]).unwrap()]);
    values.extend([guest.secret_key(X25519, &[1; 32]).0, guest.optional(None)]);
    values.extend(["SHA-256", "Ed25519"].map(|name| <[_; 2]>::from(guest.place(name))).concat());
    values.push(guest.memory.len() as u32);
    let mut random = ChaCha8Rng::seed_from_u64(1);
    let mut successes = 0;
    macro_rules! call_each {
        ($($module:literal { $($name:ident($($argument:ident),*);)* })*) => {$($(
            $(let $argument = *values.choose(&mut random).unwrap();)*
            successes += usize::from(call!(guest.$name($($argument),*)).is_ok());
        )*)*};
    }
    for _ in 0..20_000 {
        splitbft_provider::with_functions!(call_each);
    }
    assert!(successes > 100, "the calls must get past the first checks");
}

#[test]
fn the_largest_frame_passes_through_and_held_messages_are_bounded() {
    const SIZE: u32 = MAX_MESSAGE_BYTES as u32;
    let mut guest = Guest::new();
    let (first, second) = (guest.signer(&[1; 32]), guest.signer(&[2; 32]));
    let [sealer, opener] = [(); 2].map(|()| guest.cipher(&[3; 32], &[4; 12]).unwrap());
    let (data, sealed) = guest.place(vec![5; MAX_MESSAGE_BYTES + 16]);
    call!(guest.symmetric_state_encrypt(sealer, data, sealed, data, SIZE, RESULT)).unwrap();
    assert_ne!(guest.bytes(data + SIZE - 16, 16), [5; 16]);
    call!(guest.symmetric_state_decrypt(opener, data, SIZE, data, sealed, RESULT)).unwrap();
    assert!(guest.bytes(data, SIZE).iter().all(|byte| *byte == 5));

    call!(guest.signature_state_update(first, data, SIZE)).unwrap();
    assert_eq!(call!(guest.signature_state_update(second, data, 1)), Err(Overflow));
    call!(guest.signature_state_close(first)).unwrap();
    call!(guest.signature_state_update(second, data, 1)).unwrap();
}
