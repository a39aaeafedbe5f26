//! The users file: for each principal, hashes of its tokens and of its password.

use crate::limits::MAX_PASSWORD;
use argon2::Argon2;
use argon2::password_hash::phc::PasswordHash;
use argon2::password_hash::{PasswordHasher, PasswordVerifier};
use serde::{Deserialize, Serialize};
use splitbft_wire::Digest;
use splitbft_wire::crypto::sha256;
use std::collections::{BTreeMap, HashMap};

const VERSION: u32 = 1;
const MAX_NAME: usize = 64;

#[derive(Default)]
pub struct Users {
    passwords: BTreeMap<String, String>,
    /// By their hashes, so a lookup's timing tells nothing of a token.
    tokens: HashMap<Digest, String>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    version: u32,
    #[serde(default)]
    users: BTreeMap<String, Entry>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    password: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    tokens: Vec<String>,
}

pub fn is_principal(name: &str) -> bool {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.@:".contains(&byte);
    name.len() <= MAX_NAME
        && name.starts_with(|first: char| first.is_ascii_alphanumeric())
        && name.bytes().all(is_allowed)
}

fn check_name(name: &str) -> Result<(), String> {
    let rule = "letters, digits and `-_.@:`, starting with a letter or digit";
    let wrong = || format!("{name:?} is no principal's name, which is 1 to {MAX_NAME} {rule}");
    is_principal(name).then_some(()).ok_or_else(wrong)
}

impl Users {
    pub fn parse(text: &str) -> Result<Self, String> {
        // The parser's own text quotes the line, which may hold a password, and goes to the log.
        let explain = |error: toml::de::Error| {
            let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
            format!("line {}: {}", before.matches('\n').count() + 1, error.message())
        };
        let table: toml::Table = toml::from_str(text).map_err(explain)?;
        if table.get("version") != Some(&VERSION.into()) {
            return Err(format!("this build reads only a file with `version = {VERSION}`"));
        }
        let file: File = toml::from_str(text).map_err(explain)?;
        let mut users = Self::default();
        for (name, Entry { password, tokens }) in file.users {
            check_name(&name)?;
            for token in tokens {
                let wrong = |_| format!("a token of {name} is not a SHA-256 in hexadecimal");
                let hash = hex::FromHex::from_hex(token.trim()).map_err(wrong)?;
                if let Some(other) = users.tokens.insert(hash, name.clone()) {
                    return Err(format!("a token of {other} is listed again for {name}"));
                }
            }
            if let Some(hash) = password {
                if !hash.starts_with("$argon2") || PasswordHash::new(&hash).is_err() {
                    let fix = "set it with `splitbft gateway password`";
                    return Err(format!("the password of {name} is not an Argon2 hash; {fix}"));
                }
                users.passwords.insert(name, hash);
            }
        }
        Ok(users)
    }

    /// The same for any two files that mean the same.
    pub fn to_text(&self) -> String {
        let mut users = BTreeMap::<_, Entry>::new();
        for (name, hash) in &self.passwords {
            users.entry(name.clone()).or_default().password = Some(hash.clone());
        }
        for (hash, name) in self.tokens.iter().collect::<BTreeMap<_, _>>() {
            users.entry(name.clone()).or_default().tokens.push(hex::encode(hash));
        }
        toml::to_string_pretty(&File { version: VERSION, users }).expect("it is tables of text")
    }

    /// Returns the token. Only its hash is kept.
    pub fn add_token(&mut self, name: &str) -> Result<String, String> {
        check_name(name)?;
        let token = format!("splitbft_{}", hex::encode(rand::random::<[u8; 32]>()));
        self.tokens.insert(sha256(&[token.as_bytes()]), name.into());
        Ok(token)
    }

    pub fn set_password(&mut self, name: &str, password: &str) -> Result<(), String> {
        check_name(name)?;
        if !(1..=MAX_PASSWORD).contains(&password.len()) {
            return Err(format!("a password has 1 to {MAX_PASSWORD} bytes"));
        }
        let hash = Argon2::default().hash_password(password.as_bytes());
        self.passwords.insert(name.into(), hash.map_err(|error| error.to_string())?.to_string());
        Ok(())
    }

    /// Returns whether there was such a user.
    pub fn remove(&mut self, name: &str) -> bool {
        let tokens = self.tokens.extract_if(|_, holder| holder == name).count();
        self.passwords.remove(name).is_some() || tokens > 0
    }

    pub(super) fn includes(&self, other: &Self) -> bool {
        other.tokens.iter().all(|(hash, name)| self.tokens.get(hash) == Some(name))
            && other.passwords.iter().all(|(name, hash)| self.passwords.get(name) == Some(hash))
    }

    pub(super) fn holder_of(&self, token: &str) -> Option<&str> {
        self.tokens.get(&sha256(&[token.as_bytes()])).map(String::as_str)
    }

    pub(super) fn password_hash(&self, name: &str) -> Option<&str> {
        self.passwords.get(name).map(String::as_str)
    }

    /// An unknown name takes as long as a known one.
    pub(super) fn has_password(&self, name: &str, password: &str) -> bool {
        let own = self.passwords.get(name);
        let hash = own.or(self.passwords.values().next()).and_then(|it| PasswordHash::new(it).ok());
        let verify = |hash| Argon2::default().verify_password(password.as_bytes(), &hash).is_ok();
        hash.is_some_and(verify) && own.is_some()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_keeps_credentials_working_and_holds_none_of_them() {
        let mut users = Users::default();
        let token = users.add_token("ci@build").unwrap();
        users.set_password("alice", "hunter2").unwrap();
        let text = users.to_text();
        assert!(!text.contains(&token[9..]) && !text.contains("hunter2"), "{text}");

        let mut read = Users::parse(&format!("\u{feff}{text}").replace('\n', "\r\n")).unwrap();
        assert_eq!(read.holder_of(&token), Some("ci@build"));
        assert!(read.has_password("alice", "hunter2"));
        assert!(!read.has_password("alice", "hunter3") && !read.has_password("bob", "hunter2"));
        assert!(read.includes(&users) && read.remove("ci@build") && !read.includes(&users));
        assert_eq!(read.holder_of(&token), None);
    }

    #[test]
    fn each_mistake_is_named() {
        for (text, cause) in [
            ("", "version = 1"),
            ("version = 2\nnew = 1", "version = 1"),
            ("version = 1\n[users.a]\npasword = 'x'", "line 3: unknown field `pasword`"),
            ("version = 1\n[users.a]\npassword = hunter2", "line 3"),
            ("version = 1\n[users.a]\npassword = 'hunter2'", "not an Argon2 hash"),
            ("version = 1\n[users.a]\ntokens = ['ab']", "not a SHA-256"),
            ("version = 1\n[users.'app/x']", "no principal's name"),
        ] {
            let error = Users::parse(text).err().unwrap();
            assert!(error.contains(cause) && !error.contains("hunter2"), "{error}");
        }
    }
}
