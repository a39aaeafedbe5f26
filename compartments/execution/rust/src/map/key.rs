//! The order of keys: as unsigned bytes (R21).

use std::cmp::Ordering;

/// Keys share long prefixes, and wasm's `memcmp` goes a byte at a time. This goes eight.
#[inline(always)]
pub fn compare(a: &[u8], b: &[u8]) -> Ordering {
    let common = a.len().min(b.len());
    let ((a_words, a_rest), (b_words, b_rest)) = (a[..common].as_chunks(), b[..common].as_chunks());
    for (a, b) in a_words.iter().zip(b_words) {
        // wasm has no byte swap, so the lowest differing bit finds the first differing byte.
        let (a, b) = (u64::from_le_bytes(*a), u64::from_le_bytes(*b));
        if a != b {
            let shift = (a ^ b).trailing_zeros() & !7;
            return ((a >> shift) as u8).cmp(&((b >> shift) as u8));
        }
    }
    let difference = a_rest.iter().zip(b_rest).find(|(a, b)| a != b);
    difference.map_or(a.len().cmp(&b.len()), |(a, b)| a.cmp(b))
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
        assert_eq!(compare(&a, &b), a.cmp(&b), "{a:?} {b:?}");
    }
}
