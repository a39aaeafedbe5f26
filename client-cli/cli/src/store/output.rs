//! Results as text, where bytes go out as they are, and as JSON.

use crate::exit;
use serde_json::Value;
use splitbft_client::kv::api::{DeleteRangeResponse, KeyValue, PutResponse, RangeResponse};
pub use splitbft_gateway::json::*;

/// Prints one result in the form that was asked for.
pub fn print(as_json: bool, json: Value, text: Lines) -> anyhow::Result<()> {
    if as_json { Lines::of(json.to_string()).print() } else { text.print() }
}

#[derive(Default)]
pub struct Lines(Vec<u8>);

impl Lines {
    pub fn of(line: impl AsRef<[u8]>) -> Self {
        Self::default().line(line)
    }

    pub fn line(mut self, line: impl AsRef<[u8]>) -> Self {
        self.0.extend_from_slice(line.as_ref());
        self.0.push(b'\n');
        self
    }

    /// A line for each key, and one for its value.
    pub fn pairs<'a>(self, kvs: impl IntoIterator<Item = &'a KeyValue>) -> Self {
        kvs.into_iter().fold(self, |lines, kv| lines.line(&kv.key).line(&kv.value))
    }

    pub fn put(self, response: &PutResponse) -> Self {
        self.line("OK").pairs(&response.prev_kv)
    }

    pub fn del(self, response: &DeleteRangeResponse) -> Self {
        self.line(response.deleted.to_string()).pairs(&response.prev_kvs)
    }

    pub fn range(self, response: &RangeResponse, keys_only: bool) -> Self {
        match response.count {
            Some(count) => self.line(count.to_string()),
            None if keys_only => response.kvs.iter().fold(self, |lines, kv| lines.line(&kv.key)),
            None => self.pairs(&response.kvs),
        }
    }

    pub fn print(self) -> anyhow::Result<()> {
        exit::stream(&self.0)
    }
}
