//! Who holds each seat (R2).

use crate::limits::*;
use crate::{Digest, Height, PublicKey, Seat, Slot, Version, View, crypto, encode};
use borsh::{BorshDeserialize, BorshSerialize};
use std::collections::BTreeSet;

/// The behaviour of Execution and its built-in applications that this build has.
pub const BEHAVIOUR: u32 = 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, BorshSerialize, BorshDeserialize)]
pub enum Compartment {
    Preparation,
    Confirmation,
    Execution,
}

impl Compartment {
    pub const ALL: [Self; 3] = [Self::Preparation, Self::Confirmation, Self::Execution];

    pub fn name(self) -> &'static str {
        match self {
            Self::Preparation => "preparation",
            Self::Confirmation => "confirmation",
            Self::Execution => "execution",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct Roster {
    pub version: Version<1>,
    /// The cluster id. Absent where this roster's own hash is: at genesis, and in a restore.
    pub cluster: Option<Digest>,
    /// The hash of the roster before, or zeros at genesis.
    pub predecessor: Digest,
    /// How many rosters came before.
    pub epoch: u64,
    pub recoveries: u32,
    /// Present only in a recovery or a restore (R20).
    pub kept: Option<Kept>,
    pub behaviour: u32,
    pub secret_generation: u32,
    /// The X25519 public key derived from the cluster secret. Clients encrypt to it.
    pub secret_commitment: PublicKey,
    /// The hash of the policy document, which compartments never parse.
    pub policy: Digest,
    pub checkpoint_interval: u32,
    /// The logical bytes that applications may store.
    pub quota: u64,
    /// The key of the principal `root`. A roster that changes it makes `root` anew.
    pub root_principal: PublicKey,
    pub owner_threshold: u8,
    pub owners: Vec<PublicKey>,
    pub members: Vec<Member>,
}

/// What a recovery keeps: the predecessor's history up to `height`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct Kept {
    pub height: Height,
    /// The store's revision goes on from at least this.
    pub revision_floor: u64,
}

/// A place in a cluster's history (R20).
#[derive(Clone, Copy, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct Point {
    pub roster: Digest,
    pub height: Height,
}

/// One replica's three seats.
#[derive(Clone, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct Member {
    /// In the order of [`Compartment::ALL`].
    pub holders: [Holder; 3],
    /// Execution's X25519 boot key.
    pub exchange_key: PublicKey,
}

#[derive(Clone, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct Holder {
    /// The keep's Ed25519 boot key.
    pub key: PublicKey,
    /// The module hashes that may hold this seat.
    pub measurements: Vec<Digest>,
}

impl Member {
    pub fn holder(&self, compartment: Compartment) -> &Holder {
        &self.holders[compartment as usize]
    }
}

impl Roster {
    pub fn hash(&self) -> Digest {
        crypto::sha256(&[b"splitbft roster", &encode(self)])
    }

    pub fn cluster_id(&self) -> Digest {
        self.cluster.unwrap_or_else(|| self.hash())
    }

    pub fn is_genesis(&self) -> bool {
        (self.cluster, self.predecessor, self.kept) == (None, Digest::default(), None)
            && (self.epoch, self.recoveries) == (0, 0)
    }

    /// Whether this roster may come after `previous`, by a Replace (R17) or a recovery (R20).
    pub fn follows(&self, previous: &Self) -> bool {
        let same_cluster = self.cluster == Some(previous.cluster_id());
        let counted = match self.kept {
            None => same_cluster && self.recoveries == previous.recoveries,
            Some(_) => {
                (same_cluster || self.cluster.is_none()) && self.recoveries > previous.recoveries
            }
        };
        counted
            && self.is_well_formed()
            && self.predecessor == previous.hash()
            && previous.epoch.checked_add(1) == Some(self.epoch)
            && self.secret_generation == previous.secret_generation
            && self.secret_commitment == previous.secret_commitment
            // An import's memory is bounded by the quota.
            && self.quota >= previous.quota
    }

    /// Whether every count is in range, and no key holds two seats (R1) or owns twice.
    pub fn is_well_formed(&self) -> bool {
        let holders = || self.members.iter().flat_map(|member| &member.holders);
        (MIN_REPLICAS..=MAX_REPLICAS).contains(&self.members.len())
            && (1..=MAX_CHECKPOINT_INTERVAL).contains(&self.checkpoint_interval)
            && self.quota <= MAX_QUOTA
            && self.owners.len() <= MAX_OWNERS
            && (1..=self.owners.len()).contains(&self.owner_threshold.into())
            && self.owners.iter().collect::<BTreeSet<_>>().len() == self.owners.len()
            && holders().all(|holder| holder.measurements.len() <= MAX_MEASUREMENTS)
            && holders().map(|holder| holder.key).collect::<BTreeSet<_>>().len()
                == holders().count()
    }

    pub fn seat_of(&self, compartment: Compartment, key: &PublicKey) -> Option<Seat> {
        let holds = |member: &Member| member.holder(compartment).key == *key;
        self.members.iter().position(holds).map(|seat| seat as Seat)
    }

    pub fn rules(&self) -> Rules {
        let replicas = self.members.len();
        let faults = replicas.saturating_sub(1) / 3;
        Rules {
            roster: self.hash(),
            replicas,
            faults,
            // The simulator builds modules with this flag to show that it catches the fault.
            quorum: (replicas + faults) / 2 + 1 - usize::from(cfg!(splitbft_weak_quorum)),
            checkpoint_interval: self.checkpoint_interval.into(),
        }
    }
}

/// The arithmetic that follows from a roster.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rules {
    pub roster: Digest,
    pub replicas: usize,
    pub faults: usize,
    pub quorum: usize,
    pub checkpoint_interval: u64,
}

impl Rules {
    pub fn primary(&self, view: View) -> Seat {
        (view % self.replicas as u64) as Seat
    }

    pub fn window(&self) -> u64 {
        WINDOW_INTERVALS * self.checkpoint_interval
    }

    /// Whether `slot` is open when the checkpoint at `stable` is the latest.
    pub fn in_window(&self, stable: Slot, slot: Slot) -> bool {
        slot > stable && slot - stable <= self.window()
    }

    pub fn seats(&self) -> impl Iterator<Item = Seat> + use<> {
        0..self.replicas as Seat
    }
}
