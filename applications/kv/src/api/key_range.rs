use borsh::{BorshDeserialize, BorshSerialize};
use std::fmt;

/// A set of keys, in etcd's convention.
#[derive(Clone, Debug, Default, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct KeyRange {
    pub key: Vec<u8>,
    /// Empty for `key` alone, one zero byte for no end, or else the first key past the range.
    pub range_end: Vec<u8>,
}

impl KeyRange {
    pub fn key(key: impl Into<Vec<u8>>) -> Self {
        Self { key: key.into(), range_end: Vec::new() }
    }

    /// The keys that start with `prefix`.
    pub fn prefix(prefix: impl Into<Vec<u8>>) -> Self {
        let key = prefix.into();
        let Some(last) = key.iter().rposition(|&byte| byte != 0xff) else {
            return Self::from_key(key);
        };
        let mut range_end = key[..=last].to_vec();
        range_end[last] += 1;
        Self { key, range_end }
    }

    /// `key` and every key after it.
    pub fn from_key(key: impl Into<Vec<u8>>) -> Self {
        let key = key.into();
        Self { key: if key.is_empty() { vec![0] } else { key }, range_end: vec![0] }
    }

    /// From `key` up to, but without, `range_end`.
    pub fn between(key: impl Into<Vec<u8>>, range_end: impl Into<Vec<u8>>) -> Self {
        Self { key: key.into(), range_end: range_end.into() }
    }

    pub fn all() -> Self {
        Self::from_key([])
    }

    pub fn is_one_key(&self) -> bool {
        self.range_end.is_empty()
    }

    pub fn is_endless(&self) -> bool {
        self.range_end == [0]
    }

    pub fn contains(&self, key: &[u8]) -> bool {
        if self.is_one_key() {
            return key == self.key;
        }
        *key >= *self.key && (self.is_endless() || *key < *self.range_end)
    }
}

impl fmt::Display for KeyRange {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [key, end] = [&self.key, &self.range_end].map(|bytes| String::from_utf8_lossy(bytes));
        if self.is_one_key() {
            write!(formatter, "the key {key:?}")
        } else if *self == Self::all() {
            write!(formatter, "every key")
        } else if self.is_endless() {
            write!(formatter, "all the keys from {key:?} on")
        } else if *self == Self::prefix(self.key.as_slice()) {
            write!(formatter, "all the keys that start with {key:?}")
        } else {
            write!(formatter, "all the keys from {key:?} up to {end:?}")
        }
    }
}
