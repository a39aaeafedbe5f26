//! Seeded requests over a few keys, so that they often meet. Some are invalid.

use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use splitbft_kv::api::*;

pub struct Requests {
    pub rng: ChaCha8Rng,
    /// The store's revision, which the revisions in requests lie near.
    pub revision: Revision,
}

impl Requests {
    pub fn new(seed: u64) -> Self {
        Self { rng: ChaCha8Rng::seed_from_u64(seed), revision: 1 }
    }

    pub fn request(&mut self) -> Request {
        match self.rng.random_range(0..40) {
            0..10 => Request::Put(self.put()),
            10..18 => Request::Range(self.range()),
            18..20 => Request::DeleteRange(self.delete()),
            20..28 => Request::Txn(self.txn(2)),
            28 => Request::Compact { revision: self.revision() },
            29..33 => Request::Events(Events {
                keys: self.keys(),
                from: Position::start_of(self.revision()),
                to: self.rarely(Self::revision),
                limit: self.limit(),
                no_put: self.one_in(5),
                no_delete: self.one_in(5),
                prev_kv: self.one_in(2),
            }),
            33..36 => Request::LeaseGrant { id: self.lease(), ttl: self.rng.random_range(-1..20) },
            36 => Request::LeaseRevoke { id: self.lease() },
            37 => Request::LeaseKeepAlive { id: self.lease() },
            38 => Request::LeaseTimeToLive { id: self.lease(), keys: self.one_in(2) },
            _ => Request::LeaseList,
        }
    }

    pub fn one_in(&mut self, times: u32) -> bool {
        self.rng.random_ratio(1, times)
    }

    fn rarely<T: Default>(&mut self, make: fn(&mut Self) -> T) -> T {
        if self.one_in(6) { make(self) } else { T::default() }
    }

    fn pick<T: Copy, const N: usize>(&mut self, choices: [T; N]) -> T {
        choices[self.rng.random_range(0..N)]
    }

    /// These bytes are the ones that the layout's escaping could confuse.
    fn key(&mut self) -> Vec<u8> {
        let length = if self.one_in(100) { 0 } else { self.rng.random_range(1..=2) };
        (0..length).map(|_| self.pick([0, 1, b'a', 0xff])).collect()
    }

    fn keys(&mut self) -> KeyRange {
        match self.rng.random_range(0..6) {
            0 => KeyRange::all(),
            1 => KeyRange::prefix(self.key()),
            2 => KeyRange::from_key(self.key()),
            3 => KeyRange::between(self.key(), self.key()),
            _ => KeyRange::key(self.key()),
        }
    }

    fn value(&mut self) -> Vec<u8> {
        let mut value = vec![7; self.pick([0, 0, 1, 400])];
        value.extend(self.one_in(2).then(|| self.pick([0, 9])));
        value
    }

    fn revision(&mut self) -> Revision {
        if self.one_in(20) {
            self.pick([-2, -1, 0])
        } else {
            self.revision + self.rng.random_range(-25..3)
        }
    }

    fn limit(&mut self) -> i64 {
        self.pick([-1, 0, 0, 1, 2, 5])
    }

    fn lease(&mut self) -> LeaseId {
        self.pick([1, 255, -1, i64::MAX])
    }

    fn put(&mut self) -> Put {
        let ignore_value = self.one_in(12);
        Put {
            key: self.key(),
            value: if ignore_value { self.rarely(Self::value) } else { self.value() },
            lease: if self.one_in(4) { self.lease() } else { 0 },
            prev_kv: self.one_in(2),
            ignore_value,
            ignore_lease: self.one_in(12),
        }
    }

    fn range(&mut self) -> Range {
        use SortTarget::{Create, Key, Mod, Value, Version};
        Range {
            keys: self.keys(),
            limit: self.limit(),
            revision: if self.one_in(3) { self.revision() } else { 0 },
            sort_order: self.pick([SortOrder::None, SortOrder::Ascend, SortOrder::Descend]),
            sort_target: self.pick([Key, Key, Key, Version, Create, Mod, Value]),
            keys_only: self.one_in(4),
            count_only: self.one_in(8),
            total_count: self.one_in(2),
            min_mod_revision: self.rarely(Self::revision),
            max_mod_revision: self.rarely(Self::revision),
            min_create_revision: self.rarely(Self::revision),
            max_create_revision: self.rarely(Self::revision),
        }
    }

    fn delete(&mut self) -> DeleteRange {
        DeleteRange { keys: self.keys(), prev_kv: self.one_in(2), limit: self.rarely(Self::limit) }
    }

    fn compare(&mut self) -> Compare {
        use CompareResult::{Equal, Greater, Less, NotEqual};
        let target = match self.rng.random_range(0..6) {
            0 => CompareTarget::Version(self.rng.random_range(0..3)),
            1 => CompareTarget::Create(self.revision()),
            2 => CompareTarget::Mod(self.revision()),
            3 => CompareTarget::Value(self.value()),
            4 => CompareTarget::Count(self.rng.random_range(0..3)),
            _ => CompareTarget::Lease(self.rarely(Self::lease)),
        };
        Compare { keys: self.keys(), result: self.pick([Equal, Greater, Less, NotEqual]), target }
    }

    fn txn(&mut self, depth: u32) -> Txn {
        let compare = (0..self.rng.random_range(0..3)).map(|_| self.compare()).collect();
        Txn { compare, success: self.branch(depth), failure: self.branch(depth) }
    }

    fn branch(&mut self, depth: u32) -> Vec<Operation> {
        (0..self.rng.random_range(0..4))
            .map(|_| match self.rng.random_range(0..8) {
                0 if depth > 0 => Operation::Txn(self.txn(depth - 1)),
                1 => Operation::DeleteRange(self.delete()),
                2 | 3 => Operation::Range(self.range()),
                _ => Operation::Put(self.put()),
            })
            .collect()
    }
}
