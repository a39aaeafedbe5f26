//! The key-value store, typed.
//!
//! ```no_run
//! # use splitbft_client::{Client, kv};
//! # async fn example(client: Client) -> Result<(), kv::Error> {
//! let store = kv::Kv::new(client);
//! let revision = store.put("db/password", "hunter2").await?;
//! let found = store.get("db/password").await?;
//! assert_eq!(found.map(|kv| kv.mod_revision), Some(revision));
//! # Ok(())
//! # }
//! ```

mod error;
mod listing;
mod lock;
mod transaction;
mod watch;

pub use error::Error;
pub use listing::Listing;
pub use lock::{Lock, Loss};
pub use splitbft_kv::api;
pub use transaction::Transaction;
pub use watch::Watch;

use crate::Client;
use api::*;
use splitbft_wire::Height;
use std::time::Duration;

/// How long a watch or lock waits before it asks an unavailable cluster again.
const RETRY_PAUSE: Duration = Duration::from_millis(200);

/// A cluster's key-value store.
///
/// Every call is linearizable. Clones share the client, and concurrent calls share its bundles.
#[derive(Clone)]
pub struct Kv {
    client: Client,
}

/// Sends a request, and unwraps the response that belongs to it.
macro_rules! ask {
    ($kv:expr, $request:expr, $response:pat => $result:expr) => {
        match $kv.request($request).await? {
            $response => Ok($result),
            _ => Err(Error::Store(api::Error::Malformed)),
        }
    };
}

impl Kv {
    /// The store of the cluster that `client` is connected to.
    pub fn new(client: Client) -> Self {
        Self { client }
    }

    /// Stores a value, and returns the revision of the write.
    pub async fn put(
        &self,
        key: impl Into<Vec<u8>>,
        value: impl Into<Vec<u8>>,
    ) -> Result<Revision, Error> {
        Ok(self.put_with(Put::new(key, value)).await?.revision)
    }

    /// The key's present value and revisions, or `None` if it does not exist.
    pub async fn get(&self, key: impl Into<Vec<u8>>) -> Result<Option<KeyValue>, Error> {
        Ok(self.range(Range::new(KeyRange::key(key))).await?.kvs.pop())
    }

    /// Deletes a key, and returns whether it existed.
    pub async fn delete(&self, key: impl Into<Vec<u8>>) -> Result<bool, Error> {
        Ok(self.delete_range(DeleteRange::new(KeyRange::key(key))).await?.deleted > 0)
    }

    /// A put with a lease, or with another of [`Put`]'s options.
    pub async fn put_with(&self, put: Put) -> Result<PutResponse, Error> {
        ask!(self, Request::Put(put), Response::Put(response) => response)
    }

    /// One response, which may be short with `more` set. [`Kv::list`] fetches the rest too.
    pub async fn range(&self, range: Range) -> Result<RangeResponse, Error> {
        ask!(self, Request::Range(range), Response::Range(response) => response)
    }

    /// Deletes a range of keys in one revision.
    pub async fn delete_range(&self, delete: DeleteRange) -> Result<DeleteRangeResponse, Error> {
        ask!(self, Request::DeleteRange(delete), Response::DeleteRange(response) => response)
    }

    /// Compares, and then runs one of two lists of operations, all in one revision.
    pub async fn txn(&self, txn: Txn) -> Result<TxnResponse, Error> {
        ask!(self, Request::Txn(txn), Response::Txn(response) => response)
    }

    /// The store's present revision.
    pub async fn revision(&self) -> Result<Revision, Error> {
        Ok(self.txn(Txn::default()).await?.revision)
    }

    /// Drops the history before `revision`. Returns the store's revision.
    pub async fn compact(&self, revision: Revision) -> Result<Revision, Error> {
        ask!(self, Request::Compact { revision }, Response::Compact { revision } => revision)
    }

    /// One page of changes. [`Kv::watch`] follows them.
    pub async fn events(&self, events: Events) -> Result<EventsResponse, Error> {
        ask!(self, Request::Events(events), Response::Events(response) => response)
    }

    /// Grants a lease of `ttl` seconds, with an id of the store's choice.
    pub async fn grant(&self, ttl: i64) -> Result<LeaseResponse, Error> {
        ask!(self, Request::LeaseGrant { id: 0, ttl }, Response::LeaseGrant(response) => response)
    }

    /// Ends a lease and deletes its keys. Returns the store's revision.
    pub async fn revoke(&self, id: LeaseId) -> Result<Revision, Error> {
        ask!(self, Request::LeaseRevoke { id }, Response::LeaseRevoke { revision } => revision)
    }

    /// Renews a lease once. A lease that is gone is an error.
    pub async fn keep_alive(&self, id: LeaseId) -> Result<LeaseResponse, Error> {
        ask!(self, Request::LeaseKeepAlive { id }, Response::LeaseKeepAlive(lease) => live(lease)?)
    }

    /// How long a lease has left, and with `keys` what it holds. A lease that is gone is an error.
    pub async fn time_to_live(&self, id: LeaseId, keys: bool) -> Result<LeaseResponse, Error> {
        let request = Request::LeaseTimeToLive { id, keys };
        ask!(self, request, Response::LeaseTimeToLive(lease) => live(lease)?)
    }

    /// The leases, starting with the first to expire.
    pub async fn leases(&self) -> Result<LeaseListResponse, Error> {
        ask!(self, Request::LeaseList, Response::LeaseList(response) => response)
    }

    /// How much of its quota the store holds.
    pub async fn usage(&self) -> Result<UsageResponse, Error> {
        ask!(self, Request::Usage, Response::Usage(response) => response)
    }

    /// Any request. One that breaks a size limit is refused before it is sent.
    pub async fn request(&self, request: Request) -> Result<Response, Error> {
        Ok(self.send(request).await?.0)
    }

    async fn send(&self, request: Request) -> Result<(Response, Height), Error> {
        request.check()?;
        // Only a batch moves the cluster's clock, so a query would overstate the time left.
        let needs_clock = matches!(request, Request::LeaseTimeToLive { .. });
        let is_query = request.is_read_only() && !needs_clock;
        let input = request.encode();
        drop(request);
        let response = match is_query {
            true => self.client.query(APPLICATION, input).await?,
            false => self.client.execute(APPLICATION, input).await?,
        };
        Ok((Response::decode(&response.output)?, response.height))
    }
}

fn live(lease: LeaseResponse) -> Result<LeaseResponse, api::Error> {
    if lease.granted_ttl > 0 { Ok(lease) } else { Err(api::Error::LeaseNotFound { id: lease.id }) }
}

/// Repeats a call until the cluster answers it. The call must be safe to run twice.
async fn until_answered<T, F: Future<Output = Result<T, Error>>>(
    call: impl Fn() -> F,
) -> Result<T, Error> {
    loop {
        match call().await {
            Err(error) if error.is_unanswered() => tokio::time::sleep(RETRY_PAUSE).await,
            answered => return answered,
        }
    }
}
