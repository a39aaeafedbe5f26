//! Checking any of the ledger's files, offline.

use super::checkpoint::{Unverified, UnverifiedExtension};
use super::export::Line;
use super::receipt::UnverifiedReceipt;
use super::stored::{self, File};
use super::{Checkpoint, Entry, Extension, Receipt, SavedReply};
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use splitbft_wire::ledger::Frontier;
use splitbft_wire::{Digest, encode};
use std::io::{self, BufRead, Read};

/// A file, or one line of an export.
const MAX_VALUE: u64 = 64 << 20;

/// Why a file proves nothing.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Invalid(String);

impl Invalid {
    pub(super) fn unless(holds: bool, cause: &str) -> Result<(), Self> {
        if holds { Ok(()) } else { Err(Self(cause.into())) }
    }
}

impl From<io::Error> for Invalid {
    fn from(error: io::Error) -> Self {
        Self(format!("it cannot be read: {error}"))
    }
}

/// A file that has been verified.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Document {
    /// It proves one operation and its outcome.
    Receipt(Box<Receipt>),
    /// It proves one root of the ledger.
    Checkpoint(Checkpoint),
    /// It proves that one ledger begins with another.
    Extension(Box<Extension>),
    /// It holds every leaf under this checkpoint.
    Export(Checkpoint),
}

impl Document {
    /// Reads and checks a file, with no cluster and no key.
    ///
    /// `cluster_id` must come from the owners, and not from the file.
    pub fn verify(file: impl BufRead, cluster_id: &Digest) -> Result<Self, Invalid> {
        Self::verify_with(file, cluster_id, |_| {})
    }

    /// Also shows `each` an export's entries. They are proved only once this returns.
    pub fn verify_with(
        mut file: impl BufRead,
        cluster_id: &Digest,
        each: impl FnMut(&Entry),
    ) -> Result<Self, Invalid> {
        let File { format, cluster_id: named, content } = open(&mut file)?;
        if named != hex::encode(cluster_id) {
            return Err(Invalid(format!(
                "it names another cluster, {:.64}. Check the cluster id with the owners",
                named.escape_debug().to_string()
            )));
        }
        let checkpoint = || parse::<Unverified>(&content)?.verify(cluster_id);
        let document = match format.as_str() {
            stored::RECEIPT => {
                Self::Receipt(parse::<UnverifiedReceipt>(&content)?.verify(cluster_id)?.into())
            }
            stored::EXTENSION => {
                Self::Extension(parse::<UnverifiedExtension>(&content)?.verify(cluster_id)?.into())
            }
            stored::CHECKPOINT => Self::Checkpoint(checkpoint()?),
            stored::EXPORT => Self::Export(read_leaves(&mut file, checkpoint()?, each)?),
            stored::REPLY => {
                let cause = "it is a saved reply, which `ledger complete` makes a receipt of";
                return Err(Invalid(cause.into()));
            }
            _ => {
                return Err(Invalid(format!(
                    "this build reads no format {:?}. Use a newer splitbft",
                    format!("{format:.40}")
                )));
            }
        };
        close(file).map(|()| document)
    }

    /// The latest checkpoint in it.
    pub fn checkpoint(&self) -> &Checkpoint {
        match self {
            Self::Receipt(receipt) => receipt.checkpoint(),
            Self::Extension(extension) => extension.later(),
            Self::Checkpoint(checkpoint) | Self::Export(checkpoint) => checkpoint,
        }
    }
}

impl SavedReply {
    /// Reads what [`SavedReply::to_json`] wrote.
    ///
    /// It may name any cluster: one that is restored has a new id, and the same ledger.
    pub fn read(mut file: impl BufRead) -> Result<Self, Invalid> {
        let File { format, cluster_id, content } = open(&mut file)?;
        let cluster_id = hex::FromHex::from_hex(cluster_id);
        let cluster_id = cluster_id.map_err(|_| Invalid("its cluster id is damaged".into()))?;
        Invalid::unless(format == stored::REPLY, "it is no saved reply")?;
        close(file)?;
        Ok(Self { cluster_id, opening: parse(&content)? })
    }
}

fn open(file: &mut impl BufRead) -> Result<File<Box<RawValue>>, Invalid> {
    splitbft_durable::check_encoding(file.fill_buf()?).map_err(|cause| Invalid(cause.into()))?;
    let bom = "\u{feff}".as_bytes();
    if file.fill_buf()?.starts_with(bom) {
        file.consume(bom.len());
    }
    next(file)
}

fn close(file: impl BufRead) -> Result<(), Invalid> {
    let end = serde_json::Deserializer::from_reader(file.take(MAX_VALUE)).end();
    Invalid::unless(end.is_ok(), "it goes on past its end")
}

fn next<T: DeserializeOwned>(file: &mut impl BufRead) -> Result<T, Invalid> {
    let mut limited = file.take(MAX_VALUE);
    T::deserialize(&mut serde_json::Deserializer::from_reader(&mut limited)).map_err(|error| {
        match limited.limit() {
            0 => Invalid(format!("it passes the limit of {} MiB", MAX_VALUE >> 20)),
            _ => malformed(&error),
        }
    })
}

fn parse<T: DeserializeOwned>(content: &RawValue) -> Result<T, Invalid> {
    serde_json::from_str(content.get()).map_err(|error| malformed(&error))
}

/// The parser's words may quote the file.
fn malformed(error: &serde_json::Error) -> Invalid {
    let words = error.to_string().replace(char::is_control, " ");
    Invalid(format!("it is damaged, or is none of the ledger's files: {words:.200}"))
}

fn read_leaves(
    file: &mut impl BufRead,
    checkpoint: Checkpoint,
    mut each: impl FnMut(&Entry),
) -> Result<Checkpoint, Invalid> {
    let mut tree = Frontier::default();
    for index in 0..checkpoint.head().size {
        let line: Line =
            next(file).map_err(|cause| Invalid(format!("at leaf {index}, {cause}")))?;
        let entry = line.into_entry().filter(|entry| entry.index == index);
        let entry = entry.ok_or_else(|| Invalid(format!("leaf {index} is altered or missing")))?;
        tree.push(&encode(&entry.leaf));
        each(&entry);
    }
    Invalid::unless(tree.head() == checkpoint.head(), "its leaves do not give the signed root")?;
    Ok(checkpoint)
}
