//! The numbers and layouts that an application and Execution agree on.

use borsh::{BorshDeserialize, BorshSerialize};

pub const MAX_KEY: usize = 16 * 1024;
pub const MAX_VALUE: usize = 2 * 1024 * 1024;
/// A scan stops once its encoded entries pass this.
pub const SCAN_BUDGET: usize = 256 * 1024;

/// The first argument of an application's exported function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, BorshDeserialize)]
pub enum EntryPoint {
    Execute,
    Query,
    Tick,
}

/// What an application can ask of Execution. Each takes up to two byte strings.
#[derive(Clone, Copy, Debug, PartialEq, Eq, BorshDeserialize)]
pub enum Service {
    /// Sets the operation's output.
    Reply,
    Get,
    Put,
    Delete,
    Scan,
    Time,
    WakeAt,
    Reclaim,
}

/// Decodes an [`EntryPoint`] or a [`Service`] from its number.
pub fn from_number<T: BorshDeserialize>(number: u32) -> Option<T> {
    borsh::from_slice(&[u8::try_from(number).ok()?]).ok()
}

#[derive(Clone, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct Scan {
    /// The first key of the range.
    pub start: Vec<u8>,
    /// The first key past the range, or `None` for no end.
    pub end: Option<Vec<u8>>,
    pub descending: bool,
    pub max_entries: u32,
    /// Values are cut to this length, so that a header can be read without its body.
    pub max_value: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct Entry {
    pub key: Vec<u8>,
    pub value: Vec<u8>,
}
