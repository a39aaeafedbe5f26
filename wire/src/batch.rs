//! The unit of agreement.

use crate::limits::{MAX_BATCH, MAX_BATCH_REQUESTS, MAX_REQUEST};
use crate::{Digest, crypto, encode};
use borsh::{BorshDeserialize, BorshSerialize};
use std::io;

/// In place of a request, it has its batch end in a checkpoint. A host has no key to ask with.
pub const CHECKPOINT_REQUEST: &[u8] = b"splitbft checkpoint";

/// The default batch is the no-op that fills gaps when a view starts.
#[derive(Clone, Debug, Default, PartialEq, Eq, BorshSerialize)]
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

/// A batch beyond the limits does not decode: no correct host votes for it, and
/// millions of empty requests never become a list that exhausts a keep (R4).
impl BorshDeserialize for Batch {
    fn deserialize_reader<R: io::Read>(reader: &mut R) -> io::Result<Self> {
        let too_large = || io::Error::other("the batch is beyond its limits");
        let (stamp, count) = <(u64, u32)>::deserialize_reader(reader)?;
        if count as usize > MAX_BATCH_REQUESTS {
            return Err(too_large());
        }
        let mut room = MAX_BATCH;
        let requests = (0..count).map(|_| {
            let length = u32::deserialize_reader(reader)? as usize;
            if length > room.min(MAX_REQUEST) {
                return Err(too_large());
            }
            room -= length;
            let mut request = vec![0; length];
            reader.read_exact(&mut request)?;
            Ok(request)
        });
        Ok(Self { stamp, requests: requests.collect::<io::Result<_>>()? })
    }
}

impl Batch {
    pub fn request_digests(&self) -> Vec<Digest> {
        self.requests.iter().map(|request| request_digest(request)).collect()
    }

    pub fn digest(&self) -> Digest {
        batch_digest(self.stamp, &self.request_digests())
    }
}
