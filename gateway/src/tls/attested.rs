//! The certificate of a gateway in an enclave, which carries the enclave's quote.

use super::Error;
use crate::Url;
use rcgen::{CertificateParams, CustomExtension, DnType, KeyPair, PublicKeyData};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{ClientConfig, DigitallySignedStruct, SignatureScheme};
use splitbft_wire::crypto::sha256;
use splitbft_wire::{Digest, PublicKey, Version, decode, encode};
use std::io;
use std::sync::Arc;
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use x509_parser::asn1_rs::Oid;

/// Next to that of a node's evidence.
const EXTENSION: &[u64] =
    &[1, 2, 840, 113556, 1, 8000, 2554, 41873, 9127, 52630, 18934, 39412, 7305918, 12648203, 2];

/// What a certificate claims. Nothing in it is verified.
pub struct Claim {
    pub quote: Vec<u8>,
    /// The key that the gateway made for its principal.
    pub principal: PublicKey,
    /// The hash of what its host started it with.
    pub settings: Digest,
    /// What the quote must hold for all this to be true.
    pub report_data: [u8; 64],
    pub certificate_pem: String,
}

/// No keep's quote has such a second half.
fn report_data(settings: &Digest, principal: &PublicKey, public_key_info: &[u8]) -> [u8; 64] {
    let keys = sha256(&[b"splitbft gateway", principal, public_key_info]);
    [*settings, keys].as_flattened().try_into().expect("two digests have 64 bytes")
}

/// Makes a key, has it quoted, and returns a certificate for `urls` and the key, as PEM.
pub fn make(
    urls: &[Url],
    (settings, principal): (Digest, PublicKey),
    quote: impl FnOnce(&[u8; 64]) -> Result<Vec<u8>, String>,
) -> Result<(String, String), Error> {
    let unusable = |cause| Error::Unusable("the enclave's certificate", cause);
    let key = KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)
        .map_err(|error| unusable(error.to_string()))?;
    let quote = quote(&report_data(&settings, &principal, &key.subject_public_key_info()));
    let evidence = encode(&(Version::<1>, quote.map_err(unusable)?, principal, settings));
    let sign = || {
        let names: Vec<_> = urls.iter().map(|url| url.host().to_owned()).collect();
        let mut parameters = CertificateParams::new(names)?;
        let name = format!("splitbft gateway {}", hex::encode(&principal[..8]));
        parameters.distinguished_name.push(DnType::CommonName, name);
        parameters.custom_extensions = vec![CustomExtension::from_oid_content(EXTENSION, evidence)];
        parameters.self_signed(&key)
    };
    Ok((sign().map_err(|error| unusable(error.to_string()))?.pem(), key.serialize_pem()))
}

/// Asks the gateway at `url` for its certificate.
pub async fn fetch(url: &Url) -> io::Result<Option<Claim>> {
    let config = ClientConfig::builder_with_provider(splitbft_channels::provider())
        .with_protocol_versions(&[&rustls::version::TLS13])
        .map_err(io::Error::other)?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(JudgedLater))
        .with_no_client_auth();
    let name = ServerName::try_from(url.host().to_owned()).map_err(io::Error::other)?;
    let socket = TcpStream::connect((url.host(), url.port())).await?;
    let stream = TlsConnector::from(Arc::new(config)).connect(name, socket).await?;
    Ok(stream.get_ref().1.peer_certificates().and_then(|chain| claim(chain.first()?)))
}

fn claim(der: &[u8]) -> Option<Claim> {
    let ([], certificate) = x509_parser::parse_x509_certificate(der).ok()? else { return None };
    // Its names and dates are the enclave's only if the quoted key signed them.
    certificate.verify_signature(None).ok()?;
    let extension = certificate.get_extension_unique(&Oid::from(EXTENSION).ok()?).ok()??;
    let (Version::<1>, quote, principal, settings) = decode(extension.value)?;
    let report_data = report_data(&settings, &principal, certificate.public_key().raw);
    let certificate_pem = pem::encode(&pem::Pem::new("CERTIFICATE", der));
    Some(Claim { quote, principal, settings, report_data, certificate_pem })
}

/// Takes any certificate. Nothing is sent on such a connection, and the quote decides.
#[derive(Debug)]
struct JudgedLater;

impl ServerCertVerifier for JudgedLater {
    fn verify_server_cert(
        &self,
        _: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        _: &[u8],
        _: &CertificateDer<'_>,
        _: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        Err(rustls::PeerIncompatible::Tls12NotOffered.into())
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        let algorithms = splitbft_channels::provider().signature_verification_algorithms;
        rustls::crypto::verify_tls13_signature(message, certificate, signed, &algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        splitbft_channels::provider().signature_verification_algorithms.supported_schemes()
    }
}
