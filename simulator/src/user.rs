//! What the simulated users ask of the store, and what they make of its answers.

use crate::check::linearizability::{Action, Ending, State};
use crate::check::secrecy::MARKER;
use crate::{Random, Violation};
use rand::RngExt;
use splitbft_client::{Error, Response};
use splitbft_kv::api::{
    self, Compare, CompareResult, CompareTarget, KeyRange, KeyValue, Put, Range, Txn,
};
use splitbft_wire::request::Operation;

pub const KEYS: usize = 3;

/// Each write stores the number of its call, so that a value names the call that wrote it.
fn value(call: usize) -> Vec<u8> {
    [MARKER, call.to_string().as_bytes()].concat()
}

/// `seen` is the highest version of the key that any user has seen.
pub fn choose(random: &mut Random, seen: i64) -> Action {
    match random.random_range(0..20) {
        0..8 => Action::Put,
        8..11 => Action::Swap { expected: seen },
        11..19 => Action::Get,
        _ => Action::Lease,
    }
}

pub fn operation(call: usize, key: usize, action: Action) -> Operation {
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
        Action::Lease => api::Request::LeaseGrant { id: 0, ttl: 2 },
    };
    let (application, input) = (api::APPLICATION.into(), request.encode());
    if request.is_read_only() {
        Operation::Query { application, input }
    } else {
        Operation::Execute { application, input }
    }
}

fn state(entry: Option<&KeyValue>) -> Option<State> {
    let Some(entry) = entry else { return Some(State::default()) };
    let writer = str::from_utf8(entry.value.strip_prefix(MARKER)?).ok()?.parse().ok()?;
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

pub fn ending(result: Result<Response, Error>) -> Result<Ending, Violation> {
    let ending = match &result {
        Ok(response) => api::Response::decode(&response.output).ok().and_then(observed),
        Err(Error::Unavailable(_)) => Some(Ending::NotRun),
        Err(Error::OutcomeUnknown(_)) => Some(Ending::Unknown),
        Err(_) => None,
    };
    ending.ok_or_else(|| Violation::Linearizability(format!("no correct store answers {result:?}")))
}
