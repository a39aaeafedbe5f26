//! Sequences of wasi-crypto calls with hostile handles, pointers and lengths.

use crate::{Dice, Tally};
use Kind::*;
use Part::*;
use splitbft_provider::{Errno, Provider};
use splitbft_wire::crypto::{self, SigningKey};
use std::ops::Range;

const CALLS: usize = 3000;
const MEMORY: usize = 256;
const SECRET: [u8; 32] = [7; 32];
const NONCE: [u8; 12] = [8; 12];
const MESSAGE: &[u8] = b"a message";

type Function = fn(&mut Provider, &mut [u8], &[u32]) -> Result<(), Errno>;

macro_rules! functions {
    ($($module:literal { $($name:ident($($argument:ident),*);)* })*) => {
        &[$($((stringify!($name), |provider, mut memory, arguments| {
            let &[$($argument),*] = arguments else { panic!("its sample has other arguments") };
            provider.$name(&mut memory, $($argument),*)
        }),)*)*]
    };
}
const FUNCTIONS: &[(&str, Function)] = splitbft_provider::with_functions!(functions);

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Array,
    KeyPair,
    Options,
    PublicKey,
    SecretKey,
    Signature,
    Signer,
    SymmetricKey,
    SymmetricState,
    Tag,
    Verifier,
}

/// One argument, or a pointer and its length.
#[derive(Clone, Copy)]
enum Part<'a> {
    Number(u32),
    Handle(Kind),
    /// A handle that is no longer good if the call succeeds.
    Closed(Kind),
    /// A pointer to a handle that may be absent.
    Optional(Option<Kind>),
    Input(&'a [u8]),
    Output(usize),
    /// Where a number is written, or a new handle.
    Length,
    Opened(Kind),
}

/// Inputs that fit together, so that decrypting and verifying can succeed.
struct Keys {
    pair: Vec<u8>,
    signatures: [[u8; 64]; 2],
    sealed: Vec<u8>,
}

impl Keys {
    fn new() -> Self {
        let (key, mut sealed) = (SigningKey::from_seed(&SECRET), MESSAGE.to_vec());
        crypto::encrypt(&SECRET, &NONCE, &mut sealed);
        let signatures = [key.sign(b""), key.sign(MESSAGE)];
        Self { pair: [SECRET, key.public()].concat(), signatures, sealed }
    }

    /// A call as a correct module might make it.
    fn sample(&self, dice: &mut Dice, function: &str) -> Vec<Part<'_>> {
        let (ed25519, raw, message) = (Input(b"Ed25519"), Number(0), Input(MESSAGE));
        let (kind, curve) = dice.pick(&[(Number(0), ed25519), (Number(2), Input(b"X25519"))]);
        let cipher = (Input(b"AES-256-GCM"), Some(SymmetricKey), Some(Options));
        let (algorithm, key, options) = dice.pick(&[
            (Input(b"SHA-256"), None, None),
            (Input(b"HMAC/SHA-256"), Some(SymmetricKey), None),
            cipher,
            cipher,
        ]);
        let (array, state) = (Handle(dice.pick(&[Array, Signature])), Handle(SymmetricState));
        match function {
            "options_open" => vec![Number(1), Opened(Options)],
            "options_set" => vec![Handle(Options), Input(b"nonce"), Input(&NONCE)],
            "options_close" => vec![Closed(Options)],
            "array_output_len" => vec![array, Length],
            "array_output_pull" => vec![array, Output(dice.pick(&[5, 32, 64])), Length],
            "symmetric_key_import" => vec![algorithm, Input(&SECRET), Opened(SymmetricKey)],
            "symmetric_key_close" => vec![Closed(SymmetricKey)],
            "symmetric_state_open" => {
                vec![algorithm, Optional(key), Optional(options), Opened(SymmetricState)]
            }
            "symmetric_state_absorb" => vec![state, message],
            "symmetric_state_squeeze" => vec![state, Output(32)],
            "symmetric_state_squeeze_tag" => vec![state, Opened(Tag)],
            "symmetric_state_encrypt" => vec![state, Output(self.sealed.len()), message, Length],
            "symmetric_state_decrypt" => {
                vec![state, Output(MESSAGE.len()), Input(&self.sealed), Length]
            }
            "symmetric_state_close" => vec![Closed(SymmetricState)],
            "symmetric_tag_pull" => vec![Closed(Tag), Output(32), Length],
            "symmetric_tag_close" => vec![Closed(Tag)],
            "keypair_import" => vec![kind, curve, Input(&self.pair), raw, Opened(KeyPair)],
            "keypair_close" => vec![Closed(KeyPair)],
            "publickey_import" => {
                vec![kind, curve, Input(&self.pair[32..]), raw, Opened(PublicKey)]
            }
            "publickey_from_secretkey" => vec![Handle(SecretKey), Opened(PublicKey)],
            "publickey_export" => vec![Handle(PublicKey), raw, Opened(Array)],
            "publickey_close" => vec![Closed(PublicKey)],
            "secretkey_import" => vec![kind, curve, Input(&SECRET), raw, Opened(SecretKey)],
            "secretkey_close" => vec![Closed(SecretKey)],
            "signature_import" => {
                vec![ed25519, Input(&self.signatures[dice.below(2)]), raw, Opened(Signature)]
            }
            "signature_export" => vec![Handle(Signature), raw, Opened(Array)],
            "signature_close" => vec![Closed(Signature)],
            "signature_state_open" => vec![Handle(KeyPair), Opened(Signer)],
            "signature_state_update" => vec![Handle(Signer), message],
            "signature_state_sign" => vec![Handle(Signer), Opened(Signature)],
            "signature_state_close" => vec![Closed(Signer)],
            "signature_verification_state_open" => vec![Handle(PublicKey), Opened(Verifier)],
            "signature_verification_state_update" => vec![Handle(Verifier), message],
            "signature_verification_state_verify" => vec![Handle(Verifier), Handle(Signature)],
            "signature_verification_state_close" => vec![Closed(Verifier)],
            "kx_dh" => vec![Handle(PublicKey), Handle(SecretKey), Opened(Array)],
            _ => panic!("{function} has no sample"),
        }
    }
}

/// A module's own account of its handles.
#[derive(Default)]
struct Guest {
    provider: Provider,
    open: Vec<(Kind, u32)>,
    issued: Vec<u32>,
}

pub fn case(dice: &mut Dice, tally: &mut Tally) {
    let (keys, mut guest) = (Keys::new(), Guest::default());
    for _ in 0..CALLS {
        let (name, function) = dice.pick(FUNCTIONS);
        let parts = keys.sample(dice, name);
        // Otherwise too few objects would be open together for a cipher to be made of them.
        if matches!(parts[..], [Closed(_)]) && dice.percent(70) {
            continue;
        }
        let (mut memory, mut arguments) = guest.lay_out(dice, &parts);
        if dice.percent(45) {
            (0..dice.changes()).for_each(|_| guest.spoil(dice, &mut memory, &mut arguments));
        }
        tally.trying(format!("{name}{arguments:?}").as_bytes());
        let before = memory.clone();
        let is_done = function(&mut guest.provider, &mut memory, &arguments).is_ok();
        tally.count(name, is_done);
        let writable = guest.check(&parts, &arguments, &memory, is_done);
        for at in (0..MEMORY).filter(|at| before[*at] != memory[*at]) {
            assert!(writable.iter().any(|range| range.contains(&at)), "it wrote at {at}");
        }
        if is_done && name == "array_output_pull" {
            guest.forget_if_drained(arguments[0]);
        }
    }
    super::metering::case(dice, tally);
}

impl Guest {
    fn handle(&self, dice: &mut Dice, kind: Kind) -> u32 {
        let own: Vec<_> = self.open.iter().filter(|(its, _)| *its == kind).collect();
        if own.is_empty() { 0 } else { dice.pick(&own).1 }
    }

    fn lay_out(&self, dice: &mut Dice, parts: &[Part]) -> (Vec<u8>, Vec<u32>) {
        let (mut memory, mut arguments) = (Vec::new(), Vec::new());
        for part in parts {
            let pointer = memory.len() as u32;
            match *part {
                Number(number) => arguments.push(number),
                Handle(kind) | Closed(kind) => arguments.push(self.handle(dice, kind)),
                Optional(kind) => {
                    let handle = kind.map_or(0, |kind| self.handle(dice, kind));
                    memory.extend([kind.is_none().into(), handle].map(u32::to_le_bytes).concat());
                    arguments.push(pointer);
                }
                Input(bytes) => {
                    memory.extend(bytes);
                    arguments.extend([pointer, bytes.len() as u32]);
                }
                Output(length) => {
                    memory.resize(memory.len() + length, 0xaa);
                    arguments.extend([pointer, length as u32]);
                }
                Length | Opened(_) => {
                    memory.extend([0xaa; 4]);
                    arguments.push(pointer);
                }
            }
        }
        memory.resize(MEMORY, 0xaa);
        (memory, arguments)
    }

    fn spoil(&self, dice: &mut Dice, memory: &mut [u8], arguments: &mut [u32]) {
        let at = dice.below(arguments.len());
        arguments[at] = match dice.below(8) {
            0 => return memory[dice.below(MEMORY / 3)] ^= 1 << dice.below(8),
            1 if !self.issued.is_empty() => dice.pick(&self.issued),
            2 => dice.pick(arguments),
            3 => (MEMORY + 1 - dice.below(66)) as u32,
            4 => u32::MAX - dice.below(66) as u32,
            _ => dice.stray(arguments[at].into()) as u32,
        };
    }

    /// A call may succeed only on open handles of the right kinds, and on inputs that are inside
    /// the memory. Returns where it was allowed to write.
    fn check(
        &mut self,
        parts: &[Part],
        arguments: &[u32],
        memory: &[u8],
        is_done: bool,
    ) -> Vec<Range<usize>> {
        let (mut arguments, mut writable) = (arguments.iter(), Vec::new());
        let mut next = || *arguments.next().expect("each part has its arguments") as usize;
        for part in parts {
            let first = next();
            let length = if matches!(part, Input(_) | Output(_)) { next() } else { 4 };
            let (handle, range) = (first as u32, first..first + length);
            if matches!(part, Output(_) | Length | Opened(_)) {
                writable.push(range.clone());
            }
            let is_open = |kind| self.open.contains(&(kind, handle));
            match *part {
                _ if !is_done => {}
                // A signature also serves as an array.
                Handle(Array | Signature) => assert!(is_open(Array) || is_open(Signature)),
                Handle(kind) => assert!(is_open(kind), "{handle} is no open {kind:?}"),
                Closed(kind) => {
                    assert!(is_open(kind), "{handle} is no open {kind:?}");
                    self.open.retain(|(_, open)| *open != handle);
                }
                Input(_) | Length => assert!(range.end <= MEMORY, "{range:?} is outside"),
                Opened(kind) => {
                    let new = u32::from_le_bytes(memory[range].try_into().expect("it has 4 bytes"));
                    assert!(new != 0 && !self.issued.contains(&new), "{new} is no new handle");
                    self.issued.push(new);
                    self.open.push((kind, new));
                }
                Number(_) | Optional(_) | Output(_) => {}
            }
        }
        writable
    }

    fn forget_if_drained(&mut self, array: u32) {
        if self.provider.array_output_len(&mut &mut [0; 4][..], array, 0).is_err() {
            self.open.retain(|(_, open)| *open != array);
        }
    }
}
