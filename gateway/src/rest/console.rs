//! The console's files (`docs/console.md`). They hold no data: the page gets that from the API.

use crate::failure::Failure;
use crate::route::{self, Response};
use http::header::{CONTENT_SECURITY_POLICY, LOCATION};
use http::{HeaderValue, StatusCode};

/// With trusted types, the browser itself refuses to parse a string as markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
                      connect-src 'self'; form-action 'none'; base-uri 'none'; \
                      frame-ancestors 'none'; require-trusted-types-for 'script'; \
                      trusted-types 'none'";

macro_rules! embed {
    ($($name:literal),* $(,)?) => { &[$(($name, include_str!(concat!("../../ui/", $name)))),*] };
}

const FILES: &[(&str, &str)] = embed![
    "index.html",
    "icon.svg",
    "base.css",
    "views.css",
    "api.js",
    "banners.js",
    "bytes.js",
    "chart.js",
    "dom.js",
    "editor.js",
    "format.js",
    "main.js",
    "poll.js",
    "receipts.js",
    "sign-in.js",
    "store.js",
    "traffic.js",
    "value-field.js",
    "views/diversity.js",
    "views/keys.js",
    "views/ledger.js",
    "views/overview.js",
    "views/replicas.js",
];

pub fn file(path: &str) -> Result<Response, Failure> {
    let wanted = path.strip_prefix("/ui/").filter(|name| !name.is_empty()).unwrap_or("index.html");
    let (name, text) = FILES.iter().find(|(name, _)| *name == wanted).ok_or(Failure::NoRoute)?;
    let content_type = match name.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/javascript; charset=utf-8",
    };
    let mut response = route::respond(content_type, route::whole(*text));
    let headers = response.headers_mut();
    headers.insert(CONTENT_SECURITY_POLICY, HeaderValue::from_static(POLICY));
    // A page that opened this one keeps no handle on it.
    headers.insert("cross-origin-opener-policy", HeaderValue::from_static("same-origin"));
    Ok(response)
}

pub fn redirect() -> Response {
    let text =
        "SplitBFT's gateway. Its console is at /ui, and /v1/openapi.json lists its routes.\n";
    let mut response = route::respond("text/plain; charset=utf-8", route::whole(text));
    *response.status_mut() = StatusCode::FOUND;
    response.headers_mut().insert(LOCATION, HeaderValue::from_static("/ui"));
    response
}
