//! The signatures that a run's keeps have made, so that no other keep does the arithmetic again.
//!
//! Any other signature, or one of these with another key or message, is verified in full.

use splitbft_keep::Witness;
use splitbft_wire::{PublicKey, Signature};
use std::collections::HashMap;
use std::sync::Mutex;

#[derive(Default)]
pub struct Signatures(Mutex<HashMap<Signature, (PublicKey, Vec<u8>)>>);

impl Witness for Signatures {
    fn note(&self, public: &PublicKey, message: &[u8], signature: &Signature) {
        self.0
            .lock()
            .expect("nothing panics with it")
            .insert(*signature, (*public, message.into()));
    }

    fn saw(&self, public: &PublicKey, message: &[u8], signature: &Signature) -> bool {
        let made = self.0.lock().expect("nothing panics with it");
        made.get(signature).is_some_and(|(key, signed)| key == public && signed == message)
    }
}

#[test]
fn a_signature_is_known_only_with_its_own_key_and_message() {
    let signatures = Signatures::default();
    signatures.note(&[1; 32], b"vote", &[2; 64]);
    assert!(signatures.saw(&[1; 32], b"vote", &[2; 64]));
    assert!(!signatures.saw(&[9; 32], b"vote", &[2; 64]));
    assert!(!signatures.saw(&[1; 32], b"veto", &[2; 64]));
    assert!(!signatures.saw(&[1; 32], b"vote", &[9; 64]));
}
