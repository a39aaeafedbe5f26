//! `ledger verify` and `ledger fork`, which need only files.

use super::Source;
use crate::exit::{self, Untrusted};
use serde_json::{Value, json};
use splitbft_client::ledger::{Checkpoint, Document, Fork};
use splitbft_gateway::json::ledger::{checkpoint_json, document_json};
use splitbft_wire::ledger::Frontier;
use std::path::Path;

pub fn verify(source: &Source, path: &Path, json: bool) -> anyhow::Result<()> {
    show(&source.verify(path)?, json)
}

pub fn show(document: &Document, json: bool) -> anyhow::Result<()> {
    let object = document_json(document);
    if json {
        return Ok(exit::print(object)?);
    }
    let mut lines = vec![format!("verified {}", object["verified"].as_str().unwrap_or_default())];
    let mut add = |label: &str, text: String| lines.push(format!("  {label:<16} {text}"));
    add("cluster", hex::encode(document.checkpoint().cluster_id()));
    let names = [
        "principal",
        "acting_as",
        "idempotency_key",
        "idempotency_key_base64",
        "operation",
        "outcome",
        "leaf",
    ];
    for name in names.into_iter().filter(|name| !object[name].is_null()) {
        add(&name.replace('_', " "), terminal_safe(&object[name]));
    }
    if let Document::Extension(extension) = document {
        add("earlier", describe(extension.earlier()));
    }
    add("signed", describe(document.checkpoint()));
    add("signed under", format!("protection {}", document.checkpoint().protection()));
    Ok(exit::print(lines.join("\n"))?)
}

/// JSON leaves some control characters as they are.
fn terminal_safe(value: &Value) -> String {
    value.to_string().replace(char::is_control, "\u{fffd}")
}

fn describe(checkpoint: &Checkpoint) -> String {
    let (head, height, epoch) = (checkpoint.head(), checkpoint.height(), checkpoint.epoch());
    format!(
        "{} leaves at height {height}, epoch {epoch}, root {}",
        head.size,
        hex::encode(head.root)
    )
}

pub fn fork(source: &Source, paths: [&Path; 2], json: bool) -> anyhow::Result<()> {
    let documents = [source.verify(paths[0])?, source.verify(paths[1])?];
    let [first, second] = documents.each_ref().map(Document::checkpoint);
    let (smaller, larger) = match first.head().size <= second.head().size {
        true => (first.head(), 1),
        false => (second.head(), 0),
    };
    let prefix = match &documents[larger] {
        same if same.checkpoint().head().size == smaller.size => Some(same.checkpoint().head()),
        export @ Document::Export(_) => {
            let mut tree = Frontier::default();
            let again = source.verify_with(paths[larger], |entry| {
                if entry.index < smaller.size {
                    tree.push(&splitbft_wire::encode(&entry.leaf));
                }
            })?;
            (again == *export).then(|| tree.head())
        }
        _ => None,
    };
    let fork = Fork::between(first, second, prefix);
    if json {
        let checkpoints = [first, second].map(checkpoint_json);
        let mut object = json!({
            "fork": fork.is_some(),
            "compared_in_full": prefix.is_some(),
            "checkpoints": checkpoints,
        });
        match &fork {
            Some(Fork::Signed { epoch, both, .. }) => {
                let seats = both.iter().map(|it| {
                    json!({ "seat": it.seat, "replica": it.replica, "key": hex::encode(it.key) })
                });
                object["epoch"] = (*epoch).into();
                object["signed_both"] = seats.collect();
            }
            Some(Fork::Recovery { recoveries, kept }) => {
                object["recovery"] = json!({ "number": recoveries, "kept": kept });
            }
            _ => {}
        }
        exit::print(object)?;
    }
    match fork {
        Some(fork) => Err(Untrusted(format!("the ledger has forked: {fork}")).into()),
        None if json => Ok(()),
        None if prefix.is_some() => Ok(exit::print("no fork: one ledger begins with the other")?),
        None => Ok(exit::print(
            "no fork shows, but the ledgers differ in size. To compare their leaves, \
             give an export of the larger, or run `ledger extends`",
        )?),
    }
}
