//! Whether two checkpoints can be of one history, and who signed both if not.

use super::{Checkpoint, TreeHead};
use splitbft_evidence::Policy;
use splitbft_wire::chain::Epoch;
use splitbft_wire::roster::Compartment::Execution;
use splitbft_wire::vote::StableCheckpoint;
use splitbft_wire::{Height, PublicKey, Seat};

/// Why two checkpoints are not of one history.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Fork {
    /// Quorums signed both sides.
    Signed {
        /// The epoch of the first checkpoint, in which the seats are counted.
        epoch: u64,
        /// The heights of the two checkpoints that conflict.
        heights: [Height; 2],
        /// The Executions that signed both, and so are faulty.
        both: Vec<Signer>,
    },
    /// The owners recovered the cluster without one side, so no seat need be at fault.
    Recovery {
        /// The number of that recovery.
        recoveries: u32,
        /// The last height that it kept.
        kept: Height,
    },
}

/// An Execution's seat.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Signer {
    /// Its position in that epoch's roster.
    pub seat: Seat,
    /// Its replica's id, if either checkpoint comes with that epoch's policy.
    pub replica: Option<u16>,
    /// The key by which it signed.
    pub key: PublicKey,
}

type Signed<'a> = (&'a Epoch, &'a StableCheckpoint);

impl Fork {
    /// Ledgers of different sizes can be compared only with `prefix`, which is the larger
    /// one's tree as it was at the size of the smaller. `None` shows no more than was compared.
    pub fn between(a: &Checkpoint, b: &Checkpoint, prefix: Option<TreeHead>) -> Option<Self> {
        let shared = a.epochs.iter().zip(&*b.epochs).take_while(|(a, b)| a.hash == b.hash).count();
        // Whatever each side says last under the last roster that they share.
        let parting = [a, b].map(|side| match side.epochs.get(shared) {
            Some(next) => Some((&side.epochs[shared.checked_sub(1)?], next.step.closing.as_ref()?)),
            None => Some((side.signer(), &side.signed)),
        });
        if let [Some(ours), Some(theirs)] = parting
            && conflict(ours, theirs)
        {
            return Some(Self::signed(ours, theirs));
        }
        for (side, other) in [(a, b), (b, a)] {
            let rosters = side.epochs[shared..].iter().map(Epoch::roster);
            let mut recoveries = rosters.filter_map(|it| Some((it.recoveries, it.kept?.height)));
            let is_rival = other.epochs.len() > shared;
            if let Some((recoveries, kept)) =
                recoveries.find(|it| is_rival || it.1 < other.height())
            {
                return Some(Self::Recovery { recoveries, kept });
            }
        }
        let (ours, theirs) = ((a.signer(), &a.signed), (b.signer(), &b.signed));
        let smaller = if a.head().size <= b.head().size { a.head() } else { b.head() };
        let differs = prefix.is_some_and(|prefix| prefix != smaller);
        (differs || conflict(ours, theirs)).then(|| Self::signed(ours, theirs))
    }

    fn signed(ours: Signed, theirs: Signed) -> Self {
        let keys = |(epoch, stable): Signed| -> Vec<_> {
            let seats = stable.certificate.signers.iter().map(|signer| signer.seat);
            let key = |seat| epoch.roster().members[usize::from(seat)].holder(Execution).key;
            seats.map(|seat| (seat, key(seat))).collect()
        };
        let same = [ours.0, theirs.0].into_iter().filter(|epoch| epoch.hash == ours.0.hash);
        let policy = same.into_iter().find_map(|it| Policy::parse(&it.step.decision.policy).ok());
        let replica = |seat| Some(policy.as_ref()?.replicas.get(usize::from(seat))?.id);
        let others = keys(theirs);
        let both = keys(ours).into_iter().filter(|(_, key)| others.iter().any(|it| it.1 == *key));
        Self::Signed {
            epoch: ours.0.roster().epoch,
            heights: [ours, theirs].map(|(_, stable)| stable.checkpoint.head.height),
            both: both.map(|(seat, key)| Signer { seat, replica: replica(seat), key }).collect(),
        }
    }
}

/// Whether one history cannot hold both, on their face.
fn conflict(ours: Signed, theirs: Signed) -> bool {
    let mut pair = [ours.1.checkpoint, theirs.1.checkpoint];
    pair.sort_by_key(|checkpoint| checkpoint.head.height);
    let [low, high] = pair;
    // An Execution that imports a closing checkpoint signs it again, under the roster that it opens.
    let is_closing = low.next.is_some_and(|next| next != ours.0.hash);
    let goes_past_closing = is_closing && ours.0.hash == theirs.0.hash;
    if low.head.height == high.head.height || goes_past_closing {
        return low != high;
    }
    low.ledger.size >= high.ledger.size && low.ledger != high.ledger
}

impl std::fmt::Display for Fork {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Recovery { recoveries, kept } => write!(
                formatter,
                "the owners' recovery {recoveries} kept the history only to height {kept}, \
                 and the other checkpoint is not of that history"
            ),
            Self::Signed { epoch, heights: [first, second], both } => {
                write!(formatter, "the checkpoints at heights {first} and {second} conflict. ")?;
                if both.is_empty() {
                    return write!(
                        formatter,
                        "They are of different epochs, and no key signed both"
                    );
                }
                write!(formatter, "These Executions of epoch {epoch} signed both:")?;
                both.iter().try_for_each(|Signer { seat, replica, key }| {
                    let replica = replica.map(|id| format!(", replica {id}")).unwrap_or_default();
                    write!(formatter, "\n  seat {seat}{replica}, key {}", hex::encode(key))
                })
            }
        }
    }
}
