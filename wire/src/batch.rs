//! The unit of agreement.

use crate::limits::{MAX_BATCH, MAX_BATCH_REQUESTS, MAX_REQUEST};
use crate::{Digest, crypto, encode};
use borsh::{BorshDeserialize, BorshSerialize};

/// The default batch is the no-op that fills gaps when a view starts.
#[derive(Clone, Debug, Default, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct Batch {
    /// The primary's wall clock, in milliseconds since 1970 (R22).
    pub stamp: u64,
    /// Encoded requests. They stay opaque here, so that a malformed one voids only itself.
    pub requests: Vec<Vec<u8>>,
}

pub fn request_digest(request: &[u8]) -> Digest {
    crypto::sha256(&[b"splitbft request", request])
}

/// A batch's digest covers its requests' digests, so each request is hashed once.
pub fn batch_digest(stamp: u64, requests: &[Digest]) -> Digest {
    crypto::sha256(&[b"splitbft batch", &encode(&(stamp, requests))])
}

impl Batch {
    pub fn is_within_limits(&self) -> bool {
        self.requests.len() <= MAX_BATCH_REQUESTS
            && self.requests.iter().all(|request| request.len() <= MAX_REQUEST)
            && self.requests.iter().map(Vec::len).sum::<usize>() <= MAX_BATCH
    }

    pub fn request_digests(&self) -> Vec<Digest> {
        self.requests.iter().map(|request| request_digest(request)).collect()
    }

    pub fn digest(&self) -> Digest {
        batch_digest(self.stamp, &self.request_digests())
    }
}
