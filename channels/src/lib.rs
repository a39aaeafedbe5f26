//! TLS 1.3 channels that judge a node's evidence inside the handshake (`docs/channels.md`).
//!
//! They keep strangers and wrong modules out. Safety and secrecy never rest on them.

mod accept;
mod certificate;
mod codec;
mod connect;
mod error;
mod outbox;
mod rosters;
mod tls;
mod trust;
mod verifier;

#[cfg(test)]
mod tests;

pub use accept::{Accepted, Acceptor};
pub use certificate::{Identity, TlsKey};
pub use codec::{Channel, Codec};
pub use connect::{connect_client, connect_owner, connect_peer};
pub use error::{Distrust, Error};
pub use outbox::{Outbox, Pump};
pub use rosters::fetch_chain;
pub use tls::provider;
pub use trust::Trust;

use splitbft_evidence::Evidence;
use splitbft_wire::Seat;

/// The other end of a channel, as the handshake found it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Node {
    pub seat: Seat,
    /// Preparation's, Confirmation's and Execution's.
    pub evidence: [Evidence; 3],
}
