//! Makes requests and opens answers.

use super::*;
use splitbft_kv::api as kv;
use splitbft_primitives::{ExchangeKey, SigningKey, sha256};

pub struct Client {
    pub cluster: Digest,
    pub principal: SigningKey,
    pub key: ExchangeKey,
    pub session: [u8; 16],
    pub next_number: u64,
}

impl Client {
    /// A client of the root principal, whose session key depends on `mark`.
    pub fn new(cluster: &Cluster, mark: u8) -> Self {
        Self {
            cluster: cluster.id(),
            principal: SigningKey::from_seed(&ROOT),
            key: ExchangeKey::from_seed(&[mark; 32]),
            session: [0; 16],
            next_number: 0,
        }
    }

    pub fn header(&self, purpose: Purpose) -> RequestHeader {
        RequestHeader { version: 1, cluster: self.cluster, session_key: self.key.public(), purpose }
    }

    pub fn seal(&self, header: &RequestHeader, plain: Bytes) -> Bytes {
        seal(&request_key(&self.key.public()).unwrap(), header, plain)
    }

    pub fn sign(&self, header: RequestHeader, ciphertext: Bytes) -> Bytes {
        encode(&Request::signed(&self.principal, header, ciphertext))
    }

    /// Its date is in the future, so the session gets its batch's height.
    pub fn open(&self) -> Bytes {
        self.open_dated(u64::MAX)
    }

    pub fn open_dated(&self, seen: u64) -> Bytes {
        self.sign(self.header(Purpose::Open { principal: self.principal.public(), seen }), vec![])
    }

    pub fn bundle(&self, number: u64, floor: u64, operations: &[Operation]) -> Bytes {
        let header = self.header(Purpose::Bundle { session: self.session, number, floor });
        let ciphertext = self.seal(&header, encode(operations));
        self.sign(header, ciphertext)
    }

    /// The next bundle of a client that waits for nothing else.
    pub fn next_bundle(&mut self, operations: &[Operation]) -> Bytes {
        self.next_number += 1;
        self.bundle(self.next_number - 1, self.next_number - 1, operations)
    }

    pub fn read(&self, operations: &[Operation]) -> Bytes {
        let nonce = *sha256(&[&encode(operations)]).first_chunk().unwrap();
        let header = self.header(Purpose::Read { session: self.session, nonce });
        let ciphertext = self.seal(&header, encode(operations));
        encode(&Request { header, ciphertext, signature: None })
    }

    pub fn answer_key(&self, seat: u8) -> Digest {
        derive(&self.key.agree(&exchange_key(seat).public()).unwrap(), "answer")
    }

    pub fn reply(&self, answer: &Answer) -> Reply {
        let key = self.answer_key(answer.header.seat);
        let plain = unseal(&key, &answer.header, &answer.ciphertext).expect("the answer unseals");
        borsh::from_slice(&plain).unwrap()
    }

    pub fn session_entry(&self) -> Bytes {
        encode(&(b's', self.key.public()))
    }
}

pub fn request_key(session_key: &Digest) -> Option<Digest> {
    Some(derive(&cluster_key(&SECRET).agree(session_key)?, "request"))
}

impl Request {
    pub fn signed(principal: &SigningKey, header: RequestHeader, ciphertext: Bytes) -> Self {
        let message = encode(&(b"splitbft client", &header, sha256(&[&ciphertext])));
        Self { header, ciphertext, signature: Some(principal.sign(&message)) }
    }

    pub fn operations(&self) -> Option<Vec<Operation>> {
        decode(&unseal(&request_key(&self.header.session_key)?, &self.header, &self.ciphertext)?)
    }

    /// What the Execution of this identity said in `answer`.
    pub fn reply(&self, identity: u8, answer: &Answer) -> Option<Reply> {
        let key = derive(&exchange_key(identity).agree(&self.header.session_key)?, "answer");
        decode(&unseal(&key, &answer.header, &answer.ciphertext)?)
    }
}

pub fn tampered(request: &[u8], change: impl FnOnce(&mut Request)) -> Bytes {
    let mut request = borsh::from_slice(request).unwrap();
    change(&mut request);
    encode(&request)
}

pub fn store(request: kv::Request) -> Operation {
    let action = if request.is_read_only() { Action::Query } else { Action::Execute };
    action(b"kv".to_vec(), request.encode()).into()
}

/// The key of the principal whose seed is `mark` repeated.
pub fn public_key(mark: u8) -> Digest {
    SigningKey::from_seed(&[mark; 32]).public()
}

pub fn add(name: &str, key: Option<Digest>) -> Operation {
    Action::AddPrincipal(name.into(), key).into()
}

pub fn grant(name: &str, grant: Grant) -> Operation {
    Action::Grant(name.into(), grant).into()
}

pub fn done() -> Outcome {
    Outcome::Done(vec![])
}

pub fn put(key: &str, value: impl Into<Bytes>) -> Operation {
    store(kv::Request::Put(kv::Put::new(key, value)))
}

pub fn get(key: &str) -> Operation {
    store(kv::Request::Range(kv::Range::new(kv::KeyRange::key(key))))
}

pub fn delete(key: &str) -> Operation {
    store(kv::Request::DeleteRange(kv::DeleteRange::new(kv::KeyRange::key(key))))
}
