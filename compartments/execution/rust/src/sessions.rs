//! Client sessions, and the reply cache that makes each bundle run at most once (R11, R12, R14).

use crate::map::Map;
use crate::principals;
use crate::tables::{self, CachedReply, NEXT_REPLY, REPLIES, SESSIONS, Session};
use splitbft_wire::crypto::VerifyingKey;
use splitbft_wire::limits::{MAX_SESSIONS, REPLY_CACHE, SESSION_WINDOW};
use splitbft_wire::request::{Reply, Request, SessionId};
use splitbft_wire::{Digest, Height, PublicKey};

pub fn is_signed_by(request: &Request, principal: &PublicKey) -> bool {
    let key = VerifyingKey::import(principal);
    key.zip(request.signature)
        .is_some_and(|(key, signature)| key.verify(&request.statement(), &signature))
}

/// Opens a session as `id`, unless this key already has one.
pub fn open(
    map: &mut Map,
    session_key: &PublicKey,
    principal: PublicKey,
    id: SessionId,
    last_used: Height,
) -> Reply {
    if principals::holding(map, &principal).is_none() {
        return Reply::Denied;
    }
    match map.load::<Session>(SESSIONS, session_key) {
        Some(live) if live.principal == principal => return Reply::Opened(live.id),
        Some(_) => return Reply::Unknown,
        None => {}
    }
    if map.usage(SESSIONS).entries >= MAX_SESSIONS {
        evict_idlest(map);
    }
    let session = Session { id, principal, last_used, floor: 0, used: Vec::new() };
    map.store(SESSIONS, session_key, &session);
    Reply::Opened(id)
}

fn evict_idlest(map: &mut Map) {
    let idlest = map.rows::<Session>(SESSIONS).min_by_key(|(_, session)| session.last_used);
    let Some((key, session)) = idlest else { return };
    let key = tables::key(SESSIONS, key);
    for (_, sequence) in session.used {
        forget_reply(map, sequence);
    }
    map.delete(&key);
}

fn forget_reply(map: &mut Map, sequence: u64) {
    map.erase(REPLIES, &sequence.to_be_bytes());
}

pub fn find(map: &Map, session_key: &PublicKey, id: &SessionId) -> Option<Session> {
    map.load::<Session>(SESSIONS, session_key).filter(|session| session.id == *id)
}

/// What a session knows of a bundle's number.
pub enum Standing {
    Fresh,
    Cached(Vec<u8>),
    /// Used, or given up by the client, with no reply left for these bytes.
    Forgotten,
    OutsideWindow,
}

impl Session {
    pub fn standing(&self, map: &Map, request: &Digest, number: u64, floor: u64) -> Standing {
        if number < self.floor {
            return Standing::Forgotten;
        }
        if let Some((_, sequence)) = self.used.iter().find(|(used, _)| *used == number) {
            return match map.load::<CachedReply>(REPLIES, &sequence.to_be_bytes()) {
                Some(cached) if cached.request == *request => Standing::Cached(cached.reply),
                _ => Standing::Forgotten,
            };
        }
        if number >= floor && number - floor < SESSION_WINDOW {
            Standing::Fresh
        } else {
            Standing::OutsideWindow
        }
    }

    /// Raises the floor, and drops the replies below it.
    pub fn raise_floor(&mut self, map: &mut Map, floor: u64) {
        self.floor = self.floor.max(floor);
        for (_, sequence) in self.used.extract_if(.., |(number, _)| *number < self.floor) {
            forget_reply(map, sequence);
        }
    }

    /// Uses up `number` and caches its reply, at the cost of the oldest if the cache is full.
    pub fn remember(&mut self, map: &mut Map, number: u64, reply: &CachedReply) {
        let sequence: u64 = map.load(NEXT_REPLY, &[]).unwrap_or_default();
        map.store(NEXT_REPLY, &[], &(sequence + 1));
        map.store(REPLIES, &sequence.to_be_bytes(), reply);
        self.used.push((number, sequence));
        while map.usage(REPLIES).bytes > REPLY_CACHE {
            let Some(oldest) = map.first(&[REPLIES]) else { break };
            map.delete(&oldest);
        }
    }
}
