//! TLS towards the gateway's clients.

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;
use rustls::{RootCertStore, ServerConfig};
use std::io;
use std::sync::Arc;
use tokio::net::TcpStream;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::server::TlsStream;

pub mod attested;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0} holds no {1} in PEM")]
    Missing(&'static str, &'static str),
    #[error("{0} cannot be used: {1}")]
    Unusable(&'static str, String),
}

pub struct Tls {
    acceptor: TlsAcceptor,
    checks_clients: bool,
}

impl Tls {
    /// Each argument is PEM. A client may show a certificate that `client_ca` signed.
    pub fn new(chain: &str, key: &str, client_ca: Option<&str>) -> Result<Self, Error> {
        let provider = splitbft_channels::provider();
        let verifier = match client_ca {
            None => WebPkiClientVerifier::no_client_auth(),
            Some(pem) => {
                let mut roots = RootCertStore::empty();
                for root in certificates("--client-ca", pem)? {
                    roots.add(root).map_err(unusable("--client-ca"))?;
                }
                WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone())
                    .allow_unauthenticated()
                    .build()
                    .map_err(unusable("--client-ca"))?
            }
        };
        let key = PrivateKeyDer::from_pem_slice(key.as_bytes())
            .map_err(|_| Error::Missing("--tls-key", "unencrypted private key"))?;
        let mut config = ServerConfig::builder_with_provider(provider)
            .with_protocol_versions(&[&rustls::version::TLS13])
            .map_err(unusable("TLS 1.3"))?
            .with_client_cert_verifier(verifier)
            .with_single_cert(certificates("--tls-cert", chain)?, key)
            .map_err(unusable("--tls-cert with --tls-key"))?;
        config.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
        // A resumed handshake checks no certificate, so one that has expired would go on working.
        config.session_storage = Arc::new(rustls::server::NoServerSessionStorage {});
        config.send_tls13_tickets = 0;
        Ok(Self { acceptor: Arc::new(config).into(), checks_clients: client_ca.is_some() })
    }

    pub(crate) fn checks_clients(&self) -> bool {
        self.checks_clients
    }

    /// Also returns the common name in the client's certificate.
    pub(crate) async fn accept(
        &self,
        socket: TcpStream,
    ) -> io::Result<(TlsStream<TcpStream>, Option<String>)> {
        let stream = self.acceptor.accept(socket).await?;
        let name = stream.get_ref().1.peer_certificates().and_then(|chain| {
            let (_, certificate) = x509_parser::parse_x509_certificate(chain.first()?).ok()?;
            let names: Vec<_> = certificate.subject().iter_common_name().collect();
            // Of two names, the authority may have checked the other.
            let [name] = names[..] else { return None };
            let name = name.as_str().ok()?;
            crate::access::is_principal(name).then(|| name.to_owned())
        });
        Ok((stream, name))
    }
}

fn certificates(flag: &'static str, pem: &str) -> Result<Vec<CertificateDer<'static>>, Error> {
    match CertificateDer::pem_slice_iter(pem.as_bytes()).collect::<Result<Vec<_>, _>>() {
        Ok(all) if !all.is_empty() => Ok(all),
        _ => Err(Error::Missing(flag, "certificate")),
    }
}

fn unusable<E: ToString>(what: &'static str) -> impl Fn(E) -> Error {
    move |error| Error::Unusable(what, error.to_string())
}
