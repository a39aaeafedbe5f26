//! What rustls calls, inside the handshake, to judge the other end.

use crate::certificate::Presented;
use crate::{Distrust, Error, Node, Trust, tls};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use rustls::{CommonState, DigitallySignedStruct, DistinguishedName, SignatureScheme};
use splitbft_evidence::Evidence;

#[derive(Debug)]
pub(crate) enum Verifier {
    /// Accepts only a node that holds one member's seats.
    Seated(Trust),
    /// For the owners, who judge the evidence themselves.
    Bound,
    /// For the roster fetch, whose answer proves itself.
    Anyone,
}

impl Verifier {
    fn check(&self, certificate: &CertificateDer<'_>) -> Result<(), Error> {
        if let Self::Anyone = self {
            return Ok(());
        }
        let presented = Presented::parse(certificate)?;
        presented.check_bindings()?;
        if let Self::Seated(trust) = self {
            trust.judge(&presented.evidence()?)?;
        }
        Ok(())
    }
}

/// The evidence that the other end showed in a finished handshake.
pub(crate) fn presented_evidence(connection: &CommonState) -> Result<[Evidence; 3], Distrust> {
    let certificate = connection.peer_certificates().and_then(<[_]>::first);
    let certificate = certificate.ok_or_else(|| Distrust::Certificate("none was sent".into()))?;
    Presented::parse(certificate)?.evidence()
}

/// The node that a [`Verifier::Seated`] let through a finished handshake.
pub(crate) fn accepted_node(connection: &CommonState, trust: &Trust) -> Result<Node, Error> {
    let evidence = presented_evidence(connection)?;
    Ok(Node { seat: trust.judge(&evidence)?, evidence })
}

/// Uses the very key bytes that the bindings cover, so no second parser can find another key.
fn check_signature(
    message: &[u8],
    certificate: &CertificateDer<'_>,
    signature: &DigitallySignedStruct,
) -> Result<HandshakeSignatureValid, rustls::Error> {
    let presented = Presented::parse(certificate)?;
    let algorithms = tls::provider().signature_verification_algorithms;
    let key = presented.public_key_info().into();
    rustls::crypto::verify_tls13_signature_with_raw_key(message, &key, signature, &algorithms)
        .map_err(|_| Distrust::HandshakeSignature.into())
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        _intermediates: &[CertificateDer<'_>],
        _name: &ServerName<'_>,
        _ocsp: &[u8],
        _now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        self.check(certificate)?;
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        _message: &[u8],
        _certificate: &CertificateDer<'_>,
        _signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        Err(rustls::PeerIncompatible::Tls12NotOfferedOrEnabled.into())
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        check_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        vec![SignatureScheme::ED25519]
    }
}

impl ClientCertVerifier for Verifier {
    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &[]
    }

    fn verify_client_cert(
        &self,
        certificate: &CertificateDer<'_>,
        _intermediates: &[CertificateDer<'_>],
        _now: UnixTime,
    ) -> Result<ClientCertVerified, rustls::Error> {
        self.check(certificate)?;
        Ok(ClientCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        _message: &[u8],
        _certificate: &CertificateDer<'_>,
        _signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        Err(rustls::PeerIncompatible::Tls12NotOfferedOrEnabled.into())
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        check_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        vec![SignatureScheme::ED25519]
    }
}
