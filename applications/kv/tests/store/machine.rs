//! A stand-in for Execution. Breaking one of its limits fails the test.

use splitbft_app::interface::{MAX_KEY, MAX_VALUE, SCAN_BUDGET};
use splitbft_app::{Access, Application, Caller, Context, Entry, Scan, Usage};
use splitbft_kv::Store;
use splitbft_kv::api::*;
use splitbft_wire::limits::{ENTRY_OVERHEAD, MAX_OPERATION_WRITES, MAX_OUTPUT, MAX_QUOTA};
use std::collections::BTreeMap;
use std::ops::Bound;

#[derive(Default)]
pub struct Machine {
    pub map: BTreeMap<Vec<u8>, Vec<u8>>,
    /// The map's size, as the quota counts it.
    pub size: u64,
    /// `None` is the largest.
    pub quota: Option<u64>,
    /// The caller's grants, each on a prefix. `None` is an admin.
    pub grants: Option<Vec<(Access, &'static str)>>,
    pub now: u64,
    pub wake_at: Option<u64>,
    pub last: Run,
}

/// What one operation or tick did.
#[derive(Default)]
pub struct Run {
    pub calls: usize,
    pub written: usize,
    pub scanned: usize,
    pub reclaims: bool,
    is_query: bool,
    undo: Vec<(Vec<u8>, Option<Vec<u8>>)>,
}

/// Unwraps the response that a request must give.
#[macro_export]
macro_rules! ask {
    ($machine:expr, $kind:ident $($request:tt)?) => {
        match $machine.send(&Request::$kind $($request)?) {
            Ok(Response::$kind(response)) => response,
            other => panic!("{:?}", other.map(|_| "another kind of response")),
        }
    };
}

impl Machine {
    pub fn send(&mut self, request: &Request) -> Result<Response, Error> {
        self.send_bytes(&request.encode(), request.is_read_only())
    }

    pub fn send_bytes(&mut self, input: &[u8], is_query: bool) -> Result<Response, Error> {
        self.run(input, is_query).expect("it fits in the quota")
    }

    /// Whether a valid request was done, and not undone for passing the quota.
    pub fn fits(&mut self, request: &Request) -> bool {
        self.run(&request.encode(), false).map(Result::unwrap).is_some()
    }

    pub fn migrate(&mut self, input: &[u8]) -> Result<(), Error> {
        self.last = Run::default();
        Store::migrate(self, input).map_err(|bytes| Error::decode(&bytes))
    }

    fn is_over_quota(&self, size_before: u64) -> bool {
        let quota = self.quota.unwrap_or(MAX_QUOTA);
        let reserve = if self.last.reclaims { quota / 8 } else { 0 };
        self.size > size_before.max(quota + reserve)
    }

    fn run(&mut self, input: &[u8], is_query: bool) -> Option<Result<Response, Error>> {
        self.last = Run { is_query, ..Run::default() };
        let (wake_at, size) = (self.wake_at, self.size);
        let result = if is_query { Store::query(self, input) } else { Store::execute(self, input) };
        let (Ok(output) | Err(output)) = &result;
        assert!(output.len() <= MAX_OUTPUT);
        let is_over_quota = result.is_ok() && self.is_over_quota(size);
        if result.is_err() || is_over_quota {
            self.wake_at = wake_at;
            while let Some((key, value)) = self.last.undo.pop() {
                self.set(&key, value);
            }
        }
        let response = result.map(|bytes| Response::decode(&bytes).unwrap());
        (!is_over_quota).then(|| response.map_err(|bytes| Error::decode(&bytes)))
    }

    /// Runs a tick if one is due.
    pub fn tick(&mut self) -> bool {
        let due = self.wake_at.take_if(|time| *time <= self.now).is_some();
        if due {
            self.last = Run { reclaims: true, ..Run::default() };
            let size = self.size;
            Store::tick(self);
            assert!(!self.is_over_quota(size), "Execution would undo this tick, every time");
        }
        due
    }

    /// Runs ticks until none is due, and counts them.
    pub fn settle(&mut self) -> usize {
        let ticks = (0..10_000).take_while(|_| self.tick()).count();
        assert!(ticks < 10_000, "the store never stops asking for ticks");
        ticks
    }

    pub fn put(&mut self, key: impl Into<Vec<u8>>, value: impl Into<Vec<u8>>) -> Revision {
        ask!(self, Put(Put::new(key, value))).revision
    }

    pub fn count(&mut self) -> i64 {
        ask!(self, Range(Range { count_only: true, ..Range::new(KeyRange::all()) })).count.unwrap()
    }

    pub fn compact_all(&mut self) {
        let revision = ask!(self, Txn(Txn::default())).revision;
        self.send(&Request::Compact { revision }).unwrap();
        self.settle();
    }

    fn set(&mut self, key: &[u8], value: Option<Vec<u8>>) -> Option<Vec<u8>> {
        let size = |value: &Vec<u8>| ENTRY_OVERHEAD + (key.len() + value.len()) as u64;
        self.size += value.as_ref().map_or(0, size);
        let old = match value {
            Some(value) => self.map.insert(key.to_vec(), value),
            None => self.map.remove(key),
        };
        self.size -= old.as_ref().map_or(0, size);
        old
    }

    fn write(&mut self, key: &[u8], value: Option<&[u8]>) {
        let length = value.map_or(0, <[u8]>::len);
        self.last.calls += 1;
        self.last.written += key.len() + length + 9;
        assert!(!self.last.is_query && key.len() <= MAX_KEY && length <= MAX_VALUE);
        assert!(self.last.written <= MAX_OPERATION_WRITES);
        let old = self.set(key, value.map(<[u8]>::to_vec));
        self.last.undo.push((key.to_vec(), old));
    }
}

impl Context for Machine {
    fn get(&mut self, key: &[u8]) -> Option<Vec<u8>> {
        assert!(key.len() <= MAX_KEY);
        self.last.calls += 1;
        self.map.get(key).cloned()
    }

    fn put(&mut self, key: &[u8], value: &[u8]) {
        self.write(key, Some(value));
    }

    fn delete(&mut self, key: &[u8]) {
        self.write(key, None);
    }

    fn scan(&mut self, scan: &Scan) -> Vec<Entry> {
        let end = scan.end.as_deref().map_or(Bound::Unbounded, Bound::Excluded);
        let mut range = self.map.range::<[u8], _>((Bound::Included(&*scan.start), end));
        let (mut entries, mut size) = (Vec::new(), 0);
        while entries.len() < scan.max_entries as usize && size <= SCAN_BUDGET {
            let next = if scan.descending { range.next_back() } else { range.next() };
            let Some((key, value)) = next else { break };
            let value = value[..value.len().min(scan.max_value as usize)].to_vec();
            size += 8 + key.len() + value.len();
            entries.push(Entry { key: key.clone(), value });
        }
        self.last.calls += 1;
        self.last.scanned += entries.len();
        entries
    }

    fn time(&mut self) -> u64 {
        self.last.calls += 1;
        self.now
    }

    fn wake_at(&mut self, time: u64) {
        assert!(!self.last.is_query);
        self.last.calls += 1;
        self.wake_at = Some(self.wake_at.map_or(time, |due| due.min(time)));
    }

    fn reclaim(&mut self) {
        self.last.calls += 1;
        self.last.reclaims = true;
    }

    fn usage(&mut self) -> Usage {
        self.last.calls += 1;
        Usage { held: self.size, quota: self.quota.unwrap_or(MAX_QUOTA) }
    }

    fn covers(&mut self, access: Access, start: &[u8], end: Option<&[u8]>) -> bool {
        self.last.calls += 1;
        let holds = |prefix: &str| {
            let keys = KeyRange::prefix(prefix);
            end == Some(&[])
                || start.starts_with(prefix.as_bytes())
                    && (keys.is_endless() || end.is_some_and(|end| *end <= *keys.range_end))
        };
        let Some(grants) = &self.grants else { return true };
        grants.iter().any(|(granted, prefix)| *granted == access && holds(prefix))
    }

    fn caller(&mut self) -> Caller {
        unreachable!("the store goes by grants, and not by names")
    }

    fn random(&mut self) -> [u8; 32] {
        unreachable!("the store draws nothing")
    }

    fn call(&mut self, _: &str, _: &[u8]) -> splitbft_app::Response {
        unreachable!("the store calls no one")
    }

    fn query(&mut self, _: &str, _: &[u8]) -> splitbft_app::Response {
        unreachable!("the store calls no one")
    }

    fn publish(&mut self, _: &[u8]) {
        unreachable!("all that the store holds is secret")
    }
}
