//! Why a call failed. Only after [`Error::OutcomeUnknown`] or [`Error::Rollback`] may it have taken effect.

use crate::Rollback;
use splitbft_wire::limits::{MAX_APPLICATION_NAME, MAX_IDEMPOTENCY_KEY};
use splitbft_wire::operation::{Fault, Mistake, Outcome};

/// Why a call failed. Each text names the cause, and may be shown to a user.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The application said no, in these bytes.
    #[error("the application refused the operation")]
    Refused(Vec<u8>),
    /// The key is no principal's.
    #[error(
        "the cluster does not know this key, or it was revoked. Ask an admin for a client directory"
    )]
    Denied,
    /// The principal has no grant for the operation.
    #[error(
        "permission denied: no grant covers this. An admin can add one with `splitbft principal grant`"
    )]
    NotGranted,
    /// No application is deployed under that name.
    #[error("the cluster has no application of that name; see `splitbft app list`")]
    NoSuchApplication,
    /// The writes would take the cluster past its quota.
    #[error("the cluster's storage quota is used up. Delete data to make room")]
    OverQuota,
    /// The input, the output or the writes pass their limit.
    #[error(
        "the operation is too large: the limits are 2 MiB of input, 4 MiB of output and 8 MiB of writes. Split it up"
    )]
    TooLarge,
    /// The application was cut short.
    #[error("the application failed, and left no writes: {}", fault(*.0))]
    Failed(Fault),
    /// The operation breaks a rule, such as those for names.
    #[error("{}", mistake(*.0))]
    Invalid(Mistake),
    /// The module cannot be deployed. This is the reason's number in `docs/imports.md`.
    #[error("the module was refused: {}", bad_module(*.0))]
    BadModule(u8),
    /// The operation did not run, and will not.
    #[error("the cluster is unavailable: {0}")]
    Unavailable(String),
    /// The operation ran at most once. It is never retried silently.
    #[error("the outcome is unknown: {0}. Check whether it took effect before you repeat it")]
    OutcomeUnknown(String),
    /// The replicas are another cluster's, or their evidence or proofs fail. A retry will not help.
    #[error("the cluster is not trusted: {0}")]
    Trust(String),
    /// The cluster has lost history that this client saw. Every later call fails too.
    #[error(
        "the cluster was rolled back: {0}. Writes that it acknowledged may be gone. Ask its owners \
         why; to go on with the history that it has, pass --accept-rollback once"
    )]
    Rollback(Rollback),
    /// The client's directory cannot be read or written, or holds a mistake.
    #[error("{0}")]
    Config(String),
}

impl Error {
    /// Whether the cluster gave no answer in time. A write may have run even so.
    pub fn is_unanswered(&self) -> bool {
        matches!(self, Self::Unavailable(_) | Self::OutcomeUnknown(_))
    }
}

/// An operation's output, or why it has none.
pub fn result_of(outcome: Outcome) -> Result<Vec<u8>, Error> {
    Err(match outcome {
        Outcome::Done(output) => return Ok(output),
        Outcome::Deferred => Error::Unavailable("the batch had no room for it".into()),
        Outcome::Refused(output) => Error::Refused(output),
        Outcome::NoSuchApplication => Error::NoSuchApplication,
        Outcome::OverQuota => Error::OverQuota,
        Outcome::TooLarge => Error::TooLarge,
        Outcome::Failed(fault) => Error::Failed(fault),
        Outcome::Denied => Error::NotGranted,
        Outcome::Invalid(mistake) => Error::Invalid(mistake),
        Outcome::BadModule(reason) => Error::BadModule(reason),
    })
}

fn fault(fault: Fault) -> &'static str {
    match fault {
        Fault::Misuse => "it broke a rule of the interface, such as by writing in a query",
        Fault::Trap => {
            "it trapped, as on a panic or a failed assertion. `splitbft app test` shows where"
        }
        Fault::OutOfFuel => "it ran out of fuel. Look for an endless loop, or split the work up",
        Fault::StackOverflow => "its stack overflowed. Look for unbounded recursion",
        Fault::OutOfMemory => "it ran out of memory. Split the work up",
        Fault::BadPointer => {
            "it used a bad pointer, outside its memory. `splitbft app test` shows where"
        }
        Fault::CallCycle => {
            "it made a call cycle, by calling an application that was already running"
        }
        Fault::CallsTooDeep => "its calls between applications nest too deeply",
        Fault::CallDenied => {
            "it called an application that it has no grant for, or that does not exist. See `splitbft principal list`"
        }
    }
}

fn mistake(mistake: Mistake) -> String {
    match mistake {
        Mistake::BadName => {
            return format!("a name is 1 to {MAX_APPLICATION_NAME} letters, digits and `-_.`, and starts with a letter or digit. An application's is in lower case, and a principal's may also have `@:`");
        }
        Mistake::BadKey => {
            return format!("the key is not valid: a principal's must be an Ed25519 public key, and an idempotency key 1 to {MAX_IDEMPOTENCY_KEY} bytes");
        }
        Mistake::NotReadOnly => "an operation that writes was sent as a read",
        Mistake::NameTaken => "that name is taken. Choose another",
        Mistake::KeyTaken => "another principal has that key. Make a new one",
        Mistake::NoSuchPrincipal => "there is no principal of that name; see `splitbft principal list`",
        Mistake::NoSuchGrant => "the principal has no such grant; see `splitbft principal list`",
        Mistake::Reserved => "that name is reserved: only the owners change `root` and `kv`, and `app/X` goes with its application",
        Mistake::TooManyApplications => "the cluster has too many applications. Remove one",
        Mistake::TooManyPrincipals => "the cluster has too many principals. Remove one",
        Mistake::TooManyGrants => "the principal has too many grants. Revoke some, or grant a shorter prefix",
        Mistake::IdempotencyKeyReused => "the idempotency key was first used for another operation. Give each its own",
        Mistake::TooManyIdempotencyKeys => "the principal has too many idempotency keys. Wait until older ones expire",
    }
    .into()
}

fn bad_module(reason: u8) -> String {
    match reason {
        1 => "it is not valid WebAssembly. Make it with `splitbft app build`",
        2 => "it uses a WebAssembly feature that applications may not. Make it with `splitbft app build`",
        3 => "it imports something that the application interface lacks. Build it without WASI",
        4 => "it lacks an export that the application interface needs. Start from `splitbft app new`",
        5 => "its memory or table is too large. Declare a smaller one",
        6 => "it is too large or complex to compile. Build it optimised",
        7 => "it has a start function. Export `_initialize` instead",
        other => return format!("reason {other}, which this build does not know"),
    }
    .into()
}
