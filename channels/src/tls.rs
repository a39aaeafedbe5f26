//! The TLS settings of both ends.
//!
//! Neither resumes sessions: a resumed handshake shows no certificate, so it would skip the judgement.

use crate::verifier::Verifier;
use crate::{Error, Identity};
use rustls::client::Resumption;
use rustls::crypto::CryptoProvider;
use rustls::server::NoServerSessionStorage;
use rustls::server::danger::ClientCertVerifier;
use rustls::sign::SingleCertAndKey;
use rustls::version::TLS13;
use rustls::{ClientConfig, ServerConfig};
use std::sync::Arc;
use std::time::Duration;

// The ALPN names. Each carries the version of the frames that follow the handshake.
pub(crate) const PEER: &[u8] = b"splitbft-peer/1";
pub(crate) const CLIENT: &[u8] = b"splitbft-client/1";
pub(crate) const OWNER: &[u8] = b"splitbft-owner/1";
pub(crate) const ROSTER: &[u8] = b"splitbft-roster/1";

pub(crate) const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(5);

pub(crate) async fn in_time<T>(work: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
    tokio::time::timeout(HANDSHAKE_TIMEOUT, work).await.map_err(|_| Error::TimedOut)?
}

/// The algorithms of every TLS connection that we make.
#[allow(deprecated, reason = "ring has no post-quantum key exchange; secrecy never rests on TLS")]
pub fn provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

pub(crate) fn server(
    protocols: &[&[u8]],
    identity: &Identity,
    verifier: Arc<dyn ClientCertVerifier>,
) -> Result<Arc<ServerConfig>, Error> {
    let mut config = ServerConfig::builder_with_provider(provider())
        .with_protocol_versions(&[&TLS13])?
        .with_client_cert_verifier(verifier)
        .with_cert_resolver(Arc::new(SingleCertAndKey::from(identity.0.clone())));
    config.alpn_protocols = protocols.iter().map(|name| name.to_vec()).collect();
    config.session_storage = Arc::new(NoServerSessionStorage {});
    config.send_tls13_tickets = 0;
    Ok(Arc::new(config))
}

pub(crate) fn client(
    protocol: &[u8],
    identity: Option<&Identity>,
    verifier: Verifier,
) -> Result<Arc<ClientConfig>, Error> {
    let builder = ClientConfig::builder_with_provider(provider())
        .with_protocol_versions(&[&TLS13])?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier));
    let mut config = match identity {
        Some(identity) => {
            builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(identity.0.clone())))
        }
        None => builder.with_no_client_auth(),
    };
    config.alpn_protocols = vec![protocol.to_vec()];
    config.resumption = Resumption::disabled();
    config.enable_sni = false;
    Ok(Arc::new(config))
}
