//! Where an application was when it was cut short.

use serde::Serialize;
use splitbft_runner::abi::Outcome;
use splitbft_runner::native::Run;
use std::collections::BTreeMap;
use wasmparser::{KnownCustom, Name, Parser, Payload};

#[derive(Serialize)]
pub struct Trap {
    /// Of a panic, an abort or a failed check, with its file and line.
    pub message: Option<String>,
    /// Innermost first, on through the applications that called it.
    pub functions: Vec<String>,
}

impl Trap {
    /// `runs` are in the order in which they ended, so a callee's failure comes before its caller's.
    pub fn first(runs: &[Run]) -> Option<Self> {
        let start = runs.iter().position(|run| !run.outcome.keeps_instance())?;
        let callers = runs[start + 1..].iter().take_while(|run| run.outcome == Outcome::Stopped);
        let (innermost, mut functions) = (&runs[start], Vec::new());
        for run in [innermost].into_iter().chain(callers) {
            let names = names(&run.wasm);
            let name = |index| match names.get(index) {
                Some(name) => format!("{:#}", rustc_demangle::demangle(name)),
                None => format!("function {index}"),
            };
            functions.extend(run.ending.functions.iter().map(name));
        }
        // The message tells all that these would.
        if let Some(last) = functions.iter().rposition(|name| is_reporting(name)) {
            functions.drain(..=last);
        }
        functions.dedup();
        let words = &innermost.ending.last_words;
        let has_words = innermost.outcome == Outcome::Trap && !words.is_empty();
        Some(Self { message: has_words.then(|| String::from_utf8_lossy(words).into()), functions })
    }
}

fn is_reporting(function: &str) -> bool {
    function.starts_with("core::panicking::")
        || function == "sb_trap"
        || function.ends_with("/splitbftAbort")
}

/// From the module's name section. One that is malformed gives what it can.
fn names(wasm: &[u8]) -> BTreeMap<u32, &str> {
    let mut names = BTreeMap::new();
    for payload in Parser::new(0).parse_all(wasm).map_while(Result::ok) {
        let Payload::CustomSection(section) = payload else { continue };
        let KnownCustom::Name(parts) = section.as_known() else { continue };
        for part in parts.map_while(Result::ok) {
            let Name::Function(functions) = part else { continue };
            names.extend(functions.into_iter().map_while(Result::ok).map(|it| (it.index, it.name)));
        }
    }
    names
}
