//! The command line, and which of it each workload takes.

use crate::connection::{self, values::seconds};
use crate::exit::Usage;
use clap::ValueEnum;
use clap::builder::RangedU64ValueParser;
use splitbft_client::kv::api::limits::MAX_VALUE;
use std::time::Duration;

const DEFAULT_KEYS: usize = 10_000;
const MAX_KEYS: usize = 1_000_000;
const MAX_IN_FLIGHT: usize = 65_536;
const MAX_SECONDS: f64 = 3_600.0;
const MAX_RATE: usize = 10_000_000;
const MAX_CLIENTS: usize = 150;
const MAX_WAREHOUSES: usize = 100;
/// The values that a run keeps in the store, well inside the default quota.
const MAX_STORED_MIB: usize = 128;
/// The values under way at once, which this process holds in memory.
const MAX_IN_FLIGHT_MIB: usize = 1_024;
/// All the writes of a transaction fit in one request.
const MAX_YCSB_VALUE: usize = 128 * 1024;
/// The limit of examples/blockchain.
const MAX_MESSAGE: usize = 16 * 1024;

#[derive(clap::Args)]
#[command(after_help = "\
It uses keys under a random prefix, bench-XXXXXXXX/, and deletes them afterwards. Like any writes, \
its puts push older history out of the store. A warm-up of a fifth of the run, at most 2 seconds, \
is not measured. If any operation or check fails, so does the command, after its report. \
docs/bench.md describes each workload.

Examples:
  splitbft bench --in-flight 4096
  splitbft bench --workload get --in-flight 1 --seconds 3
  splitbft bench --rate 20000 --in-flight 4096
  splitbft bench --workload blockchain --clients 40 --in-flight 40
  splitbft bench --workload ycsb --read-percent 20")]
pub struct Options {
    #[command(flatten)]
    pub(super) connection: connection::Options,
    /// The operation to repeat
    #[arg(long, value_enum, default_value_t = Workload::Put)]
    workload: Workload,
    /// The size of each value, up to 1.5 MiB [default: 10, or 1,000 for ycsb]
    #[arg(long, value_name = "BYTES", value_parser = count(0, MAX_VALUE))]
    value_size: Option<usize>,
    /// Operations under way at once, up to 65,536
    #[arg(long, value_name = "N", default_value_t = 256, value_parser = count(1, MAX_IN_FLIGHT))]
    in_flight: usize,
    /// Keys to use, up to 1,000,000 [default: 10,000, or as many as fit in 128 MiB]
    #[arg(long, value_name = "N", value_parser = count(1, MAX_KEYS))]
    keys: Option<usize>,
    /// How long to measure, from 0.1 to 3,600
    #[arg(long, default_value = "10", value_parser = seconds(0.1, MAX_SECONDS))]
    seconds: Duration,
    /// Offer this many operations a second, up to 10,000,000, and time each from when it was due
    #[arg(long, value_name = "N", value_parser = count(1, MAX_RATE))]
    rate: Option<usize>,
    /// Separate sessions that share --in-flight, up to 150
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = count(1, MAX_CLIENTS))]
    clients: usize,
    /// Write every key first, as get, mix and ycsb always do
    #[arg(long)]
    fill: bool,
    /// The share of reads [default: 99 for mix, 80 for ycsb]
    #[arg(long, value_name = "P", value_parser = count(0, 100))]
    read_percent: Option<usize>,
    /// The warehouses of tpcc, up to 100 [default: 10]
    #[arg(long, value_name = "N", value_parser = count(1, MAX_WAREHOUSES))]
    warehouses: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Workload {
    /// Overwrite each key in turn
    Put,
    /// Write each key once, then read them in turn, linearizably
    Get,
    /// Read or overwrite random keys, and count the reads that had to be ordered
    Mix,
    /// Transactions of ten reads and writes
    Ycsb,
    /// New-order and payment transactions, after TPC-C's
    Tpcc,
    /// Append messages to examples/blockchain
    Blockchain,
    /// Issue, split, transfer and settle receivables in examples/supply-chain
    SupplyChain,
    /// Originate loans in examples/securities
    Securities,
}

/// The options, checked and with their defaults. What the workload has no use for is `None`.
#[derive(Clone, Copy, Debug)]
pub struct Settings {
    pub workload: Workload,
    pub length: Duration,
    pub in_flight: usize,
    pub clients: usize,
    pub rate: Option<usize>,
    pub fill: bool,
    pub value_size: Option<usize>,
    pub keys: Option<usize>,
    pub read_percent: Option<usize>,
    pub warehouses: Option<usize>,
}

impl Options {
    pub(super) fn settings(&self) -> Result<Settings, Usage> {
        use Workload::*;
        let Self { workload, seconds: length, in_flight, clients, rate, fill, .. } = *self;
        if clients > in_flight {
            return Err(Usage(format!(
                "--clients {clients} would leave some idle; use --in-flight {clients} or more"
            )));
        }
        let (default_size, max_size, values_each) = match workload {
            Put | Get | Mix => (Some(10), MAX_VALUE, 1),
            Ycsb => (Some(1_000), MAX_YCSB_VALUE, super::Ycsb::STEPS),
            Blockchain => (Some(10), MAX_MESSAGE, 1),
            Tpcc | SupplyChain | Securities => (None, 0, 0),
        };
        let value_size = self.take("value-size", self.value_size, default_size)?;
        let size = value_size.unwrap_or(0);
        if size > max_size {
            return Err(Usage(format!("{workload} takes a --value-size of at most {max_size}")));
        }
        let has_keys = matches!(workload, Put | Get | Mix | Ycsb);
        let default_keys = DEFAULT_KEYS.min(values_in(MAX_STORED_MIB, size));
        let keys = self.take("keys", self.keys, has_keys.then_some(default_keys))?;
        self.take("fill", fill.then_some(()), has_keys.then_some(()))?;
        check_fit("keys", keys.unwrap_or(0), size, MAX_STORED_MIB)?;
        check_fit("in-flight", in_flight, size * values_each, MAX_IN_FLIGHT_MIB)?;
        let default_reads = match workload {
            Mix => Some(99),
            Ycsb => Some(80),
            _ => None,
        };
        Ok(Settings {
            workload,
            length,
            in_flight,
            clients,
            rate,
            fill,
            value_size,
            keys,
            read_percent: self.take("read-percent", self.read_percent, default_reads)?,
            warehouses: self.take(
                "warehouses",
                self.warehouses,
                (workload == Tpcc).then_some(10),
            )?,
        })
    }

    /// A workload that has no default for a flag has no use for it.
    fn take<T>(
        &self,
        flag: &str,
        given: Option<T>,
        default: Option<T>,
    ) -> Result<Option<T>, Usage> {
        if given.is_some() && default.is_none() {
            return Err(Usage(format!("{} has no use for --{flag}; leave it out", self.workload)));
        }
        Ok(given.or(default))
    }
}

impl std::fmt::Display for Workload {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        let value = self.to_possible_value().expect("none is skipped");
        write!(formatter, "--workload {}", value.get_name())
    }
}

fn count(least: usize, most: usize) -> RangedU64ValueParser<usize> {
    (least as u64..=most as u64).into()
}

/// Checks that `count` of `size` bytes each fit in `limit_mib`.
fn check_fit(flag: &str, count: usize, size: usize, limit_mib: usize) -> Result<(), Usage> {
    let most = values_in(limit_mib, size);
    if count <= most {
        return Ok(());
    }
    Err(Usage(format!(
        "--{flag} {count} with values of {size} bytes for each passes the limit of \
         {limit_mib} MiB; use --{flag} {most} or less"
    )))
}

fn values_in(mib: usize, value_size: usize) -> usize {
    (mib << 20) / value_size.max(1)
}

#[cfg(test)]
mod tests {
    use super::*;
    use clap::{Args, FromArgMatches};

    fn settings(line: &str) -> Result<Settings, Usage> {
        let parser = Options::augment_args(clap::Command::new("bench").no_binary_name(true));
        let matches = parser.try_get_matches_from(line.split(' ')).unwrap();
        Options::from_arg_matches(&matches).unwrap().settings()
    }

    #[test]
    fn what_does_not_fit_or_would_be_ignored_is_refused_with_the_fix() {
        for (line, fix) in [
            ("--keys 129 --value-size 1048576", "use --keys 128 or less"),
            ("--workload ycsb --value-size 131072 --in-flight 820", "use --in-flight 819 or less"),
            ("--workload blockchain --value-size 16385", "at most 16384"),
            ("--clients 41 --in-flight 40", "use --in-flight 41 or more"),
            ("--read-percent 50", "--workload put has no use for --read-percent; leave it out"),
            ("--workload ycsb --warehouses 2", "--warehouses; leave it out"),
            ("--workload blockchain --keys 5", "--keys; leave it out"),
            ("--workload tpcc --fill", "--fill; leave it out"),
            ("--workload securities --value-size 10", "--value-size; leave it out"),
        ] {
            let Usage(refusal) = settings(line).unwrap_err();
            assert!(refusal.ends_with(fix), "{refusal}");
        }
    }

    #[test]
    fn the_default_keys_are_as_many_as_fit() {
        assert_eq!(settings("--value-size 1048576").unwrap().keys, Some(128));
        assert_eq!(settings("--value-size 0").unwrap().keys, Some(DEFAULT_KEYS));
    }
}
