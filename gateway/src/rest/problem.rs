//! Failures as RFC 9457 problems.

use crate::failure::Failure;
use crate::json::insert_bytes;
use crate::route::{self, Response};
use http::header::{ALLOW, RETRY_AFTER, WWW_AUTHENTICATE};
use http::{HeaderValue, StatusCode};
use serde_json::json;
use splitbft_client::Error as Cluster;
use splitbft_client::kv::api::Error as Store;
use splitbft_wire::operation::Mistake;

/// An application may refuse with megabytes.
const MAX_REASON: usize = 4096;

pub fn problem(failure: Failure) -> Response {
    let status = StatusCode::from_u16(classify(&failure).0).expect("each has three digits");
    let body = route::whole(route::json_line(&describe(&failure)));
    let mut response = route::respond("application/problem+json", body);
    *response.status_mut() = status;
    let header = match (&failure, status.as_u16()) {
        (Failure::WrongMethod(allowed), _) => Some((ALLOW, *allowed)),
        (_, 401) => Some((WWW_AUTHENTICATE, "Bearer")),
        (_, 429 | 503) => Some((RETRY_AFTER, "1")),
        _ => None,
    };
    response.headers_mut().extend(header.map(|(name, it)| (name, HeaderValue::from_static(it))));
    response.extensions_mut().insert(failure);
    response
}

pub fn describe(failure: &Failure) -> serde_json::Value {
    let (status, code) = classify(failure);
    let title = StatusCode::from_u16(status).ok().and_then(|status| status.canonical_reason());
    let mut problem =
        json!({ "title": title, "status": status, "code": code, "detail": failure.to_string() });
    match failure {
        Failure::Cluster(Cluster::Refused(reason)) => {
            insert_bytes(&mut problem, "reason", &reason[..reason.len().min(MAX_REASON)]);
        }
        Failure::Store(Store::Compacted { compacted }) => {
            problem["compacted"] = (*compacted).into()
        }
        _ => {}
    }
    problem
}

/// The status, and a name for programs to go by.
pub fn classify(failure: &Failure) -> (u16, &'static str) {
    match failure {
        Failure::Store(error) => classify_store(error),
        Failure::Cluster(error) => match error {
            Cluster::Refused(_) => (422, "refused"),
            Cluster::Failed(_) => (422, "application-failed"),
            Cluster::NotGranted => (403, "denied"),
            Cluster::NoSuchApplication => (404, "no-application"),
            Cluster::OverQuota => (507, "full"),
            Cluster::TooLarge => (413, "too-large"),
            Cluster::Invalid(Mistake::IdempotencyKeyReused) => (422, "idempotency-key-reused"),
            Cluster::Invalid(Mistake::TooManyIdempotencyKeys) => (429, "too-many"),
            Cluster::Invalid(_) => (400, "invalid"),
            Cluster::Unavailable(_) => (503, "unavailable"),
            Cluster::OutcomeUnknown(_) => (504, "outcome-unknown"),
            _ => (500, "internal"),
        },
        Failure::Unfit(_) => (502, "unfit"),
        Failure::NoLeader => (503, "unavailable"),
        Failure::BadRequest(_) | Failure::BadSort | Failure::NoUsers => (400, "invalid"),
        Failure::BodyTooLarge(_) | Failure::RangeTooLarge => (413, "too-large"),
        Failure::SlowBody => (408, "too-slow"),
        Failure::NoRoute | Failure::Unimplemented(_) => (404, "no-route"),
        Failure::WrongMethod(_) => (405, "wrong-method"),
        Failure::NoKey => (404, "no-key"),
        Failure::Precondition => (412, "precondition-failed"),
        Failure::NotVerified(_) => (422, "not-verified"),
        Failure::BadPage => (502, "bad-page"),
        Failure::ForeignHost => (421, "foreign-host"),
        Failure::CrossSite => (403, "cross-site"),
        Failure::NoCredentials | Failure::BadToken | Failure::BadPassword => {
            (401, "unauthenticated")
        }
        Failure::TooMany(_) => (429, "too-many"),
        Failure::Overloaded(_) => (503, "overloaded"),
    }
}

fn classify_store(error: &Store) -> (u16, &'static str) {
    use Store::*;
    match error {
        EmptyKey | ValueProvided | LeaseProvided | DuplicateKey | LeaseTtlTooLarge => {
            (400, "invalid")
        }
        LeaseExists { .. } | FutureRevision { .. } => (400, "invalid"),
        KeyTooLarge
        | ValueTooLarge
        | RequestTooLarge
        | TooManyOperations
        | TooManyNestedOperations
        | NestedTooDeeply
        | ResponseTooLarge
        | ReadsTooMuch
        | WritesTooMuch
        | SortsTooMuch => (413, "too-large"),
        KeyNotFound => (404, "no-key"),
        Compacted { .. } => (410, "compacted"),
        LeaseNotFound { .. } => (422, "no-lease"),
        TooManyLeases => (507, "full"),
        ReadDenied { .. }
        | WriteDenied { .. }
        | LeaseDenied { .. }
        | CompactDenied
        | LeasesDenied => (403, "denied"),
        Malformed | UnknownVersion { .. } | UnreadableState | NotReadOnly => (500, "internal"),
    }
}
