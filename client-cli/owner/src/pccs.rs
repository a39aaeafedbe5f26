//! Fetches collateral from a PCCS, by version 4 of Intel's API. Intel has signed all of it.

use percent_encoding::percent_decode;
use serde::Deserialize;
use serde_json::value::RawValue;
use splitbft_evidence::{Collateral, Platform};
use std::error::Error;
use std::time::Duration;
use ureq::Agent;
use ureq::tls::{Certificate, RootCerts, TlsConfig};

const TIMEOUT: Duration = Duration::from_secs(10);
const MAX_BODY: u64 = 64 << 10;

type Result<T> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

/// The signature covers the document's very bytes.
#[derive(Deserialize)]
struct Signed {
    #[serde(rename = "tcbInfo", alias = "enclaveIdentity")]
    document: Box<RawValue>,
    #[serde(with = "hex")]
    signature: Vec<u8>,
}

/// Blocks. With a PEM `certificate`, the server is trusted by that and not by the public roots.
pub(crate) fn fetch(
    url: &str,
    certificate: Option<&str>,
    platform: Platform,
) -> Result<Collateral> {
    let agent = agent(certificate)?;
    let base = url.trim_end_matches('/').trim_end_matches("/sgx/certification/v4");
    let get = |path: &str, chain_header: &str| -> Result<(Vec<u8>, String)> {
        let request = agent.get(format!("{base}/sgx/certification/v4/{path}"));
        let mut response = request.call().map_err(|error| format!("{path}: {error}"))?;
        let chain = response.headers().get(chain_header).map_or(&[][..], |it| it.as_bytes());
        let chain = percent_decode(chain).decode_utf8()?.into_owned();
        Ok((response.body_mut().with_config().limit(MAX_BODY).read_to_vec()?, chain))
    };
    let signed = |path: &str, chain_header| -> Result<_> {
        let (body, chain) = get(path, chain_header)?;
        let Signed { document, signature } = serde_json::from_slice(&body)?;
        Ok((document.get().to_owned(), signature, chain))
    };
    let (fmspc, authority) = (hex::encode_upper(platform.fmspc), platform.authority);
    let (pck_crl, pck_crl_issuer_chain) =
        get(&format!("pckcrl?ca={authority}&encoding=der"), "SGX-PCK-CRL-Issuer-Chain")?;
    let (tcb_info, tcb_info_signature, tcb_info_issuer_chain) =
        signed(&format!("tcb?fmspc={fmspc}"), "TCB-Info-Issuer-Chain")?;
    let (qe_identity, qe_identity_signature, qe_identity_issuer_chain) =
        signed("qe/identity", "SGX-Enclave-Identity-Issuer-Chain")?;
    Ok(Collateral {
        root_ca_crl: hex::decode(get("rootcacrl", "")?.0.trim_ascii())?,
        pck_crl,
        pck_crl_issuer_chain,
        tcb_info,
        tcb_info_signature,
        tcb_info_issuer_chain,
        qe_identity,
        qe_identity_signature,
        qe_identity_issuer_chain,
        pck_certificate_chain: None,
    })
}

fn agent(certificate: Option<&str>) -> Result<Agent> {
    let roots = match certificate {
        Some(pem) => RootCerts::new_with_certs(&[Certificate::from_pem(pem.as_bytes())?]),
        None => RootCerts::WebPki,
    };
    let tls = TlsConfig::builder()
        .unversioned_rustls_crypto_provider(splitbft_channels::provider())
        .root_certs(roots);
    let config = Agent::config_builder().timeout_global(Some(TIMEOUT)).max_redirects(0);
    Ok(config.tls_config(tls.build()).build().into())
}
