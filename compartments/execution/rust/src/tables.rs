//! What Execution keeps in the map. A key's first byte names its table.

use crate::map::Map;
use borsh::{BorshDeserialize, BorshSerialize};
use splitbft_wire::request::SessionId;
use splitbft_wire::{Digest, Height, PublicKey, decode, encode};

/// By name: an [`Application`].
pub const APPLICATIONS: u8 = b'a';
/// One entry: the [`Clock`].
pub const CLOCK: u8 = b'c';
/// By big-endian application number, then the application's own key.
pub const DATA: u8 = b'd';
/// One entry: the roster's hash.
pub const EPOCH: u8 = b'e';
/// One entry: the `u64` sequence number of the next cached reply.
pub const NEXT_REPLY: u8 = b'n';
/// By Ed25519 key: the principal's name.
pub const PRINCIPALS: u8 = b'p';
/// By big-endian sequence number: a [`CachedReply`].
pub const REPLIES: u8 = b'r';
/// By the client's X25519 key: a [`Session`].
pub const SESSIONS: u8 = b's';

#[derive(Clone, Copy, BorshSerialize, BorshDeserialize)]
pub struct Application {
    pub number: u32,
    pub code: Code,
    pub wake_at: Option<u64>,
}

#[derive(Clone, Copy, BorshSerialize, BorshDeserialize)]
pub enum Code {
    /// The runner's application of the same name.
    Builtin { version: u32 },
}

#[derive(Default, BorshSerialize, BorshDeserialize)]
pub struct Clock {
    pub now: u64,
    pub highest_stamp: u64,
}

#[derive(BorshSerialize, BorshDeserialize)]
pub struct Session {
    pub id: SessionId,
    pub principal: PublicKey,
    pub last_used: Height,
    pub floor: u64,
    /// The numbers used at or above the floor, in order of use, each with its reply's sequence.
    pub used: Vec<(u64, u64)>,
}

#[derive(BorshSerialize, BorshDeserialize)]
pub struct CachedReply {
    pub request: Digest,
    pub reply: Vec<u8>,
}

pub fn key(table: u8, rest: &[u8]) -> Vec<u8> {
    [&[table], rest].concat()
}

/// Only Execution writes these tables, and an import counts only once it matches a checkpoint.
fn trusted<T: BorshDeserialize>(value: &[u8]) -> T {
    decode(value).expect("a table holds values of its own type")
}

impl Map {
    pub fn load<T: BorshDeserialize>(&self, table: u8, rest: &[u8]) -> Option<T> {
        self.get(&key(table, rest)).map(trusted)
    }

    pub fn store(&mut self, table: u8, rest: &[u8], value: &impl BorshSerialize) {
        self.put(&key(table, rest), &encode(value));
    }

    /// A table's entries in order, without the table's byte.
    pub fn rows<T: BorshDeserialize>(&self, table: u8) -> impl Iterator<Item = (&[u8], T)> {
        self.range(&[table], Some(&[table + 1])).map(|(key, value)| (&key[1..], trusted(value)))
    }

    pub fn clock(&self) -> Clock {
        self.load(CLOCK, &[]).unwrap_or_default()
    }
}
