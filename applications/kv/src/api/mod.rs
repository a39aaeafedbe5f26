//! What a client and the store say to each other.
//!
//! Names and meanings are those of etcd's v3 API, so revisions and lease ids are `i64` and
//! zero means "not given". A message is [`VERSION`] and then its Borsh encoding.

mod check;
mod error;
mod key_range;
pub mod limits;
mod request;
mod response;

pub use error::Error;
pub use key_range::KeyRange;
pub use request::*;
pub use response::*;

use borsh::{BorshDeserialize, BorshSerialize};

/// The name that the store is installed under.
pub const APPLICATION: &str = "kv";
pub const VERSION: u16 = 1;

pub type Revision = i64;
pub type LeaseId = i64;

/// A change's place in history. Positions order as the changes happened.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, BorshSerialize, BorshDeserialize,
)]
pub struct Position {
    pub revision: Revision,
    /// How many changes its revision made before it.
    pub index: u32,
}

impl Position {
    pub fn start_of(revision: Revision) -> Self {
        Self { revision, index: 0 }
    }
}

impl Request {
    /// Call [`Request::check`] first on a request from outside: encoding recurses as deep as it nests.
    pub fn encode(&self) -> Vec<u8> {
        encode(self)
    }

    pub fn decode(bytes: &[u8]) -> Result<Self, Error> {
        decode(bytes)
    }
}

impl Response {
    pub fn encode(&self) -> Vec<u8> {
        encode(self)
    }

    pub fn decode(bytes: &[u8]) -> Result<Self, Error> {
        decode(bytes)
    }
}

impl Error {
    pub fn encode(&self) -> Vec<u8> {
        encode(self)
    }

    /// Bytes that are no error decode to the reason why not.
    pub fn decode(bytes: &[u8]) -> Self {
        decode(bytes).unwrap_or_else(|error| error)
    }
}

fn encode(message: &impl BorshSerialize) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(64);
    (VERSION, message).serialize(&mut bytes).expect("no list has 2^32 items");
    bytes
}

fn decode<T: BorshDeserialize>(bytes: &[u8]) -> Result<T, Error> {
    let (version, body) = bytes.split_first_chunk().ok_or(Error::Malformed)?;
    match u16::from_le_bytes(*version) {
        VERSION => {
            borsh::from_slice(body).map_err(|error| error.downcast().unwrap_or(Error::Malformed))
        }
        found => Err(Error::UnknownVersion { found }),
    }
}
