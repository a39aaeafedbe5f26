//! What a replica can do with its keeps' keys: equivocate, hide what it prepared, and lie to users.

use super::{Adversary, Front, Post};
use crate::trace::Trace;
use rand::RngExt;
use splitbft_host::message::Message;
use splitbft_wire::Seat;
use splitbft_wire::batch::Batch;
use splitbft_wire::crypto::{ExchangeKey, SigningKey};
use splitbft_wire::link::ToClient;
use splitbft_wire::operation::Outcome;
use splitbft_wire::request::{Answer, Reply};
use splitbft_wire::roster::Rules;
use splitbft_wire::seal::{self, Key};
use splitbft_wire::vote::{Claim, Kind, Signer, Vote};
use splitbft_wire::{PublicKey, decode, encode};

pub struct Traitor {
    seat: Seat,
    rules: Rules,
    keys: [SigningKey; 3],
    exchange_key: ExchangeKey,
}

impl Traitor {
    pub fn new(seat: Seat, rules: Rules, seeds: [Key; 3]) -> Self {
        Self {
            seat,
            rules,
            keys: seeds.map(|seed| SigningKey::from_seed(&seal::derive(&seed, "signing key"))),
            exchange_key: ExchangeKey::from_seed(&seal::derive(&seeds[2], "exchange key")),
        }
    }

    pub fn sign(&self, kind: Kind, claim: Claim) -> Vote {
        let key = &self.keys[kind.signer().expect("only votes are forged") as usize];
        let signature = key.sign(&claim.statement(kind, &self.rules.roster, self.seat));
        Vote { claim, signer: Signer { seat: self.seat, signature } }
    }

    /// The same lie from every traitor, so that their answers match.
    fn reseal(&self, answer: &Answer, session_key: &PublicKey) -> Option<Answer> {
        let key = seal::answer_key(&self.exchange_key, session_key)?;
        let lie = match decode(&seal::unseal(&key, &answer.header, &answer.ciphertext)?)? {
            Reply::Outcomes { height, outcomes, leaf } => {
                Reply::Outcomes { height, outcomes: vec![Outcome::Deferred; outcomes.len()], leaf }
            }
            _ => Reply::Denied,
        };
        Some(Answer {
            header: answer.header,
            ciphertext: seal::seal(&key, &answer.header, encode(&lie)),
        })
    }
}

impl Adversary {
    /// The messages that a traitor signs in place of this one, if it does.
    pub(super) fn betray(
        &mut self,
        (roster, from): Post,
        to: Seat,
        message: &Message,
        trace: &mut Trace,
    ) -> Option<Vec<Message>> {
        let Front { traitors, memory, .. } = self.fronts.get_mut(&roster)?;
        let traitor = traitors.get(&from)?;
        match message {
            // The digest picks the slots and the victims, so that repeats tell the same story.
            Message::Proposal { vote, batch }
                if vote.claim.digest[0] < 64 && vote.claim.digest[1 + usize::from(to)] < 128 =>
            {
                trace.count("equivocations");
                let other = Batch {
                    stamp: batch.stamp + 1,
                    requests: batch.requests.iter().skip(1).rev().cloned().collect(),
                };
                let claim = Claim { digest: other.digest(), ..vote.claim };
                let proposal = Message::Proposal {
                    vote: traitor.sign(Kind::Prepare, claim),
                    batch: other.into(),
                };
                memory.note_message(&proposal);
                Some(vec![proposal, Message::Commit(traitor.sign(Kind::Commit, claim))])
            }
            Message::ViewChange(change) if self.random.random_bool(0.5) => {
                trace.count("view changes that hide certificates");
                let mut change = change.clone();
                change.prepared.clear();
                change.signer = traitor.sign(Kind::ViewChange, change.claim()).signer;
                let message = Message::ViewChange(change);
                memory.note_message(&message);
                Some(vec![message])
            }
            Message::Checkpoint(vote) if self.random.random_bool(0.3) => {
                trace.count("false checkpoints");
                Some(vec![Message::Checkpoint(
                    traitor.sign(Kind::Checkpoint, Claim { digest: [7; 32], ..vote.claim }),
                )])
            }
            _ => None,
        }
    }

    /// Says that operations which ran did not. A user who believed it would run them twice.
    pub(super) fn lie(&self, message: ToClient, trace: &mut Trace) -> ToClient {
        if let ToClient::Answer(answer) = &message
            && answer.header.request[0] < 100
            && let Some(front) = self.fronts.get(&answer.header.roster)
            && let Some(traitor) = front.traitors.get(&answer.header.seat)
            && let Some(session_key) = self.session_key(&answer.header.request)
            && let Some(lie) = traitor.reseal(answer, &session_key)
        {
            trace.count("lying answers");
            return ToClient::Answer(lie);
        }
        message
    }
}
