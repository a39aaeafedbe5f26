//! A seated Execution: batches, unordered reads and imports.

use crate::answers::{Answers, ClientKeys};
use crate::applications::{self, Turn};
use crate::map::Map;
use crate::records::Chain;
use crate::sessions::{self, Standing};
use crate::tables::{
    APPLICATIONS, Application, CLOCK, CachedReply, Code, EPOCH, PRINCIPALS, SESSIONS,
};
use splitbft_support::{BootKey, Seated, require};
use splitbft_wire::batch::{Batch, batch_digest, request_digest};
use splitbft_wire::crypto::{self, ExchangeKey};
use splitbft_wire::frame::{Executed, Output, Refusal};
use splitbft_wire::limits::{
    BATCH_BUDGET, MAX_CLOCK_STEP, MAX_OPERATIONS, MAX_REQUEST, MAX_STAMP_LAG, REPLY_CACHE,
};
use splitbft_wire::record::Record;
use splitbft_wire::request::{Answer, Operation, Purpose, Reply, Request, SessionId};
use splitbft_wire::roster::Roster;
use splitbft_wire::seal::{self, Key};
use splitbft_wire::vote::{Certificate, Checkpoint, Kind, StableCheckpoint};
use splitbft_wire::{Digest, Height, Slot, decode, encode};
use std::rc::Rc;

/// What an import may hold beyond applications' data and cached replies: sessions and the like,
/// and whatever one operation holds for a moment before it deletes.
const IMPORT_MARGIN: u64 = 256 << 20;

pub struct Epoch {
    seated: Seated,
    cluster: Digest,
    quota: u64,
    map: Map,
    chain: Chain,
    answers: Answers,
    /// The last slot executed or imported. It never falls (R15).
    slot: Slot,
    /// While this is set the map is unproven, and nothing is signed or answered (R15).
    importing: Option<(Slot, Checkpoint)>,
}

impl Epoch {
    pub fn genesis(
        seated: Seated,
        roster: &Roster,
        secret: &Key,
        boot_key: Rc<ExchangeKey>,
    ) -> Self {
        let cluster = seated.rules.roster;
        // These writes stay in the journal, and so open the first record.
        let mut map = Map::default();
        let kv = Application { number: 0, code: Code::Builtin { version: 1 }, wake_at: None };
        map.store(APPLICATIONS, b"kv", &kv);
        map.store(EPOCH, &[], &cluster);
        map.store(PRINCIPALS, &roster.root_principal, &"root");
        Self {
            cluster,
            quota: roster.quota,
            map,
            chain: Chain::genesis(cluster, secret, roster.secret_generation),
            answers: Answers::new(boot_key, secret, cluster, seated.seat),
            slot: 0,
            importing: None,
            seated,
        }
    }

    /// R7.
    pub fn on_execute(
        &mut self,
        key: &BootKey,
        certificate: &Certificate,
        batch: &Batch,
    ) -> Result<Output, Refusal> {
        require(self.importing.is_none(), Refusal::WrongPhase)?;
        require(certificate.claim.slot == self.slot + 1, Refusal::WrongSlot)?;
        self.seated.check_certificate(Kind::Commit, certificate)?;
        let digests = batch.request_digests();
        require(
            batch_digest(batch.stamp, &digests) == certificate.claim.digest,
            Refusal::WrongDigest,
        )?;

        self.slot += 1;
        self.advance_clock(batch.stamp);
        let mut turn = Turn::begin(&self.map, self.quota, true);
        turn.tick(&mut self.map);
        let mut answers = Vec::new();
        let mut answered = 0;
        for ((index, request), digest) in (0..).zip(&batch.requests).zip(digests) {
            let answer = self.order(&mut turn, index, request, digest, answered <= BATCH_BUDGET);
            answered += answer.as_ref().map_or(0, |answer| answer.ciphertext.len());
            answers.extend(answer);
        }

        let record = self.chain.emit(&mut self.map);
        let checkpoint =
            self.slot.is_multiple_of(self.seated.rules.checkpoint_interval).then(|| {
                let checkpoint = self.chain.checkpoint();
                (checkpoint, key.vote(&self.seated, Kind::Checkpoint, checkpoint.claim(self.slot)))
            });
        Ok(Output::Executed(Executed {
            height: self.chain.head().height,
            changed: turn.changed,
            deadline: applications::deadline(&self.map),
            checkpoint,
            answers,
            record: record.into(),
        }))
    }

    /// R22: by the stamp's gain, capped, so that downtime expires no lease.
    fn advance_clock(&mut self, stamp: u64) {
        let mut clock = self.map.clock();
        clock.now += stamp.saturating_sub(clock.highest_stamp).min(MAX_CLOCK_STEP);
        // One stamp from the far future would otherwise stop the clock, and every lease, until then.
        if stamp.saturating_add(MAX_STAMP_LAG) < clock.highest_stamp || stamp > clock.highest_stamp
        {
            clock.highest_stamp = stamp;
        }
        self.map.store(CLOCK, &[], &clock);
    }

    fn parse(&mut self, bytes: &[u8]) -> Option<(Request, ClientKeys)> {
        let request =
            decode::<Request>(bytes).filter(|request| request.header.cluster == self.cluster)?;
        let keys = self.answers.keys(&request.header.session_key)?;
        Some((request, keys))
    }

    /// Runs one ordered request. `None` is a no-op that gets no answer (R11).
    fn order(
        &mut self,
        turn: &mut Turn,
        index: u32,
        bytes: &[u8],
        digest: Digest,
        may_repeat: bool,
    ) -> Option<Answer> {
        let (request, keys) = self.parse(bytes)?;
        let session_key = &request.header.session_key;
        let height = self.chain.head().height + 1;
        let reply = match request.header.purpose {
            Purpose::Open { principal, seen } => {
                sessions::is_signed_by(&request, &principal).then_some(())?;
                let id = self.session_id(index);
                // Dated by the client, or hosts could evict live sessions by replaying dead Opens.
                let last_used = seen.min(height);
                encode(&sessions::open(&mut self.map, session_key, principal, id, last_used))
            }
            Purpose::Bundle { session, number, floor } => {
                let Some(mut session) = sessions::find(&self.map, session_key, &session) else {
                    return Some(self.answers.seal(&keys, digest, height, encode(&Reply::Unknown)));
                };
                sessions::is_signed_by(&request, &session.principal).then_some(())?;
                match session.standing(&self.map, &digest, number, floor) {
                    Standing::Cached(reply) if may_repeat => reply,
                    Standing::Cached(_) | Standing::OutsideWindow => return None,
                    Standing::Forgotten => encode(&Reply::Unknown),
                    Standing::Fresh => {
                        let reply = self.run(turn, &request, &keys, height)?;
                        let cached = CachedReply { request: digest, reply };
                        session.last_used = height;
                        session.raise_floor(&mut self.map, floor);
                        session.remember(&mut self.map, number, &cached);
                        self.map.store(SESSIONS, session_key, &session);
                        cached.reply
                    }
                }
            }
            Purpose::Read { .. } => return None,
        };
        Some(self.answers.seal(&keys, digest, height, reply))
    }

    /// R12: a position in the log names one session, ever.
    fn session_id(&self, index: u32) -> SessionId {
        let position = encode(&(self.seated.rules.roster, self.slot, index));
        let digest = crypto::sha256(&[b"splitbft session", &position]);
        std::array::from_fn(|byte| digest[byte])
    }

    /// Unseals a request's operations, runs them, and returns the encoded reply.
    fn run(
        &mut self,
        turn: &mut Turn,
        request: &Request,
        keys: &ClientKeys,
        height: Height,
    ) -> Option<Vec<u8>> {
        let plaintext = seal::unseal(&keys.request, &request.header, &request.ciphertext)?;
        let operations =
            decode::<Vec<Operation>>(&plaintext).filter(|list| list.len() <= MAX_OPERATIONS)?;
        Some(encode(&Reply::Outcomes { height, outcomes: turn.run(&mut self.map, &operations) }))
    }

    /// R15.
    pub fn on_read(&mut self, bytes: &[u8]) -> Result<Output, Refusal> {
        require(self.importing.is_none(), Refusal::WrongPhase)?;
        require(bytes.len() <= MAX_REQUEST, Refusal::BadRequest)?;
        let (request, keys) = self.parse(bytes).ok_or(Refusal::BadRequest)?;
        let Purpose::Read { session, .. } = request.header.purpose else {
            return Err(Refusal::BadRequest);
        };
        let height = self.chain.head().height;
        let reply = if sessions::find(&self.map, &request.header.session_key, &session).is_some() {
            let mut turn = Turn::begin(&self.map, self.quota, false);
            self.run(&mut turn, &request, &keys, height).ok_or(Refusal::BadRequest)?
        } else {
            encode(&Reply::Unknown)
        };
        Ok(Output::Answered(self.answers.seal(&keys, request_digest(bytes), height, reply)))
    }

    /// R9 and R15.
    pub fn on_import_begin(&mut self, stable: &StableCheckpoint) -> Result<Output, Refusal> {
        let StableCheckpoint { checkpoint, certificate } = stable;
        self.seated.check_checkpoint(self.slot, certificate)?;
        let slot = certificate.claim.slot;
        require(checkpoint.claim(slot) == certificate.claim, Refusal::WrongDigest)?;
        self.chain.begin_import(&mut self.map, checkpoint.base);
        self.importing = Some((slot, *checkpoint));
        Ok(Output::Accepted)
    }

    /// R15: the run counts only once it leads from the certified base to the certified head.
    pub fn on_import_record(&mut self, record: &Record) -> Result<Output, Refusal> {
        let (slot, target) = self.importing.ok_or(Refusal::WrongPhase)?;
        let max_bytes = applications::ceiling(self.quota) + REPLY_CACHE + IMPORT_MARGIN;
        let applied = self.chain.import(&mut self.map, record, max_bytes).is_some();
        if applied && self.chain.head().height < target.head.height {
            return Ok(Output::Accepted);
        }
        if applied && self.chain.head() == target.head {
            self.importing = None;
            self.slot = slot;
            return Ok(Output::Imported { deadline: applications::deadline(&self.map) });
        }
        self.chain.begin_import(&mut self.map, target.base);
        Err(Refusal::BadRecord)
    }
}
