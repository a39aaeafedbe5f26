//! DCAP quotes and collateral under a made-up root, for tests. No hardware is involved.

use base64::prelude::{BASE64_STANDARD, Engine};
use rcgen::{
    BasicConstraints, CertificateParams, CertificateRevocationListParams, CustomExtension, DnType,
    IsCa, Issuer, KeyIdMethod, KeyPair, date_time_ymd,
};
use ring::digest::{SHA256, digest};
use ring::rand::SystemRandom;
use ring::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair};
use serde_json::{Value, json};
use splitbft_evidence::{Collateral, Enclave, Sgx};
use yasna::models::ObjectIdentifier;

/// The enclave that [`Authority::policy`] allows.
pub const ENCLAVE: [u8; 32] = [0x5e; 32];
/// When the collateral expires, as a Unix time: the start of 2100.
pub const EXPIRY: u64 = 4_102_444_800;

const FMSPC: [u8; 6] = [0x0f, 0x1e, 0x2d, 0, 0, 0];
const QUOTING_SIGNER: [u8; 32] = [0x0e; 32];
const INTEL_VENDOR: u128 = 0x939a_7233_f79c_4ca9_940a_0db3_957f_0607;
const SGX_EXTENSION: [u64; 7] = [1, 2, 840, 113_741, 1, 13, 1];
/// The security version of a platform that is up to date.
const PATCHED: u8 = 2;

#[derive(Clone, Copy)]
pub struct Machine {
    pub enclave: [u8; 32],
    pub debug: bool,
    /// The low byte of its other attributes.
    pub flags: u8,
    pub outdated: bool,
}

impl Default for Machine {
    fn default() -> Self {
        Self { enclave: ENCLAVE, debug: false, flags: 5, outdated: false }
    }
}

/// A key, and its certificate with those above it, in PEM.
struct Certified {
    issuer: Issuer<'static, KeyPair>,
    der: Vec<u8>,
    chain: String,
}

impl Certified {
    /// It is an authority unless it has an `extension`.
    fn new(name: &str, parent: Option<&Self>, extension: Option<Vec<u8>>) -> Self {
        let (key, mut parameters) = (new_key(), CertificateParams::default());
        parameters.distinguished_name.push(DnType::CommonName, name);
        match extension {
            Some(content) => (parameters.custom_extensions)
                .push(CustomExtension::from_oid_content(&SGX_EXTENSION, content)),
            None => parameters.is_ca = IsCa::Ca(BasicConstraints::Unconstrained),
        }
        let certificate = match parent {
            Some(parent) => parameters.signed_by(&key, &parent.issuer),
            None => parameters.self_signed(&key),
        };
        let der = certificate.unwrap().der().to_vec();
        let (body, above) = (BASE64_STANDARD.encode(&der), parent.map_or("", |it| &it.chain));
        let chain =
            format!("-----BEGIN CERTIFICATE-----\n{body}\n-----END CERTIFICATE-----\n{above}");
        Self { issuer: Issuer::new(parameters, key), der, chain }
    }

    fn empty_revocation_list(&self) -> Vec<u8> {
        let parameters = CertificateRevocationListParams {
            this_update: date_time_ymd(2020, 1, 1),
            next_update: date_time_ymd(2101, 1, 1),
            crl_number: 1.into(),
            issuing_distribution_point: None,
            revoked_certs: Vec::new(),
            key_identifier_method: KeyIdMethod::Sha256,
        };
        parameters.signed_by(&self.issuer).unwrap().der().to_vec()
    }
}

fn new_key() -> KeyPair {
    KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).unwrap()
}

fn sign(key: &KeyPair, message: &[u8]) -> Vec<u8> {
    let (algorithm, random) = (&ECDSA_P256_SHA256_FIXED_SIGNING, SystemRandom::new());
    let key = EcdsaKeyPair::from_pkcs8(algorithm, key.serialized_der(), &random).unwrap();
    key.sign(&random, message).unwrap().as_ref().into()
}

/// Intel's extension of a platform's certificate.
fn platform_extension(version: u8) -> Vec<u8> {
    let octets = |bytes: &[u8]| yasna::construct_der(|der| der.write_bytes(bytes));
    let fields = |fields: &[(&[u64], Vec<u8>)]| {
        yasna::construct_der(|der| {
            der.write_sequence(|all| {
                for (arcs, value) in fields {
                    all.next().write_sequence(|field| {
                        field
                            .next()
                            .write_oid(&ObjectIdentifier::new([&SGX_EXTENSION, *arcs].concat()));
                        field.next().write_der(value);
                    });
                }
            })
        })
    };
    let tcb = fields(&[
        (&[2, 17], yasna::construct_der(|der| der.write_u8(version))),
        (&[2, 18], octets(&[version; 16])),
    ]);
    fields(&[
        (&[1], octets(&[1; 16])),
        (&[2], tcb),
        (&[3], octets(&[0; 2])),
        (&[4], octets(&FMSPC)),
        (&[5], yasna::construct_der(|der| der.write_enum(0))),
    ])
}

/// An SGX report's body.
fn report(flags: u8, enclave: &[u8; 32], signer: &[u8; 32], data: &[u8]) -> [u8; 384] {
    let mut report = [0; 384];
    report[48] = flags;
    report[64..96].copy_from_slice(enclave);
    report[128..160].copy_from_slice(signer);
    report[320..][..data.len()].copy_from_slice(data);
    report
}

/// Stands in for Intel.
pub struct Authority {
    root: Certified,
    platforms: Certified,
    collateral: Collateral,
}

impl Default for Authority {
    fn default() -> Self {
        let root = Certified::new("Test Root", None, None);
        let platforms = Certified::new("Test Processor CA", Some(&root), None);
        let signer = Certified::new("Test TCB Signing", Some(&root), Some(vec![5, 0]));
        let level = |tcb: Value, status: &str| json!({"tcb": tcb, "tcbDate": "2020-01-01T00:00:00Z", "tcbStatus": status});
        let tcb = |version: u8| json!({"sgxtcbcomponents": vec![json!({"svn": version}); 16], "pcesvn": version});
        let signed = |mut document: Value| {
            document["issueDate"] = "2020-02-01T00:00:00Z".into();
            document["nextUpdate"] = "2100-01-01T00:00:00Z".into();
            document["tcbEvaluationDataNumber"] = 1.into();
            let text = document.to_string();
            (sign(signer.issuer.key(), text.as_bytes()), text)
        };
        let (tcb_info_signature, tcb_info) = signed(json!({
            "id": "SGX", "version": 3, "fmspc": hex::encode_upper(FMSPC), "pceId": "0000",
            "tcbType": 0, "tcbLevels": [level(tcb(PATCHED), "UpToDate"), level(tcb(0), "OutOfDate")],
        }));
        let (qe_identity_signature, qe_identity) = signed(json!({
            "id": "QE", "version": 2, "mrsigner": hex::encode(QUOTING_SIGNER), "isvprodid": 0,
            "miscselect": "00".repeat(4), "miscselectMask": "ff".repeat(4),
            "attributes": "00".repeat(16), "attributesMask": "ff".repeat(16),
            "tcbLevels": [level(json!({"isvsvn": 0}), "UpToDate")],
        }));
        let collateral = Collateral {
            root_ca_crl: root.empty_revocation_list(),
            pck_crl: platforms.empty_revocation_list(),
            pck_crl_issuer_chain: platforms.chain.clone(),
            tcb_info,
            tcb_info_signature,
            tcb_info_issuer_chain: signer.chain.clone(),
            qe_identity,
            qe_identity_signature,
            qe_identity_issuer_chain: signer.chain,
            pck_certificate_chain: None,
        };
        Self { root, platforms, collateral }
    }
}

impl Authority {
    /// Allows [`ENCLAVE`] on a platform that is up to date, under this root.
    pub fn policy(&self) -> Sgx {
        Sgx {
            enclaves: vec![Enclave(ENCLAVE)],
            tcb_statuses: vec!["UpToDate".into()],
            test_root: self.root.der.clone(),
            ..Sgx::default()
        }
    }

    pub fn root_pem(&self) -> &str {
        &self.root.chain
    }

    pub fn collateral(&self) -> Collateral {
        self.collateral.clone()
    }

    /// A quote of version 3, with its platform's chain of certificates.
    pub fn quote(&self, machine: Machine, data: &[u8; 64]) -> Vec<u8> {
        let extension = platform_extension(PATCHED - u8::from(machine.outdated));
        let platform = Certified::new("Test Platform", Some(&self.platforms), Some(extension));
        let (key, nonce) = (new_key(), [7; 32]);
        let public = &key.public_key_raw()[1..];
        let bound = digest(&SHA256, &[public, &nonce].concat());
        let quoting = report(0, &[0; 32], &QUOTING_SIGNER, bound.as_ref());

        let header = [&[3, 0, 2, 0][..], &[0; 8], &INTEL_VENDOR.to_be_bytes(), &[0; 20]].concat();
        let flags = machine.flags | u8::from(machine.debug) << 1;
        let body = [&header[..], &report(flags, &machine.enclave, &[1; 32], data)].concat();
        let sized = |bytes: &[u8]| [&(bytes.len() as u32).to_le_bytes(), bytes].concat();
        let proof = [
            &sign(&key, &body)[..],
            public,
            &quoting,
            &sign(platform.issuer.key(), &quoting),
            &(nonce.len() as u16).to_le_bytes(),
            &nonce,
            &5u16.to_le_bytes(),
            &sized(platform.chain.as_bytes()),
        ];
        [body, sized(&proof.concat())].concat()
    }
}
