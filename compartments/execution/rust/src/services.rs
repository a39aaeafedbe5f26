//! What a running application may ask for: its own part of the map, the time and ticks.

use crate::map::Map;
use crate::tables::DATA;
use splitbft_app::interface::{EntryPoint, MAX_KEY, MAX_VALUE, SCAN_BUDGET, Scan, Service};
use splitbft_wire::limits::{ENTRY_OVERHEAD, MAX_OPERATION_WRITES, MAX_OUTPUT};
use splitbft_wire::request::Outcome;
use splitbft_wire::{decode, encode_into};

/// The table's byte and the application's number.
const PREFIX: usize = 5;
/// What a write counts for beyond its key and value.
const WRITE_OVERHEAD: usize = 9;

pub enum Served<'a> {
    Nothing,
    Bytes(&'a [u8]),
    Stop,
}

/// One run of one application.
pub struct Call {
    pub entry: EntryPoint,
    pub map: Map,
    pub output: Vec<u8>,
    pub wake_at: Option<u64>,
    pub reclaims: bool,
    /// The bytes that Get and Scan returned, and an overhead for each call and scanned entry.
    pub read: u64,
    /// Why a service stopped the application.
    pub fault: Option<Outcome>,
    application: u32,
    now: u64,
    written: usize,
    key: Vec<u8>,
    result: Vec<u8>,
}

fn prefixed(application: u32, key: &[u8]) -> Vec<u8> {
    let mut full = Vec::with_capacity(PREFIX + key.len().max(64));
    full.push(DATA);
    full.extend(application.to_be_bytes());
    full.extend(key);
    full
}

fn within(length: usize, limit: usize) -> Result<(), Outcome> {
    if length <= limit { Ok(()) } else { Err(Outcome::TooLarge) }
}

impl Call {
    pub fn new(entry: EntryPoint, map: Map, application: u32, now: u64) -> Self {
        Self {
            entry,
            map,
            output: Vec::new(),
            wake_at: None,
            reclaims: entry == EntryPoint::Tick,
            read: 0,
            fault: None,
            application,
            now,
            written: 0,
            key: prefixed(application, &[]),
            result: Vec::new(),
        }
    }

    pub fn serve(&mut self, service: Option<Service>, a: &[u8], b: &[u8]) -> Served<'_> {
        if let Err(fault) =
            service.ok_or(Outcome::Failed).and_then(|service| self.act(service, a, b))
        {
            self.fault = Some(fault);
            return Served::Stop;
        }
        match service {
            Some(Service::Get) => {
                let value = self.map.get(&self.key);
                self.read += ENTRY_OVERHEAD + value.map_or(0, <[u8]>::len) as u64;
                value.map_or(Served::Nothing, Served::Bytes)
            }
            Some(Service::Scan | Service::Time) => Served::Bytes(&self.result),
            _ => Served::Nothing,
        }
    }

    fn act(&mut self, service: Service, a: &[u8], b: &[u8]) -> Result<(), Outcome> {
        let writes = matches!(service, Service::Put | Service::Delete | Service::WakeAt);
        if writes && self.entry == EntryPoint::Query {
            return Err(Outcome::Failed);
        }
        match service {
            Service::Reply => {
                within(a.len(), MAX_OUTPUT)?;
                self.output = a.to_vec();
            }
            Service::Get => self.set_key(a)?,
            Service::Put => {
                self.set_key(a)?;
                within(b.len(), MAX_VALUE)?;
                self.charge(a.len() + b.len())?;
                self.map.put(&self.key, b);
            }
            Service::Delete => {
                self.set_key(a)?;
                self.charge(a.len())?;
                self.map.delete(&self.key);
            }
            Service::Scan => self.scan(&decode(a).ok_or(Outcome::Failed)?),
            Service::Time => {
                self.result.clear();
                encode_into(&mut self.result, &self.now);
            }
            Service::WakeAt => {
                let time: u64 = decode(a).ok_or(Outcome::Failed)?;
                self.wake_at = Some(self.wake_at.map_or(time, |earlier| earlier.min(time)));
            }
            Service::Reclaim => self.reclaims = true,
        }
        Ok(())
    }

    fn set_key(&mut self, key: &[u8]) -> Result<(), Outcome> {
        within(key.len(), MAX_KEY)?;
        self.key.truncate(PREFIX);
        self.key.extend_from_slice(key);
        Ok(())
    }

    fn charge(&mut self, bytes: usize) -> Result<(), Outcome> {
        self.written += bytes + WRITE_OVERHEAD;
        within(self.written, MAX_OPERATION_WRITES)
    }

    fn scan(&mut self, scan: &Scan) {
        let end = match &scan.end {
            Some(end) => prefixed(self.application, end),
            None => prefixed(self.application + 1, &[]),
        };
        let mut range = self.map.range(&prefixed(self.application, &scan.start), Some(&end));
        let mut count = 0u32;
        self.result.clear();
        self.result.extend(count.to_le_bytes());
        while count < scan.max_entries && self.result.len() <= SCAN_BUDGET {
            let next = if scan.descending { range.next_back() } else { range.next() };
            let Some((key, value)) = next else { break };
            let value = &value[..value.len().min(scan.max_value as usize)];
            encode_into(&mut self.result, &(&key[PREFIX..], value));
            count += 1;
        }
        self.result[..4].copy_from_slice(&count.to_le_bytes());
        self.read += ENTRY_OVERHEAD * u64::from(count + 1) + self.result.len() as u64;
    }
}
