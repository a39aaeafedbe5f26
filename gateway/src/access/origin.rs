//! Keeps web pages out: a browser would lend them its place on loopback, or its certificate.

use crate::Url;
use crate::failure::Failure;
use crate::url::host_of;
use http::Request;
use http::header::{HOST, ORIGIN};
use http::uri::Authority;
use std::net::IpAddr;

pub fn requested_host<B>(request: &Request<B>) -> Option<Authority> {
    let host = request.uri().authority().cloned();
    host.or_else(|| Authority::try_from(request.headers().get(HOST)?.as_bytes()).ok())
}

pub fn check_host<B>(request: &Request<B>, has_tls: bool, urls: &[Url]) -> Result<(), Failure> {
    let host = requested_host(request).ok_or(Failure::ForeignHost)?;
    // A page can point its own name at this address. Under TLS the certificate stops that.
    let name = host_of(&host);
    let is_ours = name.eq_ignore_ascii_case("localhost")
        || name.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
        || urls.iter().any(|url| url.host().eq_ignore_ascii_case(name));
    if has_tls || is_ours { Ok(()) } else { Err(Failure::ForeignHost) }
}

pub fn check_same_origin<B>(request: &Request<B>, has_tls: bool) -> Result<(), Failure> {
    let header = |name: &str| request.headers().get(name).map(|value| value.as_bytes());
    let host = requested_host(request).ok_or(Failure::ForeignHost)?;
    let own = format!("{}://{host}", if has_tls { "https" } else { "http" });
    let is_same_origin = header(ORIGIN.as_str())
        .is_none_or(|origin| origin.eq_ignore_ascii_case(own.as_bytes()))
        && matches!(header("sec-fetch-site"), None | Some(b"same-origin" | b"none"));
    if is_same_origin { Ok(()) } else { Err(Failure::CrossSite) }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(has_tls: bool, headers: &[(&str, &str)]) -> Result<(), Failure> {
        let request =
            headers.iter().fold(Request::get("/"), |it, (name, value)| it.header(*name, *value));
        let request = request.body(()).unwrap();
        check_host(&request, has_tls, &["http://store.test:1".parse().unwrap()])?;
        check_same_origin(&request, has_tls)
    }

    #[test]
    fn without_tls_only_our_own_names_pass() {
        for host in ["localhost:1", "LOCALHOST", "127.0.0.1:1", "[::1]:1", "Store.test:1"] {
            assert_eq!(check(false, &[("host", host)]), Ok(()), "{host}");
        }
        for host in ["evil.test", "localhost.evil.test", "127.0.0.1.evil.test", "0.0.0.0:1", ""] {
            assert_eq!(check(false, &[("host", host)]), Err(Failure::ForeignHost), "{host}");
        }
        assert_eq!(check(false, &[]), Err(Failure::ForeignHost));
        assert_eq!(check(true, &[("host", "any.test")]), Ok(()));
    }

    #[test]
    fn only_a_page_of_the_same_origin_passes() {
        let from = |header| check(true, &[("host", "localhost:1"), header]);
        assert_eq!(from(("origin", "https://localhost:1")), Ok(()));
        assert_eq!(from(("sec-fetch-site", "none")), Ok(()));
        for origin in ["null", "https://localhost:2", "http://localhost:1", "https://evil.test"] {
            assert_eq!(from(("origin", origin)), Err(Failure::CrossSite), "{origin}");
        }
        for site in ["cross-site", "same-site"] {
            assert_eq!(from(("sec-fetch-site", site)), Err(Failure::CrossSite));
        }
    }
}
