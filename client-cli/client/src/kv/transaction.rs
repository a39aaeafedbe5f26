//! Interactive transactions: read one revision, decide, and commit if all that was read still stands.

use super::api::{self, *};
use super::{Error, Kv};
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use tokio::sync::OnceCell;

const MAX_ATTEMPTS: u32 = 64;
/// The longest pause after the first conflict. It doubles with each of the next [`DOUBLINGS`].
const FIRST_PAUSE: Duration = Duration::from_millis(4);
const DOUBLINGS: u32 = 6;

/// One attempt. It sees the store as of its first read, with its own writes on top.
/// Clones share it, and may read concurrently.
#[derive(Clone)]
pub struct Transaction(Arc<Attempt>);

struct Attempt {
    kv: Kv,
    revision: OnceCell<Revision>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// What must hold at the commit.
    reads: Vec<Compare>,
    /// `None` deletes.
    writes: BTreeMap<Vec<u8>, Option<Vec<u8>>>,
    /// Its revision was compacted away under it.
    is_stale: bool,
}

impl Kv {
    /// Runs `body` as one serializable transaction, again after each conflict, so `body` should
    /// do nothing else that lasts. If it fails, nothing is written.
    ///
    /// A transaction writes up to 128 keys. If it writes any, it may read 128, with a range of
    /// any size as two. After 64 conflicts it gives up with [`Error::Contended`]. A commit whose
    /// outcome is unknown is not repeated. An idempotency key cannot cover several attempts.
    ///
    /// ```no_run
    /// # use splitbft_client::kv::{Error, Kv, api::KeyRange};
    /// # async fn example(kv: Kv) -> Result<(), Error> {
    /// let seated = kv.transact(|txn| async move {
    ///     let has_room = txn.range(KeyRange::prefix("guests/")).await?.len() < 8;
    ///     if has_room {
    ///         txn.put("guests/ann", "by the window");
    ///     }
    ///     Ok::<_, Error>(has_room)
    /// });
    /// assert!(seated.await?);
    /// # Ok(())
    /// # }
    /// ```
    pub async fn transact<T, E: From<Error>, F: Future<Output = Result<T, E>>>(
        &self,
        mut body: impl FnMut(Transaction) -> F,
    ) -> Result<T, E> {
        for conflicts in 0..MAX_ATTEMPTS {
            let (revision, state) = Default::default();
            let attempt = Transaction(Attempt { kv: self.clone(), revision, state }.into());
            let result = body(attempt.clone()).await;
            let State { reads, writes, is_stale } = std::mem::take(&mut *attempt.state());
            if !is_stale {
                let value = result?;
                if writes.is_empty() || self.commit(reads, writes).await? {
                    return Ok(value);
                }
            }
            let longest = FIRST_PAUSE * (1 << conflicts.min(DOUBLINGS));
            tokio::time::sleep(longest.mul_f64(rand::random())).await;
        }
        Err(Error::Contended.into())
    }

    async fn commit(
        &self,
        compare: Vec<Compare>,
        writes: BTreeMap<Vec<u8>, Option<Vec<u8>>>,
    ) -> Result<bool, Error> {
        let success = writes.into_iter().map(|(key, value)| match value {
            Some(value) => Operation::Put(Put::new(key, value)),
            None => Operation::DeleteRange(DeleteRange::new(KeyRange::key(key))),
        });
        let txn = Txn { compare, success: success.collect(), failure: Vec::new() };
        Ok(self.txn(txn).await?.succeeded)
    }
}

impl Transaction {
    /// The key's value. A change to it before the commit is a conflict.
    pub async fn get(&self, key: impl Into<Vec<u8>>) -> Result<Option<Vec<u8>>, Error> {
        let key = key.into();
        if let Some(own) = self.state().writes.get(&key) {
            return Ok(own.clone());
        }
        Ok(self.range(KeyRange::key(key)).await?.into_values().next())
    }

    /// The keys in a range, with their values.
    ///
    /// A key that appears in the range, changes or leaves it before the commit is a conflict.
    pub async fn range(&self, keys: KeyRange) -> Result<BTreeMap<Vec<u8>, Vec<u8>>, Error> {
        let found = self.read(&keys).await;
        let mut state = self.state();
        state.is_stale |= matches!(found, Err(Error::Store(api::Error::Compacted { .. })));
        let (revision, found) = found?;
        let mut require = |result, target| {
            let compare = Compare { keys: keys.clone(), result, target };
            if !state.reads.contains(&compare) {
                state.reads.push(compare);
            }
        };
        if keys.is_one_key() {
            let modified = found.first().map_or(0, |kv| kv.mod_revision);
            require(CompareResult::Equal, CompareTarget::Mod(modified));
        } else {
            // No key is newer, so if there are as many, they are the same.
            require(CompareResult::Less, CompareTarget::Mod(revision + 1));
            require(CompareResult::Equal, CompareTarget::Count(found.len() as i64));
        }
        let mut seen: BTreeMap<_, _> = found.into_iter().map(|kv| (kv.key, kv.value)).collect();
        for (key, own) in state.writes.iter().filter(|(key, _)| keys.contains(key)) {
            match own {
                Some(value) => seen.insert(key.clone(), value.clone()),
                None => seen.remove(key),
            };
        }
        Ok(seen)
    }

    /// Writes the key at the commit.
    pub fn put(&self, key: impl Into<Vec<u8>>, value: impl Into<Vec<u8>>) {
        self.state().writes.insert(key.into(), Some(value.into()));
    }

    /// Deletes the key at the commit.
    pub fn delete(&self, key: impl Into<Vec<u8>>) {
        self.state().writes.insert(key.into(), None);
    }

    /// The first read chooses the revision, and any others wait for it.
    async fn read(&self, keys: &KeyRange) -> Result<(Revision, Vec<KeyValue>), Error> {
        let mut first = None;
        let begin = async || Ok::<_, Error>(first.insert(self.read_at(keys, 0).await?).0);
        let revision = *self.0.revision.get_or_try_init(begin).await?;
        match first {
            Some(first) => Ok(first),
            None => self.read_at(keys, revision).await,
        }
    }

    async fn read_at(
        &self,
        keys: &KeyRange,
        revision: Revision,
    ) -> Result<(Revision, Vec<KeyValue>), Error> {
        let mut listing = self.0.kv.list(Range { revision, ..Range::new(keys.clone()) });
        let (mut revision, mut found, mut bytes) = (revision, Vec::new(), 0);
        while let Some(page) = listing.next().await? {
            revision = if revision == 0 { page.revision } else { revision };
            let size = |kv: &KeyValue| size_of::<KeyValue>() + kv.key.len() + kv.value.len();
            bytes += page.kvs.iter().map(size).sum::<usize>();
            if bytes > limits::MAX_READ {
                return Err(api::Error::ReadsTooMuch.into());
            }
            found.extend(page.kvs);
        }
        Ok((revision, found))
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
