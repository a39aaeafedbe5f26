//! What the ledger's files have in common: JSON that names its format, with bytes in base64.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::Serialize;

pub const RECEIPT: &str = "splitbft receipt 1";
pub const REPLY: &str = "splitbft reply 1";
pub const CHECKPOINT: &str = "splitbft checkpoint 1";
pub const EXTENSION: &str = "splitbft extension 1";
pub const EXPORT: &str = "splitbft export 1";

/// A whole file, or an export's first line.
#[derive(Serialize, serde::Deserialize)]
#[serde(deny_unknown_fields)]
pub struct File<T> {
    pub format: String,
    pub cluster_id: String,
    pub content: T,
}

impl<T: Serialize> File<T> {
    pub fn new(format: &str, cluster_id: &splitbft_wire::Digest, content: T) -> Self {
        Self { format: format.into(), cluster_id: hex::encode(cluster_id), content }
    }

    pub fn to_json(&self) -> String {
        serde_json::to_string_pretty(self).expect("all keys are text") + "\n"
    }
}

/// For a field that is stored as its wire encoding.
pub mod encoded {
    use super::*;
    use borsh::{BorshDeserialize, BorshSerialize};
    use serde::de::{Deserialize, Deserializer, Error};
    use serde::ser::Serializer;

    pub fn serialize<S: Serializer>(value: &impl BorshSerialize, to: S) -> Result<S::Ok, S::Error> {
        to.serialize_str(&BASE64_STANDARD.encode(splitbft_wire::encode(value)))
    }

    pub fn deserialize<'de, D: Deserializer<'de>, T: BorshDeserialize>(
        from: D,
    ) -> Result<T, D::Error> {
        let bytes = BASE64_STANDARD
            .decode(<String as Deserialize>::deserialize(from)?)
            .map_err(Error::custom)?;
        borsh::from_slice(&bytes).map_err(Error::custom)
    }
}
