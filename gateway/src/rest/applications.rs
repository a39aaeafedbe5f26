//! `/v1/apps/NAME/METHOD`.

use super::{query, respond_bytes};
use crate::call::Call;
use crate::failure::Failure;
use crate::route::{Request, Response};
use percent_encoding::percent_decode_str;
use serde::Deserialize;
use splitbft_client::applications::method;
use splitbft_client::kv::api::APPLICATION as KV;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Query {
    arg: String,
}

pub async fn query(call: Call, path: &str, request: &Request) -> Result<Response, Failure> {
    let ((name, method), Query { arg }) = (target(path)?, query::parse(request)?);
    let output = call.client.query(&name, method::join(&method, arg.as_bytes())).await?.output;
    call.hold(output.as_slice())?;
    Ok(respond_bytes(output))
}

pub async fn execute(call: Call, path: &str, request: Request) -> Result<Response, Failure> {
    let ((name, method), query::Nothing {}) = (target(path)?, query::parse(&request)?);
    let input = method::join(&method, &call.read_body(request.into_body()).await?);
    let output = call.client.execute(&name, input).await?.output;
    call.count(output.as_slice());
    Ok(respond_bytes(output))
}

fn target(path: &str) -> Result<(String, String), Failure> {
    let (name, method) = path.split_once('/').ok_or(Failure::NoRoute)?;
    let decode = |text| match percent_decode_str(text).decode_utf8() {
        Ok(text) if !text.contains('\0') => Ok(text.into_owned()),
        _ => Err(Failure::BadRequest("a name is UTF-8, with no zero byte".into())),
    };
    match decode(name)? {
        name if name == KV => Err(Failure::BadRequest("kv has no methods; use /v1/kv".into())),
        name => Ok((name, decode(method)?)),
    }
}
