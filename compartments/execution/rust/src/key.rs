//! The map's keys, ordered as unsigned bytes (R21).
//!
//! wasm's `memcmp` goes a byte at a time, and keys share long prefixes. Comparing them was
//! a fifth of all the time that a cluster spent on puts, so this goes eight bytes at a time.

use std::cmp::Ordering;

#[derive(Debug, PartialEq, Eq)]
pub struct Key(Box<[u8]>);

impl Key {
    pub fn bytes(&self) -> &[u8] {
        &self.0
    }
}

impl From<&[u8]> for Key {
    fn from(bytes: &[u8]) -> Self {
        Self(bytes.into())
    }
}

impl Ord for Key {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        let (mut left, mut right) = (self.bytes(), other.bytes());
        while let Some(((a, left_rest), (b, right_rest))) =
            left.split_first_chunk().zip(right.split_first_chunk())
        {
            // wasm has no byte swap, so the lowest differing bit finds the first differing byte.
            let (a, b) = (u64::from_le_bytes(*a), u64::from_le_bytes(*b));
            if a != b {
                let shift = (a ^ b).trailing_zeros() & !7;
                return ((a >> shift) as u8).cmp(&((b >> shift) as u8));
            }
            (left, right) = (left_rest, right_rest);
        }
        left.iter().cmp(right)
    }
}

impl PartialOrd for Key {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

#[test]
fn keys_order_as_unsigned_bytes() {
    use rand::{RngExt, SeedableRng};
    let mut random = rand::rngs::ChaCha8Rng::seed_from_u64(0);
    let mut draw = || -> Vec<u8> {
        let mut key = vec![0x80; random.random_range(0..28)];
        for byte in &mut key {
            if random.random_bool(0.1) {
                *byte = [0, 1, 0x7f, 0xff][random.random_range(0..4)];
            }
        }
        key
    };
    for _ in 0..100_000 {
        let (a, b) = (draw(), draw());
        assert_eq!(Key::from(&a[..]).cmp(&Key::from(&b[..])), a.cmp(&b), "{a:?} {b:?}");
    }
}
