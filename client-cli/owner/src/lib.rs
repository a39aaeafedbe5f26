//! What the owners of a cluster do: seat keeps, and hand Execution the cluster secret (R18).

use hpke::aead::AesGcm256;
use hpke::kdf::HkdfSha256;
use hpke::kem::X25519HkdfSha256;
use hpke::{Deserializable, Kem, OpModeS, Serializable};
use rand::CryptoRng;
use splitbft_wire::frame::{Hello, Wrap};
use splitbft_wire::roster::{BEHAVIOUR, Holder, Member, Roster};
use splitbft_wire::seal::{self, Key};
use splitbft_wire::{Digest, PublicKey, Version};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the roster is out of bounds or seats one key twice; a cluster has 4 to 16 replicas")]
    Roster,
    #[error("cannot wrap the cluster secret to an Execution's boot key: {0}")]
    Wrap(hpke::HpkeError),
}

/// A keep whose evidence the owners have checked.
#[derive(Clone, Copy, Debug)]
pub struct Candidate {
    pub hello: Hello,
    pub measurement: Digest,
}

/// What the owners decide for a new cluster.
#[derive(Clone, Debug)]
pub struct Charter {
    pub owners: Vec<PublicKey>,
    pub owner_threshold: u8,
    pub root_principal: PublicKey,
    pub policy: Digest,
    pub checkpoint_interval: u32,
    pub quota: u64,
    /// Each replica's Preparation, Confirmation and Execution.
    pub replicas: Vec<[Candidate; 3]>,
}

#[derive(Clone, Debug)]
pub struct Genesis {
    pub roster: Roster,
    /// By seat.
    pub wraps: Vec<Wrap>,
}

/// Makes the genesis roster, and wraps `secret` to each Execution in it.
pub fn genesis(
    charter: &Charter,
    secret: &Key,
    random: &mut impl CryptoRng,
) -> Result<Genesis, Error> {
    let member = |keeps: &[Candidate; 3]| Member {
        holders: keeps
            .map(|keep| Holder { key: keep.hello.key, measurements: vec![keep.measurement] }),
        exchange_key: keeps[2].hello.exchange_key,
    };
    let roster = Roster {
        version: Version,
        predecessor: Digest::default(),
        epoch: 0,
        recoveries: 0,
        kept: None,
        behaviour: BEHAVIOUR,
        secret_generation: 0,
        secret_commitment: seal::cluster_key(secret).public(),
        policy: charter.policy,
        checkpoint_interval: charter.checkpoint_interval,
        quota: charter.quota,
        root_principal: charter.root_principal,
        owner_threshold: charter.owner_threshold,
        owners: charter.owners.clone(),
        members: charter.replicas.iter().map(member).collect(),
    };
    if !roster.is_well_formed() {
        return Err(Error::Roster);
    }
    let hash = roster.hash();
    let wraps =
        roster.members.iter().map(|member| wrap(secret, &hash, &member.exchange_key, random));
    Ok(Genesis { wraps: wraps.collect::<Result<_, _>>()?, roster })
}

/// Wraps `secret` so that only `recipient` opens it, and only under the roster with this hash.
pub fn wrap(
    secret: &Key,
    roster: &Digest,
    recipient: &PublicKey,
    random: &mut impl CryptoRng,
) -> Result<Wrap, Error> {
    let recipient =
        <X25519HkdfSha256 as Kem>::PublicKey::from_bytes(recipient).map_err(Error::Wrap)?;
    let (encapsulated, ciphertext) =
        hpke::single_shot_seal_with_rng::<AesGcm256, HkdfSha256, X25519HkdfSha256>(
            &OpModeS::Base,
            &recipient,
            &seal::wrap_info(roster),
            secret,
            &[],
            random,
        )
        .map_err(Error::Wrap)?;
    Ok(Wrap {
        encapsulated: encapsulated.to_bytes().into(),
        ciphertext: ciphertext.try_into().expect("a key and a tag make 48 bytes"),
    })
}
