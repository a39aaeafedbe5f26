//! Applications as web sites. `NAME.DOMAIN` is application NAME's, and serves nothing else, so its
//! pages share an origin with neither the store nor another application.

use crate::access::{check_same_origin, requested_host};
use crate::call::Call;
use crate::connection::Peer;
use crate::failure::Failure;
use crate::limits::{MAX_SITE_FIELDS, MAX_SITE_HEADER};
use crate::route::{self, Request, Response};
use crate::server::Shared;
use crate::url::host_of;
use http::header::{CONTENT_SECURITY_POLICY, CONTENT_TYPE, LOCATION};
use http::{HeaderValue, Method, StatusCode};
use percent_encoding::percent_decode_str;
use splitbft_app::web;
use splitbft_client::kv::api::APPLICATION as KV;

pub const FORM: &str = "application/x-www-form-urlencoded";
/// Whoever shows no credentials. No application is a site until this principal may call it.
pub(crate) const VISITOR: &str = "visitor";

const POLICY: &str = "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; \
                      form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

/// The application whose site the request is for.
pub(crate) fn application(shared: &Shared, request: &Request) -> Option<String> {
    let domain = shared.sites.as_ref()?;
    let host = host_of(&requested_host(request)?).to_ascii_lowercase();
    let name = host.strip_suffix(domain)?.strip_suffix('.')?;
    shared.members.urls().iter().all(|own| own.host() != host).then(|| name.into())
}

fn is_reading(request: &Request) -> bool {
    matches!(*request.method(), Method::GET | Method::HEAD)
}

/// `None` is the visitor. Any page may link to a site, but only its own may write to it.
pub(crate) fn identify(peer: &Peer, request: &Request) -> Result<Option<String>, Failure> {
    if !is_reading(request) {
        check_same_origin(request, peer.shared.tls.is_some())?;
    }
    match peer.shared.access.identify(request.headers(), peer.certified.as_deref()) {
        Err(Failure::NoCredentials) => Ok(None),
        identified => identified,
    }
}

/// What the application is given. `target` is a path, with its query if it has one.
pub fn describe(method: &str, target: &str, content_type: &str, mut body: Vec<u8>) -> web::Request {
    let (path, query) = target.split_once('?').unwrap_or((target, ""));
    let is_form =
        content_type.split(';').next().is_some_and(|it| it.trim().eq_ignore_ascii_case(FORM));
    let form = if is_form { std::mem::take(&mut body) } else { Vec::new() };
    let fields = [query.as_bytes(), &form].into_iter().flat_map(form_urlencoded::parse);
    web::Request {
        method: method.into(),
        path: percent_decode_str(path).decode_utf8_lossy().into(),
        fields: fields
            .take(MAX_SITE_FIELDS + 1)
            .map(|(name, it)| (name.into(), it.into()))
            .collect(),
        content_type: content_type.into(),
        body,
    }
}

pub(crate) async fn answer(call: Call, name: &str, request: Request) -> Result<Response, Failure> {
    if name == KV {
        return Err(splitbft_client::Error::NoSuchApplication.into());
    }
    let (reads, (head, body)) = (is_reading(&request), request.into_parts());
    let described = describe(
        if reads { "GET" } else { head.method.as_str() },
        head.uri.path_and_query().map_or("/", |target| target.as_str()),
        head.headers.get(CONTENT_TYPE).and_then(|it| it.to_str().ok()).unwrap_or_default(),
        call.read_body(body).await?,
    );
    if described.fields.len() > MAX_SITE_FIELDS {
        return Err(Failure::BadRequest(format!(
            "a query and a form may have {MAX_SITE_FIELDS} fields"
        )));
    }
    let output = match reads {
        true => call.client.query(name, described.into_input()).await?.output,
        false => call.client.execute(name, described.into_input()).await?.output,
    };
    if reads {
        call.hold(output.as_slice())?
    } else {
        call.count(output.as_slice())
    }
    web::Page::parse(&output).and_then(respond).ok_or(Failure::BadPage)
}

fn respond(page: web::Page) -> Option<Response> {
    let status =
        StatusCode::from_u16(page.status).ok().filter(|_| (200..600).contains(&page.status))?;
    let has_body = !matches!(status, StatusCode::NO_CONTENT | StatusCode::NOT_MODIFIED);
    let mut response = Response::new(route::whole(if has_body { page.body } else { Vec::new() }));
    *response.status_mut() = status;
    let headers = response.headers_mut();
    headers.insert(CONTENT_SECURITY_POLICY, HeaderValue::from_static(POLICY));
    for (name, value) in [(CONTENT_TYPE, page.content_type), (LOCATION, page.location)] {
        if !value.is_empty() {
            let value = Some(value).filter(|value| value.len() <= MAX_SITE_HEADER)?;
            headers.insert(name, value.try_into().ok()?);
        }
    }
    Some(response)
}

#[test]
fn an_application_cannot_forge_headers_or_a_status() {
    let good = web::Page::redirect("/a".into());
    assert_eq!(respond(good.clone()).unwrap().headers()[LOCATION], "/a");
    for bad in [
        web::Page::redirect("/a\r\nSet-Cookie: a=b".into()),
        web::Page::redirect("/".repeat(MAX_SITE_HEADER + 1)),
        web::Page { content_type: "text/html\n".into(), ..good.clone() },
        web::Page { status: 101, ..good.clone() },
        web::Page { status: 600, ..good },
    ] {
        assert!(respond(bad).is_none());
    }
}
