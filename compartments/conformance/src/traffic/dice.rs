//! Seeded choices.

use crate::harness::*;
use rand::{RngExt, SeedableRng, rngs::ChaCha8Rng, seq::SliceRandom};

pub struct Dice(ChaCha8Rng);

impl Dice {
    pub fn new(seed: u64) -> Self {
        Self(ChaCha8Rng::seed_from_u64(seed))
    }

    pub fn below(&mut self, bound: usize) -> usize {
        self.0.random_range(0..bound as u64) as usize
    }

    pub fn up_to(&mut self, most: u64) -> u64 {
        self.0.random_range(0..=most)
    }

    pub fn percent(&mut self, chance: usize) -> bool {
        self.below(100) < chance
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())].clone()
    }

    pub fn maybe<T>(&mut self, chance: usize, make: impl FnOnce(&mut Self) -> T) -> Option<T> {
        self.percent(chance).then(|| make(self))
    }

    /// Up to `most` things.
    pub fn several<T>(&mut self, most: usize, mut make: impl FnMut(&mut Self) -> T) -> Vec<T> {
        (0..self.below(most + 1)).map(|_| make(self)).collect()
    }

    pub fn bytes(&mut self, most: usize) -> Bytes {
        self.several(most, |dice| dice.0.random())
    }

    pub fn digest(&mut self) -> Digest {
        self.0.random()
    }

    /// A number near `number`, or at the edge of some width.
    pub fn stray(&mut self, number: u64) -> u64 {
        match self.below(10) {
            0..3 => number.wrapping_add(1),
            3..5 => number.wrapping_sub(1),
            5 => number.wrapping_add(self.pick(&[1 << 8, 1 << 16, 1 << 32, 1 << 63])),
            6 => u64::MAX - self.up_to(2),
            7 => 0,
            _ => self.up_to(20),
        }
    }

    /// `count` different numbers below `bound`, in any order.
    pub fn sample(&mut self, count: u8, bound: u8) -> Vec<u8> {
        let mut all: Vec<_> = (0..bound).collect();
        all.shuffle(&mut self.0);
        all.truncate(count.into());
        all
    }

    pub fn rising(&mut self, count: u8, bound: u8) -> Vec<u8> {
        let mut chosen = self.sample(count, bound);
        chosen.sort();
        chosen
    }

    pub fn certificate(&mut self, cluster: &Cluster, kind: Kind, claim: Claim) -> Certificate {
        cluster.certificate_by(kind, claim, self.rising(cluster.quorum(), cluster.replicas()))
    }

    /// The roster with other members, owners and interval. It seats the keep of this identity.
    pub fn reshuffled(&mut self, cluster: &Cluster, identity: u8) -> Cluster {
        let replicas = if self.percent(85) { 4 + self.below(4) } else { 4 + self.below(13) };
        let mut identities = self.sample(replicas as u8, IDENTITIES);
        if !identities.contains(&identity) {
            identities[self.below(replicas)] = identity;
        }
        cluster.with(|roster| {
            roster.members = identities.into_iter().map(member).collect();
            roster.checkpoint_interval = self.pick(&[1, 2, 3, 4, 4, 7, 128]);
            let owners = self.pick(&[1, 2, 3, 3, 16]);
            roster.owners = self.sample(owners, 16).into_iter().map(owner_key).collect();
            roster.owner_threshold = 1 + self.below(owners.into()) as u8;
        })
    }
}
