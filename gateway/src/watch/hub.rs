//! The shared poll, and every watcher's place in history.

use super::recent::Recent;
use super::{RETRY_PAUSE, WatchId};
use crate::failure::Failure;
use crate::limits::{CATCH_UPS, MAX_WATCHERS};
use splitbft_client::kv::api::{self, Event, Events, EventsResponse, KeyRange, Position};
use splitbft_client::{Client, Error};
use splitbft_wire::Height;
use splitbft_wire::operation::Action;
use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use tokio::sync::{Notify, Semaphore, mpsc};

pub struct Hub {
    state: Mutex<State>,
    has_watchers: Notify,
    pub(super) catch_ups: Semaphore,
}

#[derive(Default)]
pub(super) struct State {
    pub recent: Option<Recent>,
    pub interests: HashMap<u64, Interest>,
    issued: u64,
}

/// One that is not due has been given every change that the poll has read.
pub(super) struct Interest {
    /// Its `from` is the first change that the watcher has not been given.
    pub wanted: Events,
    pub is_due: bool,
    id: WatchId,
    queue: mpsc::UnboundedSender<WatchId>,
}

impl Interest {
    pub fn wake(&mut self) {
        if !std::mem::replace(&mut self.is_due, true) {
            // A group removes its interests before it drops its queue.
            let _ = self.queue.send(self.id);
        }
    }
}

impl Hub {
    pub fn new() -> Arc<Self> {
        let (has_watchers, catch_ups) = (Notify::new(), Semaphore::new(CATCH_UPS));
        Arc::new(Self { state: Mutex::default(), has_watchers, catch_ups })
    }

    pub(super) fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn watchers(&self) -> usize {
        self.lock().interests.len()
    }

    /// Returns the interest's key.
    pub(super) fn add(
        &self,
        wanted: Events,
        id: WatchId,
        queue: mpsc::UnboundedSender<WatchId>,
    ) -> Result<u64, Failure> {
        let mut state = self.lock();
        if state.interests.len() >= MAX_WATCHERS {
            return Err(Failure::Overloaded("watchers"));
        }
        state.issued += 1;
        let (key, mut interest) = (state.issued, Interest { wanted, is_due: false, id, queue });
        interest.wake();
        state.interests.insert(key, interest);
        self.has_watchers.notify_one();
        Ok(key)
    }

    /// Reads every change as the gateway's own principal, while anyone watches.
    pub async fn poll(self: Arc<Self>, client: Client) {
        loop {
            let end = self.lock().resume_at();
            let Some(end) = end else {
                self.has_watchers.notified().await;
                continue;
            };
            let from = Position::start_of(end);
            let all = Events { from, prev_kv: true, ..Events::new(KeyRange::all()) };
            match read_page(&client, all).await {
                Ok((page, height)) => {
                    let more = page.more;
                    self.lock().publish(page);
                    if !more {
                        client.changed(height).await;
                    }
                }
                Err(Error::Unavailable(_)) => tokio::time::sleep(RETRY_PAUSE).await,
                // It was overtaken, or lacks the grant. Watchers find out for themselves.
                Err(_) => {
                    let height =
                        client.perform(Action::Applications.into()).await.map(|it| it.height);
                    self.lock().give_up();
                    match height {
                        Ok(height) => client.changed(height).await,
                        Err(_) => tokio::time::sleep(RETRY_PAUSE).await,
                    }
                }
            }
        }
    }
}

async fn read_page(client: &Client, events: Events) -> Result<(EventsResponse, Height), Error> {
    let response = client.query(api::APPLICATION, api::Request::Events(events).encode()).await?;
    match api::Response::decode(&response.output) {
        Ok(api::Response::Events(page)) => Ok((page, response.height)),
        _ => Err(Error::Refused(api::Error::Malformed.encode())),
    }
}

impl State {
    /// The revision to poll from, which is 0 for the next to come, or none if nobody watches.
    fn resume_at(&mut self) -> Option<api::Revision> {
        if self.interests.is_empty() {
            self.recent = None;
            return None;
        }
        Some(self.recent.as_ref().map_or(0, |recent| recent.end))
    }

    fn give_up(&mut self) {
        self.recent = None;
        self.interests.values_mut().for_each(Interest::wake);
    }

    fn publish(&mut self, mut page: EventsResponse) {
        if page.next.index != 0 {
            // A revision that fills more than a page is left to those who want part of it.
            self.recent = None;
            (page.events, page.next) = (Vec::new(), Position::start_of(page.next.revision + 1));
        }
        let recent = self.recent.get_or_insert_with(|| Recent::starting_at(page.next.revision));
        let mut keys: Vec<_> = page.events.iter().map(|Event { kv, .. }| &kv.key).collect();
        keys.sort_unstable();
        for interest in self.interests.values_mut() {
            let Events { keys: range, from, .. } = &mut interest.wanted;
            let first = keys.get(keys.partition_point(|key| **key < range.key));
            let is_touched = first.is_some_and(|key| range.contains(key));
            if is_touched || from.revision < recent.end || from.index != 0 {
                interest.wake();
            } else {
                *from = page.next.max(*from);
            }
        }
        recent.append(page.events, page.next.revision);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use api::{EventKind, KeyValue};

    fn page(keys: &[&str], next: Position) -> EventsResponse {
        let event = |key: &&str| {
            let kv = KeyValue {
                key: (*key).into(),
                mod_revision: next.revision - 1,
                ..KeyValue::default()
            };
            Event { kind: EventKind::Put, kv, prev_kv: None }
        };
        EventsResponse {
            events: keys.iter().map(event).collect(),
            next,
            ..EventsResponse::default()
        }
    }

    #[test]
    fn a_page_wakes_those_it_touches_or_who_are_behind_and_moves_the_others_on() {
        let (hub, (queue, mut due)) = (Hub::new(), mpsc::unbounded_channel());
        hub.lock().publish(page(&[], Position::start_of(5)));
        let ranges =
            [KeyRange::key("a"), KeyRange::prefix("b"), KeyRange::key("c"), KeyRange::key("c")];
        for ((id, keys), from) in (0..).zip(ranges).zip([5, 5, 5, 4]) {
            let wanted = Events { from: Position::start_of(from), ..Events::new(keys) };
            let key = hub.add(wanted, id, queue.clone()).unwrap();
            hub.lock().interests.get_mut(&key).unwrap().is_due = false;
            due.try_recv().unwrap();
        }
        let mut woken = || {
            let mut ids: Vec<_> = std::iter::from_fn(|| due.try_recv().ok()).collect();
            ids.sort();
            ids
        };

        hub.lock().publish(page(&["z", "aa", "b/1"], Position::start_of(6)));
        assert_eq!(woken(), [1, 3]);
        assert_eq!([1, 2].map(|key| hub.lock().interests[&key].wanted.from.revision), [6, 5]);

        hub.lock().publish(page(&["z"], Position { revision: 6, index: 1 }));
        assert_eq!(woken(), [0, 2], "the rest of a split revision may touch anyone");
        assert_eq!(hub.lock().recent.as_ref().map(|it| (it.start, it.end)), Some((7, 7)));
    }

    #[test]
    fn watchers_past_the_limit_are_refused() {
        let (hub, (queue, _due)) = (Hub::new(), mpsc::unbounded_channel());
        let add = || hub.add(Events::default(), 0, queue.clone());
        (0..MAX_WATCHERS).for_each(|_| assert!(add().is_ok()));
        assert_eq!(add(), Err(Failure::Overloaded("watchers")));
    }
}
