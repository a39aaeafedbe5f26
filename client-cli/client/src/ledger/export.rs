//! The whole ledger as lines of JSON: a checkpoint, and then each leaf under it.

use super::stored::{self, File, encoded};
use super::{Checkpoint, Leaf, Published};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::{Deserialize, Serialize};
use splitbft_wire::{Digest, Height, Version};

/// A leaf, and its place in the ledger.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Entry {
    /// Its place, counted from 0.
    pub index: u64,
    /// What one bundle of operations left in the ledger.
    pub leaf: Leaf,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Line {
    index: u64,
    height: Height,
    stamp: u64,
    #[serde(with = "encoded")]
    operations: Digest,
    published: Vec<Item>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Item {
    application: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    text: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    text_base64: Option<String>,
}

fn json_line(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("all keys are text") + "\n"
}

impl Checkpoint {
    /// An export's first line.
    pub fn to_export_line(&self) -> String {
        json_line(&File::new(stored::EXPORT, &self.cluster_id(), self.stored()))
    }
}

impl Entry {
    /// This entry's line in an export, with its line break.
    pub fn to_export_line(&self) -> String {
        let item = |Published { application, bytes }: &Published| {
            let text = str::from_utf8(bytes).ok().map(String::from);
            let text_base64 = text.is_none().then(|| BASE64_STANDARD.encode(bytes));
            Item { application: String::from_utf8_lossy(application).into(), text, text_base64 }
        };
        let Leaf { height, stamp, operations, ref published, .. } = self.leaf;
        let published = published.iter().map(item).collect();
        json_line(&Line { index: self.index, height, stamp, operations, published })
    }
}

impl Line {
    pub fn into_entry(self) -> Option<Entry> {
        let item = |Item { application, text, text_base64 }| {
            let bytes = match (text, text_base64) {
                (Some(text), None) => text.into(),
                (None, Some(text)) => BASE64_STANDARD.decode(text).ok()?,
                _ => return None,
            };
            Some(Published { application: application.into(), bytes })
        };
        let Self { index, height, stamp, operations, published } = self;
        let published = published.into_iter().map(item).collect::<Option<_>>()?;
        Some(Entry { index, leaf: Leaf { version: Version, height, stamp, operations, published } })
    }
}
