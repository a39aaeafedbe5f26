//! `/health`, `/livez`, `/readyz` and `/metrics`. Anyone may ask the first three, so they give no detail.

use crate::route::{self, Response};
use crate::server::Shared;
use http::StatusCode;
use serde_json::json;

const TEXT: &str = "text/plain; charset=utf-8";
const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";
const NOT_SERVED: &str = "the cluster does not serve this gateway";

pub fn live() -> Response {
    route::respond(TEXT, route::whole("ok\n"))
}

pub async fn ready(shared: &Shared) -> Response {
    match shared.monitor.quorum.answers().await {
        true => live(),
        false => unavailable(route::respond(TEXT, route::whole(format!("{NOT_SERVED}\n")))),
    }
}

/// Readiness in etcd's shape.
pub async fn health(shared: &Shared) -> Response {
    match shared.monitor.quorum.answers().await {
        true => route::respond_json(&json!({ "health": "true", "reason": "" })),
        false => {
            unavailable(route::respond_json(&json!({ "health": "false", "reason": NOT_SERVED })))
        }
    }
}

pub fn metrics(shared: &Shared) -> Response {
    let metrics = &shared.monitor.metrics;
    metrics.watchers.set(shared.hub.watchers() as u64);
    route::respond(OPEN_METRICS, route::whole(metrics.to_text()))
}

fn unavailable(mut response: Response) -> Response {
    *response.status_mut() = StatusCode::SERVICE_UNAVAILABLE;
    response
}
