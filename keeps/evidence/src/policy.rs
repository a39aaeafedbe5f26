//! The owners' document of what may run. A roster holds its hash (R2).

use crate::{Backend, Evidence};
use serde::{Deserialize, Serialize};
use splitbft_wire::Digest;
use splitbft_wire::roster::Compartment;

/// The bytes in a policy document.
pub const MAX_POLICY: usize = 256 * 1024;
const VERSION: u32 = 1;

#[derive(Debug, thiserror::Error)]
pub enum PolicyError {
    #[error("the policy has {0} bytes, and the limit is {MAX_POLICY}")]
    TooLarge(usize),
    #[error("the policy has version {0}, but this build reads version {VERSION}")]
    Version(u32),
    #[error("the policy is malformed: {0}")]
    Malformed(String),
}

// A field that this build doesn't know may be a restriction, so it is never skipped.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Policy {
    version: u32,
    pub implementations: Vec<Implementation>,
    pub backends: Vec<Backend>,
    /// Whether to take the word of a keep that no hardware vouches for.
    pub accept_unprotected: bool,
}

/// One module that may hold seats.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Implementation {
    #[serde(with = "CompartmentName")]
    pub compartment: Compartment,
    pub language: String,
    #[serde(with = "hex")]
    pub measurement: Digest,
}

/// Keeps serde out of the wire crate, which the compartments link.
#[derive(Serialize, Deserialize)]
#[serde(remote = "Compartment", rename_all = "lowercase")]
enum CompartmentName {
    Preparation,
    Confirmation,
    Execution,
}

impl Policy {
    /// A policy that accepts these modules on wasmtime, with no hardware protection.
    pub fn unprotected(implementations: Vec<Implementation>) -> Self {
        let backends = vec![Backend::Wasmtime];
        Self { version: VERSION, implementations, backends, accept_unprotected: true }
    }

    pub fn parse(document: &[u8]) -> Result<Self, PolicyError> {
        #[derive(Deserialize)]
        struct Header {
            version: u32,
        }
        if document.len() > MAX_POLICY {
            return Err(PolicyError::TooLarge(document.len()));
        }
        let malformed = |error: serde_json::Error| PolicyError::Malformed(error.to_string());
        match serde_json::from_slice::<Header>(document).map_err(malformed)?.version {
            VERSION => serde_json::from_slice(document).map_err(malformed),
            other => Err(PolicyError::Version(other)),
        }
    }

    /// The JSON whose SHA-256 goes into the roster.
    pub fn to_document(&self) -> Vec<u8> {
        serde_json::to_vec_pretty(self).expect("a policy has only string keys")
    }

    /// The allowed implementation that `evidence` claims to run.
    pub fn implementation(&self, evidence: &Evidence) -> Option<&Implementation> {
        self.implementations.iter().find(|allowed| {
            allowed.compartment == evidence.hello.compartment
                && allowed.measurement == evidence.measurement
        })
    }
}
