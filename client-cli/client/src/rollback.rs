//! What a client saw, beside what the cluster kept (R20).

use splitbft_wire::Height;
use splitbft_wire::chain::{Chain, Epoch};
use std::fmt;

/// The cluster serves a history that does not hold the last point that this client saw.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Rollback {
    /// The epoch of the last answer that this client had.
    pub seen_epoch: u64,
    /// How many batches the cluster had run by that answer.
    pub seen_height: Height,
    /// The epoch that the cluster is in now.
    pub epoch: u64,
    /// The height that its recovery kept. `None` if the recovery was on the client's side of a fork.
    pub kept: Option<Height>,
    /// Whether the roster that the client saw is still part of the history.
    pub roster_kept: bool,
}

impl Rollback {
    pub(crate) fn new(seen: &Epoch, seen_height: Height, line: &Chain) -> Self {
        let seen_epoch = seen.roster().epoch;
        let kept = |epoch: &Epoch| epoch.roster().kept.map(|kept| kept.height);
        let later = line.since(&seen.hash).get(1..);
        let kept = match later {
            Some(later) => later.iter().filter_map(kept).min(),
            // The lines parted no later than the epoch that the client saw.
            None => line
                .epochs()
                .iter()
                .take_while(|one| one.roster().epoch <= seen_epoch)
                .filter_map(kept)
                .last(),
        };
        let epoch = line.last().roster().epoch;
        Self { seen_epoch, seen_height, epoch, kept, roster_kept: later.is_some() }
    }
}

impl fmt::Display for Rollback {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { seen_epoch, seen_height, epoch, kept, roster_kept } = self;
        write!(formatter, "this client saw height {seen_height} in epoch {seen_epoch}, ")?;
        write!(formatter, "but the cluster is now in epoch {epoch} of a history that ")?;
        match (kept, roster_kept) {
            (Some(kept), true) => write!(formatter, "a recovery kept only up to height {kept}"),
            (Some(kept), false) => write!(
                formatter,
                "a recovery kept up to height {kept}, without the roster that this client saw"
            ),
            (None, _) => write!(formatter, "lacks the roster that this client saw"),
        }
    }
}
