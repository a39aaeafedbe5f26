use super::{LeaseId, Position, Revision};
use borsh::{BorshDeserialize, BorshSerialize};

/// In each, `revision` is the store's once the request is done.
#[derive(Clone, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub enum Response {
    Range(RangeResponse),
    Put(PutResponse),
    DeleteRange(DeleteRangeResponse),
    Txn(TxnResponse),
    Compact { revision: Revision },
    Events(EventsResponse),
    LeaseGrant(LeaseResponse),
    LeaseRevoke { revision: Revision },
    LeaseKeepAlive(LeaseResponse),
    LeaseTimeToLive(LeaseResponse),
    LeaseList(LeaseListResponse),
    Usage(UsageResponse),
}

#[derive(Clone, Debug, Default, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct KeyValue {
    pub key: Vec<u8>,
    pub value: Vec<u8>,
    pub create_revision: Revision,
    pub mod_revision: Revision,
    /// How many puts the key has had since it was created.
    pub version: i64,
    pub lease: LeaseId,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct RangeResponse {
    pub revision: Revision,
    pub kvs: Vec<KeyValue>,
    pub more: bool,
    /// The keys in the range before any filter, if `total_count` or `count_only` asked.
    pub count: Option<i64>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct PutResponse {
    pub revision: Revision,
    pub prev_kv: Option<KeyValue>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct DeleteRangeResponse {
    pub revision: Revision,
    pub deleted: i64,
    pub prev_kvs: Vec<KeyValue>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct TxnResponse {
    pub revision: Revision,
    pub succeeded: bool,
    /// One for each operation of the branch that ran.
    pub responses: Vec<OperationResponse>,
}

#[derive(Clone, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub enum OperationResponse {
    Range(RangeResponse),
    Put(PutResponse),
    DeleteRange(DeleteRangeResponse),
    Txn(TxnResponse),
}

#[derive(Clone, Debug, Default, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct EventsResponse {
    pub revision: Revision,
    /// The revision of the last compaction, or 0.
    pub compacted: Revision,
    pub events: Vec<Event>,
    /// Where to resume. It lies inside a revision only if that one is too large for a response.
    pub next: Position,
    /// Whether the page ended before the revisions that were asked for did.
    pub more: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct Event {
    pub kind: EventKind,
    /// A delete has only `key` and `mod_revision`.
    pub kv: KeyValue,
    /// The key at the revision before, if asked for and not compacted.
    pub prev_kv: Option<KeyValue>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub enum EventKind {
    Put,
    Delete,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct LeaseResponse {
    pub revision: Revision,
    pub id: LeaseId,
    /// The whole seconds left. As in etcd, a lease that is gone is no error here:
    /// it gives 0 to a keep-alive and -1 to a time-to-live.
    pub ttl: i64,
    /// 0 for a lease that is gone.
    pub granted_ttl: i64,
    pub keys: Vec<Vec<u8>>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct LeaseListResponse {
    pub revision: Revision,
    /// The first to expire comes first.
    pub leases: Vec<LeaseId>,
}

/// In bytes, as the quota counts them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct UsageResponse {
    pub revision: Revision,
    /// By all applications together.
    pub held: u64,
    pub quota: u64,
}
