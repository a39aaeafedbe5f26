//! Remembers what modules compiled to.

use std::collections::VecDeque;

/// What an entry weighs at least, which bounds their number.
const ENTRY_BYTES: usize = 256 << 10;

/// Forgets the entries that were used longest ago, once they weigh more than its capacity.
pub struct Cache<T> {
    /// The most recently used comes last.
    entries: VecDeque<Entry<T>>,
    capacity: usize,
}

struct Entry<T> {
    wasm: Box<[u8]>,
    compiled: T,
    weight: usize,
}

impl<T: Clone> Cache<T> {
    pub fn new(capacity: usize) -> Self {
        Self { entries: VecDeque::new(), capacity }
    }

    pub fn get(&mut self, wasm: &[u8]) -> Option<T> {
        let index = self.entries.iter().position(|entry| *entry.wasm == *wasm)?;
        let entry = self.entries.remove(index)?;
        let compiled = entry.compiled.clone();
        self.entries.push_back(entry);
        Some(compiled)
    }

    pub fn insert(&mut self, wasm: &[u8], compiled: T, compiled_bytes: usize) {
        let weight = (wasm.len() + compiled_bytes).max(ENTRY_BYTES);
        self.entries.push_back(Entry { wasm: wasm.into(), compiled, weight });
        while self.entries.iter().map(|entry| entry.weight).sum::<usize>() > self.capacity {
            self.entries.pop_front();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_cache_forgets_what_was_used_longest_ago() {
        let mut cache = Cache::new(2 * ENTRY_BYTES);
        cache.insert(b"a", 1, 0);
        cache.insert(b"b", 2, 0);
        assert_eq!(cache.get(b"a"), Some(1));
        cache.insert(b"c", 3, 0);
        assert_eq!([b"a", b"b", b"c"].map(|wasm| cache.get(wasm)), [Some(1), None, Some(3)]);
    }
}
