//! The workers of a run: one for each operation in flight.

use super::Run;
use super::schedule::Schedule;
use super::tally::Tally;
use super::workloads::{Work, Worker};
use splitbft_client::kv::Kv;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};
use tokio::task::JoinSet;

const MAX_WARM_UP: Duration = Duration::from_secs(2);
/// Keeps an operation that fails at once from spinning.
const PAUSE_AFTER_ERROR: Duration = Duration::from_millis(100);

/// Warms up, measures, and waits for what is still under way.
pub async fn apply<W: Work>(run: &Run, work: &Arc<W>) -> Arc<Tally> {
    let (settings, origin) = (run.settings, Instant::now());
    let start = origin + MAX_WARM_UP.min(settings.length / 5);
    let tally = Arc::new(Tally::new(start, settings.length));
    let schedule = settings.rate.map(|rate| Arc::new(Schedule::new(origin, rate)));

    // A task each: in one task, tokio's budget would have thousands of futures polled in vain.
    let mut workers = JoinSet::new();
    for client in run.clients.iter().cycle().take(settings.in_flight) {
        let (client, store) = (client.clone(), Kv::new(client.clone()));
        let (work, worker) = (work.clone(), Worker { client, store, tally: tally.clone() });
        match &schedule {
            Some(schedule) => workers.spawn(open_loop(work, worker, schedule.clone())),
            None => workers.spawn(closed_loop(work, worker, run.is_stopped.clone())),
        };
    }
    if let Some(schedule) = schedule {
        schedule.release_until(tally.end, &run.is_stopped).await;
        tally.record_unsent(schedule.close(settings.in_flight), |number| schedule.due(number));
    }
    workers.join_all().await;
    tally
}

async fn closed_loop<W: Work>(work: Arc<W>, worker: Worker, is_stopped: Arc<AtomicBool>) {
    let mut sent = Instant::now();
    while sent < worker.tally.end && !is_stopped.load(Relaxed) {
        match work.operate(&worker).await {
            Ok(()) => {
                let answered = Instant::now();
                worker.tally.record(sent, answered);
                sent = answered;
            }
            Err(error) => {
                fail(&worker, error).await;
                sent = Instant::now();
            }
        }
    }
}

async fn open_loop<W: Work>(work: Arc<W>, worker: Worker, schedule: Arc<Schedule>) {
    while let Some(due) = schedule.next().await {
        match work.operate(&worker).await {
            Ok(()) => worker.tally.record_due(due, Instant::now()),
            Err(error) => fail(&worker, error).await,
        }
    }
}

async fn fail(worker: &Worker, error: anyhow::Error) {
    worker.tally.record_error(error);
    tokio::time::sleep(PAUSE_AFTER_ERROR).await;
}
