//! Concurrent writers that notice any error, and any lost or repeated write.

use super::{Cluster, eventually};
use splitbft_client::{Client, Config, Error};
use splitbft_kv::api::{APPLICATION, KeyRange, Put, Range, Request, Response};
use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};
use tokio::runtime::Runtime;
use tokio::task::JoinHandle;

const CLIENTS: usize = 2;
const WRITERS: usize = 8;

#[derive(Clone)]
pub enum Work {
    /// Each writer overwrites a key of its own under `load/` with a count, padded to this size.
    Put { value_size: usize },
    /// Each writer runs this operation again and again.
    Execute { application: String, input: Vec<u8> },
}

pub struct Load {
    config: Config,
    writers: Vec<JoinHandle<()>>,
    shared: Arc<Shared>,
    runtime: Runtime,
}

struct Shared {
    stop: AtomicBool,
    written: Mutex<Written>,
}

/// What a load was told.
#[derive(Clone, Default)]
pub struct Written {
    /// Sets this load's keys apart from those of the others.
    number: usize,
    /// When each operation was acknowledged.
    times: Vec<Instant>,
    /// By writer, the revision of each acknowledged put.
    revisions: [Vec<i64>; WRITERS],
    /// A writer stops at its first.
    pub errors: Vec<Error>,
}

impl Load {
    /// Puts of `value_size` bytes, at least 8.
    pub fn start(cluster: &Cluster, value_size: usize) -> Self {
        Self::on(&cluster.config(), Work::Put { value_size })
    }

    pub fn on(config: &Config, work: Work) -> Self {
        static LOADS: AtomicUsize = AtomicUsize::new(0);
        let written =
            Written { number: LOADS.fetch_add(1, Ordering::Relaxed), ..Written::default() };
        let shared = Arc::new(Shared { stop: false.into(), written: written.into() });
        let runtime = Runtime::new().unwrap();
        let clients = [(); CLIENTS].map(|()| runtime.block_on(Client::connect(config)).unwrap());
        let spawn = |writer: usize| {
            let (client, work, shared) =
                (clients[writer % CLIENTS].clone(), work.clone(), shared.clone());
            runtime.spawn(async move {
                if let Err(error) = write(&client, writer, &work, &shared).await {
                    shared.written().errors.push(error);
                }
            })
        };
        Self { config: config.clone(), writers: (0..WRITERS).map(spawn).collect(), shared, runtime }
    }

    pub fn acknowledged(&self) -> usize {
        self.shared.written().acknowledged()
    }

    /// Fails if any writer has seen an error, or if writes stop. They may be as slow as they like.
    #[track_caller]
    pub fn wait_for_more(&self, writes: usize) {
        let mut seen = self.acknowledged();
        let goal = seen + writes;
        while seen < goal {
            seen = eventually("more writes are acknowledged", || {
                let errors = self.shared.written().errors.clone();
                assert_eq!(errors, [], "a writer failed");
                Some(self.acknowledged()).filter(|now| *now > seen)
            });
        }
    }

    /// Lets each writer finish the operation that it has in flight.
    pub fn stop(self) -> Written {
        self.shared.stop.store(true, Ordering::Relaxed);
        self.writers.into_iter().for_each(|writer| self.runtime.block_on(writer).unwrap());
        self.shared.written().clone()
    }

    /// Drops the clients at once, for when the cluster is gone.
    pub fn abandon(self) -> Written {
        drop(self.runtime);
        self.shared.written().clone()
    }

    /// Stops. Checks that no writer saw an error, and that the store holds each put exactly once.
    /// Returns the longest time without an acknowledgement.
    #[track_caller]
    pub fn finish(self) -> Duration {
        let config = self.config.clone();
        let written = self.stop();
        assert_eq!(written.errors, [], "a writer failed");
        written.check(&config, 0);
        written.times.windows(2).map(|pair| pair[1] - pair[0]).max().unwrap()
    }
}

impl Shared {
    fn written(&self) -> MutexGuard<'_, Written> {
        self.written.lock().unwrap()
    }
}

impl Written {
    pub fn acknowledged(&self) -> usize {
        self.times.len()
    }

    /// Checks that the store holds each acknowledged put once. Each writer's last put, which was
    /// never answered, may be there too.
    #[track_caller]
    pub fn assert_kept(&self, config: &Config) {
        self.check(config, 1);
    }

    #[track_caller]
    fn check(&self, config: &Config, unanswered: i64) {
        let all = self.revisions.concat();
        assert_eq!(all.iter().collect::<BTreeSet<_>>().len(), all.len(), "a revision repeats");

        let runtime = Runtime::new().unwrap();
        let client = runtime.block_on(Client::connect(config)).unwrap();
        for (writer, revisions) in self.revisions.iter().enumerate() {
            let Some(&last) = revisions.last() else { continue };
            let (key, count) = (self.key(writer), revisions.len() as i64);
            let read = Request::Range(Range::new(KeyRange::key(key.clone()))).encode();
            let output = runtime.block_on(client.query(APPLICATION, read)).unwrap().output;
            let Ok(Response::Range(found)) = Response::decode(&output) else { panic!("no range") };
            let Some(entry) = found.kvs.first() else { panic!("{key} is lost") };
            let version = entry.version;
            assert!(
                (count..=count + unanswered).contains(&version),
                "{key} was acknowledged {count} times, but has version {version}"
            );
            assert!(entry.value.starts_with(&version.to_le_bytes()), "{key} has another value");
            assert_eq!(entry.create_revision, revisions[0], "{key}");
            assert_eq!(entry.mod_revision.cmp(&last), version.cmp(&count), "{key}");
        }
    }

    fn key(&self, writer: usize) -> String {
        format!("load/{}/{writer}", self.number)
    }
}

async fn write(client: &Client, writer: usize, work: &Work, shared: &Shared) -> Result<(), Error> {
    let key = shared.written().key(writer);
    for count in (1_i64..).take_while(|_| !shared.stop.load(Ordering::Relaxed)) {
        let revision = match work {
            Work::Put { value_size } => {
                let mut value = count.to_le_bytes().to_vec();
                value.resize(*value_size, 0);
                let put = Request::Put(Put::new(key.clone(), value)).encode();
                let output = client.execute(APPLICATION, put).await?.output;
                let Ok(Response::Put(done)) = Response::decode(&output) else { panic!("no put") };
                Some(done.revision)
            }
            Work::Execute { application, input } => {
                client.execute(application, input.clone()).await?;
                None
            }
        };
        let mut written = shared.written();
        written.times.push(Instant::now());
        written.revisions[writer].extend(revision);
    }
    Ok(())
}
