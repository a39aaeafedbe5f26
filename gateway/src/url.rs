//! Where a gateway, or an etcd, is reached.

use http::Uri;
use http::uri::Authority;
use serde::{Deserialize, Serialize};
use std::fmt;
use std::net::SocketAddr;
use std::str::FromStr;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Url {
    pub is_secure: bool,
    authority: Authority,
}

impl Url {
    pub fn of(address: SocketAddr, is_secure: bool) -> Self {
        let authority = SocketAddr::new(address.ip(), address.port()).to_string().parse();
        Self { is_secure, authority: authority.expect("an address without a scope is one") }
    }

    pub fn host(&self) -> &str {
        host_of(&self.authority)
    }

    pub fn port(&self) -> u16 {
        self.authority.port_u16().unwrap_or(if self.is_secure { 443 } else { 80 })
    }
}

/// Without the brackets of an IPv6 address.
pub(crate) fn host_of(authority: &Authority) -> &str {
    authority.host().trim_matches(['[', ']'])
}

impl FromStr for Url {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parse = || {
            let uri: Uri = text.trim().to_ascii_lowercase().parse().ok()?;
            let authority = uri.authority()?.clone();
            let is_bare = uri.path() == "/" && uri.query().is_none();
            let port = authority.as_str().strip_prefix(authority.host())?;
            let has_good_port = port.is_empty() || authority.port().is_some();
            let is_secure = uri.scheme_str()? == "https";
            (is_bare && has_good_port && (is_secure || uri.scheme_str()? == "http"))
                .then_some(Self { is_secure, authority })
        };
        parse().ok_or_else(|| "give http:// or https://, a host and a port, and no more".into())
    }
}

impl TryFrom<String> for Url {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Url> for String {
    fn from(url: Url) -> Self {
        url.to_string()
    }
}

impl fmt::Display for Url {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let scheme = if self.is_secure { "https" } else { "http" };
        write!(formatter, "{scheme}://{}", self.authority)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_is_a_scheme_a_host_and_a_port() {
        let url: Url = " HTTPS://Example.org:2379/ ".parse().unwrap();
        assert_eq!(url.to_string(), "https://example.org:2379");
        let url: Url = "http://[::1]".parse().unwrap();
        assert_eq!((url.host(), url.port()), ("::1", 80));
        for bad in
            ["", "a:1", "ftp://a", "http://a/b", "http://a?b", "http://u@a", "http://a:99999"]
        {
            assert!(bad.parse::<Url>().is_err(), "{bad}");
        }
    }
}
