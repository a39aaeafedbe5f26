//! What a host can do to messages without any key: withhold, replay, damage and misreport.

use super::Adversary;
use crate::trace::Trace;
use rand::RngExt;
use rand::seq::IndexedRandom;
use splitbft_host::message::Message;
use splitbft_wire::Seat;
use splitbft_wire::link::ToClient;
use std::sync::Arc;

impl Adversary {
    pub(super) fn tamper(
        &mut self,
        from: Seat,
        mut message: Message,
        trace: &mut Trace,
    ) -> Option<Message> {
        match self.random.random_range(0..4) {
            0 => {
                trace.count("messages withheld");
                None
            }
            1 => {
                trace.count("messages replayed");
                self.sent[&from].choose(&mut self.random).cloned()
            }
            _ => {
                trace.count("messages falsified");
                self.falsify(&mut message);
                Some(message)
            }
        }
    }

    fn falsify(&mut self, message: &mut Message) -> Option<()> {
        let heads = self.random.random_bool(0.5);
        match message {
            Message::Progress(progress) => {
                let fields = [
                    &mut progress.view,
                    &mut progress.started,
                    &mut progress.wanted,
                    &mut progress.executed,
                    &mut progress.stable,
                ];
                for field in fields {
                    *field = *[0, *field, *field + 1, *field + 100, u64::MAX]
                        .choose(&mut self.random)?;
                }
            }
            Message::Proposal { batch, .. } if heads => Arc::make_mut(batch).stamp += 1,
            Message::Proposal { vote, .. }
            | Message::Prepare(vote)
            | Message::Commit(vote)
            | Message::Checkpoint(vote) => match self.random.random_range(0..4) {
                0 => vote.claim.digest[0] ^= 1,
                1 => vote.claim.view = u64::MAX,
                2 => vote.claim.slot = u64::MAX,
                _ => vote.signer.signature[0] ^= 1,
            },
            Message::Stable(certificate) => {
                certificate.claim.slot += self.rules.checkpoint_interval
            }
            Message::ViewChange(change) if heads => change.view = u64::MAX,
            Message::ViewChange(change) => change.prepared.clear(),
            Message::NewView(changes) if heads => changes[0] = changes.last()?.clone(),
            Message::NewView(changes) => {
                changes.iter_mut().for_each(|change| change.prepared.clear())
            }
            Message::Forward(request) => *request.last_mut()? ^= 1,
            Message::Fetch(fetch) => {
                *fetch = splitbft_host::message::Fetch::Records { after: 0, until: u64::MAX }
            }
            Message::Batches(batches) if heads => {
                Arc::make_mut(&mut batches.last_mut()?.batch).requests.clear()
            }
            Message::Batches(batches) => batches.last_mut()?.certificate.signers.reverse(),
            Message::Records(records) => Arc::make_mut(records.last_mut()?).ciphertext[0] ^= 1,
            Message::Snapshot(stable) => stable.checkpoint.base.height += 1,
        }
        Some(())
    }

    pub(super) fn tamper_with_answer(
        &mut self,
        message: ToClient,
        trace: &mut Trace,
    ) -> Vec<ToClient> {
        trace.count("answers tampered with");
        let ToClient::Answer(fresh) = &message else { return Vec::new() };
        match (self.random.random_range(0..3), self.answered.choose(&mut self.random)) {
            // An old answer, passed off as this one.
            (0, Some(ToClient::Answer(old))) => {
                let mut stale = old.clone();
                stale.header.request = fresh.header.request;
                vec![ToClient::Answer(stale)]
            }
            // One answer, passed off as every seat's.
            (1, _) => (self.rules.seats())
                .map(|seat| {
                    let mut copy = fresh.clone();
                    copy.header.seat = seat;
                    ToClient::Answer(copy)
                })
                .collect(),
            _ => Vec::new(),
        }
    }
}
