//! A roster with all its private keys.

use super::*;
use hpke::{Deserializable, Kem, OpModeS, Serializable};
use hpke::{aead::AesGcm256, kdf::HkdfSha256, kem::X25519HkdfSha256};
use rand::{SeedableRng, rngs::ChaCha8Rng};
use splitbft_primitives::{ExchangeKey, SigningKey, sha256};

pub const SECRET: Digest = [0xc5; 32];
pub const GENERATION: u32 = 3;
pub const ROOT: Digest = [0xa0; 32];
pub const OWNER: Digest = [9; 32];
pub const POLICY: &[u8] = b"policy";
pub const INTERVAL: u64 = 4;
pub const WINDOW: u64 = 4 * INTERVAL;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Prepare,
    Commit,
    Checkpoint,
    ViewChange,
    Binding,
}

impl Kind {
    pub fn signer(self) -> Compartment {
        match self {
            Self::Prepare | Self::Binding => Preparation,
            Self::Commit | Self::ViewChange => Confirmation,
            Self::Checkpoint => Execution,
        }
    }
}

pub fn signing_key(compartment: Compartment, seat: u8) -> SigningKey {
    SigningKey::from_seed(&derive(&seed(compartment, seat), "signing key"))
}

pub fn exchange_key(seat: u8) -> ExchangeKey {
    ExchangeKey::from_seed(&derive(&seed(Execution, seat), "exchange key"))
}

pub fn statement(kind: Kind, roster: Digest, seat: u8, claim: Claim) -> Bytes {
    let bytes = encode(&(b"splitbft", 1u16, kind as u8, roster, seat, claim));
    assert_eq!(bytes.len(), 92);
    bytes
}

#[derive(Clone)]
pub struct Cluster {
    pub roster: Roster,
}

impl Cluster {
    pub fn new(replicas: u8) -> Self {
        let member = |seat| Member {
            holders: COMPARTMENTS.map(|compartment| Holder {
                key: signing_key(compartment, seat).public(),
                measurements: vec![[7; 32]],
            }),
            exchange_key: exchange_key(seat).public(),
        };
        let roster = Roster {
            version: 1,
            cluster: None,
            predecessor: [0; 32],
            epoch: 0,
            recoveries: 0,
            kept: None,
            behaviour: 1,
            secret_generation: GENERATION,
            secret_commitment: ExchangeKey::from_seed(&derive(&SECRET, "cluster key")).public(),
            policy: sha256(&[POLICY]),
            checkpoint_interval: INTERVAL as u32,
            quota: 1 << 30,
            root_principal: SigningKey::from_seed(&ROOT).public(),
            owner_threshold: 1,
            owners: vec![SigningKey::from_seed(&OWNER).public()],
            members: (0..replicas).map(member).collect(),
        };
        Self { roster }
    }

    pub fn with(&self, change: impl FnOnce(&mut Roster)) -> Self {
        let mut changed = self.clone();
        change(&mut changed.roster);
        changed
    }

    /// The same keys under another roster hash.
    pub fn twin(&self) -> Self {
        self.with(|roster| roster.policy[0] ^= 1)
    }

    pub fn hash(&self) -> Digest {
        sha256(&[b"splitbft roster", &encode(&self.roster)])
    }

    pub fn id(&self) -> Digest {
        self.roster.cluster.unwrap_or(self.hash())
    }

    /// The same seats in the next epoch.
    pub fn successor(&self) -> Self {
        self.with(|roster| {
            (roster.cluster, roster.predecessor, roster.kept) =
                (Some(self.id()), self.hash(), None);
            roster.epoch += 1;
        })
    }

    /// The request that makes this the next roster, as approved by the key of this seed.
    pub fn replace(&self, owner: &Digest) -> Bytes {
        let statement = encode(&(b"splitbft approval", 1u16, self.hash()));
        let approvals = vec![(0u8, SigningKey::from_seed(owner).sign(&statement))];
        encode(&(b"splitbft replace", &self.roster, POLICY, approvals))
    }

    pub fn quorum(&self) -> u8 {
        let replicas = self.roster.members.len() as u8;
        (replicas + (replicas - 1) / 3) / 2 + 1
    }

    pub fn sign_as(&self, compartment: Compartment, kind: Kind, seat: u8, claim: Claim) -> Signer {
        let message = statement(kind, self.hash(), seat, claim);
        Signer { seat, signature: signing_key(compartment, seat).sign(&message) }
    }

    pub fn vote(&self, kind: Kind, seat: u8, claim: Claim) -> Vote {
        Vote { claim, signer: self.sign_as(kind.signer(), kind, seat, claim) }
    }

    pub fn certificate(&self, kind: Kind, claim: Claim) -> Certificate {
        let signers = (0..self.quorum()).map(|seat| self.vote(kind, seat, claim).signer).collect();
        Certificate { claim, signers }
    }

    pub fn prepared(&self, view: u64, slot: u64, mark: u8) -> Certificate {
        self.certificate(Kind::Prepare, claim(view, slot, mark))
    }

    pub fn stable(&self, slot: u64) -> Certificate {
        self.certificate(Kind::Checkpoint, claim(0, slot, 0xcc))
    }

    pub fn view_change(
        &self,
        seat: u8,
        view: u64,
        checkpoint: Option<Certificate>,
        prepared: Vec<Certificate>,
    ) -> ViewChange {
        let slot = checkpoint.as_ref().map_or(0, |checkpoint| checkpoint.claim.slot);
        let digest = sha256(&[b"splitbft view change", &encode(&checkpoint), &encode(&prepared)]);
        let signer = self.vote(Kind::ViewChange, seat, Claim { view, slot, digest }).signer;
        ViewChange { view, checkpoint, prepared, signer }
    }

    pub fn empty_view_changes(&self, view: u64) -> Vec<ViewChange> {
        (0..self.quorum()).map(|seat| self.view_change(seat, view, None, vec![])).collect()
    }

    pub fn commit(&self, slot: u64, batch: Batch) -> Input {
        let claim = Claim { view: 0, slot, digest: batch.digest() };
        Input::Execute(self.certificate(Kind::Commit, claim), batch)
    }

    pub fn import_begin(&self, slot: u64, checkpoint: Checkpoint) -> Input {
        Input::ImportBegin(vec![], Some(self.certified(slot, checkpoint)))
    }

    pub fn certified(&self, slot: u64, checkpoint: Checkpoint) -> (Checkpoint, Certificate) {
        (checkpoint, self.certificate(Kind::Checkpoint, checkpoint.claim(slot)))
    }

    pub fn wrap(&self, seat: u8, secret: &Digest) -> (Digest, [u8; 48]) {
        let recipient = exchange_key(seat).public();
        let (encapsulated, ciphertext) =
            hpke::single_shot_seal_with_rng::<AesGcm256, HkdfSha256, X25519HkdfSha256>(
                &OpModeS::Base,
                &<X25519HkdfSha256 as Kem>::PublicKey::from_bytes(&recipient).unwrap(),
                &encode(&(b"splitbft wrap", self.hash())),
                secret,
                &[],
                &mut ChaCha8Rng::seed_from_u64(1),
            )
            .unwrap();
        (encapsulated.to_bytes().into(), ciphertext.try_into().unwrap())
    }

    /// The input that gives a keep its seat.
    pub fn seating(&self, compartment: Compartment, seat: u8) -> Input {
        if compartment != Execution {
            return Input::Roster(self.roster.clone());
        }
        let (encapsulated, ciphertext) = self.wrap(seat, &SECRET);
        Input::Provision(self.roster.clone(), encapsulated, ciphertext)
    }

    pub fn seated(&self, compartment: Compartment, seat: u8) -> Keep {
        let mut keep = Keep::boot(compartment, seat);
        keep.accepts(self.seating(compartment, seat));
        keep
    }
}

/// Spoils the last signature.
pub fn forged(mut certificate: Certificate) -> Certificate {
    certificate.signers.last_mut().unwrap().signature[0] ^= 1;
    certificate
}
