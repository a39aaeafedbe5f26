//! A malicious client. It has a principal's key for a session of its own, and from a faulty
//! Execution the key that seals everyone's requests.

use super::Adversary;
use crate::check::linearizability::Action;
use crate::trace::Trace;
use crate::{Random, Violation, user};
use rand::RngExt;
use rand::seq::IndexedRandom;
use splitbft_client::protocol::Session;
use splitbft_wire::batch::request_digest;
use splitbft_wire::crypto::SigningKey;
use splitbft_wire::request::{Answer, Purpose, Reply, Request, SessionId};
use splitbft_wire::roster::Roster;
use splitbft_wire::seal::{self, Key};
use splitbft_wire::{Digest, decode, encode};
use std::collections::BTreeMap;

/// No user has this key, and no call this number.
const OWN_KEY: usize = 100;
const NO_CALL: usize = 1_000_000;

pub struct Rogue {
    principal: SigningKey,
    session: Session,
    id: Option<SessionId>,
    next_number: u64,
    /// The number of each bundle sent, and the bundle that ran under each number.
    sent: BTreeMap<Digest, u64>,
    ran: BTreeMap<u64, Digest>,
}

impl Rogue {
    pub fn new(principal: &Key, roster: &Roster, random: &mut Random) -> Self {
        let session = Session::new(roster, &random.random()).expect("the roster's keys are sound");
        let (id, next_number, sent, ran) = Default::default();
        Self { principal: SigningKey::from_seed(principal), session, id, next_number, sent, ran }
    }

    pub fn follow(&mut self, roster: &Roster) {
        self.session = self.session.under(roster).expect("the roster's keys are sound");
    }

    /// Takes what an Execution said, before any host has changed it.
    pub fn hear(&mut self, answer: &Answer) -> Result<(), Violation> {
        let request = answer.header.request;
        match self.session.unseal(answer).and_then(|reply| decode(&reply)) {
            Some(Reply::Opened(id)) => self.id = Some(id),
            Some(Reply::Outcomes { .. }) => {
                let first =
                    self.sent.get(&request).map(|at| *self.ran.entry(*at).or_insert(request));
                if first != Some(request) {
                    let cause = "a malicious client ran a void bundle, or two under one number";
                    return Err(Violation::Linearizability(cause.into()));
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn bundle(&self, session: SessionId, number: u64, floor: u64, value: usize) -> Vec<u8> {
        let put = user::operation(value, OWN_KEY, Action::Put);
        self.session.request(&self.principal, Purpose::Bundle { session, number, floor }, &[&put])
    }

    /// Requests that are each meant for some of the hosts.
    pub fn misbehave(&mut self, adversary: &mut Adversary, trace: &mut Trace) -> Vec<Vec<u8>> {
        let Some(id) = self.id else {
            let open = Purpose::Open { principal: self.principal.public(), seen: u64::MAX };
            return vec![self.session.request(&self.principal, open, &[])];
        };
        let number = self.next_number;
        let (deed, requests) = match adversary.random.random_range(0..5) {
            0 | 1 => {
                self.next_number += 1;
                let pair = [0, 1].map(|value| self.bundle(id, number, number, value));
                self.sent.extend(pair.iter().map(|bundle| (request_digest(bundle), number)));
                ("two bundles under one number", pair.into())
            }
            2 => {
                let wild = [(u64::MAX, number), (number, u64::MAX), (number + 16, number)];
                let (number, floor) = wild[adversary.random.random_range(0..wild.len())];
                let mut damaged = self.bundle(id, self.next_number, self.next_number, 2);
                let at = adversary.random.random_range(0..damaged.len());
                damaged[at] ^= 1 << adversary.random.random_range(0..8);
                ("void bundles", vec![self.bundle(id, number, floor, 2), damaged])
            }
            _ => ("writes forged in another's session", Vec::from_iter(adversary.forge_write())),
        };
        if !requests.is_empty() {
            trace.count(&format!("malicious clients: {deed}"));
        }
        requests
    }
}

impl Adversary {
    /// A user's latest bundle, made into a write that no user asked for, with all but a signature.
    fn forge_write(&mut self) -> Option<Vec<u8>> {
        let mut request: Request = self.last_bundle.clone()?;
        let Purpose::Bundle { number, .. } = &mut request.header.purpose else { return None };
        *number += self.random.random_range(0..3);
        let key = seal::request_key(&seal::cluster_key(&self.secret), &request.header.session_key)?;
        let put = user::operation(NO_CALL, 0, Action::Put);
        request.ciphertext = seal::seal(&key, &request.header, encode(&vec![put]));
        let stranger = SigningKey::from_seed(&self.random.random()).sign(&request.statement());
        request.signature = *[request.signature, Some(stranger), None].choose(&mut self.random)?;
        Some(encode(&request))
    }
}
