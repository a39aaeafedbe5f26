//! Which principal a request runs as. What that principal may do is the cluster's decision.

mod origin;
mod users;

pub use origin::{check_host, check_same_origin, requested_host};
pub use users::{Users, is_principal};

use crate::failure::Failure;
use crate::limits::{LOGIN_TIME, MAX_PASSWORD, PASSWORD_CHECKS};
use hmac::{Hmac, KeyInit, Mac};
use http::HeaderMap;
use http::header::AUTHORIZATION;
use sha2::Sha256;
use std::sync::Arc;
use std::time::{Duration, SystemTime};
use tokio::sync::{Semaphore, watch};

pub struct Access {
    needs_credentials: bool,
    users: Option<watch::Sender<Arc<Users>>>,
    /// From the gateway's key, so that gateways which share one honour each other's logins.
    login_key: [u8; 32],
    checks: Semaphore,
}

impl Access {
    pub fn new(needs_credentials: bool, users: Option<Users>, seed: &[u8; 32]) -> Self {
        Self {
            needs_credentials,
            users: users.map(|users| watch::Sender::new(users.into())),
            login_key: splitbft_wire::crypto::sha256(&[b"splitbft gateway login", seed]),
            checks: Semaphore::new(PASSWORD_CHECKS),
        }
    }

    pub fn needs_credentials(&self) -> bool {
        self.needs_credentials
    }

    /// Returns whether any credential stopped working.
    pub fn replace(&self, users: Users) -> bool {
        let (Some(current), users) = (&self.users, Arc::new(users)) else { return false };
        !users.includes(&current.send_replace(users.clone()))
    }

    fn users(&self) -> Option<Arc<Users>> {
        self.users.as_ref().map(|users| users.borrow().clone())
    }

    /// None is the gateway's own principal. A token goes before a certificate, as in etcd.
    pub fn identify(
        &self,
        headers: &HeaderMap,
        certified: Option<&str>,
    ) -> Result<Option<String>, Failure> {
        if !self.needs_credentials {
            return Ok(None);
        }
        let Some(header) = headers.get("token").or(headers.get(AUTHORIZATION)) else {
            return certified.map(|name| Some(name.into())).ok_or(Failure::NoCredentials);
        };
        // etcd's clients send the token bare.
        let text = header.to_str().unwrap_or_default();
        let token = match text.split_once(' ') {
            Some((scheme, token)) if scheme.eq_ignore_ascii_case("bearer") => token.trim(),
            _ => text,
        };
        let users = self.users().ok_or(Failure::BadToken)?;
        let holder = users.holder_of(token).or_else(|| self.logged_in(&users, token, now()));
        holder.map(|name| Some(name.into())).ok_or(Failure::BadToken)
    }

    /// Trades a password for a token.
    pub async fn log_in(&self, name: String, password: String) -> Result<String, Failure> {
        let without = if self.needs_credentials { Failure::BadPassword } else { Failure::NoUsers };
        let users = self.users().ok_or(without)?;
        if password.len() > MAX_PASSWORD {
            return Err(Failure::BadPassword);
        }
        let _turn = self.checks.acquire().await;
        let check = move || users.has_password(&name, &password).then_some((users, name));
        let checked = tokio::task::spawn_blocking(check).await;
        let (users, name) = checked.ok().flatten().ok_or(Failure::BadPassword)?;
        self.token(&users, &name, now() + LOGIN_TIME).ok_or(Failure::BadPassword)
    }

    fn token(&self, users: &Users, name: &str, expiry: Duration) -> Option<String> {
        let claim = format!("1/{name}/{}", expiry.as_secs());
        let tag = self.seal(&claim, users.password_hash(name)?).finalize().into_bytes();
        Some(format!("{claim}/{}", hex::encode(tag)))
    }

    fn logged_in<'a>(&self, users: &Users, token: &'a str, now: Duration) -> Option<&'a str> {
        let (claim, tag) = token.rsplit_once('/')?;
        let (name, expiry) = claim.strip_prefix("1/")?.split_once('/')?;
        self.seal(claim, users.password_hash(name)?).verify_slice(&hex::decode(tag).ok()?).ok()?;
        (now.as_secs() < expiry.parse().ok()?).then_some(name)
    }

    /// It covers the password's hash, so that a new password ends the old one's logins.
    fn seal(&self, claim: &str, password_hash: &str) -> Hmac<Sha256> {
        let mac = Hmac::<Sha256>::new_from_slice(&self.login_key).expect("any length will do");
        mac.chain_update(password_hash).chain_update([0]).chain_update(claim)
    }
}

fn now() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_login_lasts_until_its_time_its_password_or_the_gateways_key_changes() {
        let mut users = Users::default();
        users.set_password("alice", "one").unwrap();
        users.set_password("bob", "one").unwrap();
        let [here, twin, other] = [1, 1, 2].map(|seed| Access::new(true, None, &[seed; 32]));
        let [before, expiry] = [99, 100].map(Duration::from_secs);
        let token = here.token(&users, "alice", expiry).unwrap();

        assert_eq!(twin.logged_in(&users, &token, before), Some("alice"));
        assert_eq!(other.logged_in(&users, &token, before), None);
        assert_eq!(here.logged_in(&users, &token, expiry), None);
        for (from, to) in [("alice", "bob"), ("/100/", "/999/")] {
            assert_eq!(here.logged_in(&users, &token.replace(from, to), before), None);
        }
        assert_eq!(here.logged_in(&users, &token[..token.len() - 2], before), None);
        users.set_password("alice", "two").unwrap();
        assert_eq!(here.logged_in(&users, &token, before), None);
    }
}
