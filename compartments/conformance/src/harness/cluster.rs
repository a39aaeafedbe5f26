//! A roster with all its private keys.

use super::*;
use hpke::{Deserializable, Kem, OpModeS, Serializable};
use hpke::{aead::AesGcm256, kdf::HkdfSha256, kem::X25519HkdfSha256};
use rand::{SeedableRng, rngs::ChaCha8Rng};
use splitbft_primitives::{ExchangeKey, SigningKey, sha256};
use std::sync::LazyLock;

pub const SECRET: Digest = [0xc5; 32];
pub const GENERATION: u32 = 3;
pub const ROOT: Digest = [0xa0; 32];
pub const POLICY: &[u8] = b"policy";
pub const INTERVAL: u64 = 4;
pub const WINDOW: u64 = 4 * INTERVAL;
/// How many keeps of each compartment, and how many owners, have keys here.
pub const IDENTITIES: u8 = 32;

/// By compartment, and then the owners'.
static KEYS: LazyLock<[Vec<SigningKey>; 4]> = LazyLock::new(|| {
    [0, 1, 2, 3].map(|group| {
        let seeds = (0..IDENTITIES).map(|identity| [group * IDENTITIES + identity; 32]);
        seeds.map(|seed| SigningKey::from_seed(&derive(&seed, "signing key"))).collect()
    })
});
const OWNERS: usize = 3;

/// A keep's identity is its seat in [`Cluster::new`].
pub fn seed(compartment: Compartment, identity: u8) -> Digest {
    [compartment as u8 * IDENTITIES + identity % IDENTITIES; 32]
}

pub fn signing_key(compartment: Compartment, identity: u8) -> &'static SigningKey {
    &KEYS[compartment as usize][usize::from(identity % IDENTITIES)]
}

pub fn owner_key(identity: u8) -> Digest {
    KEYS[OWNERS][usize::from(identity % IDENTITIES)].public()
}

pub fn exchange_key(identity: u8) -> ExchangeKey {
    ExchangeKey::from_seed(&derive(&seed(Execution, identity), "exchange key"))
}

pub fn cluster_key(secret: &Digest) -> ExchangeKey {
    ExchangeKey::from_seed(&derive(secret, "cluster key"))
}

pub fn member(identity: u8) -> Member {
    Member {
        holders: COMPARTMENTS.map(|compartment| Holder {
            key: signing_key(compartment, identity).public(),
            measurements: vec![[7; 32]],
        }),
        exchange_key: exchange_key(identity).public(),
    }
}

fn identity_of(group: usize, public: &Digest) -> Option<u8> {
    (0..).zip(&KEYS[group]).find(|(_, key)| key.public() == *public).map(|(identity, _)| identity)
}

pub fn statement(kind: Kind, roster: Digest, seat: u8, claim: Claim) -> Bytes {
    let bytes = encode(&(b"splitbft", 1u16, kind as u8, roster, seat, claim));
    assert_eq!(bytes.len(), 92);
    bytes
}

#[derive(Clone, PartialEq, Eq)]
pub struct Cluster {
    pub roster: Roster,
}

impl Cluster {
    pub fn new(replicas: u8) -> Self {
        let roster = Roster {
            version: 1,
            cluster: None,
            predecessor: [0; 32],
            epoch: 0,
            recoveries: 0,
            kept: None,
            behaviour: 1,
            secret_generation: GENERATION,
            secret_commitment: cluster_key(&SECRET).public(),
            policy: sha256(&[POLICY]),
            checkpoint_interval: INTERVAL as u32,
            quota: 1 << 30,
            root_principal: SigningKey::from_seed(&ROOT).public(),
            owner_threshold: 1,
            owners: vec![owner_key(0)],
            members: (0..replicas).map(member).collect(),
        };
        Self { roster }
    }

    pub fn with(&self, change: impl FnOnce(&mut Roster)) -> Self {
        let mut changed = self.clone();
        change(&mut changed.roster);
        changed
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
            roster.epoch = roster.epoch.wrapping_add(1);
        })
    }

    pub fn is_genesis(&self) -> bool {
        let Roster { cluster, predecessor, epoch, recoveries, kept, .. } = self.roster;
        (cluster, predecessor, epoch, recoveries, kept) == (None, [0; 32], 0, 0, None)
    }

    /// `next`, as approved by the owners at these positions.
    pub fn decision(&self, next: &Self, owners: impl IntoIterator<Item = u8>) -> Decision {
        let statement = encode(&(b"splitbft approval", 1u16, next.hash()));
        let approve = |owner: u8| {
            let key = self.roster.owners.get(usize::from(owner));
            let identity = key.and_then(|key| identity_of(OWNERS, key)).unwrap_or(IDENTITIES - 1);
            Signer { seat: owner, signature: KEYS[OWNERS][usize::from(identity)].sign(&statement) }
        };
        let approvals = owners.into_iter().map(approve).collect();
        Decision { roster: next.roster.clone(), policy: POLICY.into(), approvals }
    }

    pub fn replicas(&self) -> u8 {
        self.roster.members.len() as u8
    }

    pub fn quorum(&self) -> u8 {
        (self.replicas() + (self.replicas() - 1) / 3) / 2 + 1
    }

    /// Who holds a seat. For a seat or key that is unknown, it is a keep that does not.
    pub fn identity(&self, compartment: Compartment, seat: u8) -> u8 {
        let member = self.roster.members.get(usize::from(seat));
        let key = member.map(|member| &member.holders[compartment as usize].key);
        key.and_then(|key| identity_of(compartment as usize, key)).unwrap_or(seat)
    }

    pub fn sign_as(&self, compartment: Compartment, kind: Kind, seat: u8, claim: Claim) -> Signer {
        let key = signing_key(compartment, self.identity(compartment, seat));
        Signer { seat, signature: key.sign(&statement(kind, self.hash(), seat, claim)) }
    }

    pub fn vote(&self, kind: Kind, seat: u8, claim: Claim) -> Vote {
        Vote { claim, signer: self.sign_as(kind.signer(), kind, seat, claim) }
    }

    pub fn certificate(&self, kind: Kind, claim: Claim) -> Certificate {
        self.certificate_by(kind, claim, 0..self.quorum())
    }

    pub fn certificate_by(
        &self,
        kind: Kind,
        claim: Claim,
        seats: impl IntoIterator<Item = u8>,
    ) -> Certificate {
        let signers = seats.into_iter().map(|seat| self.vote(kind, seat, claim).signer).collect();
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

    pub fn wrap(&self, identity: u8, secret: &Digest) -> (Digest, [u8; 48]) {
        let recipient = exchange_key(identity).public();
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
    pub fn seating(&self, compartment: Compartment, identity: u8) -> Input {
        if compartment != Execution {
            return Input::Roster(self.roster.clone());
        }
        let (encapsulated, ciphertext) = self.wrap(identity, &SECRET);
        Input::Provision(self.roster.clone(), encapsulated, ciphertext)
    }
}

/// Spoils the last signature.
pub fn forged(mut certificate: Certificate) -> Certificate {
    certificate.signers.last_mut().unwrap().signature[0] ^= 1;
    certificate
}
