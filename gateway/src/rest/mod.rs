//! Plain HTTP, for curl (`docs/gateway.md`, and `openapi.json` beside this crate).

mod applications;
mod keys;
mod problem;
mod query;
mod receipts;
mod status;
mod txn;
mod watch;

pub use problem::problem;
pub use receipts::Receipts;
pub use status::Status;

use crate::call::Call;
use crate::etcd;
use crate::failure::Failure;
use crate::route::{self, Request, Response};
use percent_encoding::percent_decode_str;
use splitbft_wire::limits::MAX_IDEMPOTENCY_KEY;

const OPENAPI: &str = include_str!("../../openapi.json");
const READ: &str = "GET, HEAD";

pub fn is_public(path: &str) -> bool {
    matches!(path, "/" | "/health" | "/version" | "/v1/openapi.json")
}

pub async fn answer(mut call: Call, request: Request) -> Result<Response, Failure> {
    if let Some(key) = request.headers().get("idempotency-key") {
        if !(1..=MAX_IDEMPOTENCY_KEY).contains(&key.len()) {
            let rule = format!("Idempotency-Key must have 1 to {MAX_IDEMPOTENCY_KEY} bytes");
            return Err(Failure::BadRequest(rule));
        }
        call.client = call.client.with_idempotency_key(key.as_bytes());
    }
    match receipts::wanted(&request)? {
        // Boxed, or every request would carry room for it.
        Some(when) => Box::pin(receipts::around(call, when, |call| dispatch(call, request))).await,
        None => dispatch(call, request).await,
    }
}

async fn dispatch(call: Call, request: Request) -> Result<Response, Failure> {
    let (uri, method) = (request.uri().clone(), request.method().clone());
    let method = if method == http::Method::HEAD { "GET" } else { method.as_str() };
    // Dots and slashes in a key are the key's own.
    let segments: Vec<_> = uri.path().splitn(4, '/').skip(1).collect();
    let key = || percent_decode_str(segments.get(2).unwrap_or(&"")).collect();
    match (segments.as_slice(), method) {
        (["v1", "kv", ..], "GET") => keys::get(call, key(), &request).await,
        (["v1", "kv", ..], "PUT") => keys::put(call, key(), request).await,
        (["v1", "kv", ..], "DELETE") => keys::delete(call, key(), &request).await,
        (["v1", "kv", ..], _) => Err(Failure::WrongMethod("GET, HEAD, PUT, DELETE")),
        (["v1", "watch", ..], "GET") => watch::watch(call, key(), &request).await,
        (["v1", "txn"], "POST") => txn::run(call, request).await,
        (["v1", "receipts", "complete"], "POST") => {
            Box::pin(receipts::complete(call, request)).await
        }
        (["v1", "receipts", "verify"], "POST") => receipts::verify(call, request).await,
        (["v1", "txn"] | ["v1", "receipts", "complete" | "verify"], _) => {
            Err(Failure::WrongMethod("POST"))
        }
        (["v1", "apps", path], "GET") => applications::query(call, path, &request).await,
        (["v1", "apps", path], "POST") => applications::execute(call, path, request).await,
        (["v1", "apps", _], _) => Err(Failure::WrongMethod("GET, HEAD, POST")),
        (["v1", "status"], "GET") => call.shared.status.answer(call.shared.members.own_url()).await,
        (["v1", "openapi.json"], "GET") => {
            Ok(route::respond("application/json", route::whole(OPENAPI)))
        }
        (["health"], "GET") => Ok(etcd::health(call).await),
        (["version"], "GET") => Ok(etcd::version()),
        (["v1", "watch", ..] | ["v1", "status" | "openapi.json"] | ["health" | "version"], _) => {
            Err(Failure::WrongMethod(READ))
        }
        _ => Err(Failure::NoRoute),
    }
}

fn respond_bytes(bytes: Vec<u8>) -> Response {
    route::respond("application/octet-stream", route::whole(bytes))
}
