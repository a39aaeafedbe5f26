//! `splitbft watch`.

use super::output::{self, Lines};
use super::{Session, arguments};
use crate::{exit, signals};
use splitbft_client::kv::api::{Event, Events, Position, Request, Revision};
use std::process::ExitCode;

#[derive(clap::Args)]
#[group(id = "watch")]
pub struct Options {
    #[command(flatten)]
    keys: arguments::Keys,
    /// Start with the changes of this revision [default: the next one]
    #[arg(long, value_name = "REVISION", value_parser = clap::value_parser!(i64).range(0..))]
    #[arg(allow_negative_numbers = true)]
    rev: Option<Revision>,
    /// Also print the key and value that each change replaces
    #[arg(long)]
    prev_kv: bool,
}

pub async fn run(options: Options, session: Session) -> anyhow::Result<ExitCode> {
    let from = Position::start_of(options.rev.unwrap_or(0));
    let events = Events { from, prev_kv: options.prev_kv, ..Events::new(options.keys.into()) };
    Request::Events(events.clone()).check()?;
    let mut watch = session.connect().await?.watch(events).await?;
    let follow = async {
        // A script can wait for this line, and be sure to miss nothing that it does afterwards.
        exit::note(format_args!("watching from revision {}", watch.position().revision));
        while let Some(events) = watch.next().await? {
            let add = if session.json { add_json } else { add_text };
            events.iter().fold(Lines::default(), add).print()?;
        }
        Ok(ExitCode::SUCCESS)
    };
    tokio::select! {
        () = signals::stop_requested()? => Ok(ExitCode::SUCCESS),
        () = exit::reader_gone() => Ok(ExitCode::SUCCESS),
        result = follow => result,
    }
}

fn add_text(lines: Lines, event: &Event) -> Lines {
    lines.line(output::event_name(event.kind)).pairs(&event.prev_kv).pairs([&event.kv])
}

fn add_json(lines: Lines, event: &Event) -> Lines {
    lines.line(output::event_json(event).to_string())
}
