//! Results as text, where bytes go out as they are, and as JSON.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Map, Value, json};
use splitbft_client::kv::api::{
    DeleteRangeResponse, KeyValue, LeaseId, PutResponse, RangeResponse,
};
use std::io::{self, Write};
use std::process::ExitCode;

/// Stdout's reader left early, as `head` does. That ends a command, and is no failure.
#[derive(Debug, thiserror::Error)]
#[error("stdout is closed")]
struct ReaderGone;

pub fn unless_reader_left(result: anyhow::Result<ExitCode>) -> anyhow::Result<ExitCode> {
    match result {
        Err(error) if error.is::<ReaderGone>() => Ok(ExitCode::SUCCESS),
        result => result,
    }
}

pub fn write(bytes: &[u8]) -> anyhow::Result<()> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(bytes).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Err(ReaderGone.into()),
        result => anyhow::Context::context(result, "cannot write to stdout"),
    }
}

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
        write(&self.0)
    }
}

/// Bytes go under `name` as a string if they are UTF-8, and under `name_base64` if not.
pub fn insert_bytes(object: &mut Value, name: &str, bytes: &[u8]) {
    match str::from_utf8(bytes) {
        Ok(text) => object[name] = text.into(),
        Err(_) => object[format!("{name}_base64")] = BASE64_STANDARD.encode(bytes).into(),
    }
}

pub fn key_json(key: &[u8]) -> Value {
    let mut object = Map::new().into();
    insert_bytes(&mut object, "key", key);
    object
}

/// Hexadecimal in JSON too, where many readers would round a 64-bit number.
pub fn lease_text(id: LeaseId) -> String {
    format!("{id:016x}")
}

pub fn kv_json(kv: &KeyValue, keys_only: bool) -> Value {
    let mut object = json!({
        "create_revision": kv.create_revision,
        "mod_revision": kv.mod_revision,
        "version": kv.version,
        "lease": (kv.lease != 0).then(|| lease_text(kv.lease)),
    });
    insert_bytes(&mut object, "key", &kv.key);
    if !keys_only {
        insert_bytes(&mut object, "value", &kv.value);
    }
    object
}

fn kvs_json(kvs: &[KeyValue], keys_only: bool) -> Value {
    kvs.iter().map(|kv| kv_json(kv, keys_only)).collect()
}

pub fn put_json(response: &PutResponse) -> Value {
    let mut object = json!({ "revision": response.revision });
    if let Some(previous) = &response.prev_kv {
        object["prev_kv"] = kv_json(previous, false);
    }
    object
}

pub fn del_json(response: &DeleteRangeResponse) -> Value {
    let mut object = json!({ "revision": response.revision, "deleted": response.deleted });
    if !response.prev_kvs.is_empty() {
        object["prev_kvs"] = kvs_json(&response.prev_kvs, false);
    }
    object
}

pub fn range_json(response: &RangeResponse, keys_only: bool) -> Value {
    json!({
        "revision": response.revision,
        "kvs": kvs_json(&response.kvs, keys_only),
        "count": response.count.unwrap_or(response.kvs.len() as i64),
        "more": response.more,
    })
}
