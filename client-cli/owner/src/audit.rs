//! How much of what a disk claims to hold is certified (R20).

use splitbft_wire::chain::{Chain, Epoch};
use splitbft_wire::decision::Decision;
use splitbft_wire::history::{Certified, Fetch, History};
use splitbft_wire::vote::Kind;
use splitbft_wire::{Digest, Height};

/// The end of a verified history. A recovery keeps the greatest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Reach {
    pub recoveries: u32,
    pub epoch: u64,
    pub height: Height,
    pub roster: Digest,
}

impl Reach {
    pub(crate) fn new(epoch: &Epoch, height: Height) -> Self {
        let roster = epoch.roster();
        Self { recoveries: roster.recoveries, epoch: roster.epoch, height, roster: epoch.hash }
    }
}

/// Verifies one disk's history, a page of batches at a time.
#[derive(Clone, Debug)]
pub struct Audit {
    epoch: Epoch,
    height: Height,
    /// The height that the disk claims, until a batch shows that it holds less.
    top: Height,
}

impl Audit {
    /// `None` if `chain` does not vouch for the history's snapshot.
    pub fn begin(chain: &Chain, history: &History) -> Option<Self> {
        let epoch = chain.find(&history.roster).filter(|_| chain.vouches_for(history))?;
        Some(Self { epoch: epoch.clone(), height: history.head(), top: history.top })
    }

    /// What to ask the disk for next, until the audit is over.
    pub fn wanted(&self) -> Option<Fetch> {
        (self.height < self.top).then_some(Fetch::Batches { after: self.height })
    }

    /// Takes the answer to [`Self::wanted`]. An empty page ends the audit, as does a bad batch.
    pub fn take(&mut self, batches: &[Certified]) {
        let mut good = 0;
        while batches.get(good).is_some_and(|certified| self.continues(certified)) {
            self.height += 1;
            good += 1;
        }
        if good == 0 || good < batches.len() {
            self.top = self.height;
        }
    }

    pub fn reach(&self) -> Reach {
        Reach::new(&self.epoch, self.height)
    }

    fn continues(&self, Certified { certificate, batch }: &Certified) -> bool {
        (self.height + 1).checked_sub(self.epoch.start()) == Some(certificate.claim.slot)
            && certificate.claim.digest == batch.digest()
            && self.epoch.has_certified(Kind::Commit, certificate)
            // With its closing checkpoint, the history would have begun in the next epoch.
            && Decision::ending(batch, self.epoch.roster()).is_none()
    }
}
