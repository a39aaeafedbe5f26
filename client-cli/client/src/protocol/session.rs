//! A session's keys: sealing requests, and opening each Execution's answers (R11, R13).

use splitbft_wire::crypto::{ExchangeKey, SigningKey};
use splitbft_wire::operation::Operation;
use splitbft_wire::request::{Answer, Purpose, Request, RequestHeader};
use splitbft_wire::roster::Roster;
use splitbft_wire::seal::{self, Key};
use splitbft_wire::{Digest, PublicKey, Version, encode};

pub struct Session {
    seed: Key,
    cluster: Digest,
    roster: Digest,
    public: PublicKey,
    request_key: Key,
    /// By seat. `None` for a boot key of small order, which anyone could answer under.
    answer_keys: Vec<Option<Key>>,
}

impl Session {
    pub fn new(roster: &Roster, seed: &Key) -> Option<Self> {
        let key = ExchangeKey::from_seed(seed);
        Some(Self {
            seed: *seed,
            cluster: roster.cluster_id(),
            roster: roster.hash(),
            public: key.public(),
            request_key: seal::request_key(&key, &roster.secret_commitment)?,
            answer_keys: roster
                .members
                .iter()
                .map(|member| seal::answer_key(&key, &member.exchange_key))
                .collect(),
        })
    }

    /// The same session, to hear the Executions of another roster.
    pub fn under(&self, roster: &Roster) -> Option<Self> {
        Self::new(roster, &self.seed)
    }

    pub fn is(&self, other: &Self) -> bool {
        self.public == other.public
    }

    /// An encoded request. No two may share a bundle's number or a read's nonce.
    pub fn request(
        &self,
        principal: &SigningKey,
        purpose: Purpose,
        operations: &[&Operation],
    ) -> Vec<u8> {
        let header = RequestHeader {
            version: Version,
            cluster: self.cluster,
            session_key: self.public,
            purpose,
        };
        let ciphertext = match purpose {
            Purpose::Open { .. } => Vec::new(),
            _ => seal::seal(&self.request_key, &header, encode(&operations)),
        };
        let mut request = Request { header, ciphertext, signature: None };
        if !matches!(purpose, Purpose::Read { .. }) {
            request.signature = Some(principal.sign(&request.statement()));
        }
        encode(&request)
    }

    /// The encoded reply, if the seat that the answer names made it under this roster.
    pub fn unseal(&self, answer: &Answer) -> Option<Vec<u8>> {
        let key = self.answer_keys.get(usize::from(answer.header.seat))?.as_ref()?;
        (answer.header.roster == self.roster).then_some(())?;
        seal::unseal(key, &answer.header, &answer.ciphertext)
    }
}
