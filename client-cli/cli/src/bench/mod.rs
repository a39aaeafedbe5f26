//! `splitbft bench`: a closed loop of puts or gets through one client.
//!
//! bench/etcd-load measures etcd by the same method. Change the two together.

mod load;
mod tally;

use crate::connection::values::seconds;
use crate::exit::{self, Usage};
use crate::{connection, signals};
use anyhow::{Context, ensure};
use clap::builder::RangedU64ValueParser;
use load::Load;
use splitbft_client::kv::Kv;
use splitbft_client::kv::api::limits::MAX_VALUE;
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};
use tally::{Counts, Tally};
use tokio::task::JoinSet;

const DEFAULT_KEYS: usize = 10_000;
const MAX_KEYS: usize = 1_000_000;
const MAX_IN_FLIGHT: usize = 65_536;
const MAX_SECONDS: f64 = 3_600.0;
/// The values that a run keeps in the store, well inside the default quota.
const MAX_STORED_MIB: usize = 128;
/// The values under way at once, which this process holds in memory.
const MAX_IN_FLIGHT_MIB: usize = 1_024;
const MAX_WARM_UP: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
#[command(after_help = "\
It uses keys under a random prefix, bench-XXXXXXXX/, and deletes them afterwards. Like any writes, \
its puts push older history out of the store. A warm-up of a fifth of the run, at most 2 seconds, \
is not measured. If any operation fails, so does the command, after its report.

Examples:
  splitbft bench --in-flight 4096
  splitbft bench --workload get --in-flight 1 --seconds 3")]
pub struct Options {
    #[command(flatten)]
    connection: connection::Options,
    /// The operation to repeat
    #[arg(long, value_enum, default_value_t = Workload::Put)]
    workload: Workload,
    /// The size of each value, up to 1.5 MiB
    #[arg(long, value_name = "BYTES", default_value_t = 10, value_parser = count(0, MAX_VALUE))]
    value_size: usize,
    /// Operations under way at once, up to 65,536
    #[arg(long, value_name = "N", default_value_t = 256, value_parser = count(1, MAX_IN_FLIGHT))]
    in_flight: usize,
    /// Keys to cycle through, up to 1,000,000 [default: 10,000, or as many as fit in 128 MiB]
    #[arg(long, value_name = "N", value_parser = count(1, MAX_KEYS))]
    keys: Option<usize>,
    /// How long to measure, from 0.1 to 3,600
    #[arg(long, default_value = "10", value_parser = seconds(0.1, MAX_SECONDS))]
    seconds: Duration,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Workload {
    /// Overwrite each key in turn
    Put,
    /// Write each key once, then read them in turn, linearizably
    Get,
}

fn count(least: usize, most: usize) -> RangedU64ValueParser<usize> {
    (least as u64..=most as u64).into()
}

/// Checks that `count` values fit in `limit_mib`.
fn check_fit(flag: &str, count: usize, value_size: usize, limit_mib: usize) -> Result<(), Usage> {
    let most = values_in(limit_mib, value_size);
    if count <= most {
        return Ok(());
    }
    Err(Usage(format!(
        "--{flag} {count} with values of {value_size} bytes passes the limit of {limit_mib} MiB; \
         use --{flag} {most} or less"
    )))
}

fn values_in(mib: usize, value_size: usize) -> usize {
    (mib << 20) / value_size.max(1)
}

pub async fn run(options: Options, json: bool) -> anyhow::Result<ExitCode> {
    options.connection.refuse_idempotency_key()?;
    let Options { value_size, in_flight, .. } = options;
    let keys = options.keys.unwrap_or(DEFAULT_KEYS.min(values_in(MAX_STORED_MIB, value_size)));
    check_fit("keys", keys, value_size, MAX_STORED_MIB)?;
    check_fit("in-flight", in_flight, value_size, MAX_IN_FLIGHT_MIB)?;

    let prefix = format!("bench-{:08x}/", rand::random::<u32>());
    let load = Arc::new(Load {
        store: Kv::new(options.connection.connect().await?),
        keys: (0..keys).map(|index| format!("{prefix}{index:06}")).collect(),
        value: vec![b'x'; value_size],
        next: AtomicUsize::new(0),
        is_stopped: AtomicBool::new(false),
    });
    let left_behind = || format!("keys under {prefix} may be left in the store");

    let work = async {
        let outcome = measure(&load, &options, json).await;
        let deleted = load.delete_keys(&prefix).await;
        if deleted.is_err() {
            exit::note(left_behind());
        }
        outcome.and(deleted.context("could not delete the keys"))
    };
    // A put that is under way could land after the delete, so the first Ctrl-C lets it finish.
    let first_signal = signals::stop_requested()?;
    let second_signal = async {
        first_signal.await;
        load.is_stopped.store(true, Relaxed);
        signals::stop_requested()?.await;
        anyhow::bail!("interrupted; {}", left_behind())
    };
    tokio::select! {
        outcome = work => outcome.map(|()| ExitCode::SUCCESS),
        interrupted = second_signal => interrupted,
    }
}

async fn measure(load: &Arc<Load>, options: &Options, json: bool) -> anyhow::Result<()> {
    let Options { workload, in_flight, seconds: length, .. } = *options;
    if workload == Workload::Get {
        let writers: JoinSet<_> = (0..in_flight).map(|_| load.clone().write_keys()).collect();
        let written: Result<(), _> = writers.join_all().await.into_iter().collect();
        written.context("could not write the keys to be read")?;
    }

    let tally = Arc::new(Tally::new(Instant::now() + MAX_WARM_UP.min(length / 5), length));
    // A task each: in one task, tokio's budget would have thousands of futures polled in vain.
    let workers: JoinSet<_> =
        (0..in_flight).map(|_| load.clone().repeat(workload, tally.clone())).collect();
    workers.join_all().await;
    ensure!(!load.is_stopped.load(Relaxed), "interrupted before the end of the run");

    let Counts { microseconds, errors, first_error } = &mut *tally.counts();
    let operations = microseconds.len();
    let rate = operations as f64 / length.as_secs_f64();
    let [p50, p99] = [0.5, 0.99].map(|rank| microseconds.value_at_quantile(rank) as f64 / 1e3);
    if json {
        exit::print(serde_json::json!({
            "workload": workload,
            "value_size": load.value.len(),
            "keys": load.keys.len(),
            "in_flight": in_flight,
            "seconds": length.as_secs_f64(),
            "operations": operations,
            "ops_per_second": rate,
            "p50_ms": p50,
            "p99_ms": p99,
            "errors": errors,
        }))?;
    } else {
        exit::print(format_args!(
            "{rate:.0} operations a second with {in_flight} in flight, {operations} in {length:?}\n\
             p50 {p50:.2} ms, p99 {p99:.2} ms, {errors} errors"
        ))?;
    }
    if let Some(error) = first_error.take() {
        return Err(error.context(format!("the first of {errors} errors")));
    }
    ensure!(operations > 0, "no operation finished in time; raise --seconds or lower --in-flight");
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn too_many_large_values_are_refused_with_the_number_that_fits() {
        let Usage(refusal) = check_fit("keys", 129, 1 << 20, 128).unwrap_err();
        assert!(refusal.ends_with("use --keys 128 or less"), "{refusal}");
        assert!(check_fit("keys", 128, 1 << 20, 128).is_ok());
        assert!(check_fit("keys", MAX_KEYS, 0, 128).is_ok());
    }
}
