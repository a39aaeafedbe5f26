//! Every byte layout that crosses a trust boundary, as `docs/protocol.md` gives it.
//!
//! The encoding is Borsh: fixed-width little-endian integers, a `u32` count before
//! each list, and a `u8` tag before each variant. Fields go in declaration order.

pub mod batch;
pub mod decision;
pub mod frame;
pub mod ledger;
pub mod limits;
pub mod operation;
pub mod record;
pub mod request;
pub mod roster;
pub mod seal;
pub mod vote;

// No compartment reads these.
#[cfg(not(target_arch = "wasm32"))]
pub mod chain;
#[cfg(not(target_arch = "wasm32"))]
pub mod history;
#[cfg(not(target_arch = "wasm32"))]
pub mod link;
#[cfg(not(target_arch = "wasm32"))]
pub mod proof;

#[cfg(target_arch = "wasm32")]
pub use splitbft_guest as crypto;
#[cfg(not(target_arch = "wasm32"))]
pub use splitbft_primitives as crypto;

use borsh::{BorshDeserialize, BorshSerialize};

pub type Digest = [u8; 32];
pub type PublicKey = [u8; 32];
pub type Signature = [u8; 64];
/// A replica's position in the roster.
pub type Seat = u8;
pub type View = u64;
/// A batch's position in its epoch, from 1.
pub type Slot = u64;
/// How many records Execution has made, over all epochs: one for each batch, and one for each recovery.
pub type Height = u64;

/// A format's version: a `u16` that decodes only if it is `N`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version<const N: u16>;

impl<const N: u16> BorshSerialize for Version<N> {
    fn serialize<W: std::io::Write>(&self, writer: &mut W) -> std::io::Result<()> {
        N.serialize(writer)
    }
}

impl<const N: u16> BorshDeserialize for Version<N> {
    fn deserialize_reader<R: std::io::Read>(reader: &mut R) -> std::io::Result<Self> {
        match u16::deserialize_reader(reader)? {
            found if found == N => Ok(Self),
            found => Err(std::io::Error::other(format!(
                "format version {found}, but this build reads version {N}"
            ))),
        }
    }
}

pub fn encode(value: &impl BorshSerialize) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(256);
    encode_into(&mut bytes, value);
    bytes
}

pub fn encode_into(bytes: &mut Vec<u8>, value: &impl BorshSerialize) {
    value.serialize(bytes).expect("the limits keep every list under 2^32 items");
}

/// Decodes `bytes` whole: a short input and trailing bytes both fail.
pub fn decode<T: BorshDeserialize>(bytes: &[u8]) -> Option<T> {
    borsh::from_slice(bytes).ok()
}
