//! A reply as a transcript shows it, with each result decoded as its operation says.

use crate::harness::*;
use crate::notation::{Shaped, Term};
use splitbft_kv::api as kv;
use std::fmt::Debug;

/// A list with more runs than this shows only its ends.
const MAX_RUNS: usize = 20;

pub fn abridged(items: Vec<Term>) -> Term {
    let runs: Vec<_> = items.chunk_by(|a, b| a == b).collect();
    if runs.len() <= MAX_RUNS {
        return Term::List(items);
    }
    let (first, last) = (runs[0].to_vec(), runs[runs.len() - 2..].concat());
    let more = Term::word(format!("{} more", items.len() - first.len() - last.len()));
    Term::List([first, vec![more], last].concat())
}

pub fn typed<T: Shaped>(bytes: &[u8]) -> Term {
    decode::<T>(bytes).map_or_else(|| Term::Bytes(bytes.into()), |value| value.term())
}

pub fn reply(request: &[u8], answer: &Answer, identity: u8, is_refusal: &mut bool) -> Term {
    let request: Request = decode(request).expect("an answered request decodes");
    match request.reply(identity, answer).expect("the reference's answer unseals") {
        Reply::Opened(_) => Term::word("Opened"),
        Reply::Outcomes(height, outcomes, _) => {
            *is_refusal |= outcomes.iter().any(|it| !matches!(it, Outcome::Done(_)));
            let operations = request.operations().expect("a request that ran unseals");
            let shown = operations.iter().zip(&outcomes).map(|(it, got)| outcome(&it.action, got));
            let shown = abridged(shown.collect());
            if height == answer.header.height {
                return shown;
            }
            Term::named("Cached", [("height", height.term()), ("", shown)])
        }
        other => {
            *is_refusal = true;
            other.term()
        }
    }
}

fn outcome(action: &Action, outcome: &Outcome) -> Term {
    let (name, bytes) = match outcome {
        Outcome::Done(bytes) => ("Done", bytes),
        Outcome::Refused(bytes) => ("Refused", bytes),
        _ => return outcome.term(),
    };
    let result = match action {
        _ if bytes.is_empty() => return Term::word(name),
        Action::Execute(application, input) | Action::Query(application, input) => {
            output(application, input, name == "Done", bytes)
        }
        Action::Deploy(..) if name == "Done" => {
            return Term::named(name, [("version", typed::<u32>(bytes))]);
        }
        Action::Applications => typed::<Vec<(Bytes, u32, Option<Digest>)>>(bytes),
        Action::Principals => match typed::<Vec<Principal>>(bytes) {
            Term::List(all) if all.len() > MAX_RUNS => {
                Term::word(format!("{} principals", all.len()))
            }
            few => few,
        },
        _ => bytes.term(),
    };
    Term::named(name, [("", result)])
}

/// What the store or the probe gave for this input.
fn output(application: &[u8], input: &[u8], is_done: bool, bytes: &[u8]) -> Term {
    if application == b"kv" {
        return match kv::Response::decode(bytes) {
            _ if !is_done => variant(&kv::Error::decode(bytes)),
            Ok(kv::Response::Put(put)) => Term::word(format!("revision {}", put.revision)),
            Ok(kv::Response::Range(range)) => {
                let value = range.kvs.first().map(|entry| entry.value.clone()).term();
                Term::word(format!("{value} at revision {}", range.revision))
            }
            Ok(other) => variant(&other),
            Err(_) => Term::Bytes(bytes.into()),
        };
    }
    let calls = probe::calls_in(input);
    match (calls.as_slice(), decode::<Bytes>(bytes)) {
        ([.., (last, ..)], _) if *last == probe::COUNT_RUNS.0 => typed::<u32>(bytes),
        ([.., (service, a, b), (last, ..)], echoed) if *last == probe::ECHO.0 => {
            echoed.map_or(Term::word("none"), |result| service_result(*service, a, b, &result))
        }
        _ => Term::Bytes(bytes.into()),
    }
}

fn service_result(service: u32, a: &[u8], b: &[u8], result: &[u8]) -> Term {
    match (service, result) {
        (probe::SCAN, _) => typed::<Vec<(Bytes, Bytes)>>(result),
        (probe::TIME, _) => typed::<u64>(result),
        (probe::CALLER, _) => typed::<(Bytes, Bytes)>(result),
        (probe::USAGE, _) => typed::<(u64, u64)>(result),
        (probe::COVERS, []) => Term::word("covered"),
        (probe::CALL | probe::QUERY, [status, rest @ ..]) => {
            let shown = (!rest.is_empty()).then(|| ("", output(a, b, *status == 0, rest)));
            Term::named(if *status == 0 { "Done" } else { "Refused" }, shown)
        }
        _ => Term::Bytes(result.into()),
    }
}

/// The store's types have no shape, so only a variant's name is shown.
fn variant(value: &impl Debug) -> Term {
    Term::word(format!("{value:?}").split(['(', ' ']).next().unwrap_or_default())
}
