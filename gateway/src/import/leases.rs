//! etcd's leases, under the same ids, so that their holders can go on renewing them.

use super::{Error, Progress, Source};
use futures_util::{StreamExt, TryStreamExt, stream};
use splitbft_client::kv::api::{self, LeaseId, Request};
use splitbft_client::kv::{self, Kv};
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;
use tokio::time::{Instant, sleep};

const AT_ONCE: usize = 1024;
const LOOK_PERIOD: Duration = Duration::from_millis(200);

#[derive(Default)]
pub struct Leases {
    /// The seconds that each was granted for.
    live: BTreeMap<LeaseId, i64>,
    seen: BTreeSet<LeaseId>,
}

impl Leases {
    /// Takes a lease in, unless it has ended.
    pub async fn look_up(&mut self, source: &mut Source, id: LeaseId) -> Result<(), Error> {
        if id != 0 && self.seen.insert(id) {
            self.live.extend(source.granted_ttl(id).await?.map(|ttl| (id, ttl)));
        }
        Ok(())
    }

    pub fn holds(&self, id: LeaseId) -> bool {
        self.live.contains_key(&id)
    }

    pub fn len(&self) -> usize {
        self.live.len()
    }

    /// One that an earlier attempt left is renewed.
    pub async fn grant(&self, kv: &Kv, progress: Progress<'_>) -> Result<(), Error> {
        let grants = stream::iter(&self.live).map(async |(&id, &ttl)| {
            match kv.request(Request::LeaseGrant { id, ttl }).await {
                Err(kv::Error::Store(api::Error::LeaseExists { .. })) => {
                    kv.keep_alive(id).await.map(drop)
                }
                result => result.map(drop),
            }
        });
        let mut grants = grants.buffer_unordered(AT_ONCE).zip(stream::iter(1..));
        while let Some((result, done)) = grants.next().await {
            result?;
            progress("granting leases", done, self.len() as u64);
        }
        Ok(())
    }

    /// Keeps those that have been granted from running out during the copy.
    pub async fn renew(&self, kv: &Kv) -> Error {
        let mut renewed = vec![Instant::now(); self.len()];
        loop {
            sleep(LOOK_PERIOD).await;
            let due = self.live.iter().zip(&mut renewed).filter_map(|((&id, &ttl), last)| {
                (last.elapsed() >= Duration::from_secs(ttl.cast_unsigned()) / 3).then(|| {
                    *last = Instant::now();
                    Ok(id)
                })
            });
            let renew = async |id| kv.request(Request::LeaseKeepAlive { id }).await.map(drop);
            if let Err(error) = stream::iter(due).try_for_each_concurrent(AT_ONCE, renew).await {
                return error.into();
            }
        }
    }
}
