//! etcd's lock recipe: each contender puts a key under the lock's
//! name with its own lease, and the oldest key holds the lock.

use super::api::{
    self, Events, KeyRange, LeaseId, Position, Put, Range, Request, Revision, SortOrder, SortTarget,
};
use super::{Error, Kv, Watch, until_answered};
use std::time::Duration;
use tokio::sync::watch;
use tokio::time::{Instant, sleep_until, timeout_at};

/// A place in a lock's queue, and the lock itself once [`Lock::acquire`] has returned.
///
/// A task renews its lease. Dropping it gives the lock up in
/// the background; [`Lock::release`] waits until that is done.
pub struct Lock {
    kv: Kv,
    prefix: Vec<u8>,
    key: Vec<u8>,
    lease: LeaseId,
    revision: Revision,
    loss: watch::Receiver<Option<Loss>>,
}

/// How a [`Lock`] was lost.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Loss {
    /// It is gone for certain.
    #[error("its key was deleted, or its lease ended")]
    Ended,
    /// It may have expired, since no renewal was answered in time.
    #[error("the cluster did not renew its lease within the time to live")]
    NotRenewed,
}

impl Kv {
    /// Waits for the lock `name`. Contenders get it in the order that they asked.
    /// If this process dies, the next gets it after `ttl` seconds.
    pub async fn lock(&self, name: impl Into<Vec<u8>>, ttl: i64) -> Result<Lock, Error> {
        let lock = self.queue_for_lock(name, ttl).await?;
        lock.acquire().await?;
        Ok(lock)
    }

    /// The first half of [`Kv::lock`], for a caller that may stop waiting.
    pub async fn queue_for_lock(&self, name: impl Into<Vec<u8>>, ttl: i64) -> Result<Lock, Error> {
        let prefix = [name.into(), b"/".to_vec()].concat();
        let key_for = |lease: LeaseId| [&prefix, format!("{lease:x}").as_bytes()].concat();
        Request::Put(Put::new(key_for(LeaseId::MAX), [])).check()?;

        let asked = Instant::now();
        let granted = self.grant(ttl).await?;
        let (lease, key) = (granted.id, key_for(granted.id));
        let revision = match self.put_with(Put { lease, ..Put::new(key.clone(), []) }).await {
            Ok(response) => response.revision,
            Err(error) => {
                // The put may have run, and its key would hold up the queue until the lease ends.
                let kv = self.clone();
                tokio::spawn(async move { kv.revoke(lease).await });
                return Err(error);
            }
        };

        let (report, loss) = watch::channel(None);
        let (kv, own_key) = (self.clone(), key.clone());
        tokio::spawn(async move {
            let ttl = Duration::from_secs(granted.ttl.unsigned_abs());
            let loss = tokio::select! {
                loss = renew(&kv, lease, ttl, asked) => Some(loss),
                Ok(()) = deletion(&kv, &own_key, revision) => Some(Loss::Ended),
                () = report.closed() => None,
            };
            report.send_replace(loss);
            // If this fails, the lease runs out by itself.
            let _ = kv.revoke(lease).await;
        });
        Ok(Lock { kv: self.clone(), prefix, key, lease, revision, loss })
    }
}

impl Lock {
    /// Waits until every earlier contender is gone. It is safe to cancel.
    pub async fn acquire(&self) -> Result<(), Error> {
        tokio::select! {
            biased;
            loss = self.lost() => Err(Error::LockLost(loss)),
            result = self.reach_the_front() => result,
        }
    }

    /// This contender's key: the lock's name, `/`, and its lease in hexadecimal.
    pub fn key(&self) -> &[u8] {
        &self.key
    }

    /// The lease that holds [`Lock::key`].
    pub fn lease(&self) -> LeaseId {
        self.lease
    }

    /// The fencing revision: the key's create revision, which is higher for each later holder.
    /// A holder can lose the lock before it knows, so whatever the lock guards should check this.
    pub fn revision(&self) -> Revision {
        self.revision
    }

    /// Returns once the lock is, or may be, no longer held. It is safe to cancel.
    pub async fn lost(&self) -> Loss {
        let mut loss = self.loss.clone();
        loss.wait_for(Option::is_some).await.ok().and_then(|loss| *loss).unwrap_or(Loss::NotRenewed)
    }

    /// Gives up the lock, or the place in its queue. Fails with [`Loss::Ended`] if its lease was gone.
    pub async fn release(self) -> Result<(), Error> {
        match self.kv.revoke(self.lease).await {
            Err(Error::Store(api::Error::LeaseNotFound { .. })) => {
                Err(Error::LockLost(Loss::Ended))
            }
            result => result.map(drop),
        }
    }

    async fn reach_the_front(&self) -> Result<(), Error> {
        // One read gives this key and the one before it, so it shows that we are still queued too.
        let newest_two = Range {
            limit: 2,
            sort_order: SortOrder::Descend,
            sort_target: SortTarget::Create,
            keys_only: true,
            max_create_revision: self.revision,
            ..Range::new(KeyRange::prefix(self.prefix.clone()))
        };
        loop {
            match &until_answered(|| self.kv.range(newest_two.clone())).await?.kvs[..] {
                [own] if own.key == self.key => return Ok(()),
                [own, ahead] if own.key == self.key => {
                    deletion(&self.kv, &ahead.key, ahead.create_revision).await?;
                }
                _ => return Err(Error::LockLost(Loss::Ended)),
            }
        }
    }
}

/// Renews a lease for as long as that works. Its time counts from when each renewal was
/// asked for, so the holder gives up no later than the cluster could expire it.
async fn renew(kv: &Kv, lease: LeaseId, ttl: Duration, mut renewed: Instant) -> Loss {
    loop {
        sleep_until(renewed + ttl / 3).await;
        let renewal = until_answered(|| async {
            let asked = Instant::now();
            kv.keep_alive(lease).await.map(|_| asked)
        });
        match timeout_at(renewed + ttl, renewal).await {
            Ok(Ok(asked)) => renewed = asked,
            Ok(Err(Error::Store(api::Error::LeaseNotFound { .. }))) => return Loss::Ended,
            _ => return Loss::NotRenewed,
        }
    }
}

/// Waits until the `key` that was created at `created` has been deleted.
async fn deletion(kv: &Kv, key: &[u8], created: Revision) -> Result<(), Error> {
    let keys = KeyRange::key(key);
    loop {
        let read = || kv.range(Range { keys_only: true, ..Range::new(keys.clone()) });
        let found = until_answered(read).await?;
        if found.kvs.first().is_none_or(|kv| kv.create_revision != created) {
            return Ok(());
        }
        let from = Position::start_of(found.revision + 1);
        let deletes = Events { from, no_put: true, ..Events::new(keys.clone()) };
        match Watch::resume(kv.clone(), deletes).next().await {
            Err(Error::Store(api::Error::Compacted { .. })) => {}
            result => return result.map(drop),
        }
    }
}
