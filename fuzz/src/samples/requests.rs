//! What the store, a log and a ledger are asked.

use crate::dice::Dice;
use splitbft_kv::api::*;
use splitbft_wire::history::Fetch;
use splitbft_wire::link::LedgerQuery;

pub fn store_request(dice: &mut Dice) -> Request {
    let (put, keys) = (Put { prev_kv: true, ..Put::new("a/1", "one") }, KeyRange::prefix("a/"));
    let inner = Txn { success: vec![Operation::Range(Range::new(keys.clone()))], ..Txn::default() };
    let txn = Txn {
        compare: vec![Compare::new("a/1", CompareResult::Less, CompareTarget::Version(3))],
        success: vec![Operation::Put(put.clone()), Operation::Txn(inner)],
        failure: vec![Operation::DeleteRange(DeleteRange::new(keys.clone()))],
    };
    match dice.below(12) {
        0 => Request::Put(put),
        1 | 2 => Request::Range(Range::new(keys)),
        3 => Request::DeleteRange(DeleteRange::new(keys)),
        4 => Request::Events(Events::new(keys)),
        5 => Request::Compact { revision: 2 },
        6 => Request::LeaseGrant { id: 7, ttl: 60 },
        7 => Request::LeaseTimeToLive { id: 7, keys: true },
        _ => Request::Txn(txn),
    }
}

/// Two heights or two places in a ledger, mostly in order and up to `top`.
fn span(dice: &mut Dice, top: u64) -> (u64, u64) {
    let mut ends = [0; 2].map(|_| dice.below(top as usize + 1) as u64);
    ends.sort();
    ends.map(|end| if dice.percent(15) { dice.stray(end) } else { end }).into()
}

pub fn fetch(dice: &mut Dice, height: u64, leaves: u64) -> Fetch {
    let ((after, until), (from, size)) = (span(dice, height), span(dice, leaves));
    let (records, leaves) = (Fetch::Records { after, until }, Fetch::Leaves { from, size });
    dice.pick(&[Fetch::History, Fetch::Batches { after }, records, leaves])
}

pub fn ledger_query(dice: &mut Dice, leaves: u64) -> LedgerQuery {
    let (from, size) = span(dice, leaves);
    dice.pick(&[
        LedgerQuery::Head,
        LedgerQuery::Leaves { from, size },
        LedgerQuery::Inclusion { index: from, size },
        LedgerQuery::Consistency { old: from, size },
    ])
}
