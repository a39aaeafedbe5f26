//! The protocol's bounds (R4). Changing one that Execution enforces changes its behaviour version.

const KIB: usize = 1024;
const MIB: usize = 1024 * KIB;

pub const MIN_REPLICAS: usize = 4;
pub const MAX_REPLICAS: usize = 16;
pub const MAX_OWNERS: usize = 16;
/// Measurements that a roster may allow for one seat.
pub const MAX_MEASUREMENTS: usize = 16;
pub const MAX_CHECKPOINT_INTERVAL: u32 = 128;
/// Checkpoint intervals in the window of open slots.
pub const WINDOW_INTERVALS: u64 = 4;
pub const MAX_QUOTA: u64 = 1 << 30;
/// The highest revision floor that owners sign. It leaves the store as many revisions again.
pub const MAX_REVISION_FLOOR: u64 = 1 << 62;

/// An input frame of Preparation or Confirmation. The largest NewView is 4.5 MB.
pub const MAX_AGREEMENT_FRAME: usize = 8 * MIB;
/// An input frame of Execution, and any output frame. The largest holds a record.
pub const MAX_FRAME: usize = 96 * MIB;

/// An encoded request.
pub const MAX_REQUEST: usize = 2 * MIB;
/// The input of one operation: a request, less room for its envelope.
pub const MAX_INPUT: usize = MAX_REQUEST - KIB;
pub const MAX_APPLICATION_NAME: usize = 64;
/// A principal's name, which may be `app/` and an application's.
pub const MAX_PRINCIPAL_NAME: usize = 68;
pub const MAX_IDEMPOTENCY_KEY: usize = 128;
/// An application's module, as deployed.
pub const MAX_MODULE: usize = 3 * MIB / 2;
pub const MAX_OPERATIONS: usize = 4096;
/// The sum of a batch's request sizes.
pub const MAX_BATCH: usize = 4 * MIB;
pub const MAX_BATCH_REQUESTS: usize = 256;

/// The output of one operation.
pub const MAX_OUTPUT: usize = 4 * MIB;
/// Once a request's outputs pass this, its other operations are deferred.
pub const REPLY_BUDGET: usize = MIB;
/// An encoded answer: the budget, one more output, and the framing of each result.
pub const MAX_ANSWER: usize = REPLY_BUDGET + MAX_OUTPUT + 32 * KIB;
/// What one operation or tick may write.
pub const MAX_OPERATION_WRITES: usize = 8 * MIB;
/// Once a batch's writes or answers pass this, its other operations are deferred.
pub const BATCH_BUDGET: usize = 4 * MIB;
/// The fuel of one operation, with all the applications that it calls.
pub const OPERATION_FUEL: i64 = 100_000_000;
pub const TICK_FUEL: i64 = 10_000_000;
/// Once a batch or Read has burnt this, its other operations are deferred.
pub const BATCH_FUEL: i64 = 250_000_000;

/// The built-in ones included.
pub const MAX_APPLICATIONS: usize = 64;
pub const MAX_PRINCIPALS: usize = 4096;
/// For one principal.
pub const MAX_GRANTS: usize = 64;
pub const MAX_GRANT_PREFIX: usize = KIB;
/// No grant is made once principals have this logical size, so that their list fits one output.
pub const GRANT_ROOM: u64 = 2 << 20;
/// How long an idempotency key is remembered at least, in milliseconds of the cluster's clock.
pub const IDEMPOTENCY_TIME: u64 = 300_000;
/// The logical size of all remembered outcomes. A principal may hold as much as it leaves free.
pub const IDEMPOTENCY_ROOM: u64 = 64 << 20;

pub const MAX_SESSIONS: usize = 4096;
/// A bundle's number must be below its session's floor plus this.
pub const SESSION_WINDOW: u64 = 16;
/// The logical size of all cached replies.
pub const REPLY_CACHE: u64 = 64 << 20;
/// What an entry costs beyond its key and value (R21).
pub const ENTRY_OVERHEAD: u64 = 128;
/// The most that one batch advances the clock, in milliseconds (R22).
pub const MAX_CLOCK_STEP: u64 = 2000;
/// A stamp this far below the highest, in milliseconds, shows that the highest was wrong.
pub const MAX_STAMP_LAG: u64 = 60_000;
