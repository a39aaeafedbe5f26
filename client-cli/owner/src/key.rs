//! An owner's keys: Ed25519 for approvals and X25519 for shares, both from one seed.

use crate::Error;
use splitbft_evidence::Policy;
use splitbft_wire::PublicKey;
use splitbft_wire::crypto::{ExchangeKey, SigningKey, VerifyingKey, sha256};
use splitbft_wire::limits::MAX_OWNERS;
use splitbft_wire::roster::Roster;
use splitbft_wire::seal::{self, Key};
use std::fmt;
use std::str::FromStr;

const PREFIX: &str = "owner1:";
const MAX_NAME: usize = 64;

pub(crate) struct PrivateKey {
    pub signing: SigningKey,
    pub exchange: Key,
}

impl PrivateKey {
    pub fn from_seed(seed: &Key) -> Self {
        let exchange = seal::derive(seed, "owner exchange key");
        Self { signing: SigningKey::from_seed(seed), exchange }
    }

    pub fn public(&self) -> OwnerKey {
        let exchange = ExchangeKey::from_seed(&self.exchange).public();
        OwnerKey { signing: self.signing.public(), exchange }
    }
}

/// An owner's public keys. As text they end in a checksum, since a share sealed to a
/// mistyped key is lost.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Deserialize)]
#[serde(try_from = "String")]
pub struct OwnerKey {
    pub signing: PublicKey,
    pub exchange: PublicKey,
}

impl OwnerKey {
    fn to_bytes(self) -> Vec<u8> {
        let checksum = sha256(&[&self.signing, &self.exchange]);
        [&self.signing, &self.exchange, &checksum[..4]].concat()
    }

    fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let (signing, rest) = bytes.split_first_chunk()?;
        let key = Self { signing: *signing, exchange: *rest.first_chunk()? };
        (key.to_bytes() == bytes && VerifyingKey::import(signing).is_some()).then_some(key)
    }
}

impl fmt::Display for OwnerKey {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{PREFIX}{}", hex::encode(self.to_bytes()))
    }
}

impl FromStr for OwnerKey {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let bytes = text.trim().strip_prefix(PREFIX).and_then(|digits| hex::decode(digits).ok());
        bytes.and_then(|bytes| Self::from_bytes(&bytes)).ok_or_else(|| {
            Error::Invalid(format!(
                "this is not an owner's public key, or it is mistyped; \
                 copy the whole `{PREFIX}…` line that `splitbft owner show` prints"
            ))
        })
    }
}

impl TryFrom<String> for OwnerKey {
    type Error = Error;

    fn try_from(text: String) -> Result<Self, Error> {
        text.parse()
    }
}

#[derive(Clone, Debug, PartialEq, Eq, serde::Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NamedOwner {
    pub name: String,
    pub key: OwnerKey,
}

impl NamedOwner {
    /// The roster holds the signing keys, and its policy the rest.
    pub fn all(roster: &Roster, policy: &Policy) -> Result<Vec<Self>, Error> {
        if roster.owners.len() != policy.owners.len() {
            return Err(Error::Unsound("its policy does not name each owner"));
        }
        let named = roster.owners.iter().zip(&policy.owners).map(|(&signing, listed)| Self {
            name: listed.name.clone(),
            key: OwnerKey { signing, exchange: listed.exchange_key },
        });
        Ok(named.collect())
    }

    /// Names `owners` in `policy`, and returns their keys for the roster.
    pub(crate) fn enrol(owners: &[Self], policy: &mut Policy) -> Vec<PublicKey> {
        let listed = |owner: &Self| splitbft_evidence::Owner {
            name: owner.name.clone(),
            exchange_key: owner.key.exchange,
        };
        policy.owners = owners.iter().map(listed).collect();
        owners.iter().map(|owner| owner.key.signing).collect()
    }

    pub(crate) fn check(owners: &[Self], threshold: u8) -> Result<(), Error> {
        let invalid = |text| Err(Error::Invalid(text));
        let count = owners.len();
        if !(1..=MAX_OWNERS).contains(&count) {
            return invalid(format!("a cluster has 1 to {MAX_OWNERS} owners, not {count}"));
        }
        if !(1..=count).contains(&threshold.into()) {
            return invalid(format!(
                "the threshold is {threshold}, but with {count} owners it must be 1 to {count}"
            ));
        }
        for (index, Self { name, key }) in owners.iter().enumerate() {
            if !(1..=MAX_NAME).contains(&name.len()) || name.contains(char::is_control) {
                return invalid(format!("an owner's name is 1 to {MAX_NAME} bytes of plain text"));
            }
            let same = |other: &&Self| other.name == *name || other.key.signing == key.signing;
            if let Some(Self { name: other, .. }) = owners[..index].iter().find(same) {
                return invalid(format!(
                    "the owners {other:?} and {name:?} share a name or a key; give each its own"
                ));
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_public_key_reads_back_in_either_case_and_any_mistyped_digit_is_refused() {
        let key = PrivateKey::from_seed(&[7; 32]).public();
        let digits = key.to_string().split_off(PREFIX.len());
        assert_eq!(format!(" {PREFIX}{}\r\n", digits.to_uppercase()).parse().ok(), Some(key));
        for (index, digit) in digits.char_indices() {
            let mut mistyped = digits.clone();
            mistyped.replace_range(index..=index, if digit == '0' { "1" } else { "0" });
            assert!(format!("{PREFIX}{mistyped}").parse::<OwnerKey>().is_err(), "digit {index}");
        }
    }
}
