//! What hosts do with faulty seats' keys: equivocate, hide, seal false records, and lie to users.

use super::front::{Front, exchange_key};
use super::{Adversary, Post};
use crate::trace::Trace;
use crate::user::LABEL;
use rand::RngExt;
use splitbft_host::message::Message;
use splitbft_wire::batch::Batch;
use splitbft_wire::history::Served;
use splitbft_wire::link::ToClient;
use splitbft_wire::operation::Outcome;
use splitbft_wire::record::Record;
use splitbft_wire::request::{Answer, AnswerHeader, Reply};
use splitbft_wire::roster::Compartment;
use splitbft_wire::seal::{self, Key};
use splitbft_wire::vote::{Claim, Kind, Vote};
use splitbft_wire::{Seat, decode, encode};
use std::sync::Arc;

/// The same records, sealed and chained as well as the true ones, with one value changed.
fn forge(secret: &Key, records: &[Arc<Record>]) -> Option<Vec<Arc<Record>>> {
    let key = seal::derive(secret, "record");
    let (mut previous, mut changed) = (records.first()?.header.previous, false);
    let reseal = |record: &Arc<Record>| {
        let mut plaintext = seal::unseal(&key, &record.header, &record.ciphertext)?;
        if !changed && let Some(at) = plaintext.windows(LABEL.len()).position(|it| it == LABEL) {
            (plaintext[at], changed) = (b'!', true);
        }
        let mut header = record.header;
        header.previous = previous;
        let forged = Record { header, ciphertext: seal::seal(&key, &header, plaintext) };
        previous = forged.link();
        Some(forged.into())
    };
    records.iter().map(reseal).collect::<Option<_>>().filter(|_| changed)
}

/// Another batch for the same slot, and a Commit for it if that seat is faulty too.
fn propose_another(front: &mut Front, vote: &Vote, batch: &Batch) -> Option<Vec<Message>> {
    let requests = batch.requests.iter().skip(1).rev().cloned().collect();
    let other = Batch { stamp: batch.stamp ^ 1, requests };
    let (seat, claim) = (vote.signer.seat, Claim { digest: other.digest(), ..vote.claim });
    let vote = front.sign(Kind::Prepare, seat, claim)?;
    let proposal = Message::Proposal { vote, batch: other.into() };
    front.note_message(&proposal);
    let commit = front.sign(Kind::Commit, seat, claim).map(Message::Commit);
    Some([proposal].into_iter().chain(commit).collect())
}

impl Adversary {
    /// The messages that a faulty seat signs in place of this one, if it does.
    pub(super) fn betray(
        &mut self,
        (roster, from): Post,
        to: Seat,
        message: &Message,
        trace: &mut Trace,
    ) -> Option<Vec<Message>> {
        let front = self.fronts.get_mut(&roster)?;
        // The digest picks the slots and the victims, so that repeats tell the same story.
        let is_picked = |vote: &Vote, phase: usize| {
            let digest = vote.claim.digest;
            digest[31 - phase] < self.treachery && digest[usize::from(to)] < 128
        };
        let other =
            |kind, vote: &Vote| front.sign(kind, from, Claim { digest: [7; 32], ..vote.claim });
        let (deed, forged) = match message {
            Message::Proposal { vote, batch } if is_picked(vote, 0) => {
                ("equivocations in a PrePrepare", propose_another(front, vote, batch)?)
            }
            Message::Prepare(vote) if is_picked(vote, 1) => {
                ("equivocations in a Prepare", vec![Message::Prepare(other(Kind::Prepare, vote)?)])
            }
            Message::Commit(vote) if is_picked(vote, 2) => {
                ("equivocations in a Commit", vec![Message::Commit(other(Kind::Commit, vote)?)])
            }
            Message::Checkpoint(vote) if is_picked(vote, 3) => {
                ("false checkpoints", vec![Message::Checkpoint(other(Kind::Checkpoint, vote)?)])
            }
            Message::ViewChange(change) if self.random.random_bool(0.5) => {
                let hiding = front.rewrite(change, Vec::new())?;
                front.note_view_change(&hiding);
                ("view changes that hide certificates", vec![Message::ViewChange(hiding)])
            }
            Message::Served(Served::Records(records)) if self.random.random_bool(0.7) => {
                // Any faulty Execution has the secret, and hostile hosts share it.
                front.faulty(Compartment::Execution).next()?;
                let forged = Served::Records(forge(&self.secret, records)?);
                ("false records", vec![Message::Served(forged)])
            }
            _ => return None,
        };
        trace.count(deed);
        Some(forged)
    }

    /// The key under which the Execution with this boot seed seals its answer.
    fn answer_key(&self, seed: &Key, header: &AnswerHeader) -> Option<Key> {
        seal::answer_key(&exchange_key(seed), &self.session_key(&header.request)?)
    }

    /// Says that operations which ran did not. A user who believed it would run them twice.
    /// Every faulty Execution tells the same lie, so that their answers match.
    pub(super) fn lie(&self, message: &ToClient) -> Option<ToClient> {
        let ToClient::Answer(Answer { header, ciphertext }) = message else { return None };
        (header.request[0] < self.treachery).then_some(())?;
        let seed = self.fronts.get(&header.roster)?.seed(Compartment::Execution, header.seat)?;
        let key = self.answer_key(&seed, header)?;
        let lie = match decode(&seal::unseal(&key, header, ciphertext)?)? {
            Reply::Outcomes { height, outcomes, leaf } => {
                Reply::Outcomes { height, outcomes: vec![Outcome::Deferred; outcomes.len()], leaf }
            }
            _ => Reply::Denied,
        };
        let ciphertext = seal::seal(&key, header, encode(&lie));
        Some(ToClient::Answer(Answer { header: *header, ciphertext }))
    }

    /// A lagging Execution's answer, as the faulty one in `seat` would give it from a copy of its
    /// old state. The laggard's seed stands in for that copy, and gives away nothing more.
    pub fn echo(&self, laggard: &Key, answer: &Answer, seat: Seat) -> Option<Answer> {
        let key = self.answer_key(laggard, &answer.header)?;
        let reply = seal::unseal(&key, &answer.header, &answer.ciphertext)?;
        let header = AnswerHeader { seat, ..answer.header };
        let seed = self.fronts.get(&header.roster)?.seed(Compartment::Execution, seat)?;
        let ciphertext = seal::seal(&self.answer_key(&seed, &header)?, &header, reply);
        Some(Answer { header, ciphertext })
    }
}
