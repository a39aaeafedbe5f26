//! The one ordered map that holds all replicated state, with a journal of the batch's writes.

use crate::key::Key;
use splitbft_wire::encode_into;
use splitbft_wire::limits::ENTRY_OVERHEAD;
use std::collections::BTreeMap;
use std::ops::Bound;

/// A short value lies in the tree's node too, so the sweep reads memory in order.
type Bytes = smallvec::SmallVec<[u8; 36]>;

/// The tags of a record's items.
pub const DELETE: u8 = 0;
pub const PUT: u8 = 1;

/// How many entries share a first key byte, and their logical size (R21).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    pub entries: usize,
    pub bytes: u64,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Map {
    entries: BTreeMap<Key, Bytes>,
    usage: BTreeMap<u8, Usage>,
    /// The batch's writes so far, as record items.
    journal: Vec<u8>,
    /// For each write since `keep`: where its item starts, and the value that it replaced.
    undo: Vec<(usize, Option<Bytes>)>,
}

impl Map {
    pub fn get(&self, key: &[u8]) -> Option<&[u8]> {
        self.entries.get(&key.into()).map(AsRef::as_ref)
    }

    /// The entries from `start` up to, but without, `end`.
    pub fn range<'a>(
        &'a self,
        start: &[u8],
        end: Option<&[u8]>,
    ) -> impl DoubleEndedIterator<Item = (&'a [u8], &'a [u8])> + use<'a> {
        let end = end.map_or(Bound::Unbounded, |end| Bound::Excluded(Key::from(end.max(start))));
        let range = self.entries.range((Bound::Included(Key::from(start)), end));
        range.map(|(key, value)| (key.bytes(), value.as_ref()))
    }

    pub fn usage(&self, table: u8) -> Usage {
        self.usage.get(&table).copied().unwrap_or_default()
    }

    pub fn total_bytes(&self) -> u64 {
        self.usage.values().map(|usage| usage.bytes).sum()
    }

    pub fn put(&mut self, key: &[u8], value: &[u8]) {
        let old = self.replace(key, Some(value));
        self.undo.push((self.journal.len(), old));
        encode_into(&mut self.journal, &(PUT, key, value));
    }

    /// Deleting an absent key is no write.
    pub fn delete(&mut self, key: &[u8]) {
        if let old @ Some(_) = self.replace(key, None) {
            self.undo.push((self.journal.len(), old));
            encode_into(&mut self.journal, &(DELETE, key));
        }
    }

    /// Makes the writes so far final.
    pub fn keep(&mut self) {
        self.undo.clear();
    }

    /// Takes back every write since `keep`, from the journal too.
    pub fn undo(&mut self) {
        self.undo_from(0);
    }

    /// Takes back the writes made since the journal had this length, and not before `keep`.
    pub fn undo_from(&mut self, length: usize) {
        while let Some((start, old)) = self.undo.pop_if(|(start, _)| *start >= length) {
            let item = self.journal.split_off(start);
            let (key, _) = splitbft_wire::frame::take(&item[1..]).expect("an item holds its key");
            // Moved, not copied: a delete costs the same fuel whatever the value's size.
            self.swap(key, old);
        }
    }

    pub fn journal_length(&self) -> usize {
        self.journal.len()
    }

    pub fn take_journal(&mut self) -> Vec<u8> {
        self.keep();
        std::mem::take(&mut self.journal)
    }

    /// Sets or removes an entry past the journal, and returns the old value.
    pub fn replace(&mut self, key: &[u8], value: Option<&[u8]>) -> Option<Bytes> {
        self.swap(key, value.map(Bytes::from_slice))
    }

    fn swap(&mut self, key: &[u8], value: Option<Bytes>) -> Option<Bytes> {
        let usage = self.usage.entry(key.first().copied().unwrap_or_default()).or_default();
        let size = |value: &[u8]| (key.len() + value.len()) as u64 + ENTRY_OVERHEAD;
        let old = match value {
            Some(value) => {
                usage.entries += 1;
                usage.bytes += size(&value);
                self.entries.insert(key.into(), value)
            }
            None => self.entries.remove(&key.into()),
        };
        if let Some(old) = &old {
            usage.entries -= 1;
            usage.bytes -= size(old);
        }
        old
    }
}
