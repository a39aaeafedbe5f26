//! `/v1/txn`.

use super::query::{self, key_range};
use crate::call::Call;
use crate::failure::Failure;
use crate::json::{parse_lease, txn_json};
use crate::route::{self, Request, Response};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::Deserialize;
use splitbft_client::kv::api::{self, *};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Body {
    compare: Vec<Comparison>,
    success: Vec<Step>,
    failure: Vec<Step>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Comparison {
    key: Option<String>,
    key_base64: Option<String>,
    op: Relation,
    value: Option<String>,
    value_base64: Option<String>,
    version: Option<i64>,
    create_revision: Option<Revision>,
    mod_revision: Option<Revision>,
    lease: Option<String>,
}

#[derive(Default, Deserialize)]
enum Relation {
    #[default]
    #[serde(rename = "=")]
    Equal,
    #[serde(rename = "!=")]
    NotEqual,
    #[serde(rename = "<")]
    Less,
    #[serde(rename = ">")]
    Greater,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase", deny_unknown_fields)]
enum Step {
    Put {
        key: Option<String>,
        key_base64: Option<String>,
        value: Option<String>,
        value_base64: Option<String>,
        lease: Option<String>,
        #[serde(default)]
        prev_kv: bool,
    },
    Get {
        key: Option<String>,
        key_base64: Option<String>,
        #[serde(default)]
        prefix: bool,
        #[serde(default)]
        keys_only: bool,
        #[serde(default)]
        limit: u32,
    },
    Del {
        key: Option<String>,
        key_base64: Option<String>,
        #[serde(default)]
        prefix: bool,
        #[serde(default)]
        prev_kv: bool,
    },
}

pub async fn run(call: Call, request: Request) -> Result<Response, Failure> {
    let query::Nothing {} = query::parse(&request)?;
    let txn = parse(&call.read_body(request.into_body()).await?).map_err(|cause| {
        Failure::BadRequest(format!("the transaction is not valid: {cause:.500}"))
    })?;
    // The copy is kept while the cluster works, so it must be of a size that the store takes.
    api::Request::Txn(txn.clone()).check()?;
    Ok(route::respond_json(&txn_json(&txn, &call.txn(txn.clone()).await?)))
}

fn parse(body: &[u8]) -> Result<Txn, String> {
    let body: Body =
        serde_json::from_slice(route::without_bom(body)).map_err(|error| error.to_string())?;
    let branch = |steps: Vec<_>| steps.into_iter().map(operation).collect::<Result<_, _>>();
    Ok(Txn {
        compare: body.compare.into_iter().map(comparison).collect::<Result<_, _>>()?,
        success: branch(body.success)?,
        failure: branch(body.failure)?,
    })
}

fn bytes(name: &str, text: Option<String>, base64: Option<String>) -> Result<Vec<u8>, String> {
    match (text, base64) {
        (Some(text), None) => Ok(text.into()),
        (None, Some(text)) => {
            BASE64_STANDARD.decode(text).map_err(|error| format!("{name}_base64: {error}"))
        }
        _ => Err(format!("give one of `{name}` and `{name}_base64`")),
    }
}

fn comparison(it: Comparison) -> Result<Compare, String> {
    let has_value = it.value.is_some() || it.value_base64.is_some();
    let targets = [
        has_value
            .then(|| bytes("value", it.value, it.value_base64))
            .transpose()?
            .map(CompareTarget::Value),
        it.version.map(CompareTarget::Version),
        it.create_revision.map(CompareTarget::Create),
        it.mod_revision.map(CompareTarget::Mod),
        it.lease.map(|id| parse_lease(&id)).transpose()?.map(CompareTarget::Lease),
    ];
    let [target] = Vec::from_iter(targets.into_iter().flatten()).try_into().map_err(
        |_| "a comparison has one of value, version, create_revision, mod_revision and lease",
    )?;
    let result = match it.op {
        Relation::Equal => CompareResult::Equal,
        Relation::NotEqual => CompareResult::NotEqual,
        Relation::Less => CompareResult::Less,
        Relation::Greater => CompareResult::Greater,
    };
    Ok(Compare::new(bytes("key", it.key, it.key_base64)?, result, target))
}

fn operation(step: Step) -> Result<Operation, String> {
    Ok(match step {
        Step::Put { key, key_base64, value, value_base64, lease, prev_kv } => Operation::Put(Put {
            lease: lease.map_or(Ok(0), |id| parse_lease(&id))?,
            prev_kv,
            ..Put::new(bytes("key", key, key_base64)?, bytes("value", value, value_base64)?)
        }),
        Step::Get { key, key_base64, prefix, keys_only, limit } => {
            let keys = key_range(bytes("key", key, key_base64)?, prefix);
            Operation::Range(Range { keys_only, limit: limit.into(), ..Range::new(keys) })
        }
        Step::Del { key, key_base64, prefix, prev_kv } => {
            let keys = key_range(bytes("key", key, key_base64)?, prefix);
            Operation::DeleteRange(DeleteRange { prev_kv, ..DeleteRange::new(keys) })
        }
    })
}
