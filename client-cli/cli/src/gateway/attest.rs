//! `splitbft gateway attest`.

use super::enclave::Trusted;
use super::files::Credentials;
use crate::connection;
use crate::exit::{self, Untrusted};
use anyhow::{Context, bail};
use serde_json::json;
use splitbft_client::Error::Unavailable;
use splitbft_evidence::{Attestation, Backend};
use splitbft_gateway::Url;
use splitbft_gateway::limits::HANDSHAKE_TIME;
use splitbft_gateway::tls::attested;
use std::path::PathBuf;

#[derive(clap::Args)]
#[group(skip)]
#[command(after_help = "\
Give the --advertise, --users and --client-ca that the gateway should have been started with.

Example:
  splitbft gateway attest https://gateway.internal:2379 --sgx gateway.toml --users users.toml \\
      --principal gateway --save gateway.pem")]
pub struct Options {
    /// Where the gateway listens
    url: Url,
    /// A file with an [sgx] table, whose `enclaves` has the gateway's
    #[arg(long, value_name = "FILE")]
    sgx: PathBuf,
    /// A PCCS or a JSON file, in place of that table's `pccs`
    #[arg(long, value_name = "URL|FILE")]
    collateral: Option<String>,
    #[command(flatten)]
    credentials: Credentials,
    /// The URLs that it should advertise [default: URL]
    #[arg(long, value_name = "URL")]
    advertise: Vec<Url>,
    /// The principal whose key becomes the gateway's
    #[arg(long, value_name = "NAME")]
    principal: String,
    /// Where to write the certificate that the gateway's clients are to trust
    #[arg(long, value_name = "FILE")]
    save: PathBuf,
    #[command(flatten)]
    connection: connection::Options,
}

pub async fn run(options: Options, json: bool) -> anyhow::Result<()> {
    let Options { url, sgx, collateral, credentials, advertise, principal, save, connection } =
        options;
    let rules = splitbft_owner::read_sgx(&sgx)?;
    let advertise = if advertise.is_empty() { vec![url.clone()] } else { advertise };
    let expected = Trusted::new(connection.config()?.cluster_id, advertise, &credentials)?.digest();
    let fetched = tokio::time::timeout(HANDSHAKE_TIME, attested::fetch(&url)).await;
    let fetched = fetched.map_err(Into::into).flatten();
    let claim = fetched.map_err(|cause| Unavailable(format!("the gateway at {url}: {cause}")))?;

    let distrust =
        |cause: String| Untrusted(format!("the gateway at {url} is not trusted: {cause}"));
    let claim = claim.ok_or_else(|| distrust("its certificate carries no quote".into()))?;
    let quoted = splitbft_owner::verify_quote(&rules, collateral.as_deref(), &claim.quote).await?;
    if quoted.map_err(|fault| distrust(format!("its quote {fault}")))? != claim.report_data {
        bail!(distrust("its quote is for other keys than its certificate shows".into()));
    } else if claim.settings != expected {
        bail!(distrust(
            "it was started with another cluster, --advertise, --users or --client-ca".into()
        ));
    }

    std::fs::write(&save, &claim.certificate_pem)
        .with_context(|| format!("cannot write {}", save.display()))?;
    connection.connect().await?.set_key(&principal, Some(claim.principal)).await?;
    let attestation = Attestation { sgx: Some(rules), ..Attestation::default() };
    let protection = attestation.protection(Backend::GramineSgx).name();
    let (key, file) = (hex::encode(claim.principal), save.to_string_lossy());
    Ok(exit::print(match json {
        true => json!({ "principal": principal, "key": key, "certificate": file, "protection": protection }).to_string(),
        false => format!("{url} is now {principal}, with protection {protection}. Its clients trust {file}"),
    })?)
}
