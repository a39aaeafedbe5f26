//! Results that the application keeps for its caller, who may open them to third parties.
//!
//! They are stored under keys that start with the byte 0xff.

use crate::{Context, Response, method, record};

const ID_LENGTH: usize = 32;
const MAX_NAME: usize = 68;
/// One refusal for both, so that it does not tell which results exist.
const CLOSED: &str = "there is no such result, or it is not yours";

const CONTENT: u8 = b'c';
const OWNER: u8 = b'o';
const READER: u8 = b'r';

fn key(table: u8, id: &str, name: &[u8]) -> Vec<u8> {
    [&[0xff, table], id.as_bytes(), name].concat()
}

/// Returns its id, for the caller. Not in a query.
pub fn keep(context: &mut impl Context, result: &[u8]) -> String {
    let (id, owner) = (record::hex(&context.random()[..ID_LENGTH / 2]), context.caller().name);
    context.put(&key(CONTENT, &id, &[]), result);
    context.put(&key(OWNER, &id, &[]), &owner);
    id
}

/// Runs `result.open ID`, which is a query, or the owner's `result.grant ID NAME`,
/// `result.revoke ID NAME` or `result.forget ID`. It is `None` for any other method.
pub fn serve(context: &mut impl Context, input: &[u8]) -> Option<Response> {
    Some(match method::split(input) {
        ("result.open", argument) => open(context, argument),
        ("result.grant", argument) => share(context, argument, true),
        ("result.revoke", argument) => share(context, argument, false),
        ("result.forget", argument) => forget(context, argument),
        _ => return None,
    })
}

fn is_owner(context: &mut impl Context, id: &str) -> bool {
    id.len() == ID_LENGTH && context.get(&key(OWNER, id, &[])) == Some(context.caller().name)
}

fn open(context: &mut impl Context, argument: &[u8]) -> Response {
    let ([id], caller) = (method::words(argument, "ID")?, context.caller().name);
    let is_reader = id.len() == ID_LENGTH && context.get(&key(READER, id, &caller)).is_some();
    if !is_reader && !is_owner(context, id) {
        return Err(CLOSED.into());
    }
    Ok(context.get(&key(CONTENT, id, &[])).ok_or(CLOSED)?)
}

fn share(context: &mut impl Context, argument: &[u8], is_granted: bool) -> Response {
    let [id, name] = method::words(argument, "ID NAME")?;
    if name.len() > MAX_NAME {
        return Err("give ID NAME".into());
    } else if !is_owner(context, id) {
        return Err(CLOSED.into());
    } else if is_granted {
        context.put(&key(READER, id, name.as_bytes()), &[]);
    } else {
        context.delete(&key(READER, id, name.as_bytes()));
    }
    Ok("ok".into())
}

fn forget(context: &mut impl Context, argument: &[u8]) -> Response {
    let [id] = method::words(argument, "ID")?;
    if !is_owner(context, id) {
        return Err(CLOSED.into());
    }
    for table in [CONTENT, OWNER, READER] {
        for entry in context.scan_prefix(&key(table, id, &[])) {
            context.delete(&entry.key);
        }
    }
    Ok("ok".into())
}
