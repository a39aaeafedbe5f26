//! Concurrent writers that notice any lost or repeated write.

use crate::common::{Cluster, eventually};
use splitbft_client::Client;
use splitbft_kv::api::{APPLICATION, KeyRange, Put, Range, Request, Response};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use tokio::runtime::Runtime;
use tokio::task::JoinHandle;

const CLIENTS: usize = 2;
const WRITERS: usize = 8;

pub struct Load {
    writers: Vec<JoinHandle<i64>>,
    shared: Arc<Shared>,
    runtime: Runtime,
}

#[derive(Default)]
struct Shared {
    stop: AtomicBool,
    /// The time and revision of each acknowledged write.
    acknowledged: Mutex<Vec<(Instant, i64)>>,
}

impl Load {
    /// Each writer overwrites a key of its own with a count, padded to `value_size`.
    pub fn start(cluster: &Cluster, value_size: usize) -> Self {
        let runtime = Runtime::new().unwrap();
        let clients = [(); CLIENTS].map(|()| runtime.block_on(cluster.client()));
        let shared = Arc::<Shared>::default();
        let spawn = |writer: usize| {
            runtime.spawn(write(
                clients[writer % CLIENTS].clone(),
                writer,
                value_size,
                shared.clone(),
            ))
        };
        Self { writers: (0..WRITERS).map(spawn).collect(), shared, runtime }
    }

    pub fn acknowledged(&self) -> usize {
        self.shared.acknowledged.lock().unwrap().len()
    }

    #[track_caller]
    pub fn wait_for_more(&self, writes: usize) {
        let goal = self.acknowledged() + writes;
        eventually("more writes are acknowledged", || {
            assert!(!self.writers.iter().any(JoinHandle::is_finished), "a writer failed");
            (self.acknowledged() >= goal).then_some(())
        });
    }

    /// Checks that the store holds each acknowledged write exactly once, and nothing else.
    /// Returns the longest time without an acknowledgement.
    pub fn finish(self, cluster: &Cluster) -> Duration {
        self.shared.stop.store(true, Ordering::Relaxed);
        let counts: Vec<_> =
            self.writers.into_iter().map(|writer| self.runtime.block_on(writer).unwrap()).collect();
        let total: i64 = counts.iter().sum();

        let acknowledged = self.shared.acknowledged.lock().unwrap();
        let mut revisions: Vec<_> = acknowledged.iter().map(|(_, revision)| *revision).collect();
        revisions.sort_unstable();
        assert!(revisions.into_iter().eq(2..=total + 1), "revisions have a gap or a repeat");

        let client = self.runtime.block_on(cluster.client());
        for (writer, count) in counts.into_iter().enumerate() {
            let read = Request::Range(Range::new(KeyRange::key(key(writer)))).encode();
            let output = self.runtime.block_on(client.query(APPLICATION, read)).unwrap().output;
            let Ok(Response::Range(found)) = Response::decode(&output) else { panic!("no range") };
            assert_eq!((found.revision, found.kvs[0].version), (total + 1, count));
            assert!(found.kvs[0].value.starts_with(&count.to_le_bytes()));
        }
        acknowledged.windows(2).map(|pair| pair[1].0 - pair[0].0).max().unwrap()
    }
}

fn key(writer: usize) -> String {
    format!("writer/{writer}")
}

async fn write(client: Client, writer: usize, value_size: usize, shared: Arc<Shared>) -> i64 {
    let mut count = 0_i64;
    while !shared.stop.load(Ordering::Relaxed) {
        count += 1;
        let mut value = count.to_le_bytes().to_vec();
        value.resize(value_size, 0);
        let put = Request::Put(Put::new(key(writer), value)).encode();
        let output = client.execute(APPLICATION, put).await.unwrap().output;
        let Ok(Response::Put(done)) = Response::decode(&output) else { panic!("no put") };
        shared.acknowledged.lock().unwrap().push((Instant::now(), done.revision));
    }
    count
}
