//! Leases. Their time is the cluster's clock, which stops while the cluster does.

use crate::api::limits::{MAX_LEASES, MAX_WRITTEN, MIN_LEASE_TTL};
use crate::api::{Error, KeyRange, LeaseId, LeaseListResponse, LeaseResponse, Revision};
use crate::layout::{self, DEADLINES_END, DEADLINES_START, Lease};
use crate::map::Cursor;
use crate::state::State;
use crate::versions::{Fetch, Version};
use splitbft_app::Context;

/// A tick starts on no further lease once it has written this much.
const TICK_WRITTEN: usize = 256 * 1024;
/// Odd, so multiplying by it repeats no id. It scatters them, so a mistyped id names no lease.
const ID_MULTIPLIER: u64 = 0x9e37_79b9_7f4a_7c15;

impl<C: Context> State<'_, C> {
    pub fn grant(&mut self, id: LeaseId, ttl: i64) -> Result<LeaseResponse, Error> {
        if self.summary.leases >= MAX_LEASES {
            return Err(Error::TooManyLeases);
        }
        self.summary.leases += 1;
        let id = match id {
            0 => self.draw_lease_id()?,
            id if self.stored_lease(id)?.is_some() => return Err(Error::LeaseExists { id }),
            id => id,
        };
        Ok(self.start_lease(id, ttl.max(MIN_LEASE_TTL)))
    }

    pub fn keep_alive(&mut self, id: LeaseId) -> Result<LeaseResponse, Error> {
        let Some(lease) = self.live_lease(id)? else { return Ok(self.lease_response(id, 0, 0)) };
        // A full store must not cost anyone their lease.
        self.map.reclaim();
        self.map.delete(&layout::deadline_key(lease.deadline, id));
        Ok(self.start_lease(id, lease.ttl))
    }

    /// Returns the store's revision.
    pub fn revoke(&mut self, id: LeaseId) -> Result<Revision, Error> {
        let lease = self.live_lease(id)?.ok_or(Error::LeaseNotFound { id })?;
        self.map.reclaim();
        let max_added = self.room_for_deletes();
        self.end_lease(id, lease, max_added)?;
        // A tick finishes a huge lease. After the last lease, it clears the request for a later one.
        if self.next_deadline()?.is_none_or(|(deadline, _)| deadline == 0) {
            self.map.wake_at(0);
        }
        Ok(self.revision())
    }

    pub fn time_to_live(&mut self, id: LeaseId, keys: bool) -> Result<LeaseResponse, Error> {
        let Some(lease) = self.live_lease(id)? else { return Ok(self.lease_response(id, -1, 0)) };
        let left = lease.deadline.saturating_sub(self.map.time()) / 1000;
        let mut response = self.lease_response(id, left as i64, lease.ttl);
        let mut cursor = attachments(id);
        while keys && let Some(entry) = cursor.next(&mut self.map) {
            let key = layout::attached_key(&entry.key);
            self.reserve(size_of::<u32>() + key.len())?;
            response.keys.push(key.to_vec());
        }
        Ok(response)
    }

    pub fn list_leases(&mut self) -> Result<LeaseListResponse, Error> {
        let first_live = layout::deadline_key(self.map.time().saturating_add(1), 0);
        let mut cursor = Cursor::new(first_live, DEADLINES_END.to_vec(), 0);
        let mut leases = Vec::new();
        while let Some(entry) = cursor.next(&mut self.map) {
            self.reserve(size_of::<LeaseId>())?;
            leases.push(layout::parse_deadline_key(&entry.key)?.1);
        }
        Ok(LeaseListResponse { revision: self.revision(), leases })
    }

    /// Ends leases that are due, each in a revision of its own, and asks for the next tick.
    pub fn expire_leases(&mut self) -> Result<(), Error> {
        let (now, max_written) = (self.map.time(), self.map.written + TICK_WRITTEN);
        let max_added = self.map.added.saturating_add(self.room_for_deletes());
        while let Some((deadline, id)) = self.next_deadline()? {
            if deadline > now || self.map.written > max_written || self.map.added > max_added {
                self.map.wake_at(deadline);
                break;
            }
            let lease = self.stored_lease(id)?.ok_or(Error::UnreadableState)?;
            self.end_lease(id, lease, max_added)?;
            self.close_revision();
        }
        Ok(())
    }

    pub fn live_lease(&mut self, id: LeaseId) -> Result<Option<Lease>, Error> {
        Ok(self.stored_lease(id)?.filter(|lease| lease.deadline > self.map.time()))
    }

    fn stored_lease(&mut self, id: LeaseId) -> Result<Option<Lease>, Error> {
        self.map.get(&layout::lease_key(id)).map(|bytes| Lease::decode(&bytes)).transpose()
    }

    fn next_deadline(&mut self) -> Result<Option<(u64, LeaseId)>, Error> {
        let first = self.map.first(DEADLINES_START.to_vec(), DEADLINES_END.to_vec(), 0);
        first.map(|entry| layout::parse_deadline_key(&entry.key)).transpose()
    }

    fn draw_lease_id(&mut self) -> Result<LeaseId, Error> {
        loop {
            self.map.check_work()?;
            self.summary.lease_ids_drawn += 1;
            let id = self.summary.lease_ids_drawn.wrapping_mul(ID_MULTIPLIER) as i64 & i64::MAX;
            if self.stored_lease(id)?.is_none() {
                return Ok(id);
            }
        }
    }

    fn start_lease(&mut self, id: LeaseId, ttl: i64) -> LeaseResponse {
        let deadline = self.map.time().saturating_add(ttl.unsigned_abs().saturating_mul(1000));
        self.store_lease(id, Lease { ttl, deadline });
        self.map.wake_at(deadline);
        self.lease_response(id, ttl, ttl)
    }

    fn store_lease(&mut self, id: LeaseId, lease: Lease) {
        self.map.put(&layout::lease_key(id), &lease.encode());
        self.map.put(&layout::deadline_key(lease.deadline, id), &[]);
    }

    /// Deletes a lease and its keys. If they are more than one revision, or
    /// the quota, can take, it leaves the lease overdue with the rest.
    fn end_lease(&mut self, id: LeaseId, lease: Lease, max_added: usize) -> Result<(), Error> {
        self.map.delete(&layout::deadline_key(lease.deadline, id));
        let max_written = self.map.written + MAX_WRITTEN;
        let mut cursor = attachments(id);
        while let Some(entry) = cursor.next(&mut self.map) {
            if self.map.written > max_written || self.map.added > max_added {
                self.store_lease(id, Lease { deadline: 0, ..lease });
                return Ok(());
            }
            let key = layout::attached_key(&entry.key);
            let version = Version::find(&mut self.map, key, self.summary.revision, Fetch::Headers)?;
            self.delete(&version.ok_or(Error::UnreadableState)?);
        }
        self.map.delete(&layout::lease_key(id));
        self.summary.leases = self.summary.leases.saturating_sub(1);
        Ok(())
    }

    fn lease_response(&self, id: LeaseId, ttl: i64, granted_ttl: i64) -> LeaseResponse {
        LeaseResponse { revision: self.revision(), id, ttl, granted_ttl, keys: Vec::new() }
    }
}

pub fn attachment_range(id: LeaseId) -> KeyRange {
    KeyRange::prefix(layout::attachment_key(id, &[]))
}

pub fn attachments(id: LeaseId) -> Cursor {
    let range = attachment_range(id);
    Cursor::new(range.key, range.range_end, 0)
}
