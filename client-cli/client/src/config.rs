//! A client's directory: which cluster to believe, where it is, and the principal's key.

use crate::Error;
use serde::Deserialize;
use splitbft_durable::{create_directory, read_text, remedy};
use splitbft_wire::Digest;
use splitbft_wire::limits::MAX_REPLICAS;
use std::fmt;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

const SETTINGS_FILE: &str = "client.toml";
const KEY_FILE: &str = "principal.key";
const KEY_PREFIX: &str = "splitbft-principal-1:";
const VERSION: u32 = 1;
const MAX_FILE: u64 = 64 * 1024;

/// Which cluster to reach, and as whom. Most programs [`load`](Self::load) it from a directory.
///
/// Change a setting by `Config { timeout, ..config }`: a later release may add fields.
#[derive(Clone)]
pub struct Config {
    /// The genesis roster's hash, from the owners. All trust follows from it.
    pub cluster_id: Digest,
    /// The `host:port` of some replicas. The rosters name the rest.
    pub endpoints: Vec<String>,
    /// The principal's Ed25519 private key.
    pub principal_seed: [u8; 32],
    /// How long one call may take. It is not stored.
    pub timeout: Duration,
    /// Where the last point seen is stored. Without one, only a rollback while the client runs is noticed.
    pub directory: Option<PathBuf>,
    /// Whether to store newer points there. If not, the stored one is still held to.
    pub stores_points: bool,
    /// Whether to go on after a rollback that is found while connecting, and forget what it undid.
    pub accept_rollback: bool,
    /// Told of an accepted rollback, and when `directory` cannot be written. The default writes to stderr.
    pub notify: fn(&str),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Settings {
    #[serde(rename = "version")]
    _version: u32,
    cluster_id: String,
    endpoints: Vec<String>,
}

impl Config {
    /// The [`timeout`](Self::timeout) that a new or loaded one has.
    pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);

    /// One with no [`directory`](Self::directory), for a key that the program keeps itself.
    pub fn new(cluster_id: Digest, endpoints: Vec<String>, principal_seed: [u8; 32]) -> Self {
        Self {
            cluster_id,
            endpoints,
            principal_seed,
            timeout: Self::DEFAULT_TIMEOUT,
            directory: None,
            stores_points: true,
            accept_rollback: false,
            notify: |line| drop(writeln!(io::stderr(), "{line}")),
        }
    }

    /// Reads a client directory, or the `client/` inside a `dev` directory.
    pub fn load(directory: impl AsRef<Path>) -> Result<Self, Error> {
        let config = Self::load_public(directory)?;
        let key_file = config.directory.clone().unwrap_or_default().join(KEY_FILE);
        if key_file.try_exists().is_ok_and(|exists| !exists) {
            return Err(Error::Config(format!(
                "{} is missing. Put it back, or ask an admin for a new client directory, \
                 which `splitbft principal set-key` makes",
                key_file.display()
            )));
        }
        Ok(Self { principal_seed: read(&key_file, parse_key)?, ..config })
    }

    /// As [`Config::load`], but reads no key. That serves for `status` and the ledger, and for no call.
    pub fn load_public(directory: impl AsRef<Path>) -> Result<Self, Error> {
        let given = directory.as_ref();
        let candidates = [given.to_owned(), given.join("client")];
        let holds_settings = |directory: &&PathBuf| {
            // Any other failure is worth reading the file for, to name it.
            let missing = [io::ErrorKind::NotFound, io::ErrorKind::NotADirectory];
            !fs::metadata(directory.join(SETTINGS_FILE))
                .is_err_and(|error| missing.contains(&error.kind()))
        };
        let Some(directory) = candidates.iter().find(holds_settings) else {
            return Err(Error::Config(format!(
                "no cluster in {}: it holds neither {SETTINGS_FILE} nor client/{SETTINGS_FILE}. \
                 Name a cluster's directory with --cluster, or start one with `splitbft dev`",
                given.display()
            )));
        };
        let (cluster_id, endpoints) = read(&directory.join(SETTINGS_FILE), parse_settings)?;
        Ok(Self { directory: Some(directory.clone()), ..Self::public(cluster_id, endpoints) })
    }

    /// One for `status` and the ledger, with a key that is no principal's.
    pub fn public(cluster_id: Digest, endpoints: Vec<String>) -> Self {
        Self::new(cluster_id, endpoints, rand::random())
    }

    /// Writes a new client directory. It never replaces a key.
    pub fn save(&self, directory: impl AsRef<Path>) -> Result<(), Error> {
        let directory = directory.as_ref();
        let key = format!("{KEY_PREFIX}{}\n", hex::encode(self.principal_seed));
        let settings = format!(
            "version = {VERSION}\n\n\
             # From the cluster's owners. The client believes no other cluster.\n\
             cluster_id = \"{}\"\n\n\
             # Each replica's host:port. One is enough to find the others.\n\
             endpoints = {}\n",
            hex::encode(self.cluster_id),
            toml::Value::from(self.endpoints.clone()),
        );
        let create = |name, text: &str| {
            splitbft_durable::write(&directory.join(name), text.as_bytes(), false)
        };
        create_directory(directory, 0o777)
            .and_then(|()| create(KEY_FILE, &key))
            .and_then(|()| create(SETTINGS_FILE, &settings))
            .map_err(|error| cannot("write", directory, &error))
    }
}

impl fmt::Debug for Config {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Config")
            .field("cluster_id", &hex::encode(self.cluster_id))
            .field("endpoints", &self.endpoints)
            .field("timeout", &self.timeout)
            .field("directory", &self.directory)
            .finish_non_exhaustive()
    }
}

pub(crate) fn cannot(verb: &str, path: &Path, error: &io::Error) -> Error {
    Error::Config(format!("cannot {verb} {}: {error}{}", path.display(), remedy(error)))
}

fn read<T>(path: &Path, parse: fn(&str) -> Result<T, String>) -> Result<T, Error> {
    let text = read_text(path, MAX_FILE).map_err(|error| cannot("read", path, &error))?;
    parse(&text).map_err(|cause| Error::Config(format!("{}: {}", path.display(), cause.trim_end())))
}

fn parse_settings(text: &str) -> Result<(Digest, Vec<String>), String> {
    #[derive(Deserialize)]
    struct Header {
        version: Option<u32>,
    }
    let Header { version } = toml::from_str(text).map_err(|error| error.to_string())?;
    if let Some(other) = version.filter(|version| *version != VERSION) {
        let fix = "Mend that, or use a newer splitbft";
        return Err(format!(
            "it has version {other}, but this build reads version {VERSION}. {fix}"
        ));
    }
    let settings: Settings = toml::from_str(text).map_err(|error| error.to_string())?;
    let cluster_id = hex::FromHex::from_hex(settings.cluster_id.trim())
        .map_err(|error| format!("cluster_id must be 64 hexadecimal digits: {error}"))?;
    let endpoints: Vec<_> = settings.endpoints.iter().map(|text| text.trim().to_owned()).collect();
    check_endpoints(&endpoints)?;
    Ok((cluster_id, endpoints))
}

fn check_endpoints(endpoints: &[String]) -> Result<(), String> {
    if !(1..=MAX_REPLICAS).contains(&endpoints.len()) {
        return Err(format!("endpoints must list 1 to {MAX_REPLICAS} addresses"));
    }
    for (index, endpoint) in endpoints.iter().enumerate() {
        if splitbft_evidence::check_address(endpoint).is_err() {
            return Err(format!(
                "endpoint {endpoint:?} must be host:port, like \"127.0.0.1:7400\""
            ));
        }
        if endpoints[..index].contains(endpoint) {
            return Err(format!("endpoint {endpoint:?} is listed twice; remove one"));
        }
    }
    Ok(())
}

/// Its error never quotes the file.
fn parse_key(text: &str) -> Result<[u8; 32], String> {
    let digits = text.trim().strip_prefix(KEY_PREFIX);
    digits
        .and_then(|digits| hex::FromHex::from_hex(digits).ok())
        .ok_or_else(|| format!("it must be one line: `{KEY_PREFIX}` and 64 hexadecimal digits"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::os::unix::fs::PermissionsExt;

    fn sample() -> Config {
        let endpoints = ["127.0.0.1:7400", "[::1]:7401", "localhost:7402"];
        Config::new([0xab; 32], endpoints.map(String::from).into(), [0xcd; 32])
    }

    fn assert_is_sample(loaded: Result<Config, Error>) {
        let stored = |config: Config| (config.cluster_id, config.endpoints, config.principal_seed);
        assert_eq!(stored(loaded.unwrap()), stored(sample()));
    }

    fn load_edited(file: &str, edit: impl Fn(String) -> String) -> Result<Config, Error> {
        let directory = tempfile::tempdir().unwrap();
        sample().save(&directory).unwrap();
        let path = directory.path().join(file);
        fs::write(&path, edit(fs::read_to_string(&path).unwrap())).unwrap();
        Config::load(&directory)
    }

    #[test]
    fn a_saved_directory_loads_by_its_own_name_or_its_parents() {
        let parent = tempfile::tempdir().unwrap();
        let directory = parent.path().join("client");
        sample().save(&directory).unwrap();
        assert_is_sample(Config::load(&directory));
        assert_is_sample(Config::load(&parent));
    }

    #[test]
    fn the_key_stays_private_and_is_never_replaced() {
        let directory = tempfile::tempdir().unwrap();
        sample().save(&directory).unwrap();
        let mode = fs::metadata(directory.path().join(KEY_FILE)).unwrap().permissions().mode();
        assert_eq!(mode & 0o777, 0o600);
        assert!(Config { principal_seed: [1; 32], ..sample() }.save(&directory).is_err());
        assert_is_sample(Config::load(&directory));

        let error = load_edited(KEY_FILE, |text| text.replace(":cd", ":")).unwrap_err();
        assert!(!format!("{error} {:?}", sample()).contains("cdcd"));
    }

    #[test]
    fn a_bom_crlf_blank_lines_and_upper_case_hex_change_nothing() {
        for file in [SETTINGS_FILE, KEY_FILE] {
            let retyped = |text: String| {
                let text = text.replace("abab", "ABAB").replace("cdcd", "CDCD");
                format!("\u{feff}\n{text}\n").replace('\n', "\r\n")
            };
            assert_is_sample(load_edited(file, retyped));
        }
    }

    #[test]
    fn each_mistake_is_named_with_its_file() {
        for (from, to, cause) in [
            ("endpoints =", "endpoint =", "unknown field `endpoint`"),
            ("version = 1", "version = 2\nnew = 1", "version 2"),
            ("version = 1", "", "missing field `version`"),
            ("\"abab", "\"ab", "64 hexadecimal digits"),
            ("localhost:7402", "localhost", "must be host:port"),
            ("localhost:7402", "https://localhost:7402", "must be host:port"),
            ("localhost:7402", "127.0.0.1:7400", "listed twice"),
            ("# Each", &"#".repeat(MAX_FILE as usize), "over 65536 bytes"),
        ] {
            let error = load_edited(SETTINGS_FILE, |text| text.replace(from, to)).unwrap_err();
            let text = error.to_string();
            assert!(text.contains(cause) && text.contains(SETTINGS_FILE), "{text}");
        }
    }
}
