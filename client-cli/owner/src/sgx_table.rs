//! The `[sgx]` table of `cluster.toml`.

use crate::collateral::is_url;
use crate::{Error, files, with_suggestion};
use serde::Deserialize;
use splitbft_evidence::{Enclave, Sgx};
use std::path::Path;
use ureq::tls::Certificate;

const MAX_CERTIFICATE: u64 = 16 << 10;
const MAX_FILE: u64 = 1 << 20;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct SgxTable {
    enclaves: Vec<String>,
    tcb_statuses: Option<Vec<String>>,
    #[serde(default)]
    advisories: Vec<String>,
    pccs: Option<String>,
    pccs_certificate: Option<String>,
    test_root: Option<String>,
}

/// The rules in the `[sgx]` table of any TOML file.
pub fn read_sgx(path: &Path) -> Result<Sgx, Error> {
    #[derive(Deserialize)]
    struct File {
        sgx: SgxTable,
    }
    let wrong = |cause| Error::File(path.into(), cause);
    let file: File = toml::from_str(&files::read_text(path, MAX_FILE)?)
        .map_err(|error| wrong(with_suggestion(&error.to_string())))?;
    file.sgx.read(path.parent().unwrap_or(path)).map_err(|error| wrong(error.to_string()))
}

impl SgxTable {
    /// Its paths are relative to `directory`.
    pub fn read(self, directory: &Path) -> Result<Sgx, Error> {
        let pccs = self.pccs.map(|url| url.trim().to_owned());
        if pccs.as_ref().is_some_and(|url| !is_url(url)) {
            return Err(Error::Invalid(
                "pccs must be a URL, like https://pccs.internal:8081".into(),
            ));
        }
        if self.enclaves.is_empty() {
            return Err(Error::Invalid(
                "enclaves must list what keeps/gramine/sign printed".into(),
            ));
        }
        let certificate = |path: Option<String>| {
            path.map(|path| read_certificate(&directory.join(path.trim()))).transpose()
        };
        let statuses = self.tcb_statuses.unwrap_or_else(|| vec![Sgx::STATUSES[0].into()]);
        Ok(Sgx {
            enclaves: self.enclaves.iter().map(|it| enclave(it)).collect::<Result<_, _>>()?,
            tcb_statuses: statuses.iter().map(|it| status(it)).collect::<Result<_, _>>()?,
            advisories: self.advisories.iter().map(|id| id.trim().to_ascii_uppercase()).collect(),
            pccs,
            pccs_certificate: certificate(self.pccs_certificate)?.map(|(pem, _)| pem),
            test_root: certificate(self.test_root)?.map(|(_, der)| der).unwrap_or_default(),
        })
    }
}

fn enclave(text: &str) -> Result<Enclave, Error> {
    hex::FromHex::from_hex(text.trim()).map(Enclave).map_err(|_| {
        Error::Invalid(format!("the enclave {text:?} must be 64 hexadecimal digits, an MRENCLAVE"))
    })
}

fn status(text: &str) -> Result<String, Error> {
    let known = Sgx::STATUSES.into_iter().find(|it| it.eq_ignore_ascii_case(text.trim()));
    known.map(String::from).ok_or_else(|| {
        Error::Invalid(format!("{text:?} is no TCB status; give {}", Sgx::STATUSES.join(", ")))
    })
}

/// The file's first certificate, as PEM and as DER. The policy is public, so no more of the file
/// goes into it: a key may follow.
fn read_certificate(path: &Path) -> Result<(String, Vec<u8>), Error> {
    let text = files::read_text(path, MAX_CERTIFICATE)?;
    let lines = text.lines().map(str::trim).skip_while(|it| *it != "-----BEGIN CERTIFICATE-----");
    let mut pem: String =
        lines.take_while(|it| !it.starts_with("-----END")).flat_map(|it| [it, "\n"]).collect();
    pem += "-----END CERTIFICATE-----\n";
    match Certificate::from_pem(pem.as_bytes()) {
        Ok(certificate) => Ok((pem, certificate.der().into())),
        Err(_) => {
            let cause =
                "it holds no PEM certificate; `openssl x509 -inform der` converts a binary one";
            Err(Error::File(path.into(), cause.into()))
        }
    }
}
