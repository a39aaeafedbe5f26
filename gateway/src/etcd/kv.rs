//! The KV service.

use super::{convert, pb};
use crate::call::{Call, Size};
use crate::failure::Failure;
use crate::limits::MAX_RANGE;
use splitbft_client::Error::Unavailable;
use splitbft_client::kv::api::Error;

/// The store answers in pages, and etcd's clients expect the whole.
pub async fn range(call: Call, request: pb::RangeRequest) -> Result<pb::RangeResponse, Failure> {
    // Later pages are read at the first one's revision, which such a client never asked for.
    let is_current = request.revision <= 0;
    let retried = |error| match Failure::from(error) {
        Failure::Store(Error::Compacted { .. }) if is_current => {
            Failure::Cluster(Unavailable("history was compacted during the read".into()))
        }
        failure => failure,
    };
    let mut listing = call.kv().list(convert::range(request)?);
    let mut whole = listing.next().await?.ok_or(Error::Malformed)?;
    call.hold(whole.kvs.as_slice())?;
    let mut size = whole.kvs.size();
    while let Some(page) = listing.next().await.map_err(retried)? {
        size += page.kvs.size();
        if size > MAX_RANGE {
            return Err(Failure::RangeTooLarge);
        }
        call.hold(page.kvs.as_slice())?;
        whole.kvs.extend(page.kvs);
        whole.more = page.more;
    }
    Ok(pb::RangeResponse { header: call.header(whole.revision), ..whole.into() })
}

pub async fn put(call: Call, request: pb::PutRequest) -> Result<pb::PutResponse, Failure> {
    let done = call.kv().put_with(convert::put(request)).await?;
    call.count(done.prev_kv.as_slice());
    Ok(pb::PutResponse { header: call.header(done.revision), ..done.into() })
}

pub async fn delete(call: Call, request: pb::DeleteRequest) -> Result<pb::DeleteResponse, Failure> {
    let done = call.kv().delete_range(convert::delete(request)).await?;
    call.count(done.prev_kvs.as_slice());
    Ok(pb::DeleteResponse { header: call.header(done.revision), ..done.into() })
}

pub async fn txn(call: Call, request: pb::TxnRequest) -> Result<pb::TxnResponse, Failure> {
    let done = call.txn(convert::txn(request)?).await?;
    Ok(pb::TxnResponse { header: call.header(done.revision), ..done.into() })
}

pub async fn compact(call: Call, request: pb::CompactRequest) -> Result<pb::Done, Failure> {
    Ok(pb::Done { header: call.header(call.kv().compact(request.revision).await?) })
}
