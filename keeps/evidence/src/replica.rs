//! Where a replica listens, and what operators call it.

use crate::{Backend, PolicyError};
use serde::{Deserialize, Serialize};
use std::net::SocketAddr;

/// The longest name that DNS has.
const MAX_HOST: usize = 253;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Replica {
    /// It stays the same when others leave and its seat shifts.
    pub id: u16,
    /// `host:port`.
    pub address: String,
    /// What runs its three keeps.
    pub backend: Backend,
}

impl Replica {
    /// On the default backend.
    pub fn new(id: u16, address: impl Into<String>) -> Self {
        Self { id, address: address.into(), backend: Backend::default() }
    }
}

/// Checks that `address` is an IP address or a host name, with a port that can be dialled.
pub fn check_address(address: &str) -> Result<(), PolicyError> {
    let is_name = |host: &str| {
        (1..=MAX_HOST).contains(&host.len())
            && host.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._".contains(&byte))
    };
    let port = address.parse::<SocketAddr>().map(|address| address.port()).ok().or_else(|| {
        let (host, port) = address.rsplit_once(':')?;
        port.parse().ok().filter(|_| is_name(host))
    });
    match port {
        Some(1..) => Ok(()),
        _ => Err(PolicyError::Address(address.into())),
    }
}
