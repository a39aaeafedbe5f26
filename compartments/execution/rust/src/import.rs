//! Taking the state from a run of records: to catch up, to join, or to recover (R15, R18, R20).

use crate::applications;
use crate::epoch::{Epoch, Past, Phase};
use splitbft_support::{BootKey, Seats, require};
use splitbft_wire::frame::{Import, Output, Refusal};
use splitbft_wire::record::Record;
use splitbft_wire::roster::{BEHAVIOUR, Roster};
use splitbft_wire::vote::{Kind, StableCheckpoint, Vote};
use splitbft_wire::{Digest, Slot};

/// Checks that `seats` certified this checkpoint, and that it names `next`.
pub fn check_snapshot(
    seats: &Seats,
    stable: &StableCheckpoint,
    next: Option<Digest>,
) -> Result<(), Refusal> {
    let StableCheckpoint { checkpoint, certificate } = stable;
    seats.check_certificate(Kind::Checkpoint, certificate)?;
    let certified = checkpoint.claim(certificate.claim.slot) == certificate.claim;
    require(certified && checkpoint.next == next, Refusal::WrongDigest)
}

impl Epoch {
    pub fn on_import_begin(&mut self, import: Import) -> Result<Output, Refusal> {
        let Import { past, snapshot } = import;
        // Each hash leads back from the roster that the wrap or a certificate vouched for (R18).
        let line: Vec<&Roster> = std::iter::once(&self.roster).chain(&past).collect();
        let linked =
            |pair: &[&Roster]| pair[1].is_well_formed() && pair[0].predecessor == pair[1].hash();
        require(past.len() <= 2 && line.windows(2).all(linked), Refusal::Malformed)?;

        // A closing checkpoint stands at slot 0 of the roster that it names.
        let closes = snapshot.as_ref().is_some_and(|stable| stable.checkpoint.next.is_some());
        let depth = past.len().checked_sub(closes.into()).ok_or(Refusal::Malformed)?;
        let slot = snapshot.as_ref().filter(|_| !closes).map_or(0, |it| it.certificate.claim.slot);
        let then = match depth {
            0 => {
                require(snapshot.is_some(), Refusal::Malformed)?;
                require(Some(slot) > self.slot, Refusal::Stale)?;
                None
            }
            1 => Some(self.kept_history(line[1], snapshot.as_ref())?),
            _ => return Err(Refusal::Malformed),
        };

        let Some(stable) = snapshot else {
            self.start_empty(&past[0]);
            return Ok(self.resume(0, then, None));
        };
        let next = closes.then(|| line[depth].hash());
        check_snapshot(&Seats::of(line[past.len()]), &stable, next)?;
        self.chain.begin_import(&mut self.map, stable.checkpoint.base);
        self.phase = Phase::Importing { target: stable.checkpoint, slot, then };
        Ok(Output::Accepted)
    }

    /// R20: the predecessor's state serves only a recovery, and only up to the point kept.
    fn kept_history(
        &self,
        predecessor: &Roster,
        snapshot: Option<&StableCheckpoint>,
    ) -> Result<Box<Past>, Refusal> {
        let kept = self.roster.kept.ok_or(Refusal::Malformed)?;
        require(snapshot.is_some() || predecessor.is_genesis(), Refusal::Malformed)?;
        require(self.slot.is_none(), Refusal::Stale)?;
        let head = snapshot.map_or(0, |stable| stable.checkpoint.head.height);
        require(head <= kept.height, Refusal::WrongSlot)?;
        require(predecessor.behaviour == BEHAVIOUR, Refusal::Unsupported)?;
        Ok(Past { seats: Seats::of(predecessor), roster: predecessor.clone() }.into())
    }

    /// R15: the run counts only once it leads from the certified base to the certified head.
    pub fn on_import_record(&mut self, key: &BootKey, record: &Record) -> Result<Output, Refusal> {
        let Phase::Importing { target, slot, ref mut then } = self.phase else {
            return Err(Refusal::WrongPhase);
        };
        let max_bytes = applications::max_state(self.roster.quota);
        let applied = self.chain.import(&mut self.map, record, max_bytes).is_some();
        if applied && self.chain.head().height < target.head.height {
            return Ok(Output::Accepted);
        }
        if applied && self.chain.head() == target.head {
            let then = then.take();
            let sign = || key.vote(&self.seated, Kind::Checkpoint, target.claim(slot));
            let vote = then.is_none().then(sign);
            return Ok(self.resume(slot, then, vote));
        }
        self.chain.begin_import(&mut self.map, target.base);
        Err(Refusal::BadRecord)
    }

    fn resume(&mut self, slot: Slot, past: Option<Box<Past>>, vote: Option<Vote>) -> Output {
        match past {
            Some(past) => self.phase = Phase::Replaying { slot, past },
            None => (self.phase, self.slot) = (Phase::Serving, Some(slot)),
        }
        Output::Imported { deadline: applications::deadline(&self.map), vote }
    }
}
