//! Operations of every kind, over few enough names and keys that they meet.

use super::requests::PRINCIPALS;
use super::{Dice, scripts};
use crate::harness::*;
use splitbft_kv::api as kv;

const USERS: [&str; 3] = ["ann", "bob", "Eve@x"];
const DEPLOYED: [&str; 3] = ["probe", "b", "c.2"];

pub fn several(dice: &mut Dice, model: &Model, is_read: bool) -> Vec<Operation> {
    if !is_read && !model.map.contains_key(&b"pann"[..]) && dice.percent(70) {
        return furnishing(dice);
    }
    let mut operations = dice.several(7, |dice| {
        let is_query = dice.percent(if is_read { 90 } else { 15 });
        Operation {
            action: action(dice, is_query),
            acting_as: dice.maybe(10, principal),
            idempotency_key: None,
        }
    });
    if dice.percent(25) {
        let repeatable = dice.pick(&[put("a", "1"), delete("a"), add("bob", None), get("a")]);
        for operation in [dice.pick(&[&operations[..], &[get("b")]].concat()), repeatable] {
            let length = dice.pick(&[0, 1, 1, 1, 2, 3, 128, 129]);
            operations.push(operation.keyed(vec![b'k'; length]));
        }
    }
    if !is_read && dice.percent(4) {
        gauge_fuel(dice, &mut operations);
    }
    operations
}

/// Users with keys and grants, and applications that may call each other.
fn furnishing(dice: &mut Dice) -> Vec<Operation> {
    let mut operations = Vec::new();
    for (name, mark) in USERS.into_iter().zip(&PRINCIPALS[1..]) {
        operations.push(add(name, Some(public_key(*mark))));
        operations.extend(dice.several(8, |dice| grant(name, granted(dice))));
    }
    for name in &DEPLOYED[..2] {
        operations.push(probe::deploy(name, &[]));
        operations.push(grant(&format!("app/{name}"), Grant::Call(None)));
    }
    operations
}

/// Fuel shows only where it runs out. So this burns nearly all of the batch's with a module that
/// is refused, and ends in operations of the least cost, to see which is the first one deferred.
fn gauge_fuel(dice: &mut Dice, operations: &mut Vec<Operation>) {
    let junk = vec![0; 150_000 - dice.pick(&[1000, 3000, 5000]) - dice.below(500)];
    operations.insert(0, Action::Deploy("junk".into(), junk, vec![]).into());
    operations.extend(vec![Operation::from(Action::Query(vec![], vec![])); 2000]);
}

fn action(dice: &mut Dice, is_query: bool) -> Action {
    let run = if is_query { Action::Query } else { Action::Execute };
    match dice.below(100) {
        0..30 => run("kv".into(), store_request(dice, is_query)),
        30..68 => run(application(dice), scripts::script(dice, is_query, 0)),
        68..70 => Action::Applications,
        70..72 => Action::Principals,
        _ if is_query => run("probe".into(), scripts::script(dice, true, 0)),
        72..76 => {
            let module = if dice.percent(85) { probe::MODULE.clone() } else { odd_module(dice) };
            Action::Deploy(application(dice), module, scripts::script(dice, false, 1))
        }
        76 => Action::Remove(application(dice)),
        77..81 => Action::AddPrincipal(principal(dice), dice.maybe(80, key)),
        81..85 => Action::SetKey(principal(dice), dice.maybe(80, key)),
        85 => Action::RemovePrincipal(principal(dice)),
        86..94 => Action::Grant(principal(dice), granted(dice)),
        94..98 => Action::Revoke(principal(dice), granted(dice)),
        _ => Action::Checkpoint,
    }
}

/// One that the runner refuses, or the probe under another hash.
fn odd_module(dice: &mut Dice) -> Bytes {
    match dice.below(3) {
        0 => dice.bytes(12),
        1 => b"\0asm\x01\0\0\0".into(),
        _ => [&probe::MODULE[..], b"\0\x02\x01x"].concat(),
    }
}

fn odd_name(dice: &mut Dice) -> Bytes {
    // The neighbours of each range of characters that a name may have.
    let character = |dice: &mut Dice| dice.pick(b"az09AZ-_.@:/`{[;, \0\x80\xe1");
    match dice.below(4) {
        0 => vec![b'n'; dice.pick(&[64, 65])],
        1 => vec![b'a', character(dice)],
        _ => dice.several(2, character),
    }
}

pub fn application(dice: &mut Dice) -> Bytes {
    match dice.below(20) {
        0 => odd_name(dice),
        1 => "kv".into(),
        2..9 => "probe".into(),
        _ => dice.pick(&DEPLOYED).into(),
    }
}

fn principal(dice: &mut Dice) -> Bytes {
    match dice.below(10) {
        0 => odd_name(dice),
        1 => "root".into(),
        2..4 => format!("app/{}", dice.pick(&DEPLOYED)).into(),
        _ => dice.pick(&USERS).into(),
    }
}

fn key(dice: &mut Dice) -> Digest {
    match dice.below(10) {
        0 => [0; 32],
        1 => dice.digest(),
        _ => public_key(dice.pick(&PRINCIPALS)),
    }
}

fn granted(dice: &mut Dice) -> Grant {
    let ranged = if dice.percent(50) { "kv".into() } else { application(dice) };
    let prefix = match dice.below(30) {
        0 => vec![b'a'; dice.pick(&[1024, 1025])],
        _ => scripts::key(dice),
    };
    match dice.below(20) {
        0 => Grant::Admin,
        1..6 => Grant::Read(ranged, prefix),
        6..11 => Grant::Write(ranged, prefix),
        11..15 => Grant::Call(dice.maybe(50, application)),
        15..17 => Grant::Deploy(dice.maybe(50, application)),
        _ => Grant::Delegate(dice.maybe(50, principal)),
    }
}

pub fn store_request(dice: &mut Dice, is_query: bool) -> Bytes {
    let (key, id) = (scripts::key(dice), dice.up_to(3) as i64);
    let keys = match dice.below(3) {
        0 => kv::KeyRange::prefix(key.clone()),
        _ => kv::KeyRange::key(key.clone()),
    };
    let sort_order = dice.pick(&[kv::SortOrder::None, kv::SortOrder::Descend]);
    let range = kv::Range { sort_order, limit: id, ..kv::Range::new(keys.clone()) };
    let lease = if dice.percent(25) { id } else { 0 };
    let put = kv::Put { lease, prev_kv: true, ..kv::Put::new(key.clone(), scripts::value(dice)) };
    let request = match dice.below(if is_query { 6 } else { 20 }) {
        0..3 => kv::Request::Range(range),
        3 => {
            let from = kv::Position::start_of(dice.up_to(20) as i64);
            kv::Request::Events(kv::Events { from, ..kv::Events::new(keys) })
        }
        4 => kv::Request::LeaseTimeToLive { id, keys: true },
        5..12 => kv::Request::Put(put),
        12..14 => kv::Request::DeleteRange(kv::DeleteRange::new(keys)),
        14 => kv::Request::Txn(kv::Txn {
            compare: vec![kv::Compare::new(
                key,
                kv::CompareResult::Equal,
                kv::CompareTarget::Version(id),
            )],
            success: vec![kv::Operation::Put(put)],
            failure: vec![kv::Operation::Range(range)],
        }),
        15 => kv::Request::Compact { revision: dice.up_to(40) as i64 },
        16 => kv::Request::LeaseRevoke { id },
        17 => kv::Request::LeaseKeepAlive { id },
        _ => kv::Request::LeaseGrant { id, ttl: dice.up_to(9) as i64 },
    };
    request.encode()
}
