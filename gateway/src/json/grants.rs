//! Grants, as `principal list` and receipts show them.

use super::insert_bytes;
use serde_json::{Value, json};
use splitbft_client::principals::Grant;

/// In place of a name.
pub const EVERY: &str = "*";

/// The flag that makes a grant, whom it names, and its prefix.
pub fn parts(grant: &Grant) -> (&'static str, Option<String>, Option<&[u8]>) {
    let text = |name: &[u8]| Some(String::from_utf8_lossy(name).into_owned());
    let or_every = |name: &Option<Vec<u8>>| text(name.as_deref().unwrap_or(EVERY.as_bytes()));
    match grant {
        Grant::Admin => ("admin", None, None),
        Grant::Read { application, prefix } => ("read", text(application), Some(prefix)),
        Grant::Write { application, prefix } => ("write", text(application), Some(prefix)),
        Grant::Call(name) => ("call", or_every(name), None),
        Grant::Deploy(name) => ("deploy", or_every(name), None),
        Grant::Delegate(name) => ("delegate", or_every(name), None),
    }
}

pub fn grant_json(grant: &Grant) -> Value {
    let (kind, name, prefix) = parts(grant);
    let mut object = json!({ "kind": kind });
    if let Some(name) = name {
        let field = if matches!(grant, Grant::Delegate(_)) { "principal" } else { "application" };
        object[field] = name.into();
    }
    if let Some(prefix) = prefix {
        insert_bytes(&mut object, "prefix", prefix);
    }
    object
}
