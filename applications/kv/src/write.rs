//! Put and DeleteRange.

use crate::api::{
    DeleteRange, DeleteRangeResponse, Error, KeyValue, LeaseId, Position, Put, PutResponse,
};
use crate::layout::{self, Change, Header};
use crate::state::{State, encoded_size};
use crate::versions::{Fetch, Version, Walk};
use splitbft_app::Context;

impl<C: Context> State<'_, C> {
    /// Refuses a put that cannot be made now. Returns the version that it would replace.
    pub fn check_put(&mut self, put: &Put, fetch: Fetch) -> Result<Option<Version>, Error> {
        if put.lease != 0 && self.live_lease(put.lease)?.is_none() {
            return Err(Error::LeaseNotFound { id: put.lease });
        }
        match Version::find(&mut self.map, &put.key, self.summary.revision, fetch)? {
            None if put.ignore_value || put.ignore_lease => Err(Error::KeyNotFound),
            previous => Ok(previous),
        }
    }

    pub fn put(&mut self, put: &Put) -> Result<PutResponse, Error> {
        let mut previous =
            self.check_put(put, Fetch::values_if(put.prev_kv || put.ignore_value))?;
        let position = self.next_position();
        let unborn = Header { create_revision: position.revision, ..Header::default() };
        let old = previous.as_ref().map_or(unborn, |previous| previous.header);
        let value = match &mut previous {
            Some(previous) if put.ignore_value => previous.value(&mut self.map)?,
            _ => &put.value,
        };
        let header = Header {
            create_revision: old.create_revision,
            version: old.version + 1,
            lease: if put.ignore_lease { old.lease } else { put.lease },
            value_length: value.len(),
        };
        self.map.put(&layout::version_key(&put.key, position), &header.encode(value));
        let replaced = previous.as_ref().map(Version::as_replaced);
        self.log(position, Change { key: &put.key, is_delete: false, replaced });
        self.move_between_leases(&put.key, old.lease, header.lease);
        self.map.check_work()?;

        let prev_kv = previous.filter(|_| put.prev_kv).map(|old| self.report(old)).transpose()?;
        Ok(PutResponse { revision: position.revision, prev_kv })
    }

    pub fn delete_range(&mut self, delete: &DeleteRange) -> Result<DeleteRangeResponse, Error> {
        let fetch = Fetch::values_if(delete.prev_kv);
        let mut walk = Walk::new(&delete.keys, self.revision(), fetch, false);
        let (mut deleted, mut prev_kvs) = (0, Vec::new());
        while let Some(version) = walk.next(&mut self.map)? {
            self.delete(&version);
            deleted += 1;
            if delete.prev_kv {
                prev_kvs.push(self.report(version)?);
            }
            if deleted == delete.limit {
                break;
            }
        }
        self.map.check_work()?;
        Ok(DeleteRangeResponse { revision: self.revision(), deleted, prev_kvs })
    }

    /// Deletes the key whose newest version this is.
    pub fn delete(&mut self, version: &Version) {
        let (key, position) = (&version.key, self.next_position());
        self.map.put(&layout::version_key(key, position), &[]);
        self.log(position, Change { key, is_delete: true, replaced: Some(version.as_replaced()) });
        self.move_between_leases(key, version.header.lease, 0);
    }

    fn log(&mut self, position: Position, change: Change) {
        self.map.put(&layout::change_key(position), &change.encode());
        self.summary.history += change.size();
    }

    fn move_between_leases(&mut self, key: &[u8], from: LeaseId, to: LeaseId) {
        if from != to && from != 0 {
            self.map.delete(&layout::attachment_key(from, key));
        }
        if from != to && to != 0 {
            self.map.put(&layout::attachment_key(to, key), &[]);
        }
    }

    fn report(&mut self, version: Version) -> Result<KeyValue, Error> {
        let kv = version.into_key_value(&mut self.map, Fetch::Values)?;
        self.reserve(encoded_size(&kv))?;
        Ok(kv)
    }
}
