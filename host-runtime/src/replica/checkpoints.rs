//! Checkpoint votes, the stable checkpoint, and the snapshot that this replica can serve (R9).

use super::tally::Tally;
use super::{Asked, Replica};
use crate::log::Entry;
use crate::message::Message;
use splitbft_wire::frame::{Input, Output, Refusal};
use splitbft_wire::roster::Compartment;
use splitbft_wire::vote::{Certificate, Checkpoint, StableCheckpoint, Vote};
use splitbft_wire::{Digest, Height, Seat, Slot};
use std::collections::BTreeMap;

/// Certificates kept for an Execution that has yet to reach them.
const KEPT_CERTIFICATES: usize = 64;

#[derive(Default)]
pub struct Checkpoints {
    tallies: BTreeMap<Slot, Tally>,
    /// Verified by a keep. The last is the stable checkpoint.
    certificates: BTreeMap<Slot, Certificate>,
    /// This replica's own since `snapshot`, all on disk.
    own: BTreeMap<Slot, (Checkpoint, Vote)>,
    /// Execution's latest vote in this epoch.
    pub signed: Option<Vote>,
    /// The latest certified checkpoint that Execution has reached. Its run is on this disk.
    pub snapshot: Option<StableCheckpoint>,
}

impl Checkpoints {
    pub fn begin_epoch(&mut self) {
        *self = Self { snapshot: self.snapshot.take(), ..Self::default() };
    }

    pub fn pardon(&mut self) {
        self.tallies.values_mut().for_each(|tally| tally.pardon(0));
    }

    pub fn stable(&self) -> Slot {
        self.certificates.last_key_value().map_or(0, |(slot, _)| *slot)
    }
}

impl Replica {
    pub(super) fn cast_checkpoint(&mut self, checkpoint: Checkpoint, vote: Vote) {
        self.checkpoints.own.insert(vote.claim.slot, (checkpoint, vote));
        self.checkpoints.signed = Some(vote);
        self.broadcast(Message::Checkpoint(vote));
        self.on_checkpoint_vote(self.seat, vote);
        self.advance_snapshot();
    }

    pub(super) fn on_checkpoint_vote(&mut self, from: Seat, vote: Vote) {
        let slot = vote.claim.slot;
        if self.rules.in_window(self.checkpoints.stable(), slot) {
            self.checkpoints.tallies.entry(slot).or_default().add(from, vote);
            self.certify_checkpoint();
        }
    }

    fn certify_checkpoint(&mut self) {
        let mut newest_first = self.checkpoints.tallies.values().rev();
        if let Some(certificate) =
            newest_first.find_map(|tally| tally.certificate(self.rules.quorum, |_| true))
        {
            self.check_stable(self.seat, certificate);
        }
    }

    /// Has Preparation judge a certificate, one at a time from each source.
    pub(super) fn check_stable(&mut self, source: Seat, certificate: Certificate) {
        let same_source = |asked: &Asked| matches!(asked, Asked::Stable { source: other, .. } if *other == source);
        if certificate.claim.slot > self.checkpoints.stable()
            && certificate.signers.len() == self.rules.quorum
            && !self.outstanding(Compartment::Preparation).any(same_source)
        {
            let input = Input::Stable(certificate.clone());
            self.ask(Compartment::Preparation, input, Asked::Stable { certificate, source });
        }
    }

    pub(super) fn on_stable_output(
        &mut self,
        certificate: Certificate,
        source: Seat,
        output: Output,
    ) {
        let slot = certificate.claim.slot;
        match output {
            Output::Accepted => self.adopt_stable(certificate),
            Output::Refused(Refusal::BadSigner(seat)) if source == self.seat => {
                self.checkpoints.tallies.entry(slot).and_modify(|tally| tally.ban(seat));
            }
            _ if source == self.seat => drop(self.checkpoints.tallies.remove(&slot)),
            _ => {}
        }
        self.certify_checkpoint();
    }

    /// Moves the window to a certificate that Preparation has taken.
    pub(super) fn adopt_stable(&mut self, certificate: Certificate) {
        let slot = certificate.claim.slot;
        if slot <= self.checkpoints.stable() {
            return;
        }
        self.ask(Compartment::Confirmation, Input::Stable(certificate.clone()), Asked::Nothing);
        let checkpoints = &mut self.checkpoints;
        checkpoints.tallies.retain(|later, _| *later > slot);
        checkpoints.certificates.insert(slot, certificate);
        if checkpoints.certificates.len() > KEPT_CERTIFICATES {
            checkpoints.certificates.pop_first();
        }
        // Own votes that were beyond the old window count now.
        let own: Vec<Vote> = checkpoints.own.values().map(|(_, vote)| *vote).collect();
        own.into_iter().for_each(|vote| self.on_checkpoint_vote(self.seat, vote));
        self.advance_snapshot();
    }

    fn advance_snapshot(&mut self) {
        self.drop_old_slots();
        let Checkpoints { own, certificates, .. } = &mut self.checkpoints;
        let mut certified =
            own.iter().rev().filter_map(|(slot, own)| Some((*own, certificates.get(slot)?)));
        let Some(((checkpoint, vote), certificate)) = certified.next() else { return };
        let stable = StableCheckpoint { checkpoint, certificate: certificate.clone() };
        own.retain(|slot, _| *slot > vote.claim.slot);
        if vote.claim != stable.certificate.claim {
            self.divergences += 1;
            return tracing::error!(
                slot = vote.claim.slot,
                "this Execution's state differs from the cluster's"
            );
        }
        self.note_closing(&stable);
        self.keep_snapshot(self.rules.roster, stable);
    }

    /// Takes as the snapshot a checkpoint that `signer` certified and that Execution has reached.
    pub(super) fn keep_snapshot(&mut self, signer: Digest, stable: StableCheckpoint) {
        if self.checkpoints.snapshot.as_ref().is_none_or(|own| own.checkpoint != stable.checkpoint)
        {
            self.append(Entry::Checkpoint(signer, stable.clone().into()));
            self.checkpoints.snapshot = Some(stable);
        }
    }

    /// `vote` is Execution's, under `roster`.
    pub(super) fn adopt_imported(
        &mut self,
        roster: Digest,
        stable: &StableCheckpoint,
        vote: Option<Vote>,
    ) {
        if roster == self.rules.roster {
            self.checkpoints.signed = vote;
            self.checkpoints.own.retain(|slot, _| Some(*slot) > vote.map(|vote| vote.claim.slot));
            if stable.checkpoint.next.is_none() {
                self.check_stable(self.seat, stable.certificate.clone());
            }
        }
        self.drop_old_slots();
    }

    /// The log keeps the snapshot's run (R9). For peers that lag a little it also keeps a window
    /// of batches, or fewer if they are large.
    pub fn floor(&self) -> Height {
        self.checkpoints.snapshot.as_ref().map_or(0, |StableCheckpoint { checkpoint, .. }| {
            let window = checkpoint.head.height.saturating_sub(self.rules.window());
            checkpoint.base.height.min(window.max(self.trail.floor()))
        })
    }

    /// Helps a peer whose stable checkpoint is at `theirs`.
    pub(super) fn resend_checkpoints(&mut self, peer: Seat, theirs: Slot) {
        let Checkpoints { own, certificates, .. } = &self.checkpoints;
        let stable = certificates.values().next_back().filter(|stable| stable.claim.slot > theirs);
        let votes = own
            .values()
            .rev()
            .take(2)
            .map(|(_, vote)| *vote)
            .filter(|vote| vote.claim.slot > theirs);
        let messages: Vec<_> = stable
            .cloned()
            .map(Message::Stable)
            .into_iter()
            .chain(votes.map(Message::Checkpoint))
            .collect();
        messages.into_iter().for_each(|message| self.send(peer, message));
    }
}
