//! Rosters and certificates for the tests, signed with keys that the tests hold.

use splitbft_wire::chain::{Chain, Step};
use splitbft_wire::crypto::{SigningKey, sha256};
use splitbft_wire::decision::{Approval, Decision, approval_statement};
use splitbft_wire::frame::{Hello, Wrap};
use splitbft_wire::history::Certified;
use splitbft_wire::ledger::Frontier;
use splitbft_wire::record::{Record, RecordHeader};
use splitbft_wire::roster::{Compartment, Holder, Kept, Member, Roster};
use splitbft_wire::vote::*;
use splitbft_wire::{Digest, Height, Seat, Version};
use std::sync::Arc;

pub fn owner() -> SigningKey {
    SigningKey::from_seed(&[255; 32])
}

fn key(seat: Seat, compartment: Compartment) -> SigningKey {
    SigningKey::from_seed(&[3 * seat + compartment as u8; 32])
}

pub fn keeps(seat: Seat) -> [Hello; 3] {
    Compartment::ALL.map(|compartment| {
        let key = key(seat, compartment).public();
        Hello { version: Version, compartment, key, exchange_key: [seat; 32] }
    })
}

pub fn member(seat: Seat) -> Member {
    let holders = keeps(seat).map(|keep| Holder { key: keep.key, measurements: vec![] });
    Member { holders, exchange_key: [seat; 32] }
}

pub fn record(height: Height) -> Arc<Record> {
    let previous = Link { height: height - 1, digest: [0; 32] };
    let header = RecordHeader { version: Version, secret_generation: 0, previous, nonce: [0; 32] };
    Arc::new(Record { header, ciphertext: vec![height as u8; 200] })
}

pub fn step(decision: Decision, closing: Option<StableCheckpoint>) -> Arc<Step> {
    let wraps =
        vec![Wrap { encapsulated: [0; 32], ciphertext: [0; 48] }; decision.roster.members.len()];
    Step { decision, closing, wraps }.into()
}

pub struct Cluster {
    pub chain: Chain,
}

impl Cluster {
    pub fn new(replicas: Seat) -> Self {
        let roster = Roster {
            version: Version,
            cluster: None,
            predecessor: [0; 32],
            epoch: 0,
            recoveries: 0,
            kept: None,
            behaviour: 1,
            secret_generation: 0,
            secret_commitment: [1; 32],
            policy: sha256(&[]),
            checkpoint_interval: 4,
            quota: 1,
            root_principal: [3; 32],
            owner_threshold: 1,
            owners: vec![owner().public()],
            members: (0..replicas).map(member).collect(),
        };
        let genesis = step(Decision { roster, policy: vec![], approvals: vec![] }, None);
        Self { chain: Chain::from_genesis([genesis]).unwrap() }
    }

    fn certify(&self, kind: Kind, claim: Claim) -> Certificate {
        let sign = |seat| {
            let statement = claim.statement(kind, &self.chain.last().hash, seat);
            Signer { seat, signature: key(seat, kind.signer().unwrap()).sign(&statement) }
        };
        let quorum = self.chain.last().roster().rules().quorum as Seat;
        Certificate { claim, signers: (0..quorum).map(sign).collect() }
    }

    pub fn batch(&self, height: Height) -> Certified {
        let batch = Arc::<splitbft_wire::batch::Batch>::default();
        let claim =
            Claim { view: 0, slot: height - self.chain.last().start(), digest: batch.digest() };
        Certified { certificate: self.certify(Kind::Commit, claim), batch }
    }

    pub fn checkpoint(&self, base: Height, head: Height, next: Option<Digest>) -> StableCheckpoint {
        let [base, head] = [base, head].map(|height| Link { height, digest: [0; 32] });
        let checkpoint =
            Checkpoint { version: Version, base, head, ledger: Frontier::default().head(), next };
        let claim = checkpoint.claim(head.height - self.chain.last().start());
        StableCheckpoint { checkpoint, certificate: self.certify(Kind::Checkpoint, claim) }
    }

    /// The owner's approval of the next roster, as `change` leaves it.
    pub fn decide(&self, change: impl FnOnce(&mut Roster)) -> Decision {
        let last = self.chain.last();
        let (cluster, epoch) = (Some(self.chain.cluster_id()), last.roster().epoch + 1);
        let mut roster =
            Roster { cluster, predecessor: last.hash, epoch, kept: None, ..last.roster().clone() };
        change(&mut roster);
        let signature = owner().sign(&approval_statement(&roster.hash()));
        Decision { roster, policy: vec![], approvals: vec![Approval { owner: 0, signature }] }
    }

    pub fn replace_with(&mut self, base: Height, head: Height, change: impl FnOnce(&mut Roster)) {
        let decision = self.decide(change);
        let closing = self.checkpoint(base, head, Some(decision.roster.hash()));
        self.chain.graft(step(decision, Some(closing))).unwrap();
    }

    pub fn replace(&mut self, base: Height, head: Height) {
        self.replace_with(base, head, |_| {});
    }

    pub fn recover_with(&mut self, height: Height, change: impl FnOnce(&mut Roster)) {
        let decision = self.decide(|roster| {
            roster.recoveries += 1;
            roster.kept = Some(Kept { height, revision_floor: 0 });
            change(roster);
        });
        self.chain.graft(step(decision, None)).unwrap();
    }

    pub fn recover(&mut self, height: Height) {
        self.recover_with(height, |_| {});
    }
}
