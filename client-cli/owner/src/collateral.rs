//! Finds the collateral for an applicant's quotes: in a file, or at a PCCS.

use crate::{Error, Owner, files, pccs};
use serde::Deserialize;
use splitbft_evidence::{
    Applicant, Backend, Collateral, Evidence, Platform, Policy, QuoteFault, Rejection, Replica, Sgx,
};
use std::collections::HashMap;
use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

const MAX_FILE: u64 = 4 << 20;
/// A watcher judges a waiting replica many times a second, and asks the PCCS this seldom.
const REFETCH: Duration = Duration::from_secs(10);

type Fetched = (Instant, Result<Collateral, String>);

/// The last answer of a PCCS for each replica.
#[derive(Default)]
pub(crate) struct Recent(Mutex<HashMap<u16, Fetched>>);

impl Recent {
    fn lock(&self) -> MutexGuard<'_, HashMap<u16, Fetched>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub(crate) fn is_url(source: &str) -> bool {
    let scheme = source.split_once("://").map_or("", |(scheme, _)| scheme);
    ["http", "https"].iter().any(|known| known.eq_ignore_ascii_case(scheme))
}

impl Owner {
    /// Keeps that want `replica`'s seats, with all that `policy` needs to judge them.
    pub(crate) async fn applicant(
        &self,
        policy: &Policy,
        replica: &Replica,
        keeps: &[Evidence; 3],
    ) -> Result<Applicant, Error> {
        let mut applicant = Applicant::from(keeps.clone());
        let quoted = [replica.backend, keeps[0].backend] == [Backend::GramineSgx; 2];
        if let Some(sgx) = policy.attestation.sgx.as_ref().filter(|_| quoted)
            && let Some(source) = self.collateral.as_ref().or(sgx.pccs.as_ref())
        {
            let platform = Platform::of(&keeps[0].quote).map_err(|fault| {
                Error::Evidence(replica.id, Rejection::Quote(keeps[0].hello.compartment, fault))
            })?;
            applicant.collateral = Some(match is_url(source) {
                true => self.fetch_collateral(source, sgx, replica.id, platform).await?,
                false => read(Path::new(source), platform)?,
            });
        }
        Ok(applicant)
    }

    async fn fetch_collateral(
        &self,
        url: &str,
        sgx: &Sgx,
        id: u16,
        platform: Platform,
    ) -> Result<Collateral, Error> {
        let recent = self.recent.lock().get(&id).filter(|(at, _)| at.elapsed() < REFETCH).cloned();
        let answer = match recent {
            Some((_, answer)) => answer,
            None => {
                let answer = fetch(url, sgx, platform).await;
                self.recent.lock().insert(id, (Instant::now(), answer.clone()));
                answer
            }
        };
        answer.map_err(|cause| Error::Pccs(url.into(), cause))
    }
}

/// Judges any enclave's quote now, with collateral from `source` or else the rules' PCCS.
/// Returns what the enclave quoted, or why the quote fails.
pub async fn verify_quote(
    sgx: &Sgx,
    source: Option<&str>,
    quote: &[u8],
) -> Result<Result<[u8; 64], QuoteFault>, Error> {
    let (platform, source) = match (Platform::of(quote), source.or(sgx.pccs.as_deref())) {
        (Ok(platform), Some(source)) => (platform, source),
        (Ok(_), None) => return Ok(Err(QuoteFault::NoCollateral)),
        (Err(fault), _) => return Ok(Err(fault)),
    };
    let collateral = match is_url(source) {
        true => {
            fetch(source, sgx, platform).await.map_err(|cause| Error::Pccs(source.into(), cause))?
        }
        false => read(Path::new(source), platform)?,
    };
    Ok(sgx.verify_enclave(quote, &collateral, crate::draft::unix_time()).map(|(data, _)| data))
}

async fn fetch(url: &str, sgx: &Sgx, platform: Platform) -> Result<Collateral, String> {
    let (url, certificate) = (url.to_owned(), sgx.pccs_certificate.clone());
    let fetch = move || pccs::fetch(&url, certificate.as_deref(), platform);
    let answer = tokio::task::spawn_blocking(fetch).await;
    let answer = answer.expect("a fetch neither panics nor is cancelled");
    answer.map_err(|error| error.to_string().escape_debug().to_string())
}

fn read(path: &Path, platform: Platform) -> Result<Collateral, Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "it must hold collateral as JSON, or a list of that")]
    enum File {
        One(Box<Collateral>),
        Many(Vec<Collateral>),
    }
    let wrong = |cause| Error::File(path.into(), cause);
    let all = match serde_json::from_str(&files::read_text(path, MAX_FILE)?) {
        Ok(File::One(one)) => vec![*one],
        Ok(File::Many(many)) => many,
        Err(error) => return Err(wrong(error.to_string())),
    };
    let found = all.into_iter().find(|collateral| platform.is_covered_by(collateral));
    // Another machine's certificates in the file must not stand in for the quote's own.
    found.map(|found| Collateral { pck_certificate_chain: None, ..found }).ok_or_else(|| {
        let fmspc = hex::encode_upper(platform.fmspc);
        wrong(format!("it has no collateral for the platform {fmspc}; add that to it"))
    })
}
