//! The parameters after a URL's `?`. One that is unknown is refused, since it is likely a slip.

use crate::failure::Failure;
use crate::route::Request;
use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer};
use splitbft_client::kv::api::KeyRange;

/// On when it is given bare, or as `true` or `1`.
#[derive(Clone, Copy, Default)]
pub struct Flag(pub bool);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Nothing {}

impl<'de> Deserialize<'de> for Flag {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match String::deserialize(deserializer)?.to_ascii_lowercase().as_str() {
            "" | "true" | "1" => Ok(Self(true)),
            "false" | "0" => Ok(Self(false)),
            _ => Err(D::Error::custom("a flag is true or false")),
        }
    }
}

pub fn parse<T: DeserializeOwned>(request: &Request) -> Result<T, Failure> {
    serde_urlencoded::from_str(request.uri().query().unwrap_or_default())
        .map_err(|error| Failure::BadRequest(format!("the query is not valid: {error}")))
}

pub fn key_range(key: Vec<u8>, is_prefix: bool) -> KeyRange {
    if is_prefix { KeyRange::prefix(key) } else { KeyRange::key(key) }
}
