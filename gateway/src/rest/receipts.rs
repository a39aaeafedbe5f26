//! The `Splitbft-Receipt` header, and `/v1/receipts`.

use super::{problem, query};
use crate::call::Call;
use crate::failure::Failure;
use crate::json::{insert_bytes, ledger::document_json};
use crate::route::{self, Request, Response};
use crate::server::Shared;
use http::header::CONTENT_TYPE;
use http::{Method, StatusCode};
use http_body_util::BodyExt;
use serde_json::{Value, json};
use splitbft_client::Error;
use splitbft_client::ledger::{Document, Receipt, SavedReply};
use std::time::Duration;

/// How long to look for a checkpoint that covers a saved reply, before ordering one.
const GLANCE: Duration = Duration::from_millis(200);

#[derive(Clone, Copy, PartialEq)]
pub enum When {
    Now,
    Later,
}

/// Orders a checkpoint for the reply, unless the caller knows of one that covers it.
async fn prove(shared: &Shared, reply: SavedReply, is_covered: bool) -> Result<Receipt, Error> {
    if !is_covered {
        let last = shared.client.checkpoint().await?.leaf.map_or(0, |leaf| leaf.ticket.index);
        // All callers take turns at the ledger, so none may have it wait for a leaf that is not there.
        if reply.index() > last {
            return Err(Error::Trust("the ledger has no such leaf".into()));
        }
    }
    shared.receipts.read(|ledger| ledger.complete(reply)).await
}

pub fn wanted(call: &Call, request: &Request) -> Result<Option<When>, Failure> {
    let Some(value) = request.headers().get("splitbft-receipt") else { return Ok(None) };
    let is_one_operation =
        matches!(call.visit.endpoint.name, "/v1/kv/*" | "/v1/txn" | "/v1/apps/*");
    let refuse = |rule: &str| Err(Failure::BadRequest(format!("Splitbft-Receipt {rule}")));
    match value.as_bytes().to_ascii_lowercase().as_slice() {
        _ if !is_one_operation || request.method() == Method::HEAD => {
            refuse("is for /v1/kv, /v1/txn and /v1/apps, and not for HEAD")
        }
        b"now" => Ok(Some(When::Now)),
        b"later" => Ok(Some(When::Later)),
        _ => refuse("must be `now` or `later`"),
    }
}

/// Adds `receipt` to the answer of an operation that ran, or `reply` if that must do.
pub async fn around<F: Future<Output = Result<Response, Failure>>>(
    call: Call,
    when: When,
    answer: impl FnOnce(Call) -> F,
) -> Result<Response, Failure> {
    let (client, replies) = call.client.recording();
    let answered = answer(Call { client, ..call.clone() }).await;
    let Some(reply) = replies.take().pop() else { return answered };
    let response = answered.unwrap_or_else(problem);
    if response.status() == StatusCode::NOT_MODIFIED {
        return Ok(response);
    }
    // The operation has run, so from here on nothing may fail the request.
    let (mut name, mut file) = ("reply", reply.to_json());
    call.count(file.as_bytes());
    if when == When::Now
        && let Ok(receipt) = prove(&call.shared, reply, false).await
    {
        (name, file) = ("receipt", receipt.to_json());
        call.count(file.as_bytes());
    }
    let (mut head, body) = response.into_parts();
    let body = body.collect().await.map(|it| it.to_bytes()).unwrap_or_default();
    let mut object = json!({});
    if head.headers[CONTENT_TYPE].as_bytes().ends_with(b"json") {
        object = serde_json::from_slice(&body).expect("we wrote it");
    } else {
        insert_bytes(&mut object, "result", &body);
        head.headers.insert(CONTENT_TYPE, http::HeaderValue::from_static("application/json"));
    }
    object[name] = serde_json::from_str::<Value>(&file).expect("we wrote it");
    Ok(Response::from_parts(head, route::whole(route::json_line(&object))))
}

pub async fn complete(call: Call, request: Request) -> Result<Response, Failure> {
    let query::Nothing {} = query::parse(&request)?;
    let body = call.read_body(request.into_body()).await?;
    let reply = SavedReply::read(&body[..]);
    let reply = reply.map_err(|cause| Failure::NotVerified(cause.to_string()))?;
    let covering = call.shared.receipts.read(|ledger| ledger.covering(reply.index()));
    let is_covered = matches!(tokio::time::timeout(GLANCE, covering).await, Ok(Ok(_)));
    let file = match prove(&call.shared, reply, is_covered).await {
        Err(Error::Trust(cause)) => return Err(Failure::NotVerified(cause)),
        receipt => receipt?.to_json(),
    };
    call.hold(file.as_bytes())?;
    Ok(route::respond("application/json", route::whole(file)))
}

pub async fn verify(call: Call, request: Request) -> Result<Response, Failure> {
    let query::Nothing {} = query::parse(&request)?;
    let body = call.read_body(request.into_body()).await?;
    let cluster_id = call.shared.receipts.config.cluster_id;
    // A long line of rosters has many signatures.
    let checked = tokio::task::spawn_blocking(move || Document::verify(&body[..], &cluster_id));
    let document = checked.await.expect("verifying does not panic");
    let document = document.map_err(|cause| Failure::NotVerified(cause.to_string()))?;
    Ok(route::respond_json(&document_json(&document)))
}
