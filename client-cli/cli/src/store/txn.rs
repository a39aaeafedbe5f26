//! `splitbft txn`.

use super::output::{self, Lines};
use super::{Session, read_stdin, script};
use crate::exit;
use anyhow::ensure;
use splitbft_client::kv::api::{Operation, OperationResponse, Request};
use std::io::{self, IsTerminal};
use std::process::ExitCode;

/// The largest request, with every byte escaped.
const MAX_SCRIPT: usize = 8 << 20;

pub const HELP: &str = r#"Input:
  Comparisons, a blank line, the operations to run if they all hold, a blank line, and the
  operations to run if not. Two blank lines after the comparisons skip the first list.

  A comparison is value, version, create, mod or lease, of a key, with =, !=, < or >.
  An operation is put, get or del, with that command's arguments.
  The first line of the result is SUCCESS or FAILURE. Both exit 0.

Example:
  printf '%s\n' 'value("leader") = "alice"' '' 'put leader bob' '' \
      'get leader' | splitbft txn"#;

#[derive(clap::Args)]
#[group(id = "txn")]
pub struct Options {}

pub async fn run(_: Options, session: Session) -> anyhow::Result<ExitCode> {
    if io::stdin().is_terminal() {
        exit::note("reading the transaction from stdin; end it with Ctrl-D. --help has its format");
    }
    let text = read_stdin(MAX_SCRIPT)?;
    ensure!(
        text.len() <= MAX_SCRIPT,
        "the transaction is longer than the limit of 8 MiB of text; split it"
    );
    let txn = script::parse(&text)?;
    Request::Txn(txn.clone()).check()?;
    let response = session.connect().await?.txn(txn.clone()).await?;

    let branch = if response.succeeded { &txn.success } else { &txn.failure };
    let mut text = Lines::of(if response.succeeded { "SUCCESS" } else { "FAILURE" });
    for (operation, response) in branch.iter().zip(&response.responses) {
        let keys_only = matches!(operation, Operation::Range(range) if range.keys_only);
        text = match response {
            OperationResponse::Put(put) => text.line("").put(put),
            OperationResponse::Range(range) => text.line("").range(range, keys_only),
            OperationResponse::DeleteRange(del) => text.line("").del(del),
            OperationResponse::Txn(_) => unreachable!("a script cannot nest"),
        };
    }
    output::print(session.json, output::txn_json(&txn, &response), text)?;
    Ok(ExitCode::SUCCESS)
}
