//! What a host can do to messages without any key: withhold, replay, damage and misreport.

use super::Adversary;
use crate::Address;
use crate::trace::Trace;
use rand::RngExt;
use rand::seq::IndexedRandom;
use splitbft_host::message::Message;
use splitbft_wire::Seat;
use splitbft_wire::chain::{Chain, Step};
use splitbft_wire::history::{Fetch, Served};
use splitbft_wire::limits::MAX_REPLICAS;
use splitbft_wire::link::ToClient;
use std::sync::Arc;

impl Adversary {
    pub(super) fn tamper(
        &mut self,
        from: Address,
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
                self.falsify(&mut message, trace);
                Some(message)
            }
        }
    }

    fn falsify(&mut self, message: &mut Message, trace: &mut Trace) -> Option<()> {
        let heads = self.random.random_bool(0.5);
        match message {
            Message::Progress(progress) => {
                let fields = [
                    &mut progress.view,
                    &mut progress.started,
                    &mut progress.wanted,
                    &mut progress.executed,
                    &mut progress.stable,
                    &mut progress.stored,
                    &mut progress.leaves,
                ];
                for field in fields {
                    *field =
                        *[0, *field, field.saturating_add(1), field.saturating_add(100), u64::MAX]
                            .choose(&mut self.random)?;
                }
                progress.ready = heads;
            }
            Message::Proposal { batch, .. } if heads => Arc::make_mut(batch).stamp ^= 1,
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
                certificate.claim.slot += self.random.random_range(1..=8)
            }
            Message::ViewChange(change) if heads => change.view = u64::MAX,
            Message::ViewChange(change) => change.prepared.clear(),
            Message::NewView(changes) if heads => changes[0] = changes.last()?.clone(),
            Message::NewView(changes) => {
                changes.iter_mut().for_each(|change| change.prepared.clear())
            }
            Message::Forward(request) => *request.last_mut()? ^= 1,
            Message::Fetch(fetch) if heads => *fetch = Fetch::Records { after: 0, until: u64::MAX },
            Message::Fetch(fetch) => *fetch = Fetch::Leaves { from: u64::MAX, size: u64::MAX },
            Message::Served(served) => self.falsify_served(served, trace)?,
        }
        Some(())
    }

    fn falsify_served(&mut self, served: &mut Served, trace: &mut Trace) -> Option<()> {
        trace.count("fetches answered falsely");
        let heads = self.random.random_bool(0.5);
        if self.random.random_bool(0.3) {
            *served = Served::History(self.histories.choose(&mut self.random)?.clone().into());
            return Some(());
        }
        match served {
            Served::Batches(batches) if heads => {
                Arc::make_mut(&mut batches.last_mut()?.batch).requests.clear()
            }
            Served::Batches(batches) => batches.last_mut()?.certificate.signers.reverse(),
            Served::Records(records) => Arc::make_mut(records.last_mut()?).ciphertext[0] ^= 1,
            Served::History(history) if heads => history.top = u64::MAX,
            Served::History(history) => history.snapshot.as_mut()?.checkpoint.head.height += 1,
            Served::Leaves(stretch) if heads => *stretch.leaves.last_mut()?.last_mut()? ^= 1,
            Served::Leaves(stretch) => stretch.from += 1,
        }
        Some(())
    }

    /// What a traitor shows of its disk to the owners who recover.
    pub fn misreport(&mut self, mut served: Served, trace: &mut Trace) -> Served {
        if self.random.random_bool(0.5) {
            trace.count("disks misreported to the owners");
            self.falsify_served(&mut served, trace);
        }
        served
    }

    /// What a hostile host serves in place of its chain: any old line, or its own with junk wraps.
    pub fn misrepresent(&mut self, mut chain: Chain, trace: &mut Trace) -> Chain {
        match self.random.random_range(0..self.chains_per_lie) {
            0 => {
                trace.count("old chains served");
                chain = self.chains.choose(&mut self.random).cloned().unwrap_or(chain);
            }
            1 => {
                trace.count("junk wraps served");
                let mut step = Step::clone(&chain.last().step);
                step.wraps.iter_mut().for_each(|wrap| wrap.ciphertext[0] = self.random.random());
                chain.graft(step.into()).expect("nothing but its Execution can judge a wrap");
            }
            _ => {}
        }
        chain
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
            (1, _) => (0..MAX_REPLICAS as Seat)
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
