//! Events: the log of changes, a page at a time.

use crate::api::{Error, Event, EventKind, Events, EventsResponse, KeyValue, Position};
use crate::layout::{self, Change};
use crate::map::Cursor;
use crate::state::{State, encoded_size};
use crate::versions::{Fetch, Version};
use splitbft_app::Context;

/// A page ends with the revision in which it has read this much, even if nothing matched.
const PAGE_READ: usize = 8 << 20;

impl<C: Context> State<'_, C> {
    pub fn events(&mut self, request: &Events) -> Result<EventsResponse, Error> {
        let revision = self.revision();
        let from = match request.from.revision {
            0 => Position::start_of(revision + 1),
            _ => request.from,
        };
        if from.revision < self.summary.compacted.max(0) {
            return Err(self.compacted_error());
        }
        let last = if request.to > 0 { request.to.min(revision) } else { revision };
        let end = Position::start_of(last + 1);

        let mut cursor = Cursor::new(layout::change_key(from), layout::change_key(end), u32::MAX);
        let mut events: Vec<Event> = Vec::new();
        let next = loop {
            let Some(entry) = cursor.next(&mut self.map) else { break end.max(from) };
            let position = layout::parse_change_key(&entry.key)?;
            let has_enough = request.limit > 0 && events.len() as i64 >= request.limit;
            if position.index == 0 && (has_enough || self.map.read > PAGE_READ) {
                break position;
            }
            let change = Change::decode(&entry.value)?;
            let unwanted = if change.is_delete { request.no_delete } else { request.no_put };
            if unwanted || !request.keys.contains(change.key) {
                continue;
            }
            let event = self.event(position, change, request.prev_kv)?;
            let size = 2 + encoded_size(&event.kv) + event.prev_kv.as_ref().map_or(0, encoded_size);
            if self.reserve(size).is_err() {
                // A revision is split only when it has a whole response to itself.
                let whole =
                    events.partition_point(|event| event.kv.mod_revision < position.revision);
                if whole == 0 {
                    break position;
                }
                events.truncate(whole);
                break Position::start_of(position.revision);
            }
            events.push(event);
        };
        let compacted = self.summary.compacted.max(0);
        Ok(EventsResponse { revision, compacted, events, next, more: next < end })
    }

    fn event(&mut self, position: Position, change: Change, prev_kv: bool) -> Result<Event, Error> {
        let map = &mut self.map;
        let (kind, kv) = if change.is_delete {
            let (key, mod_revision) = (change.key.to_vec(), position.revision);
            (EventKind::Delete, KeyValue { key, mod_revision, ..KeyValue::default() })
        } else {
            let version = Version::read(map, change.key, position)?;
            (EventKind::Put, version.into_key_value(map, Fetch::Values)?)
        };
        let is_creation = kv.create_revision == position.revision;
        let previous = if prev_kv && !is_creation && position.revision > self.summary.compacted {
            Version::find(map, change.key, position.revision - 1, Fetch::Values)?
        } else {
            None
        };
        let prev_kv = previous.map(|old| old.into_key_value(map, Fetch::Values)).transpose()?;
        Ok(Event { kind, kv, prev_kv })
    }
}
