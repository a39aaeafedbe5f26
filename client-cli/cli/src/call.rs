//! `splitbft call`: runs one method of an application.

use crate::connection;
use crate::exit::{self, Usage};
use crate::store::output::{self, Lines};
use crate::store::read_stdin;
use anyhow::{anyhow, ensure};
use serde_json::json;
use splitbft_client::Error;
use splitbft_client::applications::method;
use splitbft_client::kv::api::APPLICATION as KV;
use splitbft_wire::limits::MAX_INPUT;
use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::process::ExitCode;

/// An application may refuse with megabytes.
const MAX_REFUSAL_SHOWN: usize = 4096;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  splitbft call counter increment
  splitbft call counter get --query
  splitbft call orders place tea --idempotency-key order-1734")]
pub struct Options {
    /// The application
    name: String,
    /// The method to run
    method: String,
    /// The method's argument. Put `--` before one that starts with `-`
    #[arg(value_name = "ARG", allow_negative_numbers = true)]
    argument: Option<OsString>,
    /// Take all of stdin as the argument, up to 2 MiB less 1 KiB with the method's name
    #[arg(long, conflicts_with = "argument")]
    stdin: bool,
    /// Run it as a query, which is faster and cannot write
    #[arg(long)]
    query: bool,
    /// Print the result exactly, with no newline after it
    #[arg(long, conflicts_with = "json")]
    raw: bool,
    #[command(flatten)]
    connection: connection::Options,
}

pub async fn run(options: Options, json: bool) -> anyhow::Result<ExitCode> {
    let Options { name, method, argument, stdin, query, raw, connection } = options;
    if name == KV {
        return Err(Usage("kv has no methods; use put, get, del, txn or watch".into()).into());
    }
    let argument =
        if stdin { read_stdin(MAX_INPUT)? } else { argument.unwrap_or_default().into_vec() };
    let input = method::join(&method, &argument);
    ensure!(
        input.len() <= MAX_INPUT,
        "the method and its argument pass the limit of {MAX_INPUT} bytes; split the work up"
    );
    let client = connection.connect().await?;
    let response =
        if query { client.query(&name, input).await } else { client.execute(&name, input).await };
    let result = response
        .map_err(|error| with_reason(error).context(format!("calling {method:?} of {name:?}")))?
        .output;

    let mut object = json!({});
    output::insert_bytes(&mut object, "result", &result);
    let printed = if raw && !json {
        exit::stream(&result)
    } else {
        output::print(json, object, Lines::of(&result))
    };
    printed.map(|()| ExitCode::SUCCESS)
}

/// Adds an application's own words to its refusal, made safe for a terminal.
pub fn with_reason(error: Error) -> anyhow::Error {
    let Error::Refused(reason) = &error else { return error.into() };
    let shown = &reason[..reason.len().min(MAX_REFUSAL_SHOWN)];
    let cut = if shown.len() < reason.len() { " (cut short)" } else { "" };
    anyhow!("the application refused: {:?}{cut}", String::from_utf8_lossy(shown))
}
