//! What a step did, judged by what its script expects.

use super::script::Step;
use super::trap::Trap;
use super::workbench::Ran;
use serde::Serialize;
use splitbft_app::interface::EntryPoint;
use splitbft_client::Error;
use splitbft_runner::native::Run;
use std::fmt;

#[derive(Serialize)]
pub struct Report {
    step: String,
    /// Null if it passed.
    pub problem: Option<String>,
    fuel: i64,
    #[serde(flatten)]
    ending: Ending,
    published: Vec<String>,
    trap: Option<Trap>,
}

#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
enum Ending {
    Result(String),
    Refused(String),
    Failed(String),
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into()
}

/// A run's fuel has that of its callees in it. Only a tick runs beside the operation, before it.
fn fuel(runs: &[Run]) -> i64 {
    let is_tick = |run: &Run| run.entry == EntryPoint::Tick as u32;
    let operation = runs.last().filter(|run| !is_tick(run));
    operation
        .map_or_else(|| runs.iter().filter(|it| is_tick(it)).map(|it| it.fuel).sum(), |it| it.fuel)
}

impl Report {
    pub fn of(step: String, ran: Ran, expected: &Step) -> Self {
        let (fuel, trap) = (fuel(&ran.runs), Trap::first(&ran.runs));
        let ending = match ran.result {
            Ok(_) if trap.is_some() => Ending::Failed("a tick failed".into()),
            Ok(output) => Ending::Result(text(&output)),
            Err(Error::Refused(reason)) => Ending::Refused(text(&reason)),
            Err(error) => Ending::Failed(error.to_string()),
        };
        let published = ran.published.iter().map(|bytes| text(bytes)).collect();
        let report = Self { step, problem: None, fuel, ending, published, trap };
        Self { problem: report.judge(expected), ..report }
    }

    fn judge(&self, expected: &Step) -> Option<String> {
        let Step { returns, contains, refused, fails, publishes, max_fuel, .. } = expected;
        let message = self.trap.as_ref().and_then(|trap| trap.message.as_deref()).unwrap_or("");
        match (&self.ending, refused, fails) {
            (Ending::Refused(reason), Some(part), _) if reason.contains(part) => {}
            (Ending::Failed(cause), _, Some(part))
                if cause.contains(part) || message.contains(part) => {}
            (_, Some(part), _) => return Some(format!("a refusal with {part:?}")),
            (_, _, Some(part)) => return Some(format!("a failure with {part:?}")),
            (Ending::Result(result), ..) => {
                if let Some(whole) = returns.as_ref().filter(|whole| *whole != result) {
                    return Some(format!("{whole:?}"));
                } else if let Some(part) = contains.as_ref().filter(|part| !result.contains(*part))
                {
                    return Some(format!("a result with {part:?}"));
                }
            }
            _ => return Some("a result".into()),
        }
        let unpublished = publishes.as_ref().filter(|wanted| **wanted != self.published);
        let overspent = max_fuel.filter(|limit| self.fuel > *limit);
        (unpublished.map(|wanted| format!("it to publish {wanted:?}")))
            .or(overspent.map(|limit| format!("at most {limit} fuel")))
    }
}

impl fmt::Display for Report {
    /// A step that passed is shown on one short line.
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (verdict, width) = if self.problem.is_some() { ("FAIL", 4096) } else { ("ok", 60) };
        let shown = |text: &str, width: usize| {
            let more = if text.chars().count() > width { "..." } else { "" };
            format!("{:.width$}{more}", text.replace(char::is_control, " "))
        };
        write!(formatter, "{verdict:4} {:>10} fuel  {}", self.fuel, shown(&self.step, width))?;
        match &self.ending {
            Ending::Result(result) if result.is_empty() => Ok(()),
            Ending::Result(result) => write!(formatter, " -> {}", shown(result, width)),
            Ending::Refused(reason) => write!(formatter, " -> refused: {}", shown(reason, width)),
            Ending::Failed(cause) => write!(formatter, " -> {cause}"),
        }?;
        let mut detail =
            |label: &str, text: &str| write!(formatter, "\n       {label} {}", shown(text, 4096));
        self.problem.iter().try_for_each(|expected| detail("expected", expected))?;
        self.published.iter().try_for_each(|entry| detail("published", entry))?;
        let Some(Trap { message, functions }) = &self.trap else { return Ok(()) };
        message.iter().try_for_each(|message| detail("at", message))?;
        functions.iter().try_for_each(|function| detail("in", function))
    }
}
