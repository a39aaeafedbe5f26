//! The store's results as JSON, alike over HTTP and on the command line.

pub mod grants;
pub mod ledger;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Map, Value, json};
use splitbft_client::kv::api::*;

/// Bytes go under `name` as a string if they are UTF-8, and under `name_base64` if not.
pub fn insert_bytes(object: &mut Value, name: &str, bytes: &[u8]) {
    match str::from_utf8(bytes) {
        Ok(text) => object[name] = text.into(),
        Err(_) => object[format!("{name}_base64")] = BASE64_STANDARD.encode(bytes).into(),
    }
}

pub fn key_json(key: &[u8]) -> Value {
    let mut object = Map::new().into();
    insert_bytes(&mut object, "key", key);
    object
}

/// Hexadecimal in JSON too, where many readers would round a 64-bit number.
pub fn lease_text(id: LeaseId) -> String {
    format!("{id:016x}")
}

pub fn parse_lease(text: &str) -> Result<LeaseId, &'static str> {
    u64::from_str_radix(text, 16)
        .map(u64::cast_signed)
        .map_err(|_| "a lease ID is up to 16 hexadecimal digits, as `lease grant` prints it")
}

pub fn kv_json(kv: &KeyValue, keys_only: bool) -> Value {
    let mut object = json!({
        "create_revision": kv.create_revision,
        "mod_revision": kv.mod_revision,
        "version": kv.version,
        "lease": (kv.lease != 0).then(|| lease_text(kv.lease)),
    });
    insert_bytes(&mut object, "key", &kv.key);
    if !keys_only {
        insert_bytes(&mut object, "value", &kv.value);
    }
    object
}

fn kvs_json(kvs: &[KeyValue], keys_only: bool) -> Value {
    kvs.iter().map(|kv| kv_json(kv, keys_only)).collect()
}

pub fn put_json(response: &PutResponse) -> Value {
    let mut object = json!({ "revision": response.revision });
    if let Some(previous) = &response.prev_kv {
        object["prev_kv"] = kv_json(previous, false);
    }
    object
}

pub fn del_json(response: &DeleteRangeResponse) -> Value {
    let mut object = json!({ "revision": response.revision, "deleted": response.deleted });
    if !response.prev_kvs.is_empty() {
        object["prev_kvs"] = kvs_json(&response.prev_kvs, false);
    }
    object
}

pub fn range_json(response: &RangeResponse, keys_only: bool) -> Value {
    json!({
        "revision": response.revision,
        "kvs": kvs_json(&response.kvs, keys_only),
        "count": response.count.unwrap_or(response.kvs.len() as i64),
        "more": response.more,
    })
}

pub fn txn_json(txn: &Txn, response: &TxnResponse) -> Value {
    let branch = if response.succeeded { &txn.success } else { &txn.failure };
    let responses = branch.iter().zip(&response.responses).map(|pair| match pair {
        (Operation::Range(asked), OperationResponse::Range(range)) => {
            json!({ "get": range_json(range, asked.keys_only) })
        }
        (Operation::Txn(asked), OperationResponse::Txn(txn)) => {
            json!({ "txn": txn_json(asked, txn) })
        }
        (_, OperationResponse::Put(put)) => json!({ "put": put_json(put) }),
        (_, OperationResponse::DeleteRange(del)) => json!({ "del": del_json(del) }),
        _ => Value::Null,
    });
    let responses: Value = responses.collect();
    json!({ "revision": response.revision, "succeeded": response.succeeded, "responses": responses })
}

pub fn event_name(kind: EventKind) -> &'static str {
    match kind {
        EventKind::Put => "PUT",
        EventKind::Delete => "DELETE",
    }
}

pub fn event_json(event: &Event) -> Value {
    let kv = match event.kind {
        EventKind::Put => kv_json(&event.kv, false),
        EventKind::Delete => key_json(&event.kv.key),
    };
    let mut object =
        json!({ "type": event_name(event.kind), "revision": event.kv.mod_revision, "kv": kv });
    if let Some(previous) = &event.prev_kv {
        object["prev_kv"] = kv_json(previous, false);
    }
    object
}
