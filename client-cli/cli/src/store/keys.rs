//! put, get, del and compact.

use super::output::{self, Lines};
use super::{Session, arguments, read_stdin};
use crate::exit;
use anyhow::bail;
use serde_json::json;
use splitbft_client::kv::api::limits::MAX_VALUE;
use splitbft_client::kv::api::{self, DeleteRange, Put, Range, RangeResponse, Request, Revision};
use splitbft_client::kv::{self, Kv};
use std::io::{self, IsTerminal};
use std::process::ExitCode;

#[derive(clap::Args)]
pub struct Get {
    #[command(flatten)]
    range: arguments::Range,
    /// Print one key's value exactly, with no newline after it
    #[arg(long, conflicts_with_all = ["range", "keys_only", "count_only", "json"])]
    raw: bool,
    /// Leave the keys out of a listing
    #[arg(long, conflicts_with_all = ["keys_only", "count_only"])]
    print_value_only: bool,
}

#[derive(clap::Args)]
pub struct Compact {
    /// The oldest revision to keep [default: the present one]
    #[arg(value_parser = clap::value_parser!(i64).range(1..))]
    #[arg(allow_negative_numbers = true)]
    revision: Option<Revision>,
}

pub async fn put(arguments: arguments::Put, session: Session) -> anyhow::Result<ExitCode> {
    let from_stdin = arguments.lacks_value();
    let mut put = Put::from(arguments);
    if from_stdin {
        if io::stdin().is_terminal() {
            exit::note("reading the value from stdin; end it with Ctrl-D");
        }
        put.value = read_stdin(MAX_VALUE)?;
    }
    Request::Put(put.clone()).check()?;
    let response = session.connect().await?.put_with(put).await?;
    output::print(session.json, output::put_json(&response), Lines::default().put(&response))?;
    Ok(ExitCode::SUCCESS)
}

pub async fn del(arguments: arguments::Del, session: Session) -> anyhow::Result<ExitCode> {
    let delete = DeleteRange::from(arguments);
    Request::DeleteRange(delete.clone()).check()?;
    let response = session.connect().await?.delete_range(delete).await?;
    output::print(session.json, output::del_json(&response), Lines::default().del(&response))?;
    Ok(ExitCode::SUCCESS)
}

pub async fn get(get: Get, session: Session) -> anyhow::Result<ExitCode> {
    let range = Range::from(get.range);
    Request::Range(range.clone()).check()?;
    let kv = session.connect().await?;
    if range.count_only {
        let response = count(&kv, range).await?;
        let text = Lines::default().range(&response, true);
        output::print(session.json, output::range_json(&response, true), text)?;
    } else if range.keys.is_one_key() {
        get_one(&kv, range, get.raw, session.json).await?;
    } else if session.json {
        list_json(&kv, range).await?;
    } else {
        list_text(&kv, range, get.print_value_only).await?;
    }
    Ok(ExitCode::SUCCESS)
}

async fn get_one(kv: &Kv, range: Range, raw: bool, json: bool) -> anyhow::Result<()> {
    let response = kv.range(range.clone()).await?;
    if json {
        exit::print(output::range_json(&response, range.keys_only))?;
    }
    match response.kvs.first() {
        None => bail!(
            "key {:?} not found. --prefix lists the keys that start with it",
            String::from_utf8_lossy(&range.keys.key)
        ),
        Some(_) if json => Ok(()),
        Some(found) if raw => exit::stream(&found.value),
        Some(found) => Lines::of(if range.keys_only { &found.key } else { &found.value }).print(),
    }
}

/// A range that is too large to count in one request is counted in pages.
async fn count(kv: &Kv, range: Range) -> Result<RangeResponse, kv::Error> {
    match kv.range(range.clone()).await {
        Err(kv::Error::Store(api::Error::ReadsTooMuch)) => {}
        result => return result,
    }
    let keys = Range { keys_only: true, revision: range.revision, ..Range::new(range.keys) };
    let (mut listing, mut count, mut revision) = (kv.list(keys), 0, None);
    while let Some(page) = listing.next().await? {
        count += page.kvs.len() as i64;
        revision.get_or_insert(page.revision);
    }
    Ok(RangeResponse { revision: revision.unwrap_or(0), count: Some(count), ..Default::default() })
}

async fn list_text(kv: &Kv, range: Range, values_only: bool) -> anyhow::Result<()> {
    let keys_only = range.keys_only;
    let mut listing = kv.list(range);
    while let Some(page) = listing.next().await? {
        match values_only {
            true => page.kvs.iter().fold(Lines::default(), |lines, kv| lines.line(&kv.value)),
            false => Lines::default().range(&page, keys_only),
        }
        .print()?;
    }
    Ok(())
}

/// Prints the object of [`output::range_json`] a page at a time, so that its size is no limit.
async fn list_json(kv: &Kv, range: Range) -> anyhow::Result<()> {
    let keys_only = range.keys_only;
    let mut listing = kv.list(range);
    let (mut started, mut count, mut more) = (false, 0u64, false);
    while let Some(page) = listing.next().await? {
        let mut text = match started {
            true => String::new(),
            false => format!(r#"{{"revision":{},"kvs":["#, page.revision),
        };
        for kv in &page.kvs {
            text += if count == 0 { "" } else { "," };
            text += &output::kv_json(kv, keys_only).to_string();
            count += 1;
        }
        exit::stream(text.as_bytes())?;
        (started, more) = (true, page.more);
    }
    Lines::of(format!(r#"],"count":{count},"more":{more}}}"#)).print()
}

pub async fn compact(compact: Compact, session: Session) -> anyhow::Result<ExitCode> {
    let kv = session.connect().await?;
    let compacted = match compact.revision {
        Some(revision) => revision,
        None => kv.revision().await?,
    };
    let revision = match kv.compact(compacted).await {
        // Whoever names no revision wants no history, and there is none.
        Err(kv::Error::Store(api::Error::Compacted { .. })) if compact.revision.is_none() => {
            compacted
        }
        result => result?,
    };
    let json = json!({ "revision": revision, "compacted": compacted });
    output::print(session.json, json, Lines::of(format!("compacted revision {compacted}")))?;
    Ok(ExitCode::SUCCESS)
}
