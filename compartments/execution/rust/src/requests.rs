//! What a batch does to the map, and how an unordered read is answered (R11 to R15, R22).

mod operations;

use crate::answers::{Answers, ClientKeys};
use crate::applications::Turn;
use crate::ledger::Leaves;
use crate::map::Map;
use crate::sessions::{self, Standing};
use crate::tables::{CLOCK, CachedReply, SESSIONS};
use crate::{idempotency, management, principals};
use splitbft_support::require;
use splitbft_wire::batch::{Batch, CHECKPOINT_REQUEST, request_digest};
use splitbft_wire::frame::Refusal;
use splitbft_wire::ledger::{LeafTicket, commitment, salt};
use splitbft_wire::limits::{
    BATCH_BUDGET, MAX_CLOCK_STEP, MAX_OPERATIONS, MAX_REQUEST, MAX_STAMP_LAG,
};
use splitbft_wire::operation::Operation;
use splitbft_wire::request::{Answer, Purpose, Reply, Request, SessionId};
use splitbft_wire::{Digest, Height, PublicKey, Slot, crypto, decode, encode, seal};

/// Where in the cluster's history a batch or a Read stands.
pub struct Place {
    pub cluster: Digest,
    pub roster: Digest,
    pub quota: u64,
    pub slot: Slot,
    /// The batch's, or for a Read the head's.
    pub height: Height,
}

pub struct Ran {
    pub changed: bool,
    pub answers: Vec<Answer>,
    pub leaves: Vec<Vec<u8>>,
    pub wants_checkpoint: bool,
}

/// `digests` are those of the batch's requests.
pub fn run_batch(
    map: &mut Map,
    answers: &mut Answers,
    place: &Place,
    batch: &Batch,
    digests: Vec<Digest>,
) -> Ran {
    let now = advance_clock(map, batch.stamp);
    management::purge(map);
    idempotency::forget_expired(map, now);
    let mut leaves = Leaves::begin(map, place.height, batch.stamp);
    let mut turn = Turn::begin(map, answers, place);
    turn.tick(&mut leaves);

    let mut ordering = Ordering { turn, leaves, salt_key: answers.salt_key, answered: 0 };
    let mut sealed = Vec::new();
    for ((index, bytes), digest) in (0..).zip(&batch.requests).zip(digests) {
        ordering.turn.wants_checkpoint |= bytes == CHECKPOINT_REQUEST;
        let Some((request, keys)) = parse(answers, place, bytes) else { continue };
        let Some(reply) = ordering.order(index, &request, &digest, &keys) else { continue };
        let answer = answers.seal(&keys, digest, place.height, reply);
        ordering.answered += answer.ciphertext.len();
        sealed.push(answer);
    }
    let Ordering { turn: Turn { changed, wants_checkpoint, .. }, leaves, .. } = ordering;
    Ran { changed, answers: sealed, leaves: leaves.finish(map), wants_checkpoint }
}

/// R22: by the stamp's gain, capped, so that downtime expires no lease.
fn advance_clock(map: &mut Map, stamp: u64) -> u64 {
    let mut clock = map.clock();
    clock.now += stamp.saturating_sub(clock.highest_stamp).min(MAX_CLOCK_STEP);
    // One stamp from the far future would otherwise stop the clock, and every lease, until then.
    if stamp.saturating_add(MAX_STAMP_LAG) < clock.highest_stamp || stamp > clock.highest_stamp {
        clock.highest_stamp = stamp;
    }
    map.store(CLOCK, &[], &clock);
    clock.now
}

fn parse(answers: &mut Answers, place: &Place, bytes: &[u8]) -> Option<(Request, ClientKeys)> {
    let request =
        decode::<Request>(bytes).filter(|request| request.header.cluster == place.cluster)?;
    let keys = answers.keys(&request.header.session_key)?;
    Some((request, keys))
}

fn unseal(request: &Request, keys: &ClientKeys) -> Option<Vec<Operation>> {
    let plaintext = seal::unseal(&keys.request, &request.header, &request.ciphertext)?;
    // Counted first: decoded, a request's worth of the shortest operations is 100 MB (R4).
    let count = u32::from_le_bytes(*plaintext.first_chunk()?);
    (count as usize <= MAX_OPERATIONS).then(|| decode(&plaintext))?
}

/// A batch while its requests run.
struct Ordering<'a> {
    turn: Turn<'a>,
    leaves: Leaves,
    salt_key: seal::Key,
    /// The bytes of its answers so far.
    answered: usize,
}

impl Ordering<'_> {
    /// Gives the encoded reply. `None` is a no-op that gets no answer (R11).
    fn order(
        &mut self,
        index: u32,
        request: &Request,
        digest: &Digest,
        keys: &ClientKeys,
    ) -> Option<Vec<u8>> {
        let (session_key, place) = (&request.header.session_key, self.turn.place);
        let (id, number, floor) = match request.header.purpose {
            Purpose::Open { principal, seen } => {
                sessions::is_signed_by(request, &principal).then_some(())?;
                // Dated by the client, or hosts could evict live sessions by replaying dead Opens.
                let (id, last_used) = (session_id(place, index), seen.min(place.height));
                let reply = sessions::open(self.turn.map, session_key, principal, id, last_used);
                return Some(encode(&reply));
            }
            Purpose::Bundle { session, number, floor } => (session, number, floor),
            Purpose::Read { .. } => return None,
        };
        let Some(mut session) = sessions::find(self.turn.map, session_key, &id) else {
            return Some(encode(&Reply::Unknown));
        };
        sessions::is_signed_by(request, &session.principal).then_some(())?;
        match session.standing(self.turn.map, digest, number, floor) {
            Standing::OutsideWindow => None,
            Standing::Forgotten => Some(encode(&Reply::Unknown)),
            Standing::Cached(_) if self.answered > BATCH_BUDGET => None,
            Standing::Cached(reply) => {
                let is_revoked = principals::holding(self.turn.map, &session.principal).is_none();
                // A revoked key gets no results. Denied would say that the bundle never ran.
                let is_withheld = is_revoked && reply != encode(&Reply::Denied);
                Some(if is_withheld { encode(&Reply::Unknown) } else { reply })
            }
            Standing::Fresh => {
                let reply = self.run(&session.principal, &unseal(request, keys)?, digest);
                // Denied uses up the number too, or the same bytes would run if the key came back.
                let cached = CachedReply { request: *digest, reply: encode(&reply) };
                let map = &mut *self.turn.map;
                session.last_used = place.height;
                session.raise_floor(map, floor);
                session.remember(map, number, &cached);
                map.store(SESSIONS, session_key, &session);
                Some(cached.reply)
            }
        }
    }

    /// Runs a bundle, and adds its leaf.
    fn run(&mut self, key: &PublicKey, operations: &[Operation], digest: &Digest) -> Reply {
        let Some(signer) = principals::holding(self.turn.map, key) else { return Reply::Denied };
        let principal = signer.name.clone();
        let outcomes = operations::run(&mut self.turn, signer, operations, true);
        let salt_seed = crypto::hmac(&self.salt_key, &[digest]);
        let commitments: Vec<_> = (0..)
            .zip(operations.iter().zip(&outcomes))
            .map(|(position, (operation, outcome))| {
                commitment(&salt(&salt_seed, position), &principal, operation, outcome)
            })
            .collect();
        let index = self.leaves.add(&commitments, std::mem::take(&mut self.turn.published));
        let leaf = Some(LeafTicket { index, principal, salt_seed });
        Reply::Outcomes { height: self.turn.place.height, outcomes, leaf }
    }
}

/// R12: a position in the log names one session, ever.
fn session_id(place: &Place, index: u32) -> SessionId {
    let position = encode(&(place.roster, place.slot, index));
    let digest = crypto::sha256(&[b"splitbft session", &position]);
    std::array::from_fn(|byte| digest[byte])
}

/// R15.
pub fn read(
    map: &mut Map,
    answers: &mut Answers,
    place: &Place,
    bytes: &[u8],
) -> Result<Answer, Refusal> {
    require(bytes.len() <= MAX_REQUEST, Refusal::BadRequest)?;
    let (request, keys) = parse(answers, place, bytes).ok_or(Refusal::BadRequest)?;
    let Purpose::Read { session, .. } = request.header.purpose else {
        return Err(Refusal::BadRequest);
    };
    let reply = match sessions::find(map, &request.header.session_key, &session) {
        None => Reply::Unknown,
        Some(session) => {
            let operations = unseal(&request, &keys).ok_or(Refusal::BadRequest)?;
            principals::holding(map, &session.principal).map_or(Reply::Denied, |signer| {
                let mut turn = Turn::begin(map, answers, place);
                let outcomes = operations::run(&mut turn, signer, &operations, false);
                Reply::Outcomes { height: place.height, outcomes, leaf: None }
            })
        }
    };
    Ok(answers.seal(&keys, request_digest(bytes), place.height, encode(&reply)))
}
