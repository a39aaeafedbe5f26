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
    /// The hash of the roster before, or zeros at genesis.
    pub predecessor: Digest,
    pub epoch: u64,
    pub recoveries: u32,
    /// What a recovery kept (R20). Absent in any other roster.
    pub kept: Option<Point>,
    pub behaviour: u32,
    pub secret_generation: u32,
    /// The X25519 public key derived from the cluster secret. Clients encrypt to it.
    pub secret_commitment: PublicKey,
    /// The hash of the policy document, which compartments never parse.
    pub policy: Digest,
    pub checkpoint_interval: u32,
    /// The logical bytes that applications may store.
    pub quota: u64,
    /// The key of the principal `root`, which genesis creates.
    pub root_principal: PublicKey,
    pub owner_threshold: u8,
    pub owners: Vec<PublicKey>,
    pub members: Vec<Member>,
}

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
    /// The genesis roster's hash is the cluster id.
    pub fn hash(&self) -> Digest {
        crypto::sha256(&[b"splitbft roster", &encode(self)])
    }

    /// Whether every count is in range and no key holds two seats (R1).
    pub fn is_well_formed(&self) -> bool {
        let holders = || self.members.iter().flat_map(|member| &member.holders);
        (MIN_REPLICAS..=MAX_REPLICAS).contains(&self.members.len())
            && (1..=MAX_CHECKPOINT_INTERVAL).contains(&self.checkpoint_interval)
            && self.quota <= MAX_QUOTA
            && self.owners.len() <= MAX_OWNERS
            && (1..=self.owners.len()).contains(&self.owner_threshold.into())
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
