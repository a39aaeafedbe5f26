//! What seats sign, and the certificates and ViewChanges made of it.

use crate::ledger::TreeHead;
use crate::roster::Compartment;
use crate::{Digest, Height, Seat, Signature, Slot, Version, View, crypto, encode};
use borsh::{BorshDeserialize, BorshSerialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, BorshSerialize, BorshDeserialize)]
pub enum Kind {
    /// The primary's Prepare is the PrePrepare, so it cannot count twice (R1).
    Prepare,
    Commit,
    Checkpoint,
    ViewChange,
    /// Ties a host's TLS key to a keep. It carries no roster, seat, view or slot.
    Binding,
}

impl Kind {
    /// The compartment whose seats make certificates of this kind.
    pub fn signer(self) -> Option<Compartment> {
        match self {
            Self::Prepare => Some(Compartment::Preparation),
            Self::Commit | Self::ViewChange => Some(Compartment::Confirmation),
            Self::Checkpoint => Some(Compartment::Execution),
            Self::Binding => None,
        }
    }
}

/// What a vote is for.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, BorshSerialize, BorshDeserialize,
)]
pub struct Claim {
    pub view: View,
    pub slot: Slot,
    pub digest: Digest,
}

impl Claim {
    /// The bytes that a seat signs (R2).
    pub fn statement(&self, kind: Kind, roster: &Digest, seat: Seat) -> Vec<u8> {
        encode(&(b"splitbft", Version::<1>, kind, roster, seat, self))
    }
}

/// The bytes that a keep signs to tie `digest` to its boot key.
pub fn binding_statement(digest: &Digest) -> Vec<u8> {
    let claim = Claim { digest: *digest, ..Claim::default() };
    claim.statement(Kind::Binding, &Digest::default(), 0)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, BorshSerialize, BorshDeserialize)]
pub struct Signer {
    pub seat: Seat,
    pub signature: Signature,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct Vote {
    pub claim: Claim,
    pub signer: Signer,
}

/// Exactly a quorum of votes for one claim, in rising order of seat.
#[derive(Clone, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct Certificate {
    pub claim: Claim,
    pub signers: Vec<Signer>,
}

/// A Confirmation's word that it has left all views below `view`, and what it had prepared.
#[derive(Clone, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct ViewChange {
    pub view: View,
    pub checkpoint: Option<Certificate>,
    /// In rising order of slot.
    pub prepared: Vec<Certificate>,
    pub signer: Signer,
}

impl ViewChange {
    pub fn stable(&self) -> Slot {
        self.checkpoint.as_ref().map_or(0, |checkpoint| checkpoint.claim.slot)
    }

    /// What `signer` signs. Its digest covers the whole list (R8).
    pub fn claim(&self) -> Claim {
        let lists = encode(&(&self.checkpoint, &self.prepared));
        Claim {
            view: self.view,
            slot: self.stable(),
            digest: crypto::sha256(&[b"splitbft view change", &lists]),
        }
    }
}

/// One end of a run of records: the chain's head after `height` records.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct Link {
    pub height: Height,
    pub digest: Digest,
}

/// What a Checkpoint vote's digest stands for: the records after `base`, up to `head`, are a snapshot.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct Checkpoint {
    pub version: Version<1>,
    pub base: Link,
    pub head: Link,
    pub ledger: TreeHead,
    /// In an epoch's last checkpoint, the next roster's hash (R17).
    pub next: Option<Digest>,
}

impl Checkpoint {
    pub fn claim(&self, slot: Slot) -> Claim {
        let digest = crypto::sha256(&[b"splitbft checkpoint", &encode(self)]);
        Claim { view: 0, slot, digest }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct StableCheckpoint {
    pub checkpoint: Checkpoint,
    pub certificate: Certificate,
}
