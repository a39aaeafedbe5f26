//! The map's keys, ordered as unsigned bytes (R21).
//!
//! Comparing keys is the largest cost of a put: they share long prefixes, wasm's `memcmp` goes a
//! byte at a time, and following a pointer to each misses the cache. So a key's first bytes lie
//! in the tree's node, and are compared eight at a time.

use std::cmp::Ordering;

const HEAD: usize = 40;

#[derive(Debug, PartialEq, Eq)]
pub struct Key {
    /// Padded with zeros, which keeps the order wherever two heads differ.
    head: [u8; HEAD],
    length: usize,
    /// The whole key if it is longer than the head, or else nothing.
    long: Box<[u8]>,
}

impl Key {
    pub fn bytes(&self) -> &[u8] {
        self.head.get(..self.length).unwrap_or(&self.long)
    }
}

impl From<&[u8]> for Key {
    fn from(bytes: &[u8]) -> Self {
        let (mut head, length) = ([0; HEAD], bytes.len());
        head[..length.min(HEAD)].copy_from_slice(&bytes[..length.min(HEAD)]);
        Self { head, length, long: if length > HEAD { bytes.into() } else { Box::default() } }
    }
}

impl Ord for Key {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        for (a, b) in self.head.as_chunks().0.iter().zip(other.head.as_chunks().0) {
            // wasm has no byte swap, so the lowest differing bit finds the first differing byte.
            let (a, b) = (u64::from_le_bytes(*a), u64::from_le_bytes(*b));
            if a != b {
                let shift = (a ^ b).trailing_zeros() & !7;
                return ((a >> shift) as u8).cmp(&((b >> shift) as u8));
            }
        }
        if self.length.min(other.length) <= HEAD {
            return self.length.cmp(&other.length);
        }
        self.long[HEAD..].cmp(&other.long[HEAD..])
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
    let mut draw = |filler: u8| -> Vec<u8> {
        let mut key = vec![filler; random.random_range(0..56)];
        for byte in &mut key {
            if random.random_bool(0.02) {
                *byte = [0, 1, 0x7f, 0xff][random.random_range(0..4)];
            }
        }
        key
    };
    for filler in [0, 0x80].repeat(50_000) {
        let (a, b) = (draw(filler), draw(filler));
        assert_eq!(Key::from(&a[..]).bytes(), a);
        assert_eq!(Key::from(&a[..]).cmp(&Key::from(&b[..])), a.cmp(&b), "{a:?} {b:?}");
    }
}
