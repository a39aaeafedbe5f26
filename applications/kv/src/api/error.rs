use super::limits::*;
use super::{KeyRange, LeaseId, Revision, VERSION};
use borsh::{BorshDeserialize, BorshSerialize};

/// Why the store refused a request. A refused request changes nothing.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error, BorshSerialize, BorshDeserialize)]
pub enum Error {
    #[error("the message is not in the store's format")]
    Malformed,
    #[error("the message has format version {found}, but this build reads version {VERSION}")]
    UnknownVersion { found: u16 },
    #[error("the stored data is not in a format that this build reads")]
    UnreadableState,
    #[error("a request that writes cannot be sent as a query")]
    NotReadOnly,

    #[error("the key is empty; give a key of at least one byte")]
    EmptyKey,
    #[error("the key is longer than the limit of 4 KiB ({MAX_KEY} bytes); shorten it")]
    KeyTooLarge,
    #[error(
        "the value is larger than the limit of 1.5 MiB ({MAX_VALUE} bytes); split it over several keys"
    )]
    ValueTooLarge,
    #[error("the request is larger than the limit of {MAX_REQUEST} bytes; split it")]
    RequestTooLarge,
    #[error("the put gives a value and also asks to keep the present one; choose one of the two")]
    ValueProvided,
    #[error("the put gives a lease and also asks to keep the present one; choose one of the two")]
    LeaseProvided,
    #[error("the key does not exist, so it has no value or lease to keep")]
    KeyNotFound,

    #[error(
        "the transaction passes the limit of {MAX_TXN_OPERATIONS} comparisons, or \
         {MAX_TXN_OPERATIONS} operations in a branch; split it"
    )]
    TooManyOperations,
    #[error(
        "the nested transactions pass the limit of {MAX_TXN_TOTAL} comparisons and operations \
         in all; split them"
    )]
    TooManyNestedOperations,
    #[error(
        "transactions are nested deeper than the limit of {MAX_TXN_DEPTH} levels; flatten them"
    )]
    NestedTooDeeply,
    #[error("the transaction writes one key twice in a branch; keep one of the writes")]
    DuplicateKey,

    #[error("that revision has been compacted; history now starts at revision {compacted}")]
    Compacted { compacted: Revision },
    #[error("that revision is in the future; the store is at revision {current}")]
    FutureRevision { current: Revision },

    #[error(
        "lease {id:016x} does not exist: it expired, was revoked or was never granted. Grant a new one"
    )]
    LeaseNotFound { id: LeaseId },
    #[error("lease {id:016x} already exists; choose another id, or none")]
    LeaseExists { id: LeaseId },
    #[error("the time to live is longer than the limit of {MAX_LEASE_TTL} seconds; give less")]
    LeaseTtlTooLarge,

    #[error("the response would pass the limit of {} MiB; ask for less", MAX_RESPONSE >> 20)]
    ResponseTooLarge,
    #[error("the request would read more than the limit of {} MiB; narrow its range", MAX_READ >> 20)]
    ReadsTooMuch,
    #[error(
        "the request would write more than the limit of {} MiB; split it, or give a delete a limit",
        MAX_WRITTEN >> 20
    )]
    WritesTooMuch,
    #[error(
        "the range has more than the limit of {} MiB to sort; narrow it, give a limit or sort by key",
        MAX_SORTED >> 20
    )]
    SortsTooMuch,

    #[error("access denied: no grant lets this principal read {keys}. Ask an admin for one")]
    ReadDenied { keys: KeyRange },
    #[error("access denied: no grant lets this principal write {keys}. Ask an admin for one")]
    WriteDenied { keys: KeyRange },
    #[error(
        "access denied: lease {id:016x} holds a key that this principal's grants do not cover. \
         Use a lease of your own"
    )]
    LeaseDenied { id: LeaseId },
    #[error("access denied: compacting takes a grant to write every key. Ask an admin for one")]
    CompactDenied,
    #[error(
        "access denied: changing leases takes a grant to write some keys. Ask an admin for one"
    )]
    LeasesDenied,
    #[error("the store has its limit of {MAX_LEASES} leases; revoke some, or let keys share one")]
    TooManyLeases,
}
