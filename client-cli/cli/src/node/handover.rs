//! The two files by which a new replica and its owners meet. Neither holds a secret.

use anyhow::{Context, ensure};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use splitbft_evidence::Evidence;
use splitbft_wire::frame::Wrap;
use splitbft_wire::roster::Roster;
use std::fs::{self, File};
use std::io::{self, Read};
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::time::Duration;

const VERSION: u32 = 1;
const MAX_FILE: u64 = 1 << 20;
const POLL: Duration = Duration::from_millis(20);

/// From the replica: where it listens, and what its keeps are.
#[derive(Serialize, Deserialize)]
pub struct Announcement {
    pub address: SocketAddr,
    #[serde(with = "encoded")]
    pub evidence: [Evidence; 3],
}

/// From the owners: all that the replica needs to take its seat.
#[derive(Serialize, Deserialize)]
pub struct Genesis {
    #[serde(with = "encoded")]
    pub roster: Roster,
    /// Kept as text, since the roster holds the hash of these very bytes.
    pub policy: String,
    #[serde(with = "encoded")]
    pub wrap: Wrap,
    /// Addresses, by seat.
    pub peers: Vec<String>,
}

impl Handover for Announcement {
    const FILE: &str = "evidence.json";
}

impl Handover for Genesis {
    const FILE: &str = "genesis.json";
}

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    version: u32,
    #[serde(flatten)]
    content: T,
}

pub trait Handover: Serialize + DeserializeOwned {
    const FILE: &str;

    fn path(directory: &Path) -> PathBuf {
        directory.join(Self::FILE)
    }

    /// Writes and renames, so that the waiting side never reads half a file.
    fn publish(&self, directory: &Path) -> anyhow::Result<()> {
        let path = Self::path(directory);
        let partial = path.with_extension("partial");
        let text = serde_json::to_string_pretty(&Versioned { version: VERSION, content: self })?;
        fs::write(&partial, text + "\n")
            .and_then(|()| fs::rename(&partial, &path))
            .with_context(|| format!("cannot write {}", path.display()))
    }

    async fn wait_for(directory: &Path) -> anyhow::Result<Self> {
        let path = Self::path(directory);
        while !path.try_exists()? {
            tokio::time::sleep(POLL).await;
        }
        read(&path).with_context(|| format!("cannot read {}", path.display()))
    }
}

fn read<T: DeserializeOwned>(path: &Path) -> anyhow::Result<T> {
    let text = io::read_to_string(File::open(path)?.take(MAX_FILE + 1))?;
    ensure!(text.len() as u64 <= MAX_FILE, "it is over {MAX_FILE} bytes");
    let Versioned::<()> { version, .. } = serde_json::from_str(&text)?;
    ensure!(version == VERSION, "it has version {version}, but this build reads version {VERSION}");
    Ok(serde_json::from_str(&text)?)
}

/// A wire type, as the hexadecimal digits of its encoding.
mod encoded {
    use borsh::{BorshDeserialize, BorshSerialize};
    use serde::de::Error;
    use serde::{Deserializer, Serializer};

    pub fn serialize<S: Serializer>(value: &impl BorshSerialize, to: S) -> Result<S::Ok, S::Error> {
        hex::serialize(splitbft_wire::encode(value), to)
    }

    pub fn deserialize<'a, D: Deserializer<'a>, T: BorshDeserialize>(
        from: D,
    ) -> Result<T, D::Error> {
        let bytes: Vec<u8> = hex::deserialize(from)?;
        borsh::from_slice(&bytes).map_err(D::Error::custom)
    }
}
