use super::api::{self, Event, Events, Position, Request, Response};
use super::{Error, Kv, until_answered};
use splitbft_wire::Height;

/// Follows the changes to some keys, in order, with none missed or repeated.
///
/// Each step reads the log from where the last one ended, and a quorum vouches for it.
/// The hosts only hint at when to look, so the worst they can do is to delay it.
pub struct Watch {
    kv: Kv,
    request: Events,
    /// The height at which the log was last read to its end.
    caught_up: Option<Height>,
}

impl Kv {
    /// Starts to follow the changes to some keys.
    ///
    /// If `events.from` is not given, the watch sees every change made after this returns.
    pub async fn watch(&self, mut events: Events) -> Result<Watch, Error> {
        // Reading the log's end checks the request, and that the cluster is there.
        let end = self.events(Events { from: Position::default(), ..events.clone() }).await?;
        if events.from.revision == 0 {
            events.from = end.next;
        }
        Ok(Watch::resume(self.clone(), events))
    }
}

impl Watch {
    pub(super) fn resume(kv: Kv, request: Events) -> Self {
        Self { kv, request, caught_up: None }
    }

    /// Where another watch would have to start to take over from this one.
    pub fn position(&self) -> Position {
        self.request.from
    }

    /// Waits for one or more events, or returns `None` once the watch is past `events.to`.
    /// They are whole revisions, unless one revision is too large for a response.
    ///
    /// It waits out an unavailable cluster, and is safe to cancel. It fails with
    /// [`api::Error::Compacted`] if changes were dropped before it read them.
    pub async fn next(&mut self) -> Result<Option<Vec<Event>>, Error> {
        while self.request.to <= 0 || self.request.from.revision <= self.request.to {
            if let Some(height) = self.caught_up {
                self.kv.client.changed(height).await;
            }
            let read = || self.kv.send(Request::Events(self.request.clone()));
            let (Response::Events(page), height) = until_answered(read).await? else {
                return Err(api::Error::Malformed.into());
            };
            self.request.from = page.next;
            self.caught_up = (!page.more).then_some(height);
            if !page.events.is_empty() {
                return Ok(Some(page.events));
            }
        }
        Ok(None)
    }
}
