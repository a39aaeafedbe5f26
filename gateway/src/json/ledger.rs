//! What the ledger's files say, once they are verified.

use super::grants::grant_json;
use super::{del_json, insert_bytes, key_json, lease_text, put_json, range_json, txn_json};
use serde_json::{Value, json};
use splitbft_client::Error;
use splitbft_client::applications::method;
use splitbft_client::kv::api::{self, *};
use splitbft_client::ledger::{Checkpoint, Document, Entry, Published, Receipt};
use splitbft_wire::crypto::sha256;
use splitbft_wire::operation::Action;

fn text(name: &[u8]) -> Value {
    String::from_utf8_lossy(name).into()
}

fn with(mut object: Value, name: &str, bytes: &[u8]) -> Value {
    insert_bytes(&mut object, name, bytes);
    object
}

pub fn published_json(entry: &Entry, published: &Published) -> Value {
    let (leaf, application) = (&entry.leaf, text(&published.application));
    let object = json!({
        "index": entry.index, "height": leaf.height, "stamp": leaf.stamp, "application": application,
    });
    with(object, "text", &published.bytes)
}

pub fn checkpoint_json(checkpoint: &Checkpoint) -> Value {
    json!({
        "size": checkpoint.head().size,
        "root": hex::encode(checkpoint.head().root),
        "height": checkpoint.height(),
        "epoch": checkpoint.epoch(),
        "recoveries": checkpoint.recoveries(),
        "protection": checkpoint.protection(),
    })
}

pub fn document_json(document: &Document) -> Value {
    let (kind, mut object) = match document {
        Document::Receipt(receipt) => ("receipt", receipt_json(receipt)),
        Document::Extension(it) => {
            ("extension", json!({ "earlier": checkpoint_json(it.earlier()) }))
        }
        Document::Export(_) => ("export", json!({})),
        _ => ("checkpoint", json!({})),
    };
    object["verified"] = kind.into();
    object["cluster_id"] = hex::encode(document.checkpoint().cluster_id()).into();
    object["checkpoint"] = checkpoint_json(document.checkpoint());
    object
}

fn receipt_json(receipt: &Receipt) -> Value {
    let (operation, leaf) = (receipt.operation(), receipt.leaf());
    let request = match &operation.action {
        Action::Execute { application, input } | Action::Query { application, input } => {
            Request::decode(input).ok().filter(|_| application == APPLICATION.as_bytes())
        }
        _ => None,
    };
    let outcome = match (receipt.result(), &request) {
        (Ok(output), Some(request)) if let Ok(response) = Response::decode(&output) => {
            json!({ "result": response_json(request, &response) })
        }
        (Ok(output), _) => match (&operation.action, splitbft_wire::decode::<u32>(&output)) {
            (Action::Deploy { .. }, Some(version)) => json!({ "result": { "version": version } }),
            _ => with(json!({}), "result", &output),
        },
        (Err(Error::Refused(why)), Some(_)) => {
            json!({ "refused": api::Error::decode(&why).to_string() })
        }
        (Err(Error::Refused(why)), None) => with(json!({}), "refused", &why),
        (Err(error), _) => json!({ "failed": error.to_string() }),
    };
    let mut object = json!({
        "principal": receipt.principal(),
        "acting_as": operation.acting_as.as_deref().map(text),
        "operation": request.as_ref().map_or_else(|| action_json(&operation.action), request_json),
        "outcome": outcome,
        "leaf": { "index": receipt.index(), "height": leaf.height, "stamp": leaf.stamp },
    });
    if let Some(key) = &operation.idempotency_key {
        insert_bytes(&mut object, "idempotency_key", key);
    }
    object
}

fn action_json(action: &Action) -> Value {
    let call = |application: &[u8], input: &[u8]| {
        let object = json!({ "application": text(application) });
        match method::split(input) {
            ("", _) => with(object, "input", input),
            (name, argument) => with(with(object, "method", name.as_bytes()), "argument", argument),
        }
    };
    let keyed = |name, key: &Option<_>| json!({ "name": text(name), "key": key.map(hex::encode) });
    let granted = |name, grant| json!({ "name": text(name), "grant": grant_json(grant) });
    let (verb, object) = match action {
        Action::Execute { application, input } => ("call", call(application, input)),
        Action::Query { application, input } => ("query", call(application, input)),
        Action::Deploy { application, module, input } => {
            let module = hex::encode(sha256(&[module]));
            let object = json!({ "application": text(application), "module": module });
            ("deploy", with(object, "migrate", input))
        }
        Action::Remove { application } => ("remove", json!({ "application": text(application) })),
        Action::AddPrincipal { name, key } => ("add_principal", keyed(name, key)),
        Action::SetKey { name, key } => ("set_key", keyed(name, key)),
        Action::RemovePrincipal { name } => ("remove_principal", json!({ "name": text(name) })),
        Action::Grant { name, grant } => ("grant", granted(name, grant)),
        Action::Revoke { name, grant } => ("revoke", granted(name, grant)),
        Action::Applications => ("list_applications", json!({})),
        Action::Principals => ("list_principals", json!({})),
        Action::Checkpoint => ("checkpoint", json!({})),
    };
    json!({ verb: object })
}

fn request_json(request: &Request) -> Value {
    let lease = |id: &LeaseId| json!({ "id": lease_text(*id) });
    match request {
        Request::Range(range) => get_json(range),
        Request::Put(put) => write_json(put),
        Request::DeleteRange(delete) => delete_json(delete),
        Request::Txn(txn) => asked_txn_json(txn),
        Request::Compact { revision } => json!({ "compact": { "revision": revision } }),
        Request::LeaseGrant { ttl, .. } => json!({ "lease_grant": { "ttl": ttl } }),
        Request::LeaseRevoke { id } => json!({ "lease_revoke": lease(id) }),
        Request::LeaseKeepAlive { id } => json!({ "lease_keep_alive": lease(id) }),
        Request::LeaseTimeToLive { id, .. } => json!({ "lease_time_to_live": lease(id) }),
        Request::LeaseList => json!({ "lease_list": {} }),
        Request::Events(events) => json!({ "events": keys_json(&events.keys) }),
        Request::Usage => json!({ "usage": {} }),
    }
}

fn keys_json(keys: &KeyRange) -> Value {
    let object = key_json(&keys.key);
    if keys.is_one_key() { object } else { with(object, "range_end", &keys.range_end) }
}

/// Zero stands for "not given".
fn with_numbers(mut object: Value, numbers: &[(&str, i64)]) -> Value {
    for (name, number) in numbers.iter().filter(|(_, number)| *number != 0) {
        object[name] = (*number).into();
    }
    object
}

/// With all that narrows it, or a receipt could seem to show that a key was absent.
fn get_json(range: &Range) -> Value {
    let numbers = [
        ("revision", range.revision),
        ("limit", range.limit),
        ("min_mod_revision", range.min_mod_revision),
        ("max_mod_revision", range.max_mod_revision),
        ("min_create_revision", range.min_create_revision),
        ("max_create_revision", range.max_create_revision),
    ];
    let mut object = with_numbers(keys_json(&range.keys), &numbers);
    if (range.sort_target, range.sort_order) != Default::default() {
        let word = |choice: &dyn std::fmt::Debug| json!(format!("{choice:?}").to_lowercase());
        (object["sort_by"], object["order"]) = (word(&range.sort_target), word(&range.sort_order));
    }
    if range.count_only {
        object["count_only"] = true.into();
    }
    json!({ "get": object })
}

fn write_json(put: &Put) -> Value {
    let mut object = key_json(&put.key);
    match put.ignore_value {
        true => object["ignore_value"] = true.into(),
        false => insert_bytes(&mut object, "value", &put.value),
    }
    if put.ignore_lease {
        object["ignore_lease"] = true.into();
    } else if put.lease != 0 {
        object["lease"] = lease_text(put.lease).into();
    }
    json!({ "put": object })
}

fn delete_json(delete: &DeleteRange) -> Value {
    json!({ "del": with_numbers(keys_json(&delete.keys), &[("limit", delete.limit)]) })
}

fn asked_txn_json(txn: &Txn) -> Value {
    let step = |operation: &Operation| match operation {
        Operation::Range(range) => get_json(range),
        Operation::Put(put) => write_json(put),
        Operation::DeleteRange(delete) => delete_json(delete),
        Operation::Txn(txn) => asked_txn_json(txn),
    };
    let [success, failure] =
        [&txn.success, &txn.failure].map(|it| Value::from_iter(it.iter().map(step)));
    let compare = Value::from_iter(txn.compare.iter().map(compare_json));
    json!({ "txn": { "compare": compare, "success": success, "failure": failure } })
}

fn compare_json(compare: &Compare) -> Value {
    let mut object = keys_json(&compare.keys);
    object["op"] = json!(match compare.result {
        CompareResult::Equal => "=",
        CompareResult::NotEqual => "!=",
        CompareResult::Less => "<",
        CompareResult::Greater => ">",
    });
    let (name, target) = match &compare.target {
        CompareTarget::Value(value) => return with(object, "value", value),
        CompareTarget::Version(version) => ("version", json!(version)),
        CompareTarget::Create(revision) => ("create_revision", json!(revision)),
        CompareTarget::Mod(revision) => ("mod_revision", json!(revision)),
        CompareTarget::Lease(id) => ("lease", json!(lease_text(*id))),
        CompareTarget::Count(count) => ("count", json!(count)),
    };
    object[name] = target;
    object
}

fn response_json(request: &Request, response: &Response) -> Value {
    match (request, response) {
        (Request::Range(asked), Response::Range(range)) => range_json(range, asked.keys_only),
        (Request::Txn(asked), Response::Txn(txn)) => txn_json(asked, txn),
        (_, Response::Put(put)) => put_json(put),
        (_, Response::DeleteRange(delete)) => del_json(delete),
        (_, Response::Compact { revision } | Response::LeaseRevoke { revision }) => {
            json!({ "revision": revision })
        }
        (
            _,
            Response::LeaseGrant(it) | Response::LeaseKeepAlive(it) | Response::LeaseTimeToLive(it),
        ) => {
            json!({ "revision": it.revision, "id": lease_text(it.id), "ttl": it.ttl })
        }
        (_, other) => with(json!({}), "encoded", &other.encode()),
    }
}
