//! The keys that this Execution shares with each client, and the answers sealed under them (R13).

use splitbft_wire::crypto::ExchangeKey;
use splitbft_wire::request::{Answer, AnswerHeader};
use splitbft_wire::seal::{self, Key};
use splitbft_wire::{Digest, Height, PublicKey, Seat, Version};
use std::collections::BTreeMap;
use std::rc::Rc;

/// The cache only saves time, so it is simply emptied when full.
const CACHED_KEYS: usize = 8192;

#[derive(Clone, Copy)]
pub struct ClientKeys {
    pub request: Key,
    answer: Key,
}

pub struct Answers {
    boot_key: Rc<ExchangeKey>,
    cluster_key: ExchangeKey,
    roster: Digest,
    seat: Seat,
    counter: u64,
    cache: BTreeMap<PublicKey, ClientKeys>,
    /// Keys the ledger's salts, or anyone could test guesses against a leaf (R9).
    pub salt_key: Key,
    pub random_key: Key,
}

impl Answers {
    pub fn new(boot_key: Rc<ExchangeKey>, secret: &Key) -> Self {
        Self {
            boot_key,
            cluster_key: seal::cluster_key(secret),
            roster: Digest::default(),
            seat: 0,
            counter: 0,
            cache: BTreeMap::new(),
            salt_key: seal::derive(secret, "salt"),
            random_key: seal::derive(secret, "random"),
        }
    }

    /// Answers from now on name this roster and seat. The counter goes on.
    pub fn seat(&mut self, roster: Digest, seat: Seat) {
        (self.roster, self.seat) = (roster, seat);
    }

    /// `None` if the session's key has small order.
    pub fn keys(&mut self, session_key: &PublicKey) -> Option<ClientKeys> {
        if let Some(keys) = self.cache.get(session_key) {
            return Some(*keys);
        }
        let keys = ClientKeys {
            request: seal::request_key(&self.cluster_key, session_key)?,
            answer: seal::answer_key(&self.boot_key, session_key)?,
        };
        if self.cache.len() == CACHED_KEYS {
            self.cache.clear();
        }
        self.cache.insert(*session_key, keys);
        Some(keys)
    }

    pub fn seal(
        &mut self,
        keys: &ClientKeys,
        request: Digest,
        height: Height,
        reply: Vec<u8>,
    ) -> Answer {
        let Self { roster, seat, counter, .. } = *self;
        self.counter += 1;
        let header = AnswerHeader { version: Version, roster, seat, request, height, counter };
        Answer { ciphertext: seal::seal(&keys.answer, &header, reply), header }
    }
}
