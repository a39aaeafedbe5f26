//! The map's entries: a sorted list of groups, each a sorted list of pages.
//!
//! A put's time goes to cache misses, which a tree with a node or a pointer for each few entries
//! has many of. Here neighbours lie together, and the sweep takes a page in one copy.

use super::key::compare;
use super::page::{Item, PAGE, Page, entry_of, key_of, trim};
use std::borrow::Cow;
use std::cell::Cell;

/// A group of this many pages is split.
const GROUP: usize = if cfg!(test) { 4 } else { 256 };

/// A group, and a page in it.
type Place = (usize, usize);

/// No group or page is empty.
#[derive(Default)]
pub struct Pages {
    groups: Vec<Vec<Page>>,
    /// Where keys of each kind were last found. These are guesses, which any write may spoil.
    recent: [Cell<(Place, usize)>; 32],
}

impl Pages {
    pub fn get(&self, key: &[u8]) -> Option<&[u8]> {
        let ((group, page), found) = self.locate(key)?;
        Some(entry_of(self.groups[group][page].item(found.ok()?)).1)
    }

    /// The entries from `start` up.
    pub fn ascending<'a>(
        &'a self,
        start: &[u8],
    ) -> impl Iterator<Item = (&'a [u8], &'a [u8])> + use<'a> {
        self.pages_from(start)
            .flat_map(|(page, first)| (first..page.len()).map(|index| entry_of(page.item(index))))
    }

    /// The entries below `end`, from the last down.
    pub fn descending<'a>(
        &'a self,
        end: &[u8],
    ) -> impl Iterator<Item = (&'a [u8], &'a [u8])> + use<'a> {
        let (group, page, index) = self.seek(end);
        let pages = self.groups.get(group).map_or(&[][..], |pages| &pages[..=page]);
        let mut index = Some(index);
        pages.iter().rev().chain(self.groups[..group].iter().flatten().rev()).flat_map(
            move |page| {
                (0..index.take().unwrap_or(page.len()))
                    .rev()
                    .map(|index| entry_of(page.item(index)))
            },
        )
    }

    /// The pages from `start` up, each with the index of its first item that is not below `start`.
    pub fn pages_from<'a>(
        &'a self,
        start: &[u8],
    ) -> impl Iterator<Item = (&'a Page, usize)> + use<'a> {
        let (group, page, mut index) = self.seek(start);
        let mut groups = self.groups[group..].iter();
        let pages = groups.next().map_or(&[][..], |pages| &pages[page..]);
        pages.iter().chain(groups.flatten()).map(move |page| (page, std::mem::take(&mut index)))
    }

    /// Stores a Put, and returns the one that had its key.
    pub fn insert(&mut self, item: Cow<[u8]>) -> Option<Item> {
        let (key, mut old) = (key_of(&item), None);
        // Each round stores the item, or splits its page. There is no round if there is no page.
        while let Some(((group, number), found)) = self.locate(key) {
            let page = &mut self.groups[group][number];
            let (Ok(index) | Err(index)) = found;
            if found.is_ok() && page.len() == 1 {
                return Some(std::mem::replace(page, Page::of(item.into())).into_item());
            } else if found.is_ok() {
                old = Some(page.remove(index));
            }
            if page.has_room_for(&item) {
                page.insert(index, &item);
                return old;
            }
            let cut = if item.len() > PAGE / 2 || page.len() == 1 { index } else { page.len() / 2 };
            if cut == 0 || cut == page.len() {
                self.add((group, number + usize::from(cut > 0)), Page::of(item.into()));
                return old;
            }
            let upper = page.split_off(cut);
            self.add((group, number + 1), upper);
        }
        self.groups.push(vec![Page::of(item.into())]);
        None
    }

    pub fn remove(&mut self, key: &[u8]) -> Option<Item> {
        let ((group, page), found) = self.locate(key)?;
        let (pages, index) = (&mut self.groups[group], found.ok()?);
        if pages[page].len() > 1 {
            return Some(pages[page].remove(index));
        }
        let item = pages.remove(page).into_item();
        trim(pages);
        if pages.is_empty() {
            self.groups.remove(group);
        }
        // Otherwise deletes could leave a group for each entry, and each later one move them all.
        self.join_with_next(group);
        self.join_with_next(group.saturating_sub(1));
        Some(item)
    }

    fn join_with_next(&mut self, group: usize) {
        if let Some([pages, next, ..]) = self.groups.get_mut(group..)
            && pages.len() + next.len() <= GROUP / 2
        {
            pages.append(next);
            self.groups.remove(group + 1);
        }
    }

    fn add(&mut self, (group, index): Place, page: Page) {
        let pages = &mut self.groups[group];
        pages.insert(index, page);
        if pages.len() == GROUP {
            let upper = pages.split_off(GROUP / 2);
            self.groups.insert(group + 1, upper);
        }
    }

    /// The place of the first item that is not below `key`, which may be its page's end.
    fn seek(&self, key: &[u8]) -> (usize, usize, usize) {
        let ((group, page), Ok(index) | Err(index)) = self.locate(key).unwrap_or(((0, 0), Err(0)));
        (group, page, index)
    }

    /// The last page that starts at or below `key`, or else the first, and the key's index there.
    fn locate(&self, key: &[u8]) -> Option<(Place, Result<usize, usize>)> {
        // A key's kind is its table, and for an application's data also its own first byte.
        let kind = key.first().unwrap_or(&0) ^ key.get(5).unwrap_or(&0);
        let recent = &self.recent[usize::from(kind) % self.recent.len()];
        let (place, found) = self.look_near(recent.get(), key).or_else(|| self.search(key))?;
        let (Ok(index) | Err(index)) = found;
        recent.set((place, index));
        Some((place, found))
    }

    fn look_near(
        &self,
        ((group, number), guess): (Place, usize),
        key: &[u8],
    ) -> Option<(Place, Result<usize, usize>)> {
        let pages = self.groups.get(group)?;
        let next = pages.get(number + 1).or_else(|| self.groups.get(group + 1)?.first());
        if next.is_some_and(|next| compare(next.first_key(), key).is_le()) {
            return None;
        }
        let found = pages.get(number)?.search(key, guess);
        (found != Err(0)).then_some(((group, number), found))
    }

    fn search(&self, key: &[u8]) -> Option<(Place, Result<usize, usize>)> {
        let group =
            last_starting_by(self.groups.len().checked_sub(1)?, key, |it| &self.groups[it][0]);
        let pages = &self.groups[group];
        let number = last_starting_by(pages.len() - 1, key, |it| &pages[it]);
        Some(((group, number), pages[number].search(key, pages[number].len() / 2)))
    }
}

/// The last of the pages from 1 to `high` that starts at or below `key`, or else 0.
fn last_starting_by<'a>(mut high: usize, key: &[u8], page: impl Fn(usize) -> &'a Page) -> usize {
    // The standard search has no branches, so it would wait out each cache miss in turn.
    let mut low = 0;
    while low < high {
        let middle = (low + high).div_ceil(2);
        if compare(page(middle).first_key(), key).is_le() {
            low = middle;
        } else {
            high = middle - 1;
        }
    }
    low
}

#[test]
fn pages_behave_as_a_plain_ordered_map() {
    use rand::{RngExt, SeedableRng};
    use std::collections::BTreeMap;
    for seed in 0..24 {
        let mut random = rand::rngs::ChaCha8Rng::seed_from_u64(seed);
        let (mut pages, mut model) = (Pages::default(), BTreeMap::<Vec<u8>, Vec<u8>>::new());
        for step in 0..4000 {
            let mut key = vec![7; [0, 0, 12, 3000][seed as usize % 4] * random.random_range(0..2)];
            key.extend((0..random.random_range(0..7)).map(|_| random.random_range(0..3) * 127));
            // It grows and drains by turns.
            let (old, expected) = if random.random_bool([0.8, 0.02][step / 1000 % 2]) {
                let longest = [30, 30, 30, 300, 2 * PAGE][random.random_range(0..5)];
                let value = vec![random.random(); random.random_range(0..longest)];
                let item = splitbft_wire::encode(&(super::PUT, &key, &value));
                (pages.insert(item.into()), model.insert(key.clone(), value))
            } else {
                let next = model.range(key.clone()..).next().filter(|_| random.random_bool(0.8));
                key = next.map_or(key, |(next, _)| next.clone());
                (pages.remove(&key), model.remove(&key))
            };
            assert_eq!(old.map(|item| entry_of(&item).1.to_vec()), expected, "seed {seed}");
            assert_eq!(pages.get(&key), model.get(&key).map(Vec::as_slice), "seed {seed}");
            let sizes = pages.groups.windows(2).map(|pair| pair[0].len() + pair[1].len());
            assert!(sizes.min().is_none_or(|least| least > GROUP / 2), "seed {seed}");
            let count = if step % 100 == 0 { usize::MAX } else { 3 };
            let above = model.range(key.clone()..).map(|(key, value)| (&key[..], &value[..]));
            let below = model.range(..key.clone()).map(|(key, value)| (&key[..], &value[..]));
            assert!(pages.ascending(&key).take(count).eq(above.take(count)), "seed {seed}");
            assert!(pages.descending(&key).take(count).eq(below.rev().take(count)), "seed {seed}");
        }
    }
}
