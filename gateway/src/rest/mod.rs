//! Plain HTTP, for curl (`docs/gateway.md`, and `openapi.json` beside this crate).

mod applications;
mod console;
mod keys;
mod ledger;
mod probes;
mod problem;
mod query;
mod receipts;
mod status;
mod txn;
mod watch;

pub use ledger::Reader;
pub use problem::{classify, problem};
pub use status::Status;

use crate::call::Call;
use crate::endpoint::Audience::{Links, Strangers, Users};
use crate::endpoint::Endpoint;
use crate::endpoint::Kind::{Operation, Stream, Upkeep};
use crate::etcd;
use crate::failure::Failure;
use crate::route::{self, Request, Response};
use percent_encoding::percent_decode_str;
use splitbft_wire::limits::MAX_IDEMPOTENCY_KEY;

const OPENAPI: &str = include_str!("../../openapi.json");
const READ: &str = "GET, HEAD";

/// Each with the methods that it takes. A name that ends in `/*` has all the paths under it.
const ENDPOINTS: [(Endpoint, &str); 16] = [
    (Endpoint::new("/v1/kv/*", Operation, Users), "GET, HEAD, PUT, DELETE"),
    (Endpoint::new("/v1/txn", Operation, Users), "POST"),
    (Endpoint::new("/v1/apps/*", Operation, Users), "GET, HEAD, POST"),
    (Endpoint::new("/v1/watch/*", Stream, Users), READ),
    (Endpoint::new("/v1/receipts/complete", Operation, Users), "POST"),
    (Endpoint::new("/v1/receipts/verify", Operation, Users), "POST"),
    (Endpoint::new("/v1/ledger", Upkeep, Users), READ),
    (Endpoint::new("/v1/status", Upkeep, Users), READ),
    (Endpoint::new("/metrics", Upkeep, Users), READ),
    (Endpoint::new("/v1/openapi.json", Upkeep, Strangers), READ),
    (Endpoint::new("/health", Upkeep, Strangers), READ),
    (Endpoint::new("/livez", Upkeep, Strangers), READ),
    (Endpoint::new("/readyz", Upkeep, Strangers), READ),
    (Endpoint::new("/version", Upkeep, Strangers), READ),
    (Endpoint::new("/ui/*", Upkeep, Links), READ),
    (Endpoint::new("/", Upkeep, Links), READ),
];

fn find(path: &str) -> Option<(Endpoint, &'static str)> {
    let is_under =
        |base| path.strip_prefix(base).is_some_and(|it| it.is_empty() || it.starts_with('/'));
    let has_path = |name: &'static str| name.strip_suffix("/*").map_or(name == path, is_under);
    ENDPOINTS.iter().find(|(endpoint, _)| has_path(endpoint.name)).copied()
}

pub fn endpoint(path: &str) -> Endpoint {
    find(path).map_or(Endpoint::UNKNOWN, |(endpoint, _)| endpoint)
}

pub async fn answer(mut call: Call, request: Request) -> Result<Response, Failure> {
    if let Some(key) = request.headers().get("idempotency-key") {
        if !(1..=MAX_IDEMPOTENCY_KEY).contains(&key.len()) {
            let rule = format!("Idempotency-Key must have 1 to {MAX_IDEMPOTENCY_KEY} bytes");
            return Err(Failure::BadRequest(rule));
        }
        call.client = call.client.with_idempotency_key(key.as_bytes());
    }
    match receipts::wanted(&call, &request)? {
        // Boxed, or every request would carry room for it.
        Some(when) => Box::pin(receipts::around(call, when, |call| dispatch(call, request))).await,
        None => dispatch(call, request).await,
    }
}

async fn dispatch(call: Call, request: Request) -> Result<Response, Failure> {
    let (uri, method) = (request.uri().clone(), request.method().clone());
    let method = if method == http::Method::HEAD { "GET" } else { method.as_str() };
    // Dots and slashes in a key are the key's own.
    let rest = uri.path().splitn(4, '/').nth(3).unwrap_or_default();
    let key = || percent_decode_str(rest).collect();
    match (call.visit.endpoint.name, method) {
        ("/v1/kv/*", "GET") => keys::get(call, key(), &request).await,
        ("/v1/kv/*", "PUT") => keys::put(call, key(), request).await,
        ("/v1/kv/*", "DELETE") => keys::delete(call, key(), &request).await,
        ("/v1/txn", "POST") => txn::run(call, request).await,
        ("/v1/apps/*", "GET") => applications::query(call, rest, &request).await,
        ("/v1/apps/*", "POST") => applications::execute(call, rest, request).await,
        ("/v1/watch/*", "GET") => watch::watch(call, key(), &request).await,
        ("/v1/receipts/complete", "POST") => Box::pin(receipts::complete(call, request)).await,
        ("/v1/receipts/verify", "POST") => receipts::verify(call, request).await,
        ("/v1/ledger", "GET") => Box::pin(ledger::page(call, &request)).await,
        ("/v1/status", "GET") => call.shared.status.answer(call.shared.members.own_url()).await,
        ("/metrics", "GET") => Ok(probes::metrics(&call.shared)),
        ("/v1/openapi.json", "GET") => {
            Ok(route::respond("application/json", route::whole(OPENAPI)))
        }
        ("/health", "GET") => Ok(probes::health(&call.shared).await),
        ("/livez", "GET") => Ok(probes::live()),
        ("/readyz", "GET") => Ok(probes::ready(&call.shared).await),
        ("/version", "GET") => Ok(etcd::version()),
        ("/ui/*", "GET") => console::file(uri.path()),
        ("/", "GET") => Ok(console::redirect()),
        _ => {
            Err(find(uri.path()).map_or(Failure::NoRoute, |(_, takes)| Failure::WrongMethod(takes)))
        }
    }
}

fn respond_bytes(bytes: Vec<u8>) -> Response {
    route::respond("application/octet-stream", route::whole(bytes))
}
