//! What a keep says about itself, and the policy that judges it (`docs/channels.md`).

mod judgement;
mod language;
mod policy;
mod replica;

pub use judgement::Rejection;
pub use language::{Language, Mix};
pub use policy::{Implementation, MAX_POLICY, Owner, Policy, PolicyError};
pub use replica::{Replica, check_address};

use borsh::{BorshDeserialize, BorshSerialize};
use serde::{Deserialize, Serialize};
use splitbft_wire::frame::Hello;
use splitbft_wire::{Digest, Version};

/// Ties a module's hash to the keys that it made at boot.
#[derive(Clone, Copy, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct Evidence {
    pub version: Version<1>,
    pub backend: Backend,
    pub protection: Protection,
    /// The SHA-256 of the module file.
    pub measurement: Digest,
    pub hello: Hello,
}

impl Evidence {
    /// Evidence that no hardware vouches for: whoever runs the keep could forge it.
    pub fn unprotected(measurement: Digest, hello: Hello) -> Self {
        let (backend, protection) = (Backend::Wasmtime, Protection::None);
        Self { version: Version, backend, protection, measurement, hello }
    }
}

/// What runs the module.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize, Serialize, Deserialize,
)]
#[serde(rename_all = "lowercase")]
pub enum Backend {
    Wasmtime,
}

impl Backend {
    pub fn name(self) -> &'static str {
        match self {
            Self::Wasmtime => "wasmtime",
        }
    }
}

/// What hides a keep from its host and vouches for its evidence.
#[derive(Clone, Copy, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub enum Protection {
    None,
}

impl Protection {
    pub fn name(self) -> &'static str {
        match self {
            Self::None => "none",
        }
    }
}
