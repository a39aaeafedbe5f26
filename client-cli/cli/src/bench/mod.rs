//! `splitbft bench`: loads a cluster with one workload, and reports its rate and latency.
//!
//! bench/etcd-load measures etcd by the same method. Change the two together.

mod load;
mod options;
mod report;
mod schedule;
mod scratch;
mod tally;
mod workloads;

pub use options::Options;

use crate::{connection, exit, signals};
use anyhow::{Context, ensure};
use futures_util::{StreamExt, TryStreamExt, stream};
use options::{Settings, Workload};
use scratch::Scratch;
use splitbft_client::{Client, Config};
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use workloads::{Blockchain, Get, Mix, Put, Securities, SupplyChain, Tpcc, Work, Ycsb};

/// Few enough that no handshake times out behind the others.
const CONNECTING_AT_ONCE: usize = 8;

/// What is the same for every workload.
pub struct Run {
    settings: Settings,
    clients: Vec<Client>,
    /// In the name of all that the run makes.
    name: String,
    is_stopped: Arc<AtomicBool>,
    json: bool,
}

pub async fn run(options: Options, json: bool) -> anyhow::Result<ExitCode> {
    options.connection.refuse_idempotency_key()?;
    let settings = options.settings()?;
    let clients = connect(&options.connection, settings.clients).await?;
    let name = format!("bench-{:08x}", rand::random::<u32>());
    let run = Run { settings, clients, name, is_stopped: Arc::default(), json };

    let work = async {
        match settings.workload {
            Workload::Put => run.perform(Put::new(&run)).await,
            Workload::Get => run.perform(Get::new(&run)).await,
            Workload::Mix => run.perform(Mix::new(&run)).await,
            Workload::Ycsb => run.perform(Ycsb::new(&run)).await,
            Workload::Tpcc => run.perform(Tpcc::new(&run)).await,
            Workload::Blockchain => run.perform(Blockchain::new(&run)).await,
            Workload::SupplyChain => run.perform(SupplyChain::new(&run)).await,
            Workload::Securities => run.perform(Securities::new(&run)).await,
        }
    };
    // A put that is under way could land after the delete, so the first Ctrl-C lets it finish.
    let first_signal = signals::stop_requested()?;
    let second_signal = async {
        first_signal.await;
        run.is_stopped.store(true, Relaxed);
        signals::stop_requested()?.await;
        anyhow::bail!("interrupted; {}", run.left_behind())
    };
    tokio::select! {
        outcome = work => outcome.map(|()| ExitCode::SUCCESS),
        interrupted = second_signal => interrupted,
    }
}

async fn connect(options: &connection::Options, count: usize) -> anyhow::Result<Vec<Client>> {
    // Each client has a socket to each host.
    connection::allow_many_sockets();
    let config = options.config()?;
    let mut clients = vec![options.connect_by(&config).await?];
    // The first stores the point for all, so that they don't compete for the file.
    let config = Config { stores_points: false, ..config };
    let others = stream::iter(1..count).map(|_| async {
        let client = options.connect_by(&config).await?;
        // Any call opens the session, which a short warm-up might not have time for.
        client.applications().await?;
        anyhow::Ok(client)
    });
    clients.extend(others.buffered(CONNECTING_AT_ONCE).try_collect::<Vec<_>>().await?);
    Ok(clients)
}

impl Run {
    async fn perform<W: Work>(&self, mut work: W) -> anyhow::Result<()> {
        let prepared = work.prepare(self).await;
        let work = Arc::new(work);
        let measured = async {
            prepared?;
            let tally = load::apply(self, &work).await;
            ensure!(!self.is_stopped.load(Relaxed), "interrupted before the end of the run");
            report::print(&self.settings, &tally.counts(), self.json)?;
            tally.verdict()?;
            work.check(self).await.context("the final check failed")
        };
        let outcome = measured.await;
        let cleaned = work.clean_up(self).await;
        if cleaned.is_err() {
            exit::note(self.left_behind());
        }
        outcome.and(cleaned.context("could not clean up"))
    }

    /// The client for all that is not measured.
    fn client(&self) -> &Client {
        &self.clients[0]
    }

    fn scratch(&self) -> Scratch {
        Scratch::new(self.client(), &self.name, self.is_stopped.clone())
    }

    fn left_behind(&self) -> String {
        let name = &self.name;
        match self.settings.workload {
            Workload::SupplyChain => format!("principals named {name}-* may be left"),
            Workload::Blockchain | Workload::Securities => "the application keeps its data".into(),
            _ => format!("keys under {name}/ may be left in the store"),
        }
    }
}
