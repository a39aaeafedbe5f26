//! Outcomes remembered by idempotency key, so that a retry through any session runs nothing.

use crate::map::Map;
use crate::tables::{self, EXPIRIES, OUTCOME_SIZES, REMEMBERED, trusted};
use splitbft_wire::limits::{IDEMPOTENCY_ROOM, IDEMPOTENCY_TIME, MAX_IDEMPOTENCY_KEY};
use splitbft_wire::operation::{Action, Mistake, Name, Outcome};
use splitbft_wire::{Digest, crypto, encode};

/// A batch forgets keys until its journal is this long.
const FORGET_UNTIL: usize = 256 * 1024;

/// A key that is new, and has room.
pub struct Fresh<'a> {
    principal: &'a [u8],
    id: Vec<u8>,
    action: Digest,
}

fn room_of_all(map: &Map) -> u64 {
    map.usage(REMEMBERED).bytes + map.usage(EXPIRIES).bytes
}

pub fn room_of(map: &Map, principal: &[u8]) -> u64 {
    map.load(OUTCOME_SIZES, principal).unwrap_or_default()
}

/// `Err` is the outcome of an action that must not run.
pub fn look_up<'a>(
    map: &Map,
    principal: &'a [u8],
    key: &[u8],
    action: &Action,
) -> Result<Fresh<'a>, Outcome> {
    if key.len() > MAX_IDEMPOTENCY_KEY {
        return Err(Outcome::TooLarge);
    }
    let (id, action) = (encode(&(principal, key)), crypto::sha256(&[&encode(action)]));
    // A mismatch costs no fuel, so it must not copy an outcome of megabytes.
    match map.get(&tables::key(REMEMBERED, &id)).map(|entry| entry.strip_prefix(&action)) {
        Some(Some(outcome)) => Err(trusted(outcome)),
        Some(None) => Err(Outcome::Invalid(Mistake::IdempotencyKeyReused)),
        // Its own keys count twice, so a principal leaves as much free as it takes.
        None if room_of_all(map) + room_of(map, principal) >= IDEMPOTENCY_ROOM => {
            Err(Outcome::Invalid(Mistake::TooManyIdempotencyKeys))
        }
        None => Ok(Fresh { principal, id, action }),
    }
}

impl Fresh<'_> {
    pub fn remember(self, map: &mut Map, now: u64, outcome: &Outcome) {
        let before = room_of_all(map);
        map.store(REMEMBERED, &self.id, &(self.action, outcome));
        let expiry = [(now + IDEMPOTENCY_TIME).to_be_bytes().as_slice(), &self.id].concat();
        map.store(EXPIRIES, &expiry, &());
        let room = room_of(map, self.principal) + room_of_all(map) - before;
        map.store(OUTCOME_SIZES, self.principal, &room);
    }
}

/// The time at which the oldest key may be forgotten, and its id.
fn oldest(map: &Map) -> Option<(u64, &[u8])> {
    let (time, id) = map.rows::<()>(EXPIRIES).next()?.0.split_first_chunk()?;
    Some((u64::from_be_bytes(*time), id))
}

pub fn next_expiry(map: &Map) -> Option<u64> {
    oldest(map).map(|(time, _)| time)
}

pub fn forget_expired(map: &mut Map, now: u64) {
    while map.journal_length() < FORGET_UNTIL
        && let Some((time, id)) = oldest(map).filter(|(time, _)| *time <= now)
    {
        let (id, before) = (id.to_vec(), room_of_all(map));
        let (principal, _): (Name, Vec<u8>) = trusted(&id);
        map.erase(REMEMBERED, &id);
        map.erase(EXPIRIES, &[time.to_be_bytes().as_slice(), &id].concat());
        match room_of(map, &principal) - (before - room_of_all(map)) {
            0 => map.erase(OUTCOME_SIZES, &principal),
            room => map.store(OUTCOME_SIZES, &principal, &room),
        }
    }
}
