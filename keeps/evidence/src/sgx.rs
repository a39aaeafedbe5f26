//! Judges a DCAP quote by the owners' rules (`docs/attestation.md`).

use crate::{Evidence, report_data};
use dcap_qvl::quote::Quote;
use dcap_qvl::verify::QuoteVerifier;
use dcap_qvl::{QuoteClaims, QuotePolicy, intel};
use serde::{Deserialize, Serialize};
use splitbft_wire::Digest;

/// Intel's signed word on one kind of platform: its patch levels, and what is revoked.
pub use dcap_qvl::QuoteCollateralV3 as Collateral;

/// Gramine's own limit.
pub const MAX_QUOTE: usize = 8192;
/// Flags among an enclave's attributes. The host chooses them, and no measurement covers them.
const DEBUG: u8 = 0x02;
const INITIALIZED_64_BIT: u8 = 0x05;
const PLATFORM_KEYS: u8 = 0x30;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Sgx {
    pub enclaves: Vec<Enclave>,
    /// Some of [`Sgx::STATUSES`].
    pub tcb_statuses: Vec<String>,
    /// Those of Intel's advisories that a platform may be open to.
    pub advisories: Vec<String>,
    /// Where the owners get collateral, and a PEM certificate to trust that server by.
    pub pccs: Option<String>,
    pub pccs_certificate: Option<String>,
    /// A DER certificate in place of Intel's root. Quotes under it show no protection.
    #[serde(with = "hex")]
    pub test_root: Vec<u8>,
}

/// An MRENCLAVE: the hash of Gramine, its manifest, and through that of our binary.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Enclave(#[serde(with = "hex")] pub Digest);

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum QuoteFault {
    #[error("does not verify: {}", .0.escape_debug())]
    Invalid(String),
    #[error("has no collateral; set `pccs` under [sgx], or give --collateral")]
    NoCollateral,
    #[error("has only expired collateral; refresh the PCCS or the file, and check this clock")]
    Expired,
    #[error("is of a debug enclave, which its host can read; sign it with `sgx.debug = false`")]
    Debug,
    #[error("is of the enclave {}, which is not among the policy's `enclaves`", hex::encode(.0))]
    OtherEnclave(Digest),
    #[error(
        "is of a platform whose TCB is {0}; update its firmware, or allow that in `tcb_statuses`"
    )]
    Tcb(String),
    #[error(
        "is of a platform that is open to {0}; update its firmware, or allow that in `advisories`"
    )]
    Advisory(String),
    #[error("is for another module, whose hash is {}", hex::encode(.0))]
    OtherModule(Digest),
    #[error("is for other keys than the keep shows")]
    OtherKeys,
}

fn invalid(cause: impl std::fmt::Display) -> QuoteFault {
    QuoteFault::Invalid(format!("{cause:#}"))
}

/// What collateral is looked up by.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Platform {
    pub fmspc: [u8; 6],
    /// `processor` or `platform`: which of Intel's authorities certified it.
    pub authority: &'static str,
}

impl Platform {
    /// What the quote claims, not yet verified.
    pub fn of(quote: &[u8]) -> Result<Self, QuoteFault> {
        let quote = Quote::parse(quote).map_err(invalid)?;
        let authority = intel::quote_ca(&quote).map_err(invalid)?.as_id_str();
        Ok(Self { fmspc: intel::quote_fmspc(&quote).map_err(invalid)?, authority })
    }

    pub fn is_covered_by(&self, collateral: &Collateral) -> bool {
        serde_json::from_str::<dcap_qvl::TcbInfo>(&collateral.tcb_info)
            .is_ok_and(|info| info.fmspc.eq_ignore_ascii_case(&hex::encode(self.fmspc)))
    }
}

impl Sgx {
    /// The statuses that a policy may allow, the best first.
    pub const STATUSES: [&str; 6] = [
        "UpToDate",
        "SWHardeningNeeded",
        "ConfigurationNeeded",
        "ConfigurationAndSWHardeningNeeded",
        "OutOfDate",
        "OutOfDateConfigurationNeeded",
    ];

    /// Judges a keep's quote at a Unix `time`. Returns the first time at which it would pass.
    pub fn verify(
        &self,
        keep: &Evidence,
        collateral: &Collateral,
        time: u64,
    ) -> Result<u64, QuoteFault> {
        let (data, since) = self.verify_enclave(&keep.quote, collateral, time)?;
        let (halves, _) = data.as_chunks();
        if halves[0] != keep.measurement {
            return Err(QuoteFault::OtherModule(halves[0]));
        }
        if data != report_data(&keep.measurement, &keep.hello) {
            return Err(QuoteFault::OtherKeys);
        }
        Ok(since)
    }

    /// Judges the platform and the enclave. Returns what that quoted, and the time as above.
    pub fn verify_enclave(
        &self,
        quote: &[u8],
        collateral: &Collateral,
        time: u64,
    ) -> Result<([u8; 64], u64), QuoteFault> {
        let claims = self.claims(quote, collateral, time)?;
        let report = claims.report.as_sgx().ok_or_else(|| invalid("it is not SGX's"))?;
        if report.attributes[0] & DEBUG != 0 {
            return Err(QuoteFault::Debug);
        }
        if report.attributes[0] & (INITIALIZED_64_BIT | PLATFORM_KEYS) != INITIALIZED_64_BIT {
            return Err(invalid("its enclave is not 64-bit, or may use the platform's own keys"));
        }
        if !self.enclaves.contains(&Enclave(report.mr_enclave)) {
            return Err(QuoteFault::OtherEnclave(report.mr_enclave));
        }
        let status = claims.tcb.status.to_string();
        if !self.tcb_statuses.contains(&status) {
            return Err(QuoteFault::Tcb(status));
        }
        let mut open = claims.tcb.advisory_ids;
        open.retain(|id| !self.advisories.iter().any(|allowed| allowed.eq_ignore_ascii_case(id)));
        if !open.is_empty() {
            return Err(QuoteFault::Advisory(open.join(", ")));
        }
        Ok((report.report_data, claims.latest_issue_date))
    }

    /// Checks the signatures, the dates and the revocations.
    fn claims(
        &self,
        quote: &[u8],
        collateral: &Collateral,
        time: u64,
    ) -> Result<QuoteClaims, QuoteFault> {
        if quote.len() > MAX_QUOTE {
            return Err(invalid(format_args!("it is over {MAX_QUOTE} bytes")));
        }
        let verifier = match self.test_root.as_slice() {
            [] => QuoteVerifier::new_prod(),
            root => QuoteVerifier::new(root.into()),
        };
        // The caller refuses a debug enclave, in words of its own.
        let (verifier, policy) = (verifier.allow_debug(true), QuotePolicy::claims_only(time));
        verifier.verify_with_policy(quote, collateral, time, &policy).map_err(|error| {
            // The library's errors are only text.
            let expired = format!("{error:#}").to_lowercase().contains("expired");
            if expired { QuoteFault::Expired } else { invalid(error) }
        })
    }
}
