//! Who may do what. Execution holds the grants; the store says which keys a request touches.
//!
//! As in etcd, a transaction needs the grants of every branch, whichever it takes, and all is
//! checked first: otherwise a refusal would tell its caller how a comparison came out.

use crate::api::{Error, KeyRange, LeaseId, Operation, Put, Request, Txn};
use crate::layout;
use crate::leases::{attachment_range, attachments};
use crate::state::State;
use splitbft_app::{Access, Context};

impl<C: Context> State<'_, C> {
    pub fn authorize(&mut self, request: &Request) -> Result<(), Error> {
        match request {
            Request::Range(range) => self.require(Access::Read, &range.keys),
            Request::Events(events) => self.require(Access::Read, &events.keys),
            Request::Put(put) => self.authorize_put(put),
            Request::DeleteRange(delete) => self.require_write(&delete.keys, delete.prev_kv),
            Request::Txn(txn) => self.authorize_txn(txn),
            Request::Compact { .. } => {
                self.map.covers(Access::Write, &[], None).then_some(()).ok_or(Error::CompactDenied)
            }
            Request::LeaseGrant { .. } => self.require_any_write(),
            // Renewing another's lease would keep their lock held after they died.
            Request::LeaseRevoke { id } | Request::LeaseKeepAlive { id } => {
                self.require_any_write()?;
                self.require_attached(Access::Write, *id)
            }
            Request::LeaseTimeToLive { id, keys: true } => self.require_attached(Access::Read, *id),
            Request::LeaseTimeToLive { keys: false, .. } | Request::LeaseList | Request::Usage => {
                Ok(())
            }
        }
    }

    fn authorize_txn(&mut self, txn: &Txn) -> Result<(), Error> {
        txn.compare.iter().try_for_each(|compare| self.require(Access::Read, &compare.keys))?;
        txn.success.iter().chain(&txn.failure).try_for_each(|operation| match operation {
            Operation::Range(range) => self.require(Access::Read, &range.keys),
            Operation::Put(put) => self.authorize_put(put),
            Operation::DeleteRange(delete) => self.require_write(&delete.keys, delete.prev_kv),
            Operation::Txn(nested) => self.authorize_txn(nested),
        })
    }

    fn authorize_put(&mut self, put: &Put) -> Result<(), Error> {
        self.require_write(&KeyRange::key(put.key.as_slice()), put.prev_kv)?;
        match put.lease {
            0 => Ok(()),
            // A key that the lease's holder may not write would stop them from revoking it.
            id => self.require_attached(Access::Write, id),
        }
    }

    /// Leases take room in the quota, which a mere reader must not fill.
    fn require_any_write(&mut self) -> Result<(), Error> {
        self.map.covers(Access::Write, &[], Some(&[])).then_some(()).ok_or(Error::LeasesDenied)
    }

    fn require_write(&mut self, keys: &KeyRange, prev_kv: bool) -> Result<(), Error> {
        self.require(Access::Write, keys)?;
        if prev_kv { self.require(Access::Read, keys) } else { Ok(()) }
    }

    fn require(&mut self, access: Access, keys: &KeyRange) -> Result<(), Error> {
        let covered = if keys.is_endless() {
            self.map.covers(access, &keys.key, None)
        } else if keys.range_end > keys.key {
            self.map.covers(access, &keys.key, Some(&keys.range_end))
        } else {
            // One key, or an empty range, which is judged by its start.
            self.covers_through(access, &keys.key, &keys.key)
        };
        match access {
            _ if covered => Ok(()),
            Access::Read => Err(Error::ReadDenied { keys: keys.clone() }),
            Access::Write => Err(Error::WriteDenied { keys: keys.clone() }),
        }
    }

    /// Its error names no key, since the caller may not know them.
    fn require_attached(&mut self, access: Access, id: LeaseId) -> Result<(), Error> {
        let mut cursor = attachments(id);
        let range = attachment_range(id);
        let Some(last) = self.map.last_key(range.key, range.range_end) else { return Ok(()) };
        let last = layout::attached_key(&last);
        while let Some(entry) = cursor.next(&mut self.map) {
            self.map.check_work()?;
            let key = layout::attached_key(&entry.key);
            // One grant mostly covers them all, which keeps filling a lease from being quadratic.
            if self.covers_through(access, key, last) {
                break;
            }
            if !self.covers_through(access, key, key) {
                return Err(Error::LeaseDenied { id });
            }
        }
        Ok(())
    }

    fn covers_through(&mut self, access: Access, first: &[u8], last: &[u8]) -> bool {
        self.map.covers(access, first, Some(&[last, &[0]].concat()))
    }
}
