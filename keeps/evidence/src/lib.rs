//! What a keep says about itself, and the policy that judges it (`docs/channels.md`).

mod admission;
mod backend;
mod judgement;
mod language;
mod policy;
mod replica;
mod sgx;

pub use admission::{Admission, Applicant};
pub use backend::{Backend, Protection};
pub use judgement::Rejection;
pub use language::{Language, Mix};
pub use policy::{Attestation, Implementation, MAX_POLICY, Owner, Policy, PolicyError};
pub use replica::{Replica, check_address};
pub use sgx::{Collateral, Enclave, MAX_QUOTE, Platform, QuoteFault, Sgx};

use borsh::{BorshDeserialize, BorshSerialize};
use splitbft_wire::crypto::sha256;
use splitbft_wire::frame::Hello;
use splitbft_wire::{Digest, Version, encode};

/// A keep's first frame: its evidence, or why it could not start.
pub type Opening = Result<Origin, String>;

/// Evidence less the keys. Enarx starts the module only after this is written.
#[derive(Clone, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct Origin {
    version: Version<1>,
    backend: Backend,
    measurement: Digest,
    quote: Vec<u8>,
}

impl Origin {
    pub fn new(backend: Backend, measurement: Digest, quote: Vec<u8>) -> Self {
        Self { version: Version, backend, measurement, quote }
    }

    pub fn with(self, hello: Hello) -> Evidence {
        let Self { version, backend, measurement, quote } = self;
        Evidence { version, backend, measurement, quote, hello }
    }
}

/// Ties a module's hash to the keys that it made at boot.
#[derive(Clone, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct Evidence {
    pub version: Version<1>,
    pub backend: Backend,
    /// The SHA-256 of the module file, before any linking.
    pub measurement: Digest,
    /// A DCAP quote of [`report_data`] on [`Backend::GramineSgx`], and otherwise empty.
    pub quote: Vec<u8>,
    pub hello: Hello,
}

impl Evidence {
    /// Evidence that no hardware vouches for: whoever runs the keep could forge it.
    pub fn unprotected(measurement: Digest, hello: Hello) -> Self {
        Origin::new(Backend::Wasmtime, measurement, Vec::new()).with(hello)
    }
}

/// What an enclave has quoted: the module's hash, then a hash of its keys.
pub fn report_data(measurement: &Digest, hello: &Hello) -> [u8; 64] {
    let mut data = [0; 64];
    data[..32].copy_from_slice(measurement);
    data[32..].copy_from_slice(&sha256(&[b"splitbft keep", &encode(hello)]));
    data
}
