//! The ways to run a keep, and what each protects.

use borsh::{BorshDeserialize, BorshSerialize};
use serde::{Deserialize, Serialize};
use std::fmt;
use std::str::FromStr;

#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    BorshSerialize,
    BorshDeserialize,
    Serialize,
    Deserialize,
)]
#[serde(rename_all = "kebab-case")]
pub enum Backend {
    /// Our keep, as an ordinary process.
    #[default]
    Wasmtime,
    /// Enarx, with no TEE.
    Enarx,
    /// Enarx on SGX. It gives its guest no quote.
    EnarxSgx,
    /// Our keep, under Gramine on SGX.
    GramineSgx,
}

impl Backend {
    pub const ALL: [Self; 4] = [Self::Wasmtime, Self::Enarx, Self::EnarxSgx, Self::GramineSgx];

    pub fn name(self) -> &'static str {
        match self {
            Self::Wasmtime => "wasmtime",
            Self::Enarx => "enarx",
            Self::EnarxSgx => "enarx-sgx",
            Self::GramineSgx => "gramine-sgx",
        }
    }

    pub fn needs_sgx(self) -> bool {
        matches!(self, Self::EnarxSgx | Self::GramineSgx)
    }
}

impl fmt::Display for Backend {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.name())
    }
}

impl FromStr for Backend {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let named = |backend: &Self| backend.name().eq_ignore_ascii_case(text.trim());
        Self::ALL.into_iter().find(named).ok_or("give wasmtime, enarx, enarx-sgx or gramine-sgx")
    }
}

/// What is known to hide a keep from its host. The weakest comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Protection {
    None,
    /// The host says SGX, and the owners vouched for that.
    Unverified,
    /// A quote under Intel's root covers the module and its keys.
    Sgx,
}

impl Protection {
    /// Over all the replicas of a policy document. One that cannot be read shows none.
    pub fn weakest_under(policy: &[u8]) -> Self {
        let weakest = crate::Policy::parse(policy).ok().and_then(|policy| {
            policy.replicas.iter().map(|it| policy.attestation.protection(it.backend)).min()
        });
        weakest.unwrap_or(Self::None)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::None => "none",
            Self::Unverified => "unverified",
            Self::Sgx => "sgx",
        }
    }
}
