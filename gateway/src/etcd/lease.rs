//! The Lease service.

use super::pb;
use super::transport::Messages;
use crate::call::Call;
use crate::failure::Failure;
use futures_util::{StreamExt, TryStreamExt};
use splitbft_client::kv::api::{Error, LeaseResponse, Request, Response};

/// The renewals of one stream that are under way together, and so share a bundle.
const RENEWALS: usize = 32;

pub async fn grant(call: Call, request: pb::GrantRequest) -> Result<pb::Granted, Failure> {
    granted(&call, Request::LeaseGrant { id: request.id, ttl: request.ttl }).await
}

pub async fn revoke(call: Call, request: pb::LeaseRequest) -> Result<pb::Done, Failure> {
    Ok(pb::Done { header: call.header(call.kv().revoke(request.id).await?) })
}

pub fn keep_alive(call: Call, requests: Messages<pb::LeaseRequest>) -> Messages<pb::Granted> {
    let renew = move |pb::LeaseRequest { id, .. }| {
        let call = call.clone();
        let renew = async move |call: Call| granted(&call, Request::LeaseKeepAlive { id }).await;
        async move { Ok(call.see_through(renew).await?) }
    };
    requests.map_ok(renew).try_buffered(RENEWALS).boxed()
}

pub async fn time_to_live(
    call: Call,
    request: pb::LeaseRequest,
) -> Result<pb::TimeToLive, Failure> {
    let request = Request::LeaseTimeToLive { id: request.id, keys: request.keys };
    let LeaseResponse { revision, id, ttl, granted_ttl, keys } = ask(&call, request).await?;
    keys.iter().try_for_each(|key| call.hold(key.as_slice()))?;
    Ok(pb::TimeToLive { header: call.header(revision), id, ttl, granted_ttl, keys })
}

pub async fn list(call: Call, _: pb::Empty) -> Result<pb::Leases, Failure> {
    let found = call.kv().leases().await?;
    call.charge.add(size_of_val(found.leases.as_slice()))?;
    let leases = found.leases.into_iter().map(|id| pb::Lease { id }).collect();
    Ok(pb::Leases { header: call.header(found.revision), leases })
}

async fn granted(call: &Call, request: Request) -> Result<pb::Granted, Failure> {
    let LeaseResponse { revision, id, ttl, .. } = ask(call, request).await?;
    Ok(pb::Granted { header: call.header(revision), id, ttl })
}

/// Unlike the typed client, this takes a lease that is gone as etcd does: for no error.
async fn ask(call: &Call, request: Request) -> Result<LeaseResponse, Failure> {
    use Response::*;
    match call.kv().request(request).await? {
        LeaseGrant(lease) | LeaseKeepAlive(lease) | LeaseTimeToLive(lease) => Ok(lease),
        _ => Err(Error::Malformed.into()),
    }
}
