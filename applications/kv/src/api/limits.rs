//! The store's bounds. Changing one changes the cluster's behaviour version.

const KIB: usize = 1024;
const MIB: usize = 1024 * KIB;

pub const MAX_KEY: usize = 4 * KIB;
pub const MAX_VALUE: usize = 3 * MIB / 2;
/// An encoded request, which is all that Execution takes as one input.
pub const MAX_REQUEST: usize = 2 * MIB - KIB;
/// An encoded response, which is all that Execution gives as one output.
pub const MAX_RESPONSE: usize = 4 * MIB;

/// The comparisons of a transaction, and the operations of each branch. As in etcd, a nested
/// transaction gets what its parent's longest list leaves over.
pub const MAX_TXN_OPERATIONS: usize = 128;
/// Comparisons and operations together, over every branch and level of a transaction.
pub const MAX_TXN_TOTAL: usize = 1024;
pub const MAX_TXN_DEPTH: usize = 16;

/// What one request may read, counted as the quota counts.
pub const MAX_READ: usize = 128 * MIB;
/// What one request may write. The rest of Execution's 8 MiB is for the write that
/// crosses this line, and for collecting garbage.
pub const MAX_WRITTEN: usize = 6 * MIB;
/// What a range may hold in memory to sort by anything but the key.
pub const MAX_SORTED: usize = 16 * MIB;

/// History past this size, counted as the quota counts, is compacted from its old end.
pub const MAX_RETAINED: u64 = 64 * MIB as u64;
/// So is history past one part in this many of the room that all else leaves in the quota.
pub const RETAINED_SHARE: u64 = 4;
/// The highest revision that a restored backup may start from. It leaves as many again.
pub const MAX_FLOOR: i64 = 1 << 62;

/// In seconds. A shorter lease is lengthened to this, as etcd does by default.
pub const MIN_LEASE_TTL: i64 = 2;
pub const MAX_LEASE_TTL: i64 = 9_000_000_000;
/// Their list fits in one response.
pub const MAX_LEASES: u64 = 500_000;
