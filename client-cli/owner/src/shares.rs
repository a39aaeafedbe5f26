//! The cluster secret, split k of m among the owners (R18).

use crate::key::PrivateKey;
use crate::rosters::position;
use crate::sealing::Sealed;
use crate::{Error, NamedOwner};
use blahaj::{Share, Sharks};
use borsh::{BorshDeserialize, BorshSerialize};
use rand::SeedableRng;
use rand::rngs::ChaCha20Rng;
use splitbft_wire::chain::Chain;
use splitbft_wire::crypto::{VerifyingKey, hmac, sha256};
use splitbft_wire::limits::MAX_OWNERS;
use splitbft_wire::roster::Roster;
use splitbft_wire::seal::{self, Key};
use splitbft_wire::{Digest, PublicKey, Signature, encode};
use std::collections::BTreeMap;

/// Names a secret, its owners and their threshold. Rosters with one circle use the same shares.
pub(crate) fn circle(roster: &Roster) -> Digest {
    let terms = (roster.secret_commitment, roster.owner_threshold, &roster.owners);
    sha256(&[b"splitbft circle", &encode(&terms)])
}

/// Every owner's share, each sealed to its owner, so the whole is public.
#[derive(Clone, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub(crate) struct Dealing {
    pub circle: Digest,
    shares: Vec<Sealed>,
    dealer: PublicKey,
    signature: Signature,
}

impl Dealing {
    pub fn new(
        secret: &Key,
        roster: &Roster,
        owners: &[NamedOwner],
        dealer: &PrivateKey,
    ) -> Result<Self, Error> {
        let circle = circle(roster);
        // Dealing again after a failure must give the same shares, or two owners' would not combine.
        let seed = hmac(&seal::derive(secret, "shares"), &[&circle]);
        let shares = Sharks(roster.owner_threshold)
            .dealer_rng(secret, &mut ChaCha20Rng::from_seed(seed))
            .zip(owners)
            .map(|(share, owner)| {
                Sealed::new(
                    &Vec::from(&share),
                    &owner.key.exchange,
                    &info(&circle),
                    &mut rand::rng(),
                )
            })
            .collect::<Result<Vec<_>, _>>()?;
        let signature = dealer.signing.sign(&statement(&circle, &shares));
        Ok(Self { circle, shares, dealer: dealer.signing.public(), signature })
    }

    /// Whether it is for a roster on `chain`, and signed by an owner who brought that about.
    pub fn belongs_to(&self, chain: &Chain) -> bool {
        let dealt_in = |(index, epoch): (usize, &splitbft_wire::chain::Epoch)| {
            let deciders = &chain.epochs()[index.saturating_sub(1)].roster().owners;
            circle(epoch.roster()) == self.circle && deciders.contains(&self.dealer)
        };
        chain.epochs().iter().enumerate().any(dealt_in)
            && VerifyingKey::import(&self.dealer).is_some_and(|dealer| {
                dealer.verify(&statement(&self.circle, &self.shares), &self.signature)
            })
    }

    pub fn open(&self, roster: &Roster, key: &PrivateKey) -> Result<Vec<u8>, Error> {
        let sealed = self.shares.get(usize::from(position(roster, &key.signing)?));
        sealed
            .and_then(|share| share.open(&key.exchange, &info(&self.circle)))
            .ok_or(Error::BadShares)
    }
}

fn info(circle: &Digest) -> Vec<u8> {
    [b"splitbft share".as_slice(), circle].concat()
}

fn statement(circle: &Digest, shares: &[Sealed]) -> Vec<u8> {
    encode(&(b"splitbft dealing", circle, shares))
}

/// Finds enough good shares to make the secret that the roster commits to.
pub(crate) fn combine(shares: &[Vec<u8>], roster: &Roster) -> Result<Key, Error> {
    let shares = shares.iter().filter_map(|bytes| Share::try_from(bytes.as_slice()).ok());
    let shares: Vec<_> = shares.take(MAX_OWNERS).collect();
    let threshold = roster.owner_threshold;
    let mut subsets =
        (0..1u32 << shares.len()).filter(|set| set.count_ones() == u32::from(threshold));
    let secret = subsets.find_map(|set| {
        let chosen = shares.iter().enumerate().filter(|(index, _)| set >> index & 1 == 1);
        // Interpolation divides by the difference of any two positions.
        let distinct: BTreeMap<_, _> = chosen.map(|(_, share)| (share.x.0, share)).collect();
        let secret =
            Key::try_from(Sharks(threshold).recover(distinct.values().copied()).ok()?).ok()?;
        (seal::cluster_key(&secret).public() == roster.secret_commitment).then_some(secret)
    });
    secret.ok_or(Error::BadShares)
}
