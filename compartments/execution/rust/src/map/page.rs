//! A run of entries in key order, each encoded as a record's Put.

use super::key::compare;
use splitbft_wire::frame::take;
use std::cmp::Ordering;

/// The most that a page holds, unless it has only one item.
pub const PAGE: usize = 2048;

/// An item that has left its page.
pub type Item = smallvec::SmallVec<[u8; 96]>;

#[inline(always)]
pub fn key_of(item: &[u8]) -> &[u8] {
    take(&item[1..]).expect("an item holds its key").0
}

/// A Put's key and value.
#[inline(always)]
pub fn entry_of(item: &[u8]) -> (&[u8], &[u8]) {
    let (key, value) = take(&item[1..]).expect("an item holds its key");
    (key, &value[size_of::<u32>()..])
}

/// Gives back spare room, so that real memory stays in proportion to the quota's count (R21).
pub fn trim<T>(list: &mut Vec<T>) {
    if list.capacity() > list.len() + list.len() / 2 + 64 / size_of::<T>() {
        // Shrunk in place, it would leave a hole just too small for the next list of its old size.
        let mut exact = Vec::with_capacity(list.len());
        exact.append(list);
        *list = exact;
    }
}

pub struct Page {
    items: Vec<u8>,
    starts: Vec<u16>,
}

impl Page {
    pub fn of(item: Vec<u8>) -> Self {
        Self { items: item, starts: vec![0] }
    }

    pub fn len(&self) -> usize {
        self.starts.len()
    }

    pub fn has_room_for(&self, item: &[u8]) -> bool {
        self.items.len() + item.len() <= PAGE
    }

    fn start(&self, index: usize) -> usize {
        self.starts.get(index).map_or(self.items.len(), |start| usize::from(*start))
    }

    pub fn item(&self, index: usize) -> &[u8] {
        &self.items[self.start(index)..self.start(index + 1)]
    }

    /// The items from `index` on, end to end.
    pub fn run(&self, index: usize) -> &[u8] {
        &self.items[self.start(index)..]
    }

    pub fn first_key(&self) -> &[u8] {
        key_of(&self.items)
    }

    /// Where the key is, or else where it belongs. It looks at `guess` and beside it first.
    pub fn search(&self, key: &[u8], guess: usize) -> Result<usize, usize> {
        let guess = guess.min(self.len() - 1);
        let (mut low, mut high, mut next) = (0, self.len(), guess);
        while low < high {
            match compare(key_of(&self.items[self.starts[next].into()..]), key) {
                Ordering::Equal => return Ok(next),
                Ordering::Less => low = next + 1,
                Ordering::Greater => high = next,
            }
            let beside = if low > guess { low } else { high.saturating_sub(1) };
            next = if next == guess { beside } else { low.midpoint(high) };
        }
        Err(low)
    }

    /// The page must have room for it.
    pub fn insert(&mut self, index: usize, item: &[u8]) {
        let (start, end) = (self.start(index), self.items.len());
        if end + item.len() > self.items.capacity() {
            self.items.reserve_exact(item.len() + end / 3);
        }
        self.items.extend_from_slice(item);
        if start < end {
            self.items.copy_within(start..end, start + item.len());
            self.items[start..][..item.len()].copy_from_slice(item);
        }
        self.starts[index..].iter_mut().for_each(|start| *start += item.len() as u16);
        self.starts.insert(index, start as u16);
    }

    /// The page must have another item.
    pub fn remove(&mut self, index: usize) -> Item {
        let item = Item::from_slice(self.item(index));
        let start = usize::from(self.starts.remove(index));
        self.items.drain(start..start + item.len());
        self.starts[index..].iter_mut().for_each(|start| *start -= item.len() as u16);
        trim(&mut self.items);
        trim(&mut self.starts);
        item
    }

    /// Its only item, moved and not copied: a delete costs the same fuel whatever the value's size.
    pub fn into_item(self) -> Item {
        Item::from_vec(self.items)
    }

    /// Returns the items from `index` on.
    pub fn split_off(&mut self, index: usize) -> Self {
        let start = self.starts[index];
        let items = self.items.split_off(start.into());
        let starts = self.starts.drain(index..).map(|it| it - start).collect();
        trim(&mut self.items);
        trim(&mut self.starts);
        Self { items, starts }
    }
}

#[test]
fn a_page_that_is_split_moves_out_of_the_room_that_it_had() {
    let item = |key: u8| splitbft_wire::encode(&(super::PUT, vec![key], Vec::<u8>::new()));
    let mut page = Page::of(item(0));
    (1..200).for_each(|key| page.insert(key.into(), &item(key)));
    let old = page.items.as_ptr();
    assert_eq!(page.split_off(1).first_key(), [1]);
    assert_eq!((page.items.capacity(), page.starts.capacity()), (item(0).len(), 1));
    assert_ne!(page.items.as_ptr(), old);
}
