//! etcd's requests as the store's, and the store's responses as etcd's.
//!
//! A response gets the header of one inside a transaction: the revision alone.

use super::pb::{self, compare, operation, outcome};
use crate::failure::Failure;
use splitbft_client::kv::api::*;

/// The variant that an enum's number stands for.
fn pick<T: Copy>(variants: &[T], number: i32) -> Option<T> {
    variants.get(usize::try_from(number).ok()?).copied()
}

pub fn range(request: pb::RangeRequest) -> Result<Range, Failure> {
    use {SortOrder::*, SortTarget::*};
    Ok(Range {
        keys: KeyRange::between(request.key, request.range_end),
        limit: request.limit,
        revision: request.revision,
        sort_order: pick(&[None, Ascend, Descend], request.sort_order).ok_or(Failure::BadSort)?,
        sort_target: pick(&[Key, Version, Create, Mod, Value], request.sort_target)
            .ok_or(Failure::BadSort)?,
        keys_only: request.keys_only,
        count_only: request.count_only,
        total_count: true,
        min_mod_revision: request.min_mod_revision,
        max_mod_revision: request.max_mod_revision,
        min_create_revision: request.min_create_revision,
        max_create_revision: request.max_create_revision,
    })
}

pub fn put(request: pb::PutRequest) -> Put {
    let pb::PutRequest { key, value, lease, prev_kv, ignore_value, ignore_lease } = request;
    Put { key, value, lease, prev_kv, ignore_value, ignore_lease }
}

pub fn delete(request: pb::DeleteRequest) -> DeleteRange {
    let keys = KeyRange::between(request.key, request.range_end);
    DeleteRange { prev_kv: request.prev_kv, ..DeleteRange::new(keys) }
}

/// Both decoders have bounded the depth.
pub fn txn(request: pb::TxnRequest) -> Result<Txn, Failure> {
    let branch = |all: Vec<_>| all.into_iter().map(operation).collect::<Result<_, _>>();
    Ok(Txn {
        compare: request.compare.into_iter().map(comparison).collect::<Result<_, _>>()?,
        success: branch(request.success)?,
        failure: branch(request.failure)?,
    })
}

fn operation(request: pb::Operation) -> Result<Operation, Failure> {
    use operation::Kind::*;
    // Oddly, this is etcd's error for an empty operation.
    Ok(match request.kind.ok_or(Error::KeyNotFound)? {
        RequestRange(request) => Operation::Range(range(request)?),
        RequestPut(request) => Operation::Put(put(request)),
        RequestDeleteRange(request) => Operation::DeleteRange(delete(request)),
        RequestTxn(request) => Operation::Txn(txn(request)?),
    })
}

fn comparison(request: pb::Compare) -> Result<Compare, Failure> {
    use CompareResult::*;
    use compare::{Operand, Target};
    let unknown = || Failure::BadRequest("a comparison's result or target is unknown".into());
    let result = pick(&[Equal, Greater, Less, NotEqual], request.result).ok_or_else(unknown)?;
    // An operand of another target counts as zero.
    let target = match (request.target.try_into().map_err(|_| unknown())?, request.operand) {
        (Target::Version, Some(Operand::Version(number))) => CompareTarget::Version(number),
        (Target::Version, _) => CompareTarget::Version(0),
        (Target::Create, Some(Operand::CreateRevision(number))) => CompareTarget::Create(number),
        (Target::Create, _) => CompareTarget::Create(0),
        (Target::Mod, Some(Operand::ModRevision(number))) => CompareTarget::Mod(number),
        (Target::Mod, _) => CompareTarget::Mod(0),
        (Target::Value, Some(Operand::Value(value))) => CompareTarget::Value(value),
        (Target::Value, _) => CompareTarget::Value(Vec::new()),
        (Target::Lease, Some(Operand::Lease(id))) => CompareTarget::Lease(id),
        (Target::Lease, _) => CompareTarget::Lease(0),
    };
    Ok(Compare { keys: KeyRange::between(request.key, request.range_end), result, target })
}

fn header(revision: Revision) -> Option<pb::Header> {
    Some(pb::Header { revision, ..pb::Header::default() })
}

fn all<T, U: From<T>>(items: Vec<T>) -> Vec<U> {
    items.into_iter().map(U::from).collect()
}

impl From<KeyValue> for pb::KeyValue {
    fn from(kv: KeyValue) -> Self {
        let KeyValue { key, value, create_revision, mod_revision, version, lease } = kv;
        Self { key, value, create_revision, mod_revision, version, lease }
    }
}

impl From<Event> for pb::Event {
    fn from(Event { kind, kv, prev_kv }: Event) -> Self {
        let kind = match kind {
            EventKind::Put => pb::event::Kind::Put,
            EventKind::Delete => pb::event::Kind::Delete,
        };
        Self { r#type: kind.into(), kv: Some(kv.into()), prev_kv: prev_kv.map(Into::into) }
    }
}

impl From<RangeResponse> for pb::RangeResponse {
    fn from(RangeResponse { revision, kvs, more, count }: RangeResponse) -> Self {
        Self { header: header(revision), kvs: all(kvs), more, count: count.unwrap_or_default() }
    }
}

impl From<PutResponse> for pb::PutResponse {
    fn from(PutResponse { revision, prev_kv }: PutResponse) -> Self {
        Self { header: header(revision), prev_kv: prev_kv.map(Into::into) }
    }
}

impl From<DeleteRangeResponse> for pb::DeleteResponse {
    fn from(DeleteRangeResponse { revision, deleted, prev_kvs }: DeleteRangeResponse) -> Self {
        Self { header: header(revision), deleted, prev_kvs: all(prev_kvs) }
    }
}

impl From<TxnResponse> for pb::TxnResponse {
    /// etcd gives a nested transaction no revision.
    fn from(TxnResponse { succeeded, responses, .. }: TxnResponse) -> Self {
        Self { header: header(0), succeeded, responses: all(responses) }
    }
}

impl From<OperationResponse> for pb::Outcome {
    fn from(response: OperationResponse) -> Self {
        use outcome::Kind::*;
        let kind = match response {
            OperationResponse::Range(range) => ResponseRange(range.into()),
            OperationResponse::Put(put) => ResponsePut(put.into()),
            OperationResponse::DeleteRange(delete) => ResponseDeleteRange(delete.into()),
            OperationResponse::Txn(txn) => ResponseTxn(txn.into()),
        };
        Self { kind: Some(kind) }
    }
}
