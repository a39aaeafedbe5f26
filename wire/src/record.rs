//! The envelope of a record: all of it that a host can read.

use crate::vote::Link;
use crate::{Digest, Version, crypto, encode};
use borsh::{BorshDeserialize, BorshSerialize};

#[derive(Clone, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct Record {
    pub header: RecordHeader,
    pub ciphertext: Vec<u8>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct RecordHeader {
    pub version: Version<1>,
    pub secret_generation: u32,
    /// The chain's head before this record.
    pub previous: Link,
    /// A keyed digest of the plaintext, so that every correct Execution seals alike.
    pub nonce: Digest,
}

impl Record {
    /// The chain's head after this record.
    pub fn link(&self) -> Link {
        Link {
            height: self.header.previous.height.saturating_add(1),
            digest: crypto::sha256(&[b"splitbft record", &encode(&self.header), &self.ciphertext]),
        }
    }
}
