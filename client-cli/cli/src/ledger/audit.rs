//! `ledger audit`: a replica's disk, judged from the cluster id alone.

use super::Source;
use crate::exit::{self, Untrusted, Usage};
use anyhow::{Context, bail};
use serde_json::json;
use splitbft_host::log::audit::{Audit, audit};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

const MAX_SHOWN: usize = 100;
/// A running replica may be caught in the middle of a write.
const ATTEMPTS: usize = 3;

pub fn run(
    source: &Source,
    directory: &Path,
    against: Option<PathBuf>,
    json: bool,
) -> anyhow::Result<()> {
    let cluster_id = source.cluster_id()?;
    let expected = against.map(|path| source.verify(&path)).transpose()?;
    let log = [directory.join("log"), directory.into()].into_iter().find(|it| is_log(it));
    let fix = "Name the one that `splitbft node --dir` was given";
    let log =
        log.ok_or_else(|| Usage(format!("{directory:?} is no replica's directory or log. {fix}")))?;
    let head = expected.map(|document| document.checkpoint().signed());
    let Audit { mut faults, chain, batches, records, leaves, checkpoint } =
        settled(&log, || audit(&log, head)).with_context(|| format!("auditing {log:?}"))?;
    if chain.as_ref().is_some_and(|chain| chain.cluster_id() != cluster_id) {
        faults.insert(0, "its rosters are another cluster's".into());
    }
    let rosters = chain.map_or(0, |chain| chain.epochs().len());
    let (height, signed) = checkpoint.map_or((0, 0), |it| (it.head.height, it.ledger.size));
    let count = faults.len();
    faults.truncate(MAX_SHOWN);
    exit::print(match json {
        true => json!({
            "faults": faults, "rosters": rosters, "batches": batches, "records": records,
            "leaves": leaves, "checkpoint": height, "signed_leaves": signed,
        })
        .to_string(),
        false => {
            let lines: String = faults.iter().map(|fault| format!("fault: {fault}\n")).collect();
            format!(
                "{lines}checked {rosters} rosters, {batches} batches, {records} records and {leaves} leaves\n\
                 Records past height {height} and leaves past the first {signed} are not signed yet."
            )
        }
    })?;
    let found = match count {
        0 => return Ok(()),
        1 => "a fault".into(),
        _ => format!("{count} faults"),
    };
    bail!(Untrusted(format!("the disk has {found}. Keep a copy of it, and tell the owners")))
}

fn is_log(folder: &Path) -> bool {
    ["chain", "ledger.leaves", "ledger.tree"].iter().any(|name| folder.join(name).exists())
}

/// Believes faults only if no file changed while they were found.
fn settled(log: &Path, audit: impl Fn() -> std::io::Result<Audit>) -> anyhow::Result<Audit> {
    let versions = || -> std::io::Result<Vec<Option<(u64, SystemTime)>>> {
        let version = |it: std::fs::Metadata| Some((it.len(), it.modified().ok()?));
        Ok(log.read_dir()?.map(|entry| version(entry.ok()?.metadata().ok()?)).collect())
    };
    for _ in 0..ATTEMPTS {
        let (before, found) = (versions()?, audit());
        if found.as_ref().is_ok_and(|it| it.faults.is_empty()) || versions()? == before {
            return Ok(found?);
        }
    }
    bail!(Usage("the replica keeps writing. Stop it, or audit a snapshot of its disk".into()))
}
