//! An application's own part of the map. No key that it names can lie outside it.

use super::{Call, Left, STEP, charge, within};
use crate::tables::DATA;
use splitbft_app::interface::{MAX_KEY, MAX_VALUE, SCAN_BUDGET, Scan};
use splitbft_wire::encode_into;
use splitbft_wire::limits::MAX_OPERATION_WRITES;
use splitbft_wire::operation::Outcome;

/// The table's byte and the application's number.
const PREFIX: usize = 5;
/// What a write counts for beyond its key and value.
const WRITE_OVERHEAD: usize = 9;

fn prefixed(application: u32, key: &[u8]) -> Vec<u8> {
    [&[DATA], application.to_be_bytes().as_slice(), key].concat()
}

impl Call<'_, '_> {
    pub(super) fn set_key(&mut self, key: &[u8]) -> Result<(), Outcome> {
        within(key.len(), MAX_KEY)?;
        self.key.truncate(PREFIX);
        self.key.extend_from_slice(key);
        Ok(())
    }

    pub(super) fn count_write(&mut self, bytes: usize) -> Result<(), Outcome> {
        self.turn.attempt.written += bytes;
        within(self.turn.attempt.written, MAX_OPERATION_WRITES)
    }

    pub(super) fn put(&mut self, key: &[u8], value: &[u8]) -> Result<(), Outcome> {
        self.set_key(key)?;
        within(value.len(), MAX_VALUE)?;
        self.count_write(WRITE_OVERHEAD + key.len() + value.len())?;
        self.turn.map.put(&self.key, value);
        Ok(())
    }

    pub(super) fn delete(&mut self, key: &[u8]) -> Result<(), Outcome> {
        self.set_key(key)?;
        self.count_write(WRITE_OVERHEAD + key.len())?;
        self.turn.map.delete(&self.key);
        Ok(())
    }

    pub(super) fn scan(&mut self, scan: &Scan) -> Left {
        let end = match &scan.end {
            Some(end) => prefixed(self.number, end),
            None => prefixed(self.number + 1, &[]),
        };
        let mut range = self.turn.map.range(&prefixed(self.number, &scan.start), Some(&end));
        let mut count = 0u32;
        self.result.extend(count.to_le_bytes());
        while count < scan.max_entries && self.result.len() <= SCAN_BUDGET {
            let next = if scan.descending { range.next_back() } else { range.next() };
            let Some((key, value)) = next else { break };
            let value = &value[..value.len().min(scan.max_value as usize)];
            encode_into(&mut self.result, &(&key[PREFIX..], value));
            count += 1;
        }
        self.result[..4].copy_from_slice(&count.to_le_bytes());
        charge(STEP * count as usize);
        Left::InResult
    }
}
