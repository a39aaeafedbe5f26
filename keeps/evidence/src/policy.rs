//! The owners' document of what may run. A roster holds its hash (R2).

use crate::{Admission, Backend, Evidence, Protection, Replica, Sgx, check_address};
use serde::{Deserialize, Serialize};
use splitbft_wire::roster::{Compartment, Holder, Roster};
use splitbft_wire::{Digest, PublicKey, Seat};
use std::collections::{BTreeMap, BTreeSet};

/// The bytes in a policy document.
pub const MAX_POLICY: usize = 1 << 20;
const VERSION: u32 = 1;

#[derive(Debug, thiserror::Error)]
pub enum PolicyError {
    #[error("the policy has {0} bytes, and the limit is {MAX_POLICY}")]
    TooLarge(usize),
    #[error("the policy has version {0}, but this build reads version {VERSION}")]
    Version(u32),
    #[error("the policy is malformed: {0}")]
    Malformed(String),
    #[error("{0:?} is not an address; write host:port, such as 10.0.0.1:7400 or [::1]:7400")]
    Address(String),
    #[error("two replicas have the id {0}; give each its own")]
    SharedId(u16),
    #[error("two replicas have the address {0}; give each its own")]
    SharedAddress(String),
    #[error("the policy lists {listed} replicas, but its roster seats {seated}")]
    Seats { listed: usize, seated: usize },
}

// A field that this build doesn't know may be a restriction, so it is never skipped.
// Every past roster's policy is parsed for ever, so a new field needs a default.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Policy {
    version: u32,
    pub implementations: Vec<Implementation>,
    pub attestation: Attestation,
    /// By seat.
    pub replicas: Vec<Replica>,
    /// In the order of the roster's owners.
    pub owners: Vec<Owner>,
    /// By replica id, for those whose keeps have quotes.
    pub admissions: BTreeMap<u16, Admission>,
}

/// Which kinds of evidence count.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Attestation {
    /// Whether to take the word of a keep that no hardware protects.
    pub accept_unprotected: bool,
    /// Whether the owners' word that a keep was launched on SGX stands in for a quote.
    pub vouch_for_launch: bool,
    pub sgx: Option<Sgx>,
}

impl Attestation {
    pub const UNPROTECTED: Self =
        Self { accept_unprotected: true, vouch_for_launch: false, sgx: None };

    /// The setting without which `backend` is refused, if that is missing.
    pub fn lacks(&self, backend: Backend) -> Option<&'static str> {
        let (present, setting) = match backend {
            Backend::Wasmtime | Backend::Enarx => {
                (self.accept_unprotected, "`accept_unprotected = true`")
            }
            Backend::EnarxSgx => (self.vouch_for_launch, "`vouch_for_launch = true`"),
            Backend::GramineSgx => (self.sgx.is_some(), "an [sgx] table"),
        };
        (!present).then_some(setting)
    }

    /// What protects a keep on `backend` that has passed these rules.
    pub fn protection(&self, backend: Backend) -> Protection {
        match (backend, &self.sgx) {
            (Backend::GramineSgx, Some(sgx)) if sgx.test_root.is_empty() => Protection::Sgx,
            (Backend::EnarxSgx, _) => Protection::Unverified,
            _ => Protection::None,
        }
    }
}

/// What the owners know of each other, beyond the signing key that the roster holds.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Owner {
    pub name: String,
    /// The X25519 key that shares of the cluster secret are sealed to.
    #[serde(with = "hex")]
    pub exchange_key: PublicKey,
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
    /// A policy that accepts these modules with no hardware protection.
    pub fn unprotected(implementations: Vec<Implementation>, replicas: Vec<Replica>) -> Self {
        Self {
            version: VERSION,
            implementations,
            attestation: Attestation::UNPROTECTED,
            replicas,
            owners: Vec::new(),
            admissions: BTreeMap::new(),
        }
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
        let policy: Self =
            match serde_json::from_slice::<Header>(document).map_err(malformed)?.version {
                VERSION => serde_json::from_slice(document).map_err(malformed)?,
                other => return Err(PolicyError::Version(other)),
            };
        policy.check_replicas()?;
        Ok(policy)
    }

    /// Reads the document that goes with `roster`, which must list one replica for each seat.
    pub fn parse_for(roster: &Roster, document: &[u8]) -> Result<Self, PolicyError> {
        let policy = Self::parse(document)?;
        let (listed, seated) = (policy.replicas.len(), roster.members.len());
        if listed == seated { Ok(policy) } else { Err(PolicyError::Seats { listed, seated }) }
    }

    /// Checks that each replica has a well-formed address, and shares neither it nor its id.
    pub fn check_replicas(&self) -> Result<(), PolicyError> {
        let (mut ids, mut addresses) = (BTreeSet::new(), BTreeSet::new());
        for Replica { id, address, .. } in &self.replicas {
            check_address(address)?;
            if !ids.insert(id) {
                return Err(PolicyError::SharedId(*id));
            }
            if !addresses.insert(address.to_ascii_lowercase()) {
                return Err(PolicyError::SharedAddress(address.clone()));
            }
        }
        Ok(())
    }

    /// The seat of the replica with this id.
    pub fn seat_of(&self, id: u16) -> Option<Seat> {
        self.replicas.iter().position(|replica| replica.id == id).map(|seat| seat as Seat)
    }

    /// The backend that all replicas have, if they have one.
    pub fn sole_backend(&self) -> Option<Backend> {
        let first = self.replicas.first()?.backend;
        self.replicas.iter().all(|replica| replica.backend == first).then_some(first)
    }

    /// The JSON whose SHA-256 goes into the roster.
    pub fn to_document(&self) -> Vec<u8> {
        serde_json::to_vec_pretty(self).expect("a policy has only string keys")
    }

    /// The language of each module that a seat allows.
    pub fn languages<'a>(
        &'a self,
        compartment: Compartment,
        seat: &'a Holder,
    ) -> impl Iterator<Item = &'a str> {
        let allowed = self.implementations.iter().filter(move |module| {
            module.compartment == compartment && seat.measurements.contains(&module.measurement)
        });
        allowed.map(|module| module.language.as_str())
    }

    /// The allowed implementation that `evidence` claims to run.
    pub fn implementation(&self, evidence: &Evidence) -> Option<&Implementation> {
        self.implementations.iter().find(|allowed| {
            allowed.compartment == evidence.hello.compartment
                && allowed.measurement == evidence.measurement
        })
    }
}
