//! A made-up history of a few epochs, signed with keys that the fuzzer holds.

use super::files::{Disk, work};
use super::founding::{found, nowhere, owner};
use super::requests::store_request;
use crate::dice::Dice;
use crate::mutation::altered;
use splitbft_host::log::{Command, Entry, Log};
use splitbft_kv::api;
use splitbft_owner::{approve, successor};
use splitbft_wire::batch::Batch;
use splitbft_wire::chain::{Chain, Epoch, Step};
use splitbft_wire::crypto::SigningKey;
use splitbft_wire::frame::Hello;
use splitbft_wire::history::{Certified, Stretch};
use splitbft_wire::ledger::{Frontier, Leaf, Published, TreeHead, commitment, operations_digest};
use splitbft_wire::operation::{Action, Grant, Operation, Outcome};
use splitbft_wire::record::{Record, RecordHeader};
use splitbft_wire::roster::{Compartment, Kept};
use splitbft_wire::vote::{Certificate, Checkpoint, Claim, Kind, Link, Signer, StableCheckpoint};
use splitbft_wire::{Digest, Height, Seat, Version, encode, proof};
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, LazyLock};

pub const PRINCIPAL: &str = "ann";

/// What opens a leaf: the one operation of its bundle, and the commitments around it.
pub struct Opening {
    pub operation: Operation,
    pub outcome: Outcome,
    pub salt: Digest,
    pub neighbours: [Vec<Digest>; 2],
}

pub struct History {
    pub chain: Chain,
    pub batches: BTreeMap<Height, Certified>,
    /// From height 1.
    pub records: Vec<Arc<Record>>,
    pub leaves: Vec<Vec<u8>>,
    pub openings: Vec<Opening>,
    /// One for each epoch, in order.
    pub checkpoints: Vec<StableCheckpoint>,
    /// A replica's log of it all.
    pub disk: Disk,
    log: Log<Disk>,
}

fn key(seat: Seat, compartment: Compartment) -> &'static SigningKey {
    static KEYS: LazyLock<Vec<SigningKey>> =
        LazyLock::new(|| (0..12).map(|seed| SigningKey::from_seed(&[seed; 32])).collect());
    &KEYS[3 * usize::from(seat) + compartment as usize]
}

pub fn keeps(seat: Seat) -> [Hello; 3] {
    Compartment::ALL.map(|compartment| {
        let key = key(seat, compartment).public();
        Hello { version: Version, compartment, key, exchange_key: [9 + seat; 32] }
    })
}

pub fn certify(epoch: &Epoch, kind: Kind, claim: Claim) -> Certificate {
    let sign = |seat| {
        let key = key(seat, kind.signer().expect("seats certify this kind"));
        Signer { seat, signature: key.sign(&claim.statement(kind, &epoch.hash, seat)) }
    };
    Certificate { claim, signers: (0..3).map(sign).collect() }
}

/// Whoever shows a receipt chose its operation, so half of them are odd.
fn opening(dice: &mut Dice) -> Opening {
    let action = match dice.below(6) {
        0 => Action::Grant { name: PRINCIPAL.into(), grant: Grant::Call(None) },
        1 => Action::Execute { application: "counter".into(), input: "increment".into() },
        _ => Action::Execute { application: "kv".into(), input: store_request(dice).encode() },
    };
    let put = api::PutResponse { revision: 2, prev_kv: Some(api::KeyValue::default()) };
    let responses = vec![api::OperationResponse::Put(put.clone())];
    let txn = api::TxnResponse { revision: 2, succeeded: true, responses };
    let response = dice.pick(&[api::Response::Put(put), api::Response::Txn(txn)]);
    let mut call = (Operation::from(action), Outcome::Done(response.encode()));
    if dice.percent(50) {
        call = altered(dice, &call);
    }
    let neighbours = [0; 2].map(|_| (0..dice.below(3)).map(|_| dice.digest()).collect());
    Opening { operation: call.0, outcome: call.1, salt: dice.digest(), neighbours }
}

impl History {
    pub fn new(dice: &mut Dice) -> Self {
        let (chain, disk) = (found(dice, [0, 1, 2, 3].map(keeps), &nowhere()), Disk::default());
        let (batches, records, leaves, openings, checkpoints) = Default::default();
        let log = disk.open().expect("a blank disk opens");
        let mut history =
            Self { chain, batches, records, leaves, openings, checkpoints, disk, log };
        work(&mut history.log, Command::Adopt(history.chain.clone()));
        for _ in 0..dice.below(3) {
            (0..=dice.below(3)).for_each(|_| history.execute(dice));
            history.end_epoch(dice);
        }
        (0..=dice.below(4)).for_each(|_| history.execute(dice));
        history.checkpoint(dice, None);
        (0..dice.below(4)).for_each(|_| history.execute(dice));
        let head = history.tree(0..history.leaves.len() as u64);
        work(&mut history.log, Command::Certify(head));
        history
    }

    pub fn height(&self) -> Height {
        self.records.len() as Height
    }

    fn link(&self, height: Height) -> Link {
        height.checked_sub(1).map_or(Link::default(), |at| self.records[at as usize].link())
    }

    pub fn tree(&self, leaves: Range<u64>) -> TreeHead {
        let mut tree = Frontier::default();
        leaves.for_each(|index| tree.push(&self.leaves[index as usize]));
        tree.head()
    }

    pub fn roots(&self, subtrees: Vec<Range<u64>>) -> Vec<Digest> {
        subtrees.into_iter().map(|subtree| self.tree(subtree).root).collect()
    }

    /// Some leaves, proved against the tree of `size`.
    pub fn stretch(&self, Range { start, end }: Range<u64>, size: u64) -> Stretch {
        let leaves = self.leaves[start as usize..end as usize].into();
        Stretch { from: start, leaves, proof: self.roots(proof::consistency(end, size)) }
    }

    fn append(&mut self, entry: Entry) {
        work(&mut self.log, Command::Append(entry));
    }

    fn execute(&mut self, dice: &mut Dice) {
        let (epoch, height) = (self.chain.last().clone(), self.height() + 1);
        let batch = Batch { stamp: height, requests: vec![dice.digest().into(); dice.below(3)] };
        let claim = Claim { view: 0, slot: height - epoch.start(), digest: batch.digest() };
        let certificate = certify(&epoch, Kind::Commit, claim);
        let certified = Certified { certificate, batch: batch.into() };
        self.batches.insert(height, certified.clone());
        self.append(Entry::Batch(epoch.point(height), certified));
        (0..=dice.below(12)).for_each(|_| self.add_leaf(dice, height));
        self.add_record(dice);
    }

    fn add_leaf(&mut self, dice: &mut Dice, height: Height) {
        let opening = opening(dice);
        let Opening { operation, outcome, salt, neighbours: [before, after] } = &opening;
        let own = commitment(salt, PRINCIPAL.as_bytes(), operation, outcome);
        let operations = operations_digest(&[&before[..], &[own], after].concat());
        let bytes = dice.pick(&[&b"a block"[..], b"\xff\0"]).into();
        let published = vec![Published { application: "counter".into(), bytes }; dice.below(2)];
        let leaf = encode(&Leaf { version: Version, height, stamp: height, operations, published });
        let from = self.leaves.len() as u64;
        work(&mut self.log, Command::Leaves { from, leaves: vec![leaf.clone()] });
        self.leaves.push(leaf);
        self.openings.push(opening);
    }

    fn add_record(&mut self, dice: &mut Dice) {
        let (previous, nonce) = (self.link(self.height()), dice.digest());
        let header = RecordHeader { version: Version, secret_generation: 0, previous, nonce };
        let record = Arc::new(Record { header, ciphertext: dice.digest().into() });
        self.records.push(record.clone());
        self.append(Entry::Record(self.chain.last().hash, record));
    }

    fn checkpoint(&mut self, dice: &mut Dice, next: Option<Digest>) -> StableCheckpoint {
        let (epoch, head) = (self.chain.last().clone(), self.link(self.height()));
        let base = self.link(dice.below(self.records.len()) as Height);
        let ledger = self.tree(0..self.leaves.len() as u64);
        let checkpoint = Checkpoint { version: Version, base, head, ledger, next };
        let claim = checkpoint.claim(head.height - epoch.start());
        let certificate = certify(&epoch, Kind::Checkpoint, claim);
        let stable = StableCheckpoint { checkpoint, certificate };
        if dice.percent(30) {
            self.append(Entry::ImportBegin);
            for record in self.records.clone().split_off(base.height as usize) {
                self.append(Entry::Imported(self.chain.at(record.link().height).hash, record));
            }
            self.append(Entry::ImportEnd(epoch.hash, stable.clone().into()));
        } else {
            self.append(Entry::Checkpoint(epoch.hash, stable.clone().into()));
        }
        self.checkpoints.push(stable.clone());
        stable
    }

    /// By a Replace, or by a recovery that keeps everything.
    fn end_epoch(&mut self, dice: &mut Dice) {
        let (mut decision, recovers) = (successor(self.chain.last()), dice.percent(40));
        if recovers {
            decision.roster.recoveries += 1;
            decision.roster.kept = Some(Kept { height: self.height(), revision_floor: 0 });
        }
        approve(&mut decision, self.chain.last().roster(), &owner()).expect("it is the owner");
        let last = self.checkpoint(dice, (!recovers).then(|| decision.roster.hash()));
        let wraps = self.chain.last().step.wraps.clone();
        let step = Step { decision, closing: (!recovers).then_some(last), wraps };
        self.chain.graft(step.into()).expect("it follows");
        work(&mut self.log, Command::Adopt(self.chain.clone()));
        if recovers {
            self.add_record(dice);
        }
    }
}
