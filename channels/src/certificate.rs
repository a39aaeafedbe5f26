//! A node's certificate: its TLS key, and its keeps' word for that key.

use crate::{Distrust, Error, tls};
use borsh::{BorshDeserialize, BorshSerialize};
use rcgen::{CertificateParams, CustomExtension, DistinguishedName, DnType, PublicKeyData};
use rustls::pki_types::{CertificateDer, PrivatePkcs8KeyDer};
use rustls::sign::CertifiedKey;
use splitbft_evidence::Evidence;
use splitbft_wire::crypto::{self, VerifyingKey};
use splitbft_wire::vote::binding_statement;
use splitbft_wire::{Digest, Signature, Version, encode};
use std::sync::Arc;
use x509_parser::asn1_rs::Oid;
use x509_parser::certificate::X509Certificate;

/// A random GUID, under the arc that Microsoft leaves open for identifiers made that way.
const EXTENSION: &[u64] =
    &[1, 2, 840, 113556, 1, 8000, 2554, 41873, 9127, 52630, 18934, 39412, 7305918, 12648203, 1];

#[derive(BorshSerialize, BorshDeserialize)]
struct Extension {
    version: Version<1>,
    keeps: [(Evidence, Signature); 3],
}

/// The host's Ed25519 key for TLS. It is made at boot and never stored.
#[derive(Debug)]
pub struct TlsKey(rcgen::KeyPair);

impl TlsKey {
    pub fn generate() -> Self {
        let key = rcgen::KeyPair::generate_for(&rcgen::PKCS_ED25519);
        Self(key.expect("the operating system supplies random bytes"))
    }

    /// What the keep with this evidence must sign.
    pub fn binding_digest(&self, evidence: &Evidence) -> Digest {
        binding_digest(&self.0.subject_public_key_info(), evidence)
    }
}

fn binding_digest(public_key_info: &[u8], evidence: &Evidence) -> Digest {
    crypto::sha256(&[b"splitbft binding", &encode(&(public_key_info, evidence))])
}

/// A node's certificate with its private key.
#[derive(Clone, Debug)]
pub struct Identity(pub(crate) Arc<CertifiedKey>);

impl Identity {
    /// Takes Preparation's, Confirmation's and Execution's evidence, each with its binding.
    pub fn new(key: TlsKey, keeps: [(Evidence, Signature); 3]) -> Result<Self, Error> {
        let extension = encode(&Extension { version: Version, keeps });
        Self::with_extensions(key, vec![CustomExtension::from_oid_content(EXTENSION, extension)])
    }

    pub(crate) fn with_extensions(
        key: TlsKey,
        extensions: Vec<CustomExtension>,
    ) -> Result<Self, Error> {
        let mut parameters = CertificateParams::default();
        parameters.distinguished_name = DistinguishedName::new();
        parameters.distinguished_name.push(DnType::CommonName, "splitbft node");
        parameters.custom_extensions = extensions;
        let certificate = parameters.self_signed(&key.0).map_err(Error::Certificate)?;
        let private = PrivatePkcs8KeyDer::from(key.0.serialize_der()).into();
        let certified =
            CertifiedKey::from_der(vec![certificate.into()], private, &tls::provider())?;
        Ok(Self(Arc::new(certified)))
    }
}

/// A certificate from the other end. Its names, dates and own signature carry no meaning.
pub(crate) struct Presented<'a>(X509Certificate<'a>);

impl<'a> Presented<'a> {
    pub fn parse(der: &'a CertificateDer<'_>) -> Result<Self, Distrust> {
        match x509_parser::parse_x509_certificate(der) {
            Ok(([], certificate)) => Ok(Self(certificate)),
            _ => Err(Distrust::Certificate("it is not X.509".into())),
        }
    }

    pub fn public_key_info(&self) -> &[u8] {
        self.0.public_key().raw
    }

    /// The evidence that it claims, not yet checked in any way.
    pub fn evidence(&self) -> Result<[Evidence; 3], Distrust> {
        Ok(self.extension()?.keeps.map(|(evidence, _)| evidence))
    }

    /// Stops a host from showing another node's evidence with a TLS key of its own.
    pub fn check_bindings(&self) -> Result<(), Distrust> {
        for (evidence, signature) in self.extension()?.keeps {
            let statement = binding_statement(&binding_digest(self.public_key_info(), &evidence));
            let key = VerifyingKey::import(&evidence.hello.key);
            if !key.is_some_and(|key| key.verify(&statement, &signature)) {
                return Err(Distrust::Binding(evidence.hello.compartment));
            }
        }
        Ok(())
    }

    fn extension(&self) -> Result<Extension, Distrust> {
        let identifier = Oid::from(EXTENSION).expect("the constant is a valid identifier");
        let Ok(Some(extension)) = self.0.get_extension_unique(&identifier) else {
            return Err(Distrust::Certificate("it carries no evidence".into()));
        };
        borsh::from_slice(extension.value)
            .map_err(|error| Distrust::Certificate(format!("its evidence is unreadable: {error}")))
    }
}
