//! Has the log answer fetches, and holds trimming back for those who are reading.

use super::Host;
use crate::event::{ClientId, Effect, Millis, origin};
use crate::log::{Asker, Command};
use crate::message::Message;
use splitbft_wire::Height;
use splitbft_wire::history::{Fetch, Served};
use splitbft_wire::link::{FromNode, LedgerAnswer, LedgerQuery, ToClient};
use std::collections::{BTreeMap, BTreeSet};

/// A fetch keeps what follows it from being trimmed for this long.
const PIN_LEASE: Millis = 3000;
/// Readers together hold trimming back for no longer, or they could fill the disk.
const MAX_PIN: Millis = 600_000;
/// Ledger queries that wait for the log. Past this an address may have only one, to leave the log
/// free to sync.
const MAX_QUERIES: usize = 16;

struct Pin {
    height: Height,
    renewed: Millis,
}

#[derive(Default)]
pub struct Serving {
    pins: BTreeMap<Asker, Pin>,
    /// Fetches that the log has yet to answer. Each asker gets one of history and one of leaves.
    busy: BTreeSet<(Asker, bool)>,
    queries: Vec<ClientId>,
    trimmed: Height,
    held_back_since: Option<Millis>,
}

fn turn(asker: Asker, fetch: Fetch) -> (Asker, bool) {
    (asker, matches!(fetch, Fetch::Leaves { .. }))
}

impl Host {
    pub(super) fn on_fetch(&mut self, asker: Asker, fetch: Fetch) {
        if !self.serving.busy.insert(turn(asker, fetch)) {
            return;
        }
        self.effects.push(Effect::Log(Command::Serve(asker, fetch)));
        let height = match fetch {
            Fetch::Batches { after } | Fetch::Records { after, .. } => after,
            Fetch::History => 0,
            Fetch::Leaves { .. } => return,
        };
        self.serving.pins.insert(asker, Pin { height, renewed: self.now.steady });
    }

    pub(super) fn on_served(&mut self, asker: Asker, fetch: Fetch, served: Served) {
        self.serving.busy.remove(&turn(asker, fetch));
        match asker {
            Asker::Peer(roster, seat) if self.roster() == Some(roster) => {
                self.effects.push(Effect::Send(seat, Message::Served(served)))
            }
            Asker::Owner(id) => self.effects.push(Effect::Owner(id, FromNode::Served(served))),
            _ => {}
        }
    }

    pub(super) fn on_query(&mut self, client: ClientId, query: LedgerQuery) {
        let waiting = &mut self.serving.queries;
        if waiting.len() < MAX_QUERIES || waiting.iter().all(|it| origin(*it) != origin(client)) {
            waiting.push(client);
            self.effects.push(Effect::Log(Command::Query(client, query)));
        } else {
            self.effects
                .push(Effect::Client(client, ToClient::Ledger(LedgerAnswer::Unavailable.into())));
        }
    }

    pub(super) fn on_answered(&mut self, client: ClientId, answer: LedgerAnswer) {
        let waiting = &mut self.serving.queries;
        if let Some(answered) = waiting.iter().position(|it| *it == client) {
            waiting.swap_remove(answered);
        }
        self.effects.push(Effect::Client(client, ToClient::Ledger(answer.into())));
    }

    /// Trims all at or below `floor` that no pin holds.
    pub(super) fn trim(&mut self, floor: Height) {
        let Serving { pins, trimmed, held_back_since, .. } = &mut self.serving;
        let now = self.now.steady;
        let overdue = held_back_since.is_some_and(|since| now - since >= MAX_PIN);
        pins.retain(|_, pin| now - pin.renewed < PIN_LEASE && !overdue);
        let pinned = pins.values().map(|pin| pin.height).min().filter(|pinned| *pinned < floor);
        *held_back_since = pinned.map(|_| held_back_since.unwrap_or(now));
        let floor = pinned.unwrap_or(floor);
        if floor > *trimmed {
            *trimmed = floor;
            self.effects.push(Effect::Log(Command::Trim(floor)));
        }
    }
}
