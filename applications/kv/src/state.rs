//! The store as one request or tick sees it. The other modules add its operations.

use crate::api::limits::{MAX_RESPONSE, MAX_RETAINED, MAX_TXN_TOTAL};
use crate::api::{Error, KeyValue, Position, Revision};
use crate::layout::{SUMMARY, Summary};
use crate::map::Map;
use splitbft_app::Context;

/// More than the fixed fields of any response take.
const RESPONSE_FIELDS: usize = 64;

pub struct State<'a, C> {
    pub map: Map<'a, C>,
    pub summary: Summary,
    stored: Summary,
    /// How much history to keep. [`State::measure_room`] lowers it where room is short.
    pub retention: u64,
    /// The changes so far in the open revision, or 0 if none is open.
    changes: u32,
    /// The bytes left for the lists in the response.
    response_room: usize,
}

impl<'a, C: Context> State<'a, C> {
    pub fn open(context: &'a mut C) -> Result<Self, Error> {
        let mut map = Map::new(context);
        let summary =
            map.get(SUMMARY).map_or(Ok(Summary::EMPTY), |bytes| Summary::decode(&bytes))?;
        let response_room = MAX_RESPONSE - (MAX_TXN_TOTAL + 1) * RESPONSE_FIELDS;
        Ok(Self {
            map,
            summary,
            stored: summary,
            retention: MAX_RETAINED,
            changes: 0,
            response_room,
        })
    }

    pub fn save(mut self) {
        if self.summary != self.stored {
            self.map.put(SUMMARY, &self.summary.encode());
        }
    }

    pub fn revision(&self) -> Revision {
        self.summary.revision
    }

    /// The place of the next change. The first one opens a revision.
    pub fn next_position(&mut self) -> Position {
        self.summary.revision += Revision::from(self.changes == 0);
        self.changes += 1;
        Position { revision: self.summary.revision, index: self.changes - 1 }
    }

    pub fn has_changes(&self) -> bool {
        self.changes > 0
    }

    pub fn close_revision(&mut self) {
        self.changes = 0;
    }

    /// Refuses a revision that the store has not reached, or no longer has.
    pub fn check_revision(&self, revision: Revision) -> Result<(), Error> {
        if revision > self.summary.revision {
            Err(Error::FutureRevision { current: self.summary.revision })
        } else if revision < self.summary.compacted {
            Err(self.compacted_error())
        } else {
            Ok(())
        }
    }

    pub fn compacted_error(&self) -> Error {
        Error::Compacted { compacted: self.summary.compacted.max(0) }
    }

    /// Takes room in the response, or none if there is too little.
    pub fn reserve(&mut self, bytes: usize) -> Result<(), Error> {
        self.response_room =
            self.response_room.checked_sub(bytes).ok_or(Error::ResponseTooLarge)?;
        Ok(())
    }
}

/// The encoded size of a [`KeyValue`].
pub fn encoded_size(kv: &KeyValue) -> usize {
    kv.key.len() + kv.value.len() + 2 * size_of::<u32>() + 4 * size_of::<i64>()
}
