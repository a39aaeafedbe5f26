//! Interactive transactions, on a real cluster.

mod common;

use common::{Cluster, eventually};
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use splitbft_client::kv::api::{self, KeyRange};
use splitbft_client::kv::{Error, Kv, Transaction};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use tokio::runtime::Runtime;

const ACCOUNTS: u32 = 8;
const OPENING: i64 = 100;

fn number(bytes: &[u8]) -> i64 {
    str::from_utf8(bytes).unwrap().parse().unwrap()
}

/// An account is deleted when it is empty, so the range's keys come and go.
async fn add(txn: &Transaction, key: String, amount: i64) -> Result<(), Error> {
    match txn.get(key.clone()).await?.map_or(0, |it| number(&it)) + amount {
        0 => txn.delete(key),
        balance => txn.put(key, balance.to_string()),
    }
    Ok(())
}

async fn total(kv: &Kv, prefix: &'static str) -> i64 {
    let sum = kv.transact(|txn| async move {
        let all = txn.range(KeyRange::prefix(prefix)).await?;
        Ok::<_, Error>(all.values().map(|it| number(it)).sum())
    });
    sum.await.unwrap()
}

#[test]
fn concurrent_transfers_conserve_the_total_while_the_primary_is_killed() {
    let (cluster, runtime) = (Cluster::start(4), Runtime::new().unwrap());
    let connect = || Kv::new(runtime.block_on(cluster.client()));
    let kv = connect();
    for account in 0..ACCOUNTS {
        runtime.block_on(kv.put(format!("account/{account}"), OPENING.to_string())).unwrap();
    }
    let (stop, done, tried) = <(Arc<AtomicBool>, Arc<AtomicUsize>, Arc<AtomicUsize>)>::default();
    let tellers = Vec::from_iter((0..6).map(|teller| {
        let (kv, stop, done, tried) = (connect(), stop.clone(), done.clone(), tried.clone());
        runtime.spawn(async move {
            let mut random = ChaCha8Rng::seed_from_u64(teller);
            while !stop.load(Relaxed) {
                let [from, to] = [(); 2].map(|()| random.random_range(0..ACCOUNTS));
                let amount = 50 * random.random_range(1..3);
                let transfer = kv.transact(|txn| {
                    tried.fetch_add(1, Relaxed);
                    async move {
                        add(&txn, format!("account/{from}"), -amount).await?;
                        add(&txn, format!("account/{to}"), amount).await?;
                        add(&txn, format!("transfers/{teller}"), 1).await
                    }
                });
                transfer.await.unwrap();
                done.fetch_add(1, Relaxed);
            }
        })
    }));
    let watch_transfers = |count| {
        let wanted = done.load(Relaxed) + count;
        eventually("more transfers are done", || {
            assert_eq!(runtime.block_on(total(&kv, "account/")), OPENING * i64::from(ACCOUNTS));
            (done.load(Relaxed) >= wanted).then_some(())
        });
    };
    watch_transfers(100);
    cluster.kill_replica(cluster.primary());
    watch_transfers(100);
    stop.store(true, Relaxed);
    tellers.into_iter().for_each(|teller| runtime.block_on(teller).unwrap());
    watch_transfers(0);
    assert_eq!(runtime.block_on(total(&kv, "transfers/")), done.load(Relaxed) as i64);
    assert!(tried.load(Relaxed) > done.load(Relaxed), "no transfer met a conflict");
}

/// Sums a range and a missing key, while `meddle` runs between its first reads and its commit.
async fn sum_around(kv: &Kv, meddle: impl AsyncFn()) -> (usize, i64) {
    let (attempts, meddle) = (&AtomicUsize::new(0), &meddle);
    let sum = kv.transact(|txn| async move {
        let extra = txn.get("extra").await?;
        if attempts.fetch_add(1, Relaxed) == 0 {
            meddle().await;
        }
        let all = txn.range(KeyRange::prefix("r/")).await?;
        let sum: i64 = all.values().chain(&extra).map(|it| number(it)).sum();
        txn.put("sum", sum.to_string());
        Ok::<_, Error>(sum)
    });
    let sum = sum.await.unwrap();
    (attempts.load(Relaxed), sum)
}

#[tokio::test]
async fn whatever_changes_what_was_read_is_a_conflict_and_nothing_else_is() {
    let cluster = Cluster::start(4);
    let kv = Kv::new(cluster.client().await);
    let put = async |key, value| assert!(kv.put(key, value).await.is_ok());
    let delete = async |key| assert!(kv.delete(key).await.unwrap());
    assert_eq!(sum_around(&kv, async || put("r/a", "1").await).await, (2, 1));
    assert_eq!(sum_around(&kv, async || put("r/b", "2").await).await, (2, 3));
    assert_eq!(sum_around(&kv, async || put("r/b", "4").await).await, (2, 5));
    assert_eq!(sum_around(&kv, async || delete("r/a").await).await, (2, 4));
    let swap = async || (delete("r/b").await, put("r/c", "8").await).0;
    assert_eq!(sum_around(&kv, swap).await, (2, 8));
    assert_eq!(sum_around(&kv, async || put("extra", "16").await).await, (2, 24));
    assert_eq!(sum_around(&kv, async || put("r0", "32").await).await, (1, 24));
    let compact = async || assert!(kv.compact(kv.put("other", "").await.unwrap()).await.is_ok());
    assert_eq!(sum_around(&kv, compact).await, (2, 24));

    let abandoned = kv.transact(|txn| async move {
        txn.put("r/d", "1");
        txn.delete("r/c");
        assert_eq!(txn.get("r/c").await?, None);
        assert_eq!(Vec::from_iter(txn.range(KeyRange::prefix("r/")).await?.into_keys()), [b"r/d"]);
        Err::<(), _>(Error::Full)
    });
    assert!(matches!(abandoned.await, Err(Error::Full)));
    assert_eq!(total(&kv, "r/").await, 8);

    let too_many = kv.transact(|txn| async move {
        (0..129).for_each(|key| txn.put(format!("r/{key}"), "1"));
        Ok::<_, Error>(())
    });
    assert!(matches!(too_many.await, Err(Error::Store(api::Error::TooManyOperations))));
}
