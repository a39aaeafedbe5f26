//! The arguments of put, get and del, which a transaction's lines take too.

use clap::{Args, ValueEnum, value_parser};
use splitbft_client::kv::api::{self, KeyRange, LeaseId, Revision, SortOrder, SortTarget};
pub use splitbft_gateway::json::parse_lease as lease_id;
use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;

#[derive(Args)]
pub struct Keys {
    /// The key, or the first of a range
    key: OsString,
    /// The first key past the range
    #[arg(group = "range")]
    range_end: Option<OsString>,
    /// Take every key that starts with KEY
    #[arg(long, group = "range")]
    prefix: bool,
    /// Take KEY and every key after it
    #[arg(long, group = "range")]
    from_key: bool,
}

impl From<Keys> for KeyRange {
    fn from(keys: Keys) -> Self {
        let key = keys.key.into_vec();
        match keys.range_end {
            Some(range_end) => Self::between(key, range_end.into_vec()),
            None if keys.prefix => Self::prefix(key),
            None if keys.from_key => Self::from_key(key),
            None => Self::key(key),
        }
    }
}

#[derive(Args)]
pub struct Put {
    /// Up to 4 KiB
    key: OsString,
    /// Up to 1.5 MiB. Without it, all of stdin is the value. Put `--` before one that starts with `-`
    #[arg(allow_negative_numbers = true)]
    value: Option<OsString>,
    /// Delete the key when this lease ends
    #[arg(long, value_name = "ID", value_parser = lease_id)]
    lease: Option<LeaseId>,
    /// Also print the key and value that this replaces
    #[arg(long)]
    prev_kv: bool,
    /// Keep the key's present value
    #[arg(long, conflicts_with = "value")]
    ignore_value: bool,
    /// Keep the key's present lease
    #[arg(long, conflicts_with = "lease")]
    ignore_lease: bool,
}

impl Put {
    pub fn lacks_value(&self) -> bool {
        self.value.is_none() && !self.ignore_value
    }
}

impl From<Put> for api::Put {
    fn from(put: Put) -> Self {
        Self {
            key: put.key.into_vec(),
            value: put.value.unwrap_or_default().into_vec(),
            lease: put.lease.unwrap_or(0),
            prev_kv: put.prev_kv,
            ignore_value: put.ignore_value,
            ignore_lease: put.ignore_lease,
        }
    }
}

#[derive(Args)]
pub struct Range {
    #[command(flatten)]
    keys: Keys,
    /// Read the store as it was at this revision
    #[arg(long, value_name = "REVISION", value_parser = value_parser!(i64).range(0..))]
    #[arg(allow_negative_numbers = true)]
    rev: Option<Revision>,
    /// Print at most this many keys
    #[arg(long, value_name = "N", value_parser = value_parser!(i64).range(0..))]
    #[arg(allow_negative_numbers = true)]
    limit: Option<i64>,
    /// Print only the keys
    #[arg(long)]
    keys_only: bool,
    /// Print only how many keys there are
    #[arg(long, conflicts_with_all = ["keys_only", "limit"])]
    count_only: bool,
    /// What to order the keys by
    #[arg(long, value_name = "FIELD", ignore_case = true, default_value = "key")]
    sort_by: SortBy,
    /// Which way to order them
    #[arg(long, ignore_case = true, default_value = "ascend")]
    order: Order,
}

#[derive(Clone, Copy, ValueEnum)]
enum SortBy {
    Key,
    Create,
    Modify,
    Version,
    Value,
}

#[derive(Clone, Copy, ValueEnum)]
enum Order {
    Ascend,
    Descend,
}

impl From<Range> for api::Range {
    fn from(range: Range) -> Self {
        Self {
            revision: range.rev.unwrap_or(0),
            limit: range.limit.unwrap_or(0),
            keys_only: range.keys_only,
            count_only: range.count_only,
            sort_target: match range.sort_by {
                SortBy::Key => SortTarget::Key,
                SortBy::Create => SortTarget::Create,
                SortBy::Modify => SortTarget::Mod,
                SortBy::Version => SortTarget::Version,
                SortBy::Value => SortTarget::Value,
            },
            sort_order: match range.order {
                Order::Ascend => SortOrder::Ascend,
                Order::Descend => SortOrder::Descend,
            },
            ..Self::new(range.keys.into())
        }
    }
}

#[derive(Args)]
pub struct Del {
    #[command(flatten)]
    keys: Keys,
    /// Also print the deleted keys and values
    #[arg(long)]
    prev_kv: bool,
    /// Delete only the first N keys, for a range that is too large for one revision
    #[arg(long, value_name = "N", value_parser = value_parser!(i64).range(1..))]
    #[arg(allow_negative_numbers = true)]
    limit: Option<i64>,
}

impl From<Del> for api::DeleteRange {
    fn from(del: Del) -> Self {
        Self { keys: del.keys.into(), prev_kv: del.prev_kv, limit: del.limit.unwrap_or(0) }
    }
}
