//! Why a channel did not open.

use crate::tls::HANDSHAKE_TIMEOUT;
use rustls::{AlertDescription, CertificateError};
use splitbft_evidence::Rejection;
use splitbft_wire::Digest;
use splitbft_wire::roster::Compartment;
use std::io;
use std::sync::Arc;

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error(transparent)]
    Distrusted(#[from] Distrust),
    #[error("its keeps hold no seats, so it is waiting for admission")]
    Unseated,
    #[error("it is blank: it has not joined any cluster yet")]
    Blank,
    #[error("the two nodes are on different rosters")]
    OtherRoster,
    #[error("the peer refused this node's evidence in the handshake; its log names the cause")]
    RefusedByPeer,
    #[error("the two ends share no protocol; check that they run the same version of splitbft")]
    Protocol,
    #[error("no answer within {} s", HANDSHAKE_TIMEOUT.as_secs())]
    TimedOut,
    #[error("TLS failed: {0}")]
    Tls(rustls::Error),
    #[error("cannot make this node's certificate: {0}")]
    Certificate(rcgen::Error),
    #[error(transparent)]
    Network(io::Error),
}

/// What is wrong with the other end, or with the roster that it sent.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Distrust {
    #[error("evidence refused: {0}")]
    Evidence(Rejection),
    #[error("evidence refused: the {} keep did not sign this TLS key and evidence", .0.name())]
    Binding(Compartment),
    #[error("certificate refused: {0}")]
    Certificate(String),
    #[error("certificate refused: the handshake was not signed with its key")]
    HandshakeSignature,
    #[error("it belongs to another cluster, whose id is {}", hex::encode(.0))]
    OtherCluster(Digest),
    #[error("roster refused: {0}")]
    Roster(String),
}

impl Distrust {
    pub(crate) fn roster(cause: impl ToString) -> Self {
        Self::Roster(cause.to_string())
    }
}

impl Error {
    /// Whether evidence, a roster or the cluster id was refused, so that a retry would not help.
    pub fn is_trust_failure(&self) -> bool {
        matches!(self, Self::Distrusted(_) | Self::RefusedByPeer)
    }
}

/// Carries a verifier's cause through rustls, which then sends `certificate_unknown`.
impl From<Distrust> for rustls::Error {
    fn from(cause: Distrust) -> Self {
        CertificateError::Other(rustls::OtherError(Arc::new(cause))).into()
    }
}

/// A keep that restarted is no suspect, so it gets an alert of its own: `certificate_revoked`.
impl From<Error> for rustls::Error {
    fn from(error: Error) -> Self {
        match error {
            Error::Distrusted(cause) => cause.into(),
            Error::Unseated => CertificateError::Revoked.into(),
            other => Self::General(other.to_string()),
        }
    }
}

impl From<rustls::Error> for Error {
    fn from(error: rustls::Error) -> Self {
        use rustls::Error::*;
        if let InvalidCertificate(CertificateError::Other(other)) = &error
            && let Some(cause) = other.0.downcast_ref::<Distrust>()
        {
            return cause.clone().into();
        }
        match error {
            InvalidCertificate(CertificateError::Revoked) => Self::Unseated,
            AlertReceived(AlertDescription::CertificateRevoked) => Self::OtherRoster,
            NoCertificatesPresented => Distrust::Certificate("none was sent".into()).into(),
            AlertReceived(AlertDescription::CertificateUnknown) => Self::RefusedByPeer,
            NoApplicationProtocol | AlertReceived(AlertDescription::NoApplicationProtocol) => {
                Self::Protocol
            }
            other => Self::Tls(other),
        }
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        error.downcast::<rustls::Error>().map_or_else(Self::Network, Self::from)
    }
}
