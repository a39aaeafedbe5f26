//! Copies an etcd's keys and leases into the store, and verifies the copy (`docs/etcd.md`).

mod leases;
mod source;

pub use source::{Credentials, Source};

use crate::Url;
use futures_util::future::try_join_all;
use leases::Leases;
use serde::Serialize;
use sha2::{Digest, Sha256};
use splitbft_client::kv::api::limits::{MAX_KEY, MAX_VALUE};
use splitbft_client::kv::api::{DeleteRange, KeyRange, LeaseId, Put, Range, Revision};
use splitbft_client::kv::{self, Kv};

/// The keys in one read of etcd's index, and in one read of their values.
const INDEX_PAGE: i64 = 10_000;
const VALUE_PAGE: usize = 128;
const DELETE_PAGE: i64 = 1000;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot reach etcd at {0}; check the URL, and --cacert, --cert and --key")]
    Connect(Url, #[source] tonic::transport::Error),
    #[error("etcd answered: {}", .0.message().escape_debug())]
    Etcd(tonic::Status),
    #[error("etcd compacted the revision that was being copied; pause its compaction")]
    Overtaken,
    #[error(transparent)]
    Store(#[from] kv::Error),
    #[error(
        "the cluster already has {0}. Nothing was changed. With --replace, that is overwritten"
    )]
    Occupied(String),
    #[error(
        "the key {0:?} is over 4 KiB or its value over 1.5 MiB; remove it from etcd, or use --prefix"
    )]
    TooLarge(String),
    #[error("that is a gateway of this same cluster; give the URL of an etcd")]
    Itself,
    #[error("the copy differs from what etcd gave; stop whatever else writes these keys")]
    Mismatch,
}

impl From<tonic::Status> for Error {
    fn from(status: tonic::Status) -> Self {
        if status.code() == tonic::Code::OutOfRange { Self::Overtaken } else { Self::Etcd(status) }
    }
}

impl Error {
    pub fn is_unavailable(&self) -> bool {
        matches!(self, Self::Connect(..))
            || matches!(self, Self::Etcd(status) if status.code() == tonic::Code::Unavailable)
    }

    fn too_large(key: &[u8]) -> Self {
        Self::TooLarge(String::from_utf8_lossy(&key[..key.len().min(200)]).into())
    }
}

/// Is told what is being done, how much is done, and of how much.
pub type Progress<'a> = &'a dyn Fn(&str, u64, u64);

#[derive(Debug, Serialize)]
pub struct Imported {
    pub etcd_revision: Revision,
    pub revision: Revision,
    pub keys: u64,
    pub leases: usize,
    /// Keys that were left out, since their lease ended in etcd after that revision.
    pub expired_keys: u64,
}

/// What etcd holds at one revision, found before anything is written.
pub struct Plan {
    source: Source,
    keys: KeyRange,
    revision: Revision,
    /// Ranges with few enough keys to read at once.
    pages: Vec<KeyRange>,
    count: u64,
    leases: Leases,
}

/// A digest of keys in order, with their values and leases.
#[derive(Default)]
struct Tally {
    hash: Sha256,
    keys: u64,
}

impl Tally {
    fn add(&mut self, key: &[u8], value: &[u8], lease: LeaseId) {
        self.hash.update(
            [key.len() as i64, value.len() as i64, lease].map(i64::to_le_bytes).as_flattened(),
        );
        self.hash.update(key);
        self.hash.update(value);
        self.keys += 1;
    }
}

impl Plan {
    pub async fn read(
        mut source: Source,
        keys: KeyRange,
        cluster_id: &splitbft_wire::Digest,
        progress: Progress<'_>,
    ) -> Result<Self, Error> {
        let (mut revision, mut count, mut pages, mut leases) =
            (0, 0, Vec::new(), Leases::default());
        let mut rest = keys.clone();
        loop {
            let index = source.range(rest.clone(), revision, INDEX_PAGE, true).await?;
            let header = index.header.unwrap_or_default();
            if header.cluster_id == crate::etcd::short(cluster_id) {
                return Err(Error::Itself);
            } else if revision == 0 {
                revision = header.revision;
            }
            progress("listing etcd's keys", count, count + index.count.cast_unsigned());
            for chunk in index.kvs.chunks(VALUE_PAGE) {
                if let Some(long) = chunk.iter().find(|kv| kv.key.len() > MAX_KEY) {
                    return Err(Error::too_large(&long.key));
                }
                let after = [&chunk[chunk.len() - 1].key[..], &[0]].concat();
                pages.push(KeyRange::between(
                    std::mem::replace(&mut rest.key, after.clone()),
                    after,
                ));
            }
            count += index.kvs.len() as u64;
            if !index.more || index.kvs.is_empty() {
                break;
            }
        }
        // A read of keys alone need not tell their leases, so the values are read once to see.
        for (done, page) in pages.iter().enumerate() {
            progress("checking etcd's values", (done * VALUE_PAGE) as u64, count);
            for kv in source.range(page.clone(), revision, 0, false).await?.kvs {
                if kv.value.len() > MAX_VALUE {
                    return Err(Error::too_large(&kv.key));
                }
                leases.look_up(&mut source, kv.lease).await?;
            }
        }
        if keys == KeyRange::all() {
            for id in source.leases().await? {
                leases.look_up(&mut source, id).await?;
            }
        }
        Ok(Self { source, keys, revision, pages, count, leases })
    }

    /// Refuses to overwrite keys or to take leases over.
    pub async fn check_room(&self, kv: &Kv) -> Result<(), Error> {
        let first = Range { limit: 1, keys_only: true, ..Range::new(self.keys.clone()) };
        if let Some(found) = kv.range(first).await?.kvs.pop() {
            return Err(Error::Occupied(KeyRange::key(found.key).to_string()));
        }
        match kv.leases().await?.leases.into_iter().find(|id| self.leases.holds(*id)) {
            Some(id) => Err(Error::Occupied(format!("the lease {id:016x}"))),
            None => Ok(()),
        }
    }

    /// Makes the store's keys in the range what etcd's were.
    pub async fn copy(mut self, kv: &Kv, progress: Progress<'_>) -> Result<Imported, Error> {
        let part = DeleteRange { limit: DELETE_PAGE, ..DeleteRange::new(self.keys.clone()) };
        while kv.delete_range(part.clone()).await?.deleted > 0 {}
        let leases = std::mem::take(&mut self.leases);
        let work = async {
            leases.grant(kv, progress).await?;
            let (written, expired_keys) = self.write(kv, &leases, progress).await?;
            let (found, revision) = self.read_back(kv, progress).await?;
            let keys = found.keys;
            if keys + expired_keys != self.count || found.hash.finalize() != written.hash.finalize()
            {
                return Err(Error::Mismatch);
            }
            Ok(Imported {
                etcd_revision: self.revision,
                revision,
                keys,
                leases: leases.len(),
                expired_keys,
            })
        };
        tokio::select! {
            result = work => result,
            error = leases.renew(kv) => Err(error),
        }
    }

    /// Also returns how many keys it left out.
    async fn write(
        &mut self,
        kv: &Kv,
        leases: &Leases,
        progress: Progress<'_>,
    ) -> Result<(Tally, u64), Error> {
        let (mut written, mut expired) = (Tally::default(), 0);
        for page in &self.pages {
            let mut found = self.source.range(page.clone(), self.revision, 0, false).await?.kvs;
            expired +=
                found.extract_if(.., |it| it.lease != 0 && !leases.holds(it.lease)).count() as u64;
            let puts = found.into_iter().map(|it| {
                written.add(&it.key, &it.value, it.lease);
                kv.put_with(Put { lease: it.lease, ..Put::new(it.key, it.value) })
            });
            try_join_all(puts).await?;
            progress("copying", written.keys, self.count);
        }
        Ok((written, expired))
    }

    async fn read_back(&self, kv: &Kv, progress: Progress<'_>) -> Result<(Tally, Revision), Error> {
        let (mut found, mut revision) = (Tally::default(), None);
        let mut listing = kv.list(Range::new(self.keys.clone()));
        while let Some(page) = listing.next().await? {
            revision.get_or_insert(page.revision);
            page.kvs.iter().for_each(|it| found.add(&it.key, &it.value, it.lease));
            progress("verifying", found.keys, self.count);
        }
        Ok((found, revision.unwrap_or_default()))
    }
}
