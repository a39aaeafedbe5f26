//! A seated Execution: batches, unordered reads, and the end and start of an epoch.

use crate::answers::Answers;
use crate::map::Map;
use crate::records::Chain;
use crate::requests::{self, Place, Ran};
use crate::tables::EPOCH;
use crate::{applications, ledger, principals, wrap};
use splitbft_support::{BootKey, Seated, Seats, require};
use splitbft_wire::batch::{Batch, batch_digest};
use splitbft_wire::crypto::ExchangeKey;
use splitbft_wire::decision::Decision;
use splitbft_wire::frame::{Executed, Output, Refusal};
use splitbft_wire::roster::Roster;
use splitbft_wire::seal::Key;
use splitbft_wire::vote::{Certificate, Checkpoint, Kind, Vote};
use splitbft_wire::{Digest, Height, Slot, Version};
use std::rc::Rc;

pub enum Phase {
    /// It has a seat, but not the state.
    Blank,
    /// The map is unproven until it reaches `target`, so nothing is signed or answered (R15).
    Importing {
        target: Checkpoint,
        slot: Slot,
        then: Option<Box<Past>>,
    },
    /// It runs what a recovery kept, and still signs and answers nothing (R20).
    Replaying {
        slot: Slot,
        past: Box<Past>,
    },
    Serving,
    /// It has run a Replace, and waits for the certificate (R17).
    Closed,
}

/// The roster whose history a recovery kept.
pub struct Past {
    pub roster: Roster,
    pub seats: Seats,
}

pub struct Epoch {
    pub seated: Seated,
    pub roster: Roster,
    pub phase: Phase,
    /// The last slot executed or imported under `roster`. It never falls (R15).
    pub slot: Option<Slot>,
    pub map: Map,
    pub chain: Chain,
    secret: Key,
    answers: Answers,
}

fn place(roster: &Roster, seats: &Seats, slot: Slot, height: Height) -> Place {
    let hash = seats.rules.roster;
    Place {
        cluster: roster.cluster.unwrap_or(hash),
        roster: hash,
        quota: roster.quota,
        slot,
        height,
    }
}

/// Writes a roster into the state (R9).
fn enter(map: &mut Map, roster: &Roster, previous: Option<&Roster>) {
    map.store(EPOCH, &[], &roster.hash());
    if previous.is_none_or(|previous| previous.root_principal != roster.root_principal) {
        principals::set_root(map, &roster.root_principal);
    }
}

impl Epoch {
    pub fn new(seated: Seated, roster: Roster, secret: Key, boot_key: Rc<ExchangeKey>) -> Self {
        let mut answers = Answers::new(boot_key, &secret);
        answers.seat(seated.rules.roster, seated.seat);
        let mut epoch = Self {
            chain: Chain::genesis(seated.rules.roster, &secret, roster.secret_generation),
            map: Map::default(),
            phase: Phase::Blank,
            slot: None,
            roster: roster.clone(),
            seated,
            secret,
            answers,
        };
        // An empty map is the right state only at genesis (R18).
        if roster.is_genesis() {
            epoch.start_empty(&roster);
            (epoch.phase, epoch.slot) = (Phase::Serving, Some(0));
        }
        epoch
    }

    /// These writes stay in the journal, and so open the first record.
    pub fn start_empty(&mut self, genesis: &Roster) {
        self.chain = Chain::genesis(genesis.hash(), &self.secret, genesis.secret_generation);
        self.map = Map::default();
        applications::install_builtins(&mut self.map);
        enter(&mut self.map, genesis, None);
    }

    /// R7.
    pub fn on_execute(
        &mut self,
        key: &BootKey,
        certificate: &Certificate,
        batch: &Batch,
    ) -> Result<Output, Refusal> {
        let height = self.chain.head().height + 1;
        let kept = self.roster.kept.map_or(0, |kept| kept.height);
        let (roster, seats, last) = match (&mut self.phase, &mut self.slot) {
            (Phase::Serving, Some(slot)) => (&self.roster, &*self.seated, slot),
            (Phase::Replaying { slot, past }, _) if height <= kept => {
                (&past.roster, &past.seats, slot)
            }
            _ => return Err(Refusal::WrongPhase),
        };
        let slot = certificate.claim.slot;
        require(last.checked_add(1) == Some(slot), Refusal::WrongSlot)?;
        seats.check_certificate(Kind::Commit, certificate)?;
        let digests = batch.request_digests();
        let digest = batch_digest(batch.stamp, &digests);
        require(digest == certificate.claim.digest, Refusal::WrongDigest)?;
        let serving = seats.rules.roster == self.seated.rules.roster;
        if let Some(decision) = Decision::ending(batch, roster) {
            // A recovery ends before any Replace that it does not carry out (R20).
            require(serving, Refusal::WrongPhase)?;
            return Ok(self.close(key, slot, &decision.roster));
        }

        *last = slot;
        let place = place(roster, seats, slot, height);
        let Ran { changed, answers, leaves, wants_checkpoint } =
            requests::run_batch(&mut self.map, &mut self.answers, &place, batch, digests);
        let mut executed = Executed { changed, leaves, ..self.finish() };
        if serving {
            executed.answers = answers;
            if wants_checkpoint || slot.is_multiple_of(self.seated.rules.checkpoint_interval) {
                executed.checkpoint = Some(self.sign_checkpoint(key, slot, None));
            }
        }
        Ok(Output::Executed(executed.into()))
    }

    /// R17 and R18.
    fn close(&mut self, key: &BootKey, slot: Slot, next: &Roster) -> Output {
        let hash = next.hash();
        (self.phase, self.slot) = (Phase::Closed, Some(slot));
        enter(&mut self.map, next, Some(&self.roster));
        let mut executed = self.finish();
        executed.checkpoint = Some(self.sign_checkpoint(key, slot, Some(hash)));
        let recipients = next.members.iter().map(|member| &member.exchange_key);
        executed.wraps = recipients.map(|key| wrap::close(&self.secret, &hash, key)).collect();
        Output::Executed(executed.into())
    }

    /// An Execution that did not itself reach the closing checkpoint must import.
    pub fn advance(&mut self, seated: Seated, next: Roster, closing: &Checkpoint) {
        let level = matches!(self.phase, Phase::Closed) && self.chain.head() == closing.head;
        (self.phase, self.slot) =
            if level { (Phase::Serving, Some(0)) } else { (Phase::Blank, None) };
        self.answers.seat(seated.rules.roster, seated.seat);
        (self.seated, self.roster) = (seated, next);
    }

    /// R20: slot 1 of a recovery's epoch is this record, and needs no agreement.
    pub fn on_reopen(&mut self, key: &BootKey) -> Result<Output, Refusal> {
        let height = self.chain.head().height;
        let kept = self.roster.kept.filter(|kept| kept.height == height);
        let (Phase::Replaying { past, .. }, Some(kept)) = (&self.phase, kept) else {
            return Err(Refusal::WrongPhase);
        };
        enter(&mut self.map, &self.roster, Some(&past.roster));
        if kept.revision_floor > 0 {
            let place = place(&self.roster, &self.seated, 1, height + 1);
            applications::raise_revision(&mut self.map, &self.answers, &place, kept.revision_floor);
        }
        (self.phase, self.slot) = (Phase::Serving, Some(1));
        let mut executed = self.finish();
        executed.checkpoint = Some(self.sign_checkpoint(key, 1, None));
        Ok(Output::Executed(executed.into()))
    }

    /// Makes the record of what the journal holds.
    fn finish(&mut self) -> Executed {
        let record = self.chain.emit(&mut self.map).into();
        Executed {
            height: self.chain.head().height,
            changed: false,
            deadline: applications::deadline(&self.map),
            checkpoint: None,
            wraps: Vec::new(),
            answers: Vec::new(),
            ledger_size: ledger::head(&self.map).size,
            leaves: Vec::new(),
            record,
        }
    }

    fn sign_checkpoint(
        &self,
        key: &BootKey,
        slot: Slot,
        next: Option<Digest>,
    ) -> (Checkpoint, Vote) {
        let (base, head, ledger) = (self.chain.base(), self.chain.head(), ledger::head(&self.map));
        let checkpoint = Checkpoint { version: Version, base, head, ledger, next };
        (checkpoint, key.vote(&self.seated, Kind::Checkpoint, checkpoint.claim(slot)))
    }

    /// R15.
    pub fn on_read(&mut self, request: &[u8]) -> Result<Output, Refusal> {
        let (Phase::Serving, Some(slot)) = (&self.phase, self.slot) else {
            return Err(Refusal::WrongPhase);
        };
        let place = place(&self.roster, &self.seated, slot, self.chain.head().height);
        requests::read(&mut self.map, &mut self.answers, &place, request).map(Output::Answered)
    }
}
