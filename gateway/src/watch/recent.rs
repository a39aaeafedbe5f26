//! The newest changes to all keys, as whole revisions with none left out.

use crate::call::Size;
use crate::limits::RECENT_EVENTS;
use splitbft_client::kv::api::{Event, EventKind, Events, Revision};
use std::collections::VecDeque;

/// A read ends with the revision that brings it to this size.
const READ_SIZE: usize = 1 << 20;

pub struct Recent {
    /// It has the revisions from `start` up to but without `end`.
    pub start: Revision,
    pub end: Revision,
    events: VecDeque<Event>,
    size: usize,
}

impl Recent {
    pub fn starting_at(start: Revision) -> Self {
        Self { start, end: start, events: VecDeque::new(), size: 0 }
    }

    pub fn append(&mut self, events: Vec<Event>, end: Revision) {
        self.size += events.size();
        self.events.extend(events);
        self.end = end;
        while let Some(oldest) = self
            .events
            .pop_front_if(|oldest| self.size > RECENT_EVENTS || oldest.kv.mod_revision < self.start)
        {
            self.size -= oldest.size();
            self.start = oldest.kv.mod_revision + 1;
        }
    }

    /// The events that `wanted` asks for and the revision to go on from, unless it starts earlier.
    pub fn read(&self, wanted: &Events) -> Option<(Vec<Event>, Revision)> {
        let from = wanted.from.revision;
        if from < self.start || wanted.from.index != 0 {
            return None;
        }
        let first = self.events.partition_point(|event| event.kv.mod_revision < from);
        let (mut found, mut size, mut last) = (Vec::new(), 0, 0);
        for event in self.events.range(first..) {
            if size >= READ_SIZE && event.kv.mod_revision != last {
                return Some((found, event.kv.mod_revision));
            }
            last = event.kv.mod_revision;
            let unwanted = match event.kind {
                EventKind::Put => wanted.no_put,
                EventKind::Delete => wanted.no_delete,
            };
            if !unwanted && wanted.keys.contains(&event.kv.key) {
                let prev_kv = event.prev_kv.as_ref().filter(|_| wanted.prev_kv).cloned();
                found.push(Event { kind: event.kind, kv: event.kv.clone(), prev_kv });
                size += event.size();
            }
        }
        Some((found, self.end.max(from)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use splitbft_client::kv::api::{KeyRange, KeyValue, Position};

    #[test]
    fn revisions_are_dropped_and_read_whole() {
        let event = |mod_revision| {
            let kv = KeyValue {
                key: "k".into(),
                value: vec![0; 700_000],
                mod_revision,
                ..KeyValue::default()
            };
            Event { kind: EventKind::Put, kv, prev_kv: None }
        };
        let mut recent = Recent::starting_at(1);
        for revision in 1..=20 {
            recent.append(vec![event(revision); 3], revision + 1);
        }
        assert!(recent.size <= RECENT_EVENTS);
        assert_eq!((recent.start, recent.events.len()), (14, 21));

        let read = |revision| {
            let from = Position::start_of(revision);
            let found = recent.read(&Events { from, ..Events::new(KeyRange::all()) });
            found.map(|(events, next)| (events.len(), next))
        };
        assert_eq!(
            [13, 14, 20, 21, 30].map(read),
            [None, Some((3, 15)), Some((3, 21)), Some((0, 21)), Some((0, 30))]
        );
    }
}
