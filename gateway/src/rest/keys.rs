//! `/v1/kv/KEY`. A key's entity tag is its mod revision.

use super::query::{self, Flag, key_range};
use super::respond_bytes;
use crate::call::Call;
use crate::failure::Failure;
use crate::json::{del_json, lease_text, parse_lease, put_json, range_json};
use crate::limits::MAX_PAGE_KEYS;
use crate::route::{self, Request, Response};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use http::header::{ETAG, HeaderName, IF_MATCH, IF_NONE_MATCH};
use http::{HeaderValue, StatusCode};
use serde::Deserialize;
use splitbft_client::kv::api::*;

const DEFAULT_PAGE_KEYS: i64 = 1000;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct GetQuery {
    revision: u64,
    prefix: Flag,
    keys_only: Flag,
    limit: Option<i64>,
    page: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct PutQuery {
    lease: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct DeleteQuery {
    prefix: Flag,
    limit: u32,
}

pub async fn get(call: Call, key: Vec<u8>, request: &Request) -> Result<Response, Failure> {
    let query: GetQuery = query::parse(request)?;
    let revision = query.revision.try_into().unwrap_or(Revision::MAX);
    let range = Range { revision, ..Range::new(key_range(key, query.prefix.0)) };
    if query.prefix.0 {
        return list(call, range, query).await;
    } else if query.keys_only.0 || query.limit.is_some() || query.page.is_some() {
        return Err(Failure::BadRequest("keys_only, limit and page need `prefix` too".into()));
    }
    let [wanted, unwanted] = [tag(request, IF_MATCH)?, tag(request, IF_NONE_MATCH)?];
    let mut found = call.kv().range(range).await?;
    let kv = found.kvs.pop().ok_or(Failure::NoKey)?;
    call.hold(&kv)?;
    if wanted.is_some_and(|tag| !tag.matches(&kv)) {
        return Err(Failure::Precondition);
    }
    let is_unchanged = unwanted.is_some_and(|tag| tag.matches(&kv));
    let mut response = respond_bytes(if is_unchanged { Vec::new() } else { kv.value });
    if is_unchanged {
        *response.status_mut() = StatusCode::NOT_MODIFIED;
    }
    let headers = response.headers_mut();
    headers.insert(ETAG, entity_tag(kv.mod_revision));
    headers.insert("splitbft-revision", found.revision.into());
    headers.insert("splitbft-create-revision", kv.create_revision.into());
    headers.insert("splitbft-version", kv.version.into());
    if kv.lease != 0 {
        headers.insert("splitbft-lease", lease_text(kv.lease).try_into().expect("it is digits"));
    }
    Ok(response)
}

async fn list(call: Call, mut range: Range, query: GetQuery) -> Result<Response, Failure> {
    range.keys_only = query.keys_only.0;
    range.limit = query.limit.unwrap_or(DEFAULT_PAGE_KEYS);
    if !(1..=MAX_PAGE_KEYS).contains(&range.limit) {
        return Err(Failure::BadRequest(format!("limit must be from 1 to {MAX_PAGE_KEYS}")));
    }
    if let Some(token) = &query.page {
        let wrong = || Failure::BadRequest("page must be the `next` of this same listing".into());
        let (revision, last) =
            parse_page(token).filter(|(_, last)| range.keys.contains(last)).ok_or_else(wrong)?;
        (range.revision, range.keys.key) = (revision, [last, vec![0]].concat());
    }
    let (asked, keys_only) = (range.revision, range.keys_only);
    let mut page = call.kv().range(range).await?;
    call.hold(page.kvs.as_slice())?;
    page.revision = if asked > 0 { asked } else { page.revision };
    let mut body = range_json(&page, keys_only);
    if let Some(last) = page.kvs.last().filter(|_| page.more) {
        body["next"] =
            format!("1.{}.{}", page.revision, BASE64_URL_SAFE_NO_PAD.encode(&last.key)).into();
    }
    Ok(route::respond_json(&body))
}

/// The listing's revision, and the last key of the page before.
fn parse_page(token: &str) -> Option<(Revision, Vec<u8>)> {
    let (revision, last) = token.strip_prefix("1.")?.split_once('.')?;
    Some((revision.parse().ok()?, BASE64_URL_SAFE_NO_PAD.decode(last).ok()?))
}

pub async fn put(call: Call, key: Vec<u8>, request: Request) -> Result<Response, Failure> {
    let PutQuery { lease } = query::parse(&request)?;
    let lease = lease
        .map_or(Ok(0), |id| parse_lease(&id))
        .map_err(|rule| Failure::BadRequest(rule.into()))?;
    let conditions = conditions(&key, &request)?;
    let put = Put { lease, ..Put::new(key, call.read_body(request.into_body()).await?) };
    let OperationResponse::Put(done) = write(&call, conditions, Operation::Put(put)).await? else {
        return Err(Error::Malformed.into());
    };
    let mut response = route::respond_json(&put_json(&done));
    response.headers_mut().insert(ETAG, entity_tag(done.revision));
    Ok(response)
}

pub async fn delete(call: Call, key: Vec<u8>, request: &Request) -> Result<Response, Failure> {
    let DeleteQuery { prefix: Flag(prefix), limit } = query::parse(request)?;
    let conditions = conditions(&key, request)?;
    if prefix && !conditions.is_empty() {
        return Err(Failure::BadRequest("a prefix has no entity tag; use /v1/txn".into()));
    }
    let delete = DeleteRange { limit: limit.into(), ..DeleteRange::new(key_range(key, prefix)) };
    match write(&call, conditions, Operation::DeleteRange(delete)).await? {
        OperationResponse::DeleteRange(done) if prefix || done.deleted > 0 => {
            Ok(route::respond_json(&del_json(&done)))
        }
        _ => Err(Failure::NoKey),
    }
}

async fn write(
    call: &Call,
    compare: Vec<Compare>,
    write: Operation,
) -> Result<OperationResponse, Failure> {
    let mut done = call.txn(Txn { compare, success: vec![write], failure: Vec::new() }).await?;
    done.responses.pop().ok_or(Failure::Precondition)
}

#[derive(Clone, Copy)]
enum Tag {
    Any,
    Revision(Revision),
}

impl Tag {
    fn matches(self, kv: &KeyValue) -> bool {
        match self {
            Self::Any => true,
            Self::Revision(revision) => revision == kv.mod_revision,
        }
    }
}

fn entity_tag(revision: Revision) -> HeaderValue {
    format!("\"{revision}\"").try_into().expect("it is digits in quotes")
}

/// The quotes may be left out, since shells eat them.
fn tag(request: &Request, name: HeaderName) -> Result<Option<Tag>, Failure> {
    let values: Vec<_> =
        request.headers().get_all(&name).iter().map(|it| it.to_str().unwrap_or("")).collect();
    let tag = match values[..] {
        [] => return Ok(None),
        ["*"] => Some(Tag::Any),
        [text] => text.trim_matches('"').parse().ok().filter(|it| *it > 0).map(Tag::Revision),
        _ => None,
    };
    let wrong = || Failure::BadRequest(format!("{name} must be *, or one ETag such as \"7\""));
    tag.map(Some).ok_or_else(wrong)
}

/// A missing key's mod revision is 0.
fn conditions(key: &[u8], request: &Request) -> Result<Vec<Compare>, Failure> {
    use CompareResult::{Equal, NotEqual};
    let compare = |tag, (of_one, of_none)| match tag {
        Tag::Revision(revision) => Compare::new(key, of_one, CompareTarget::Mod(revision)),
        Tag::Any => Compare::new(key, of_none, CompareTarget::Mod(0)),
    };
    let wanted = tag(request, IF_MATCH)?.map(|tag| compare(tag, (Equal, NotEqual)));
    let unwanted = tag(request, IF_NONE_MATCH)?.map(|tag| compare(tag, (NotEqual, Equal)));
    Ok(wanted.into_iter().chain(unwanted).collect())
}
