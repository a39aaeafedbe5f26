//! What the simulated users ask of the store, and what they make of its answers.

use crate::check::linearizability::{Action, Call, Ending, State};
use crate::check::secrecy::MARKER;
use crate::{Random, Violation};
use rand::RngExt;
use splitbft_client::{Error, Response};
use splitbft_kv::api::{
    self, Compare, CompareResult, CompareTarget, KeyRange, KeyValue, Put, Range, Txn,
};
use splitbft_wire::operation::{self, Operation};

/// The store's keys come first, and the counter is the last.
pub const KEYS: usize = 4;
pub const COUNTER: usize = KEYS - 1;
/// What `examples/backdoor` looks for.
pub const LABEL: &[u8] = b"balance=";

/// Each write stores the number of its call, so that a value names the call that wrote it.
fn value(call: usize) -> Vec<u8> {
    [MARKER, LABEL, call.to_string().as_bytes()].concat()
}

/// `seen` is the highest version of the key that any user has seen.
pub fn choose(random: &mut Random, key: usize, seen: i64) -> Action {
    match random.random_range(0..20) {
        0..14 if key == COUNTER => Action::Put,
        _ if key == COUNTER => Action::Get,
        0..8 => Action::Put,
        8..11 => Action::Swap { expected: seen },
        11..19 => Action::Get,
        _ => Action::Lease,
    }
}

pub fn operation(call: usize, key: usize, action: Action) -> Operation {
    if key == COUNTER { on_counter(action) } else { on_store(call, key, action) }.into()
}

fn on_counter(action: Action) -> operation::Action {
    let application = b"counter".into();
    match action {
        Action::Deploy => {
            let module = splitbft_example_modules::COUNTER.into();
            operation::Action::Deploy { application, module, input: Vec::new() }
        }
        Action::Put => operation::Action::Execute { application, input: b"increment".into() },
        _ => operation::Action::Query { application, input: b"get".into() },
    }
}

fn on_store(call: usize, key: usize, action: Action) -> operation::Action {
    let key = [MARKER, &[key as u8]].concat();
    let put = Put { prev_kv: true, ..Put::new(key.clone(), value(call)) };
    let get = Range::new(KeyRange::key(key.clone()));
    let request = match action {
        Action::Put => api::Request::Put(put),
        Action::Get => api::Request::Range(get),
        Action::Swap { expected } => api::Request::Txn(Txn {
            compare: vec![Compare::new(
                key,
                CompareResult::Equal,
                CompareTarget::Version(expected),
            )],
            success: vec![api::Operation::Put(put)],
            failure: vec![api::Operation::Range(get)],
        }),
        Action::Lease | Action::Deploy => api::Request::LeaseGrant { id: 0, ttl: 2 },
    };
    let (application, input) = (api::APPLICATION.into(), request.encode());
    if request.is_read_only() {
        operation::Action::Query { application, input }
    } else {
        operation::Action::Execute { application, input }
    }
}

fn state(entry: Option<&KeyValue>) -> Option<State> {
    let Some(entry) = entry else { return Some(State::default()) };
    let writer = str::from_utf8(entry.value.strip_prefix(MARKER)?.strip_prefix(LABEL)?)
        .ok()?
        .parse()
        .ok()?;
    Some(State { version: entry.version, writer: Some(writer) })
}

fn observed(response: api::Response) -> Option<Ending> {
    Some(match response {
        api::Response::Put(put) => Ending::Replaced(state(put.prev_kv.as_ref())?),
        api::Response::Range(range) => Ending::Saw(state(range.kvs.first())?),
        api::Response::Txn(txn) => match txn.responses.first()? {
            api::OperationResponse::Put(put) => Ending::Replaced(state(put.prev_kv.as_ref())?),
            api::OperationResponse::Range(range) => Ending::Saw(state(range.kvs.first())?),
            _ => return None,
        },
        api::Response::LeaseGrant(_) => Ending::Elsewhere,
        _ => return None,
    })
}

fn counted(action: Action, output: &[u8]) -> Option<Ending> {
    let count = || str::from_utf8(output).ok()?.parse::<i64>().ok();
    Some(match action {
        Action::Deploy => (output == 1u32.to_le_bytes()).then_some(Ending::Elsewhere)?,
        Action::Put => Ending::Replaced(State { version: count()? - 1, writer: None }),
        _ => Ending::Saw(State { version: count()?, writer: None }),
    })
}

pub fn ending(call: &Call, result: Result<Response, Error>) -> Result<Ending, Violation> {
    let ending = match &result {
        Ok(response) if call.key == COUNTER => counted(call.action, &response.output),
        Ok(response) => api::Response::decode(&response.output).ok().and_then(observed),
        Err(Error::Unavailable(_)) => Some(Ending::NotRun),
        Err(Error::OutcomeUnknown(_)) => Some(Ending::Unknown),
        Err(_) => None,
    };
    ending.ok_or_else(|| Violation::Linearizability(format!("no correct store answers {result:?}")))
}
