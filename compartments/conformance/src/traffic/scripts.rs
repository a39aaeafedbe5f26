//! Scripts of service calls, for the probe.

use super::mutation::garbled;
use super::{Dice, operations};
use crate::harness::probe::*;
use crate::harness::*;

const MAX_DEPTH: usize = 3;

type Call = (u32, Bytes, Bytes);

/// Short, and made of the bytes at which an order or a prefix can go wrong.
pub fn key(dice: &mut Dice) -> Bytes {
    let mut key = dice.several(2, |dice| dice.pick(b"aab\0\x7f\x80\xff\xff"));
    if dice.percent(8) {
        key.splice(..0, vec![b'a'; dice.pick(&[3, 7, 15, 22, 100])]);
    }
    key
}

pub fn value(dice: &mut Dice) -> Bytes {
    let most = dice.pick(&[0, 8, 8, 40, 300, 3000]);
    dice.bytes(most)
}

/// `depth` is how many scripts this one is inside.
pub fn script(dice: &mut Dice, is_query: bool, depth: usize) -> Bytes {
    let mut calls = match dice.below(25) {
        0 if !is_query && depth == 0 => churn(dice),
        _ => Vec::new(),
    };
    calls.extend(dice.several(4, |dice| {
        let may_write = !is_query || dice.percent(5);
        call(dice, may_write, depth)
    }));
    let endings = match dice.below(300) {
        0..30 => vec![ECHO, REFUSE],
        30..45 => vec![COUNT_RUNS],
        45..54 => vec![dice.pick(&[TRAP, RECURSE, GROW, STRAY, NO_SERVICE, bare(256)])],
        54 => vec![LOOP],
        55..75 => vec![],
        _ => vec![ECHO],
    };
    calls.extend(endings.into_iter().map(|step| (step.0, vec![], vec![])));
    script_of(&calls)
}

/// Enough keys come and go to split and merge the nodes of any tree.
fn churn(dice: &mut Dice) -> Vec<Call> {
    let (puts, first, step) =
        (dice.pick(&[0, 30, 70, 100]), dice.below(1500), dice.pick(&[1, 1, 7]));
    let call = |index: usize| {
        let key = (0x100 + (first + index * step) as u16 % 1500).to_be_bytes().to_vec();
        if dice.percent(puts) { (PUT, key, dice.bytes(12)) } else { (DELETE, key, vec![]) }
    };
    (0..600).map(call).collect()
}

fn call(dice: &mut Dice, may_write: bool, depth: usize) -> Call {
    let (service, a, b) = match dice.below(if may_write { 44 } else { 20 }) {
        0..3 => (GET, key(dice), vec![]),
        3..8 => {
            let scan = Scan {
                start: key(dice),
                end: dice.maybe(50, key),
                descending: dice.percent(50),
                max_entries: dice.pick(&[0, 1, 2, 9, 200, u32::MAX]),
                max_value: dice.pick(&[0, 3, 100, u32::MAX]),
            };
            (SCAN, encode(&scan), vec![])
        }
        8..12 => {
            let start = key(dice);
            let end = match dice.below(3) {
                0 => Some([&start[..], &[0]].concat()),
                _ => dice.maybe(70, key),
            };
            (COVERS, encode(&(dice.below(2) as u8, start, end)), vec![])
        }
        12..16 => (dice.pick(&[TIME, RECLAIM, CALLER, USAGE]), dice.bytes(2), dice.bytes(2)),
        16 => (REPLY, value(dice), vec![]),
        17..20 if depth < MAX_DEPTH => calling(dice, QUERY, depth),
        20..25 if depth < MAX_DEPTH => calling(dice, CALL, depth),
        // What the probe's tick runs.
        25..27 if depth < MAX_DEPTH => (PUT, vec![], script(dice, false, depth + 1)),
        17..27 => (CALLER, vec![], vec![]),
        27..35 => (PUT, [b"a", &key(dice)[..]][dice.below(2)..].concat(), value(dice)),
        35..38 => (DELETE, key(dice), vec![]),
        38..40 => (WAKE_AT, encode(&dice.pick(&[0, 900, 20_000, 90_000, u64::MAX])), vec![]),
        40..42 => (PUBLISH, value(dice), vec![]),
        _ => (RANDOM, vec![], vec![]),
    };
    match dice.below(200) {
        0..4 => (service, garbled(dice, a), b),
        4 => (service, vec![0; near_a_limit(dice)], b),
        5 if dice.percent(40) => (service, a, vec![0; near_a_limit(dice)]),
        _ => (service, a, b),
    }
}

fn calling(dice: &mut Dice, service: u32, depth: usize) -> Call {
    let is_query = service == QUERY;
    match dice.below(4) {
        0 => (service, "kv".into(), operations::store_request(dice, is_query)),
        _ => (service, operations::application(dice), script(dice, is_query, depth + 1)),
    }
}

fn near_a_limit(dice: &mut Dice) -> usize {
    let limits = [16 * KIB, 16 * KIB, 16 * KIB, 256 * KIB - 128, 256 * KIB, MIB, 2 * MIB, 4 * MIB];
    dice.pick(&limits) + dice.below(2)
}
