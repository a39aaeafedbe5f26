//! Admitting keeps, and the archive that lets anyone judge that again with no network.

use crate::{Backend, Collateral, Evidence, Policy, QuoteFault, Rejection, Replica};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use splitbft_wire::{decode, encode};

/// A replica's keeps that ask for seats, and the collateral for their quotes if they have any.
#[derive(Clone, Debug)]
pub struct Applicant {
    pub keeps: [Evidence; 3],
    pub collateral: Option<Collateral>,
}

impl From<[Evidence; 3]> for Applicant {
    fn from(keeps: [Evidence; 3]) -> Self {
        Self { keeps, collateral: None }
    }
}

/// What the owners judged when they seated a replica's enclaves.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Admission {
    #[serde(serialize_with = "write_keeps", deserialize_with = "read_keeps")]
    pub keeps: [Evidence; 3],
    pub collateral: Collateral,
    /// When the collateral came into force. It is no owner's clock, so they all write one roster.
    pub time: u64,
}

fn write_keeps<S: Serializer>(keeps: &[Evidence; 3], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&BASE64_STANDARD.encode(encode(keeps)))
}

fn read_keeps<'de, D: Deserializer<'de>>(deserializer: D) -> Result<[Evidence; 3], D::Error> {
    let bytes =
        BASE64_STANDARD.decode(String::deserialize(deserializer)?).map_err(Error::custom)?;
    decode(&bytes).ok_or_else(|| Error::custom("an admission's evidence is unreadable"))
}

impl Policy {
    /// Judges keeps for `replica`'s seats at the Unix time `now`, and archives their quotes.
    pub fn admit(
        &mut self,
        replica: &Replica,
        applicant: &Applicant,
        now: u64,
    ) -> Result<(), Rejection> {
        let Applicant { keeps, collateral } = applicant;
        self.check(keeps)?;
        replica.check_backend(keeps)?;
        if replica.backend != Backend::GramineSgx {
            self.admissions.remove(&replica.id);
            return Ok(());
        }
        let time = self.verify_quotes(keeps, collateral.as_ref().map(|it| (it, now)))?;
        let admission =
            collateral.clone().map(|it| Admission { keeps: keeps.clone(), collateral: it, time });
        self.admissions.extend(admission.map(|admission| (replica.id, admission)));
        Ok(())
    }

    /// Checks that what is archived for `replica` is what admitting `keeps` now would archive.
    pub fn confirm(
        &self,
        replica: &Replica,
        keeps: &[Evidence; 3],
        now: u64,
    ) -> Result<(), Rejection> {
        let collateral = self.admissions.get(&replica.id).map(|it| it.collateral.clone());
        let mut again = self.clone();
        again.admit(replica, &Applicant { keeps: keeps.clone(), collateral }, now)?;
        if again == *self { Ok(()) } else { Err(Rejection::OtherArchive) }
    }

    /// Returns the first time at which all three would pass.
    pub(crate) fn verify_quotes(
        &self,
        keeps: &[Evidence; 3],
        collateral: Option<(&Collateral, u64)>,
    ) -> Result<u64, Rejection> {
        keeps.iter().try_fold(0, |latest, keep| {
            let verdict = match self.attestation.sgx.as_ref().zip(collateral) {
                Some((sgx, (collateral, time))) => sgx.verify(keep, collateral, time),
                None => Err(QuoteFault::NoCollateral),
            };
            let since = verdict.map_err(|fault| Rejection::Quote(keep.hello.compartment, fault))?;
            Ok(since.max(latest))
        })
    }
}
