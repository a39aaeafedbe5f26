//! The application's map, with a count of the work done on it.

use crate::api::Error;
use crate::api::limits::{MAX_READ, MAX_WRITTEN};
use crate::layout::ENTRY_OVERHEAD;
use splitbft_app::{Access, Context, Entry, Scan, Usage};
use std::collections::VecDeque;

/// What Execution counts for a write beyond its key and value.
const WRITE_OVERHEAD: usize = 9;
const MAX_PAGE: u32 = 256;

pub struct Map<'a, C> {
    context: &'a mut C,
    pub read: usize,
    pub written: usize,
    /// What the puts cost against the quota.
    pub added: usize,
    /// Whether this request may use the reserve above the quota.
    pub reclaims: bool,
}

impl<'a, C: Context> Map<'a, C> {
    pub fn new(context: &'a mut C) -> Self {
        Self { context, read: 0, written: 0, added: 0, reclaims: false }
    }

    /// Every loop that a request can lengthen calls this in each round.
    pub fn check_work(&self) -> Result<(), Error> {
        if self.written > MAX_WRITTEN {
            Err(Error::WritesTooMuch)
        } else if self.read > MAX_READ {
            Err(Error::ReadsTooMuch)
        } else {
            Ok(())
        }
    }

    pub fn get(&mut self, key: &[u8]) -> Option<Vec<u8>> {
        let value = self.context.get(key);
        self.read += ENTRY_OVERHEAD + key.len() + value.as_ref().map_or(0, Vec::len);
        value
    }

    pub fn put(&mut self, key: &[u8], value: &[u8]) {
        self.written += WRITE_OVERHEAD + key.len() + value.len();
        self.added += ENTRY_OVERHEAD + key.len() + value.len();
        self.context.put(key, value);
    }

    pub fn delete(&mut self, key: &[u8]) {
        self.written += WRITE_OVERHEAD + key.len();
        self.context.delete(key);
    }

    fn scan(&mut self, scan: &Scan) -> Vec<Entry> {
        if scan.end.as_ref().is_some_and(|end| *end <= scan.start) {
            return Vec::new();
        }
        let entries = self.context.scan(scan);
        let size = |entry: &Entry| ENTRY_OVERHEAD + entry.key.len() + entry.value.len();
        self.read += entries.iter().map(size).sum::<usize>();
        entries
    }

    /// The first entry of a range, with its value cut to `max_value`.
    pub fn first(&mut self, start: Vec<u8>, end: Vec<u8>, max_value: u32) -> Option<Entry> {
        let scan = Scan { start, end: Some(end), descending: false, max_entries: 1, max_value };
        self.scan(&scan).pop()
    }

    pub fn last_key(&mut self, start: Vec<u8>, end: Vec<u8>) -> Option<Vec<u8>> {
        let scan = Scan { start, end: Some(end), descending: true, max_entries: 1, max_value: 0 };
        self.scan(&scan).pop().map(|entry| entry.key)
    }

    pub fn time(&mut self) -> u64 {
        self.context.time()
    }

    pub fn wake_at(&mut self, time: u64) {
        self.context.wake_at(time);
    }

    pub fn reclaim(&mut self) {
        self.reclaims = true;
        self.context.reclaim();
    }

    pub fn usage(&mut self) -> Usage {
        self.context.usage()
    }

    pub fn covers(&mut self, access: Access, start: &[u8], end: Option<&[u8]>) -> bool {
        self.read += ENTRY_OVERHEAD + start.len();
        self.context.covers(access, start, end)
    }
}

/// Reads a range upwards, a page at a time. Writes behind it are safe; it may miss those ahead.
pub struct Cursor {
    next_page: Scan,
    page: VecDeque<Entry>,
    /// The entries of this page that were used. The next is twice that long, so
    /// a long walk makes few calls, and one that keeps skipping fetches little.
    used: u32,
}

impl Cursor {
    pub fn new(start: Vec<u8>, end: Vec<u8>, max_value: u32) -> Self {
        let next_page =
            Scan { start, end: Some(end), descending: false, max_entries: 0, max_value };
        Self { next_page, page: VecDeque::new(), used: 2 }
    }

    pub fn next(&mut self, map: &mut Map<impl Context>) -> Option<Entry> {
        if self.page.is_empty() {
            self.next_page.max_entries = (2 * self.used).clamp(2, MAX_PAGE);
            self.used = 0;
            self.page = map.scan(&self.next_page).into();
            self.next_page.start = [&self.page.back()?.key[..], &[0]].concat();
        }
        self.used += 1;
        self.page.pop_front()
    }

    /// Skips the entries below `start`.
    pub fn seek(&mut self, start: Vec<u8>) {
        while self.page.front().is_some_and(|entry| entry.key < start) {
            self.page.pop_front();
        }
        if self.next_page.start < start {
            self.next_page.start = start;
        }
    }
}
