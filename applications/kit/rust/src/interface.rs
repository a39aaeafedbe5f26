//! The numbers and layouts that an application and Execution agree on.

#[cfg(feature = "borsh")]
use borsh::{BorshDeserialize, BorshSerialize};

pub const MAX_KEY: usize = 16 * 1024;
pub const MAX_VALUE: usize = 2 * 1024 * 1024;
/// A scan stops once its encoded entries pass this.
pub const SCAN_BUDGET: usize = 256 * 1024;
/// What one operation or tick may publish. Each publication counts [`PUBLISH_OVERHEAD`] more.
pub const MAX_PUBLISHED: usize = 256 * 1024;
pub const PUBLISH_OVERHEAD: usize = 128;
/// How many applications may be running at once, each called by the one before.
pub const MAX_DEPTH: usize = 8;

/// The first argument of an application's exported function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "borsh", derive(BorshDeserialize))]
pub enum EntryPoint {
    Execute,
    Query,
    Tick,
    /// Runs at the first deploy and at each upgrade, on the deployer's bytes. A refusal cancels it.
    Migrate,
}

/// What an application can ask of Execution. Each takes up to two byte strings, a and b.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "borsh", derive(BorshDeserialize))]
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
    /// Gives a [`Caller`].
    Caller,
    /// a is an [`Access`], a range's first key, and the optional first key past it. Gives an empty
    /// result if one of the caller's grants on this application covers the whole range, and else
    /// none. The keys are those that its users see, whatever it stores under.
    Covers,
    /// Gives 32 fresh bytes that no one can predict without the cluster's secret. Not in a query.
    Random,
    /// Runs application a's execute on input b, and gives [`DONE`] or [`REFUSED`] followed by its
    /// output. Anything else that befalls the callee ends the whole operation. Not in a query.
    Call,
    /// As `Call`, but runs the callee's query, and is allowed in a query.
    Query,
    /// Adds a to the public ledger, unless the operation is undone. Not in a query.
    Publish,
    /// Gives a [`Usage`].
    Usage,
}

/// The first byte of a callee's result. A refusal has undone the callee's writes.
pub const DONE: u8 = 0;
pub const REFUSED: u8 = 1;

/// Decodes an [`EntryPoint`] or a [`Service`] from its number.
#[cfg(feature = "borsh")]
pub fn from_number<T: BorshDeserialize>(number: u32) -> Option<T> {
    borsh::from_slice(&[u8::try_from(number).ok()?]).ok()
}

#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "borsh", derive(BorshSerialize, BorshDeserialize))]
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

#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "borsh", derive(BorshSerialize, BorshDeserialize))]
pub struct Entry {
    pub key: Vec<u8>,
    pub value: Vec<u8>,
}

/// Principals' names. They are empty where no one asked: in a tick, and when the owners migrate.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "borsh", derive(BorshSerialize, BorshDeserialize))]
pub struct Caller {
    /// Whose grants apply: `app/X` if application X called.
    pub name: Vec<u8>,
    /// Who the operation acts as. Any application that they call can pass this on, so trust
    /// it only as far as you trust `name`.
    pub origin: Vec<u8>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "borsh", derive(BorshSerialize, BorshDeserialize))]
pub enum Access {
    Read,
    Write,
}

/// In logical bytes: an entry counts its key, its value and 128.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "borsh", derive(BorshSerialize, BorshDeserialize))]
pub struct Usage {
    /// The data and code of all applications.
    pub held: u64,
    pub quota: u64,
}
