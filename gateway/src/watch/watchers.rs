//! The watchers of one response stream.

use super::RETRY_PAUSE;
use super::hub::Hub;
use crate::budget::Charge;
use crate::call::{Call, Size};
use crate::failure::Failure;
use crate::limits::PATIENCE;
use splitbft_client::kv::api::{Event, Events, EventsResponse, Position, Revision};
use std::collections::HashMap;
use tokio::sync::{OwnedSemaphorePermit, mpsc};
use tokio::time::sleep;

/// As in etcd, a watcher that is catching up gets about this many events at a time.
const CATCH_UP_EVENTS: i64 = 1000;

pub type WatchId = i64;

pub struct Watchers {
    call: Call,
    members: HashMap<WatchId, Member>,
    queue: mpsc::UnboundedSender<WatchId>,
    due: mpsc::UnboundedReceiver<WatchId>,
}

struct Member {
    /// Among the hub's interests.
    key: u64,
    _charge: Charge,
    _share: Option<OwnedSemaphorePermit>,
}

pub struct Batch {
    pub events: Vec<Event>,
    /// The store has reached at least this revision.
    pub revision: Revision,
    /// Whether it ends inside a revision that is too large for one batch.
    pub is_partial: bool,
    pub charge: Charge,
}

/// Returns whether the client still reads. One stalled stream must not hold its watchers for ever.
pub async fn send_in_time<T>(stream: &mpsc::Sender<T>, item: T) -> bool {
    stream.send_timeout(item, PATIENCE).await.is_ok()
}

impl Watchers {
    pub fn new(call: Call) -> Self {
        let (queue, due) = mpsc::unbounded_channel();
        Self { call, members: HashMap::new(), queue, due }
    }

    fn hub(&self) -> &Hub {
        &self.call.shared.hub
    }

    /// Has the cluster check the request and the caller's grants, and tell where history ends.
    pub async fn check(&self, wanted: &Events) -> Result<EventsResponse, Failure> {
        let end = Events { from: Position::default(), ..wanted.clone() };
        Ok(self.call.see_through(async |call| call.kv().events(end).await).await?)
    }

    /// `wanted` must have passed [`Watchers::check`], and start at a revision above 0.
    pub fn add(&mut self, id: WatchId, wanted: Events) -> Result<(), Failure> {
        let size = size_of::<Events>() + wanted.keys.key.len() + wanted.keys.range_end.len();
        let share = self.call.principal.as_ref().map(|it| it.watchers.clone().try_acquire_owned());
        let _share =
            share.transpose().map_err(|_| Failure::TooMany("watchers of this principal"))?;
        let key = self.hub().add(wanted, id, self.queue.clone())?;
        self.members
            .insert(id, Member { key, _charge: self.call.charge.account().charge(size), _share });
        Ok(())
    }

    pub fn remove(&mut self, id: WatchId) {
        if let Some(Member { key, .. }) = self.members.remove(&id) {
            self.hub().lock().interests.remove(&key);
        }
    }

    /// The revision up to which a watcher has been given every change.
    pub fn progress(&self, id: WatchId) -> Option<Revision> {
        let Member { key, .. } = self.members.get(&id)?;
        Some(self.hub().lock().interests.get(key)?.wanted.from.revision - 1)
    }

    /// Waits for a watcher that may have something to read. It is safe to cancel.
    pub async fn next_due(&mut self) -> WatchId {
        loop {
            let id = self.due.recv().await.expect("this holds a sender");
            if self.members.contains_key(&id) {
                return id;
            }
        }
    }

    /// A watcher's next events, which may be none. It waits out an unavailable cluster.
    pub async fn read(&self, id: WatchId) -> Result<Batch, Failure> {
        let key = self.members[&id].key;
        loop {
            match self.try_read(key).await {
                Err(Failure::TooMany(_) | Failure::Overloaded(_)) => sleep(RETRY_PAUSE).await,
                Err(failure) if failure.is_unanswered() => sleep(RETRY_PAUSE).await,
                result => return result,
            }
        }
    }

    async fn try_read(&self, key: u64) -> Result<Batch, Failure> {
        let account = self.call.charge.account();
        account.check_room(0)?;
        let (wanted, shared) = {
            let state = &mut *self.hub().lock();
            let interest = state.interests.get_mut(&key).expect("only its group removes it");
            interest.is_due = false;
            let read =
                |recent: &super::recent::Recent| Some((recent.read(&interest.wanted)?, recent.end));
            (interest.wanted.clone(), state.recent.as_ref().and_then(read))
        };
        let page = match shared {
            Some(((events, next), end)) => {
                // The poll read these with the gateway's grants, so the cluster is asked about the caller's.
                if self.call.principal.is_some() && !events.is_empty() {
                    let _held = account.charge(events.size());
                    self.check(&wanted).await?;
                }
                let next = Position::start_of(next);
                EventsResponse { revision: end - 1, events, next, ..EventsResponse::default() }
            }
            None => {
                let _turn = self.hub().catch_ups.acquire().await;
                account.check_room(0)?;
                self.call.kv().events(Events { limit: CATCH_UP_EVENTS, ..wanted }).await?
            }
        };

        let state = &mut *self.hub().lock();
        let interest = state.interests.get_mut(&key).expect("only its group removes it");
        interest.wanted.from = page.next.max(interest.wanted.from);
        let from = interest.wanted.from.revision;
        if page.more || state.recent.as_ref().is_some_and(|recent| from < recent.end) {
            interest.wake();
        }
        let charge = account.charge(page.events.size());
        let is_partial = page.next.index != 0;
        Ok(Batch { events: page.events, revision: page.revision, is_partial, charge })
    }
}

impl Drop for Watchers {
    fn drop(&mut self) {
        let mut state = self.hub().lock();
        for Member { key, .. } in self.members.values() {
            state.interests.remove(key);
        }
    }
}
