//! Finding keys as they were at a revision.

use crate::api::{Error, KeyRange, KeyValue, Position, Revision};
use crate::layout::{self, ENTRY_OVERHEAD, Header, MAX_HEADER, Replaced};
use crate::map::{Cursor, Map};
use splitbft_app::{Context, Entry};

/// A walk fetches values up to this long as it goes. A longer one waits until it is
/// known to be wanted, because the walk also passes over old versions.
const SHORT_VALUE: u32 = 256;

/// What one put stored.
#[derive(Default)]
pub struct Version {
    pub key: Vec<u8>,
    pub position: Position,
    pub header: Header,
    /// What it costs against the quota.
    size: u64,
    /// As much of the value as has been fetched.
    value: Vec<u8>,
}

impl Version {
    /// `None` for the marker that a delete leaves.
    fn parse(key: Vec<u8>, position: Position, entry: Entry) -> Result<Option<Self>, Error> {
        let Entry { key: stored_key, mut value } = entry;
        if value.is_empty() {
            return Ok(None);
        }
        let mut rest = value.as_slice();
        let header = Header::take(&mut rest)?;
        let header_length = value.len() - rest.len();
        value.drain(..header_length);
        let size = (ENTRY_OVERHEAD + stored_key.len() + header_length + header.value_length) as u64;
        Ok(Some(Self { key, position, header, size, value }))
    }

    /// The put of `key` at `position`, which must still be stored.
    pub fn read(
        map: &mut Map<impl Context>,
        key: &[u8],
        position: Position,
    ) -> Result<Self, Error> {
        let stored_key = layout::version_key(key, position);
        let value = map.get(&stored_key).ok_or(Error::UnreadableState)?;
        Self::parse(key.to_vec(), position, Entry { key: stored_key, value })?
            .ok_or(Error::UnreadableState)
    }

    /// The version of `key` at `revision`, if the key existed then.
    pub fn find(
        map: &mut Map<impl Context>,
        key: &[u8],
        revision: Revision,
        fetch: Fetch,
    ) -> Result<Option<Self>, Error> {
        let (start, end) = (layout::versions_at(key, revision), layout::after_versions(key));
        let max_value = match fetch {
            Fetch::Headers => MAX_HEADER as u32,
            Fetch::Values => u32::MAX,
        };
        let escaped_length = end.len();
        let Some(entry) = map.first(start, end, max_value) else { return Ok(None) };
        let position = layout::parse_position(entry.key.get(escaped_length..).unwrap_or_default())?;
        Self::parse(key.to_vec(), position, entry)
    }

    pub fn value(&mut self, map: &mut Map<impl Context>) -> Result<&[u8], Error> {
        if self.value.len() < self.header.value_length {
            self.value = Self::read(map, &self.key, self.position)?.value;
        }
        Ok(&self.value)
    }

    pub fn fetched_value(&self) -> &[u8] {
        &self.value
    }

    pub fn as_replaced(&self) -> Replaced {
        Replaced { position: self.position, size: self.size }
    }

    pub fn into_key_value(
        mut self,
        map: &mut Map<impl Context>,
        fetch: Fetch,
    ) -> Result<KeyValue, Error> {
        match fetch {
            Fetch::Headers => self.value = Vec::new(),
            Fetch::Values => _ = self.value(map)?,
        }
        Ok(KeyValue {
            key: self.key,
            value: self.value,
            create_revision: self.header.create_revision,
            mod_revision: self.position.revision,
            version: self.header.version,
            lease: self.header.lease,
        })
    }
}

#[derive(Clone, Copy)]
pub enum Fetch {
    Headers,
    Values,
}

impl Fetch {
    pub fn values_if(wanted: bool) -> Self {
        if wanted { Self::Values } else { Self::Headers }
    }
}

/// The keys of a range at one revision, in order.
pub struct Walk<'a> {
    revision: Revision,
    fetch: Fetch,
    place: Place<'a>,
}

enum Place<'a> {
    OneKey(Option<&'a [u8]>),
    Ascending(Cursor),
    Descending { start: Vec<u8>, end: Vec<u8> },
}

impl<'a> Walk<'a> {
    pub fn new(keys: &'a KeyRange, revision: Revision, fetch: Fetch, descending: bool) -> Self {
        if keys.is_one_key() {
            return Self { revision, fetch, place: Place::OneKey(Some(&keys.key)) };
        }
        let start = layout::before_versions(&keys.key);
        let end = match keys.is_endless() {
            true => layout::VERSIONS_END.to_vec(),
            false => layout::before_versions(&keys.range_end),
        };
        let place = match (descending, fetch) {
            (true, _) => Place::Descending { start, end },
            (false, Fetch::Headers) => Place::Ascending(Cursor::new(start, end, MAX_HEADER as u32)),
            (false, Fetch::Values) => {
                Place::Ascending(Cursor::new(start, end, MAX_HEADER as u32 + SHORT_VALUE))
            }
        };
        Self { revision, fetch, place }
    }

    pub fn next(&mut self, map: &mut Map<impl Context>) -> Result<Option<Version>, Error> {
        loop {
            map.check_work()?;
            let found = match &mut self.place {
                Place::OneKey(key) => {
                    let Some(key) = key.take() else { return Ok(None) };
                    Version::find(map, key, self.revision, self.fetch)?
                }
                Place::Ascending(cursor) => {
                    let Some(entry) = cursor.next(map) else { return Ok(None) };
                    let (key, position) = layout::parse_version_key(&entry.key)?;
                    if position.revision > self.revision {
                        cursor.seek(layout::versions_at(&key, self.revision));
                        continue;
                    }
                    cursor.seek(layout::after_versions(&key));
                    Version::parse(key, position, entry)?
                }
                Place::Descending { start, end } => {
                    let Some(last) = map.last_key(start.clone(), end.clone()) else {
                        return Ok(None);
                    };
                    let (key, _) = layout::parse_version_key(&last)?;
                    *end = layout::before_versions(&key);
                    Version::find(map, &key, self.revision, Fetch::Headers)?
                }
            };
            if found.is_some() {
                return Ok(found);
            }
        }
    }
}
