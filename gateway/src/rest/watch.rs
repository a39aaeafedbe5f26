//! `/v1/watch/KEY`, as server-sent events.

use super::problem::describe;
use super::query::{self, Flag, key_range};
use crate::budget::Charge;
use crate::call::Call;
use crate::failure::Failure;
use crate::json::event_json;
use crate::monitor::OpenStream;
use crate::route::{self, Request, Response};
use crate::watch::{Watchers, send_in_time};
use futures_util::{StreamExt, stream};
use serde::Deserialize;
use splitbft_client::kv::api::{Error, Events, Position, Revision};
use std::fmt::{self, Write};
use std::time::Duration;
use tokio::sync::mpsc;
use tokio::time::{Instant, timeout_at};

/// A stream says where it is this often, which also keeps proxies from closing it.
const HEARTBEAT: Duration = Duration::from_secs(15);

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Query {
    prefix: Flag,
    prev_kv: Flag,
    revision: u64,
}

/// An event's id: the client has all revisions before this one, and this many of its events.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Place(Revision, u32);

impl Place {
    fn parse(text: &str) -> Option<Self> {
        let (revision, count) = text.split_once('.')?;
        Some(Self(revision.parse().ok().filter(|revision| *revision > 0)?, count.parse().ok()?))
    }
}

impl fmt::Display for Place {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}.{}", self.0, self.1)
    }
}

pub async fn watch(call: Call, key: Vec<u8>, request: &Request) -> Result<Response, Failure> {
    let query: Query = query::parse(request)?;
    let resumed = request.headers().get("last-event-id").map(|id| {
        let wrong = || Failure::BadRequest("Last-Event-ID must be the id of an event".into());
        id.to_str().ok().and_then(Place::parse).ok_or_else(wrong)
    });
    let resumed = resumed.transpose()?;
    let wanted = Events { prev_kv: query.prev_kv.0, ..Events::new(key_range(key, query.prefix.0)) };
    let mut watchers = Watchers::new(call.clone());
    let end = watchers.check(&wanted).await?;
    let start = resumed.unwrap_or(match query.revision {
        0 => Place(end.next.revision, 0),
        revision => Place(revision.try_into().unwrap_or(Revision::MAX), 0),
    });
    if start.0 < end.compacted {
        return Err(Error::Compacted { compacted: end.compacted }.into());
    }
    watchers.add(0, Events { from: Position::start_of(start.0), ..wanted })?;

    let (client, mut queue) = mpsc::channel(1);
    let open = OpenStream::new(&call);
    tokio::spawn(async move {
        tokio::select! {
            () = client.closed() => {}
            () = follow(watchers, start, &client, open) => {}
        }
    });
    let ready = format!("event: ready\nid: {start}\ndata: {{\"revision\":{}}}\n\n", end.revision);
    let rest = stream::poll_fn(move |context| queue.poll_recv(context)).map(|(text, _charge)| text);
    let all = stream::iter([ready]).chain(rest).map(String::into_bytes);
    Ok(route::respond("text/event-stream", route::chunks(all)))
}

async fn follow(
    mut watchers: Watchers,
    start: Place,
    client: &mpsc::Sender<(String, Option<Charge>)>,
    mut open: OpenStream,
) {
    let mut place = Place(start.0, 0);
    let mut heartbeat = Instant::now() + HEARTBEAT;
    loop {
        let Ok(id) = timeout_at(heartbeat, watchers.next_due()).await else {
            heartbeat = Instant::now() + HEARTBEAT;
            let passed = Place(watchers.progress(0).map_or(0, |revision| revision + 1), 0);
            let id = passed.max(place).max(start);
            if send_in_time(client, (format!("id: {id}\n\n"), None)).await {
                continue;
            }
            return;
        };
        let batch = match watchers.read(id).await {
            Ok(batch) => batch,
            Err(failure) => {
                open.fail(&failure);
                let text = format!("event: problem\ndata: {}\n\n", describe(&failure));
                send_in_time(client, (text, None)).await;
                return;
            }
        };
        let mut text = String::new();
        for event in batch.events {
            let revision = event.kv.mod_revision;
            place = Place(revision, if revision == place.0 { place.1 + 1 } else { 1 });
            if place > start {
                // JSON escapes every line break, so a value cannot forge an event.
                let _ = write!(text, "id: {place}\ndata: {}\n\n", event_json(&event));
            }
        }
        if !text.is_empty() && !send_in_time(client, (text, Some(batch.charge))).await {
            return;
        }
    }
}
