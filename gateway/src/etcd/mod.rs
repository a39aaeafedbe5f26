//! etcd's v3 protocol, over gRPC and as JSON (`docs/etcd.md`).

mod cluster;
mod convert;
mod kv;
mod lease;
mod status;
mod transport;
mod watch;

pub use cluster::{Members, health, short, version};
pub use status::json_error;

use crate::call::Call;
use crate::failure::Failure;
use crate::route::{Protocol, Request, Response};
use transport::Exchange;

#[allow(clippy::all, dead_code, reason = "it is generated")]
pub mod pb {
    include!(concat!(env!("OUT_DIR"), "/etcd.rs"));
    include!(concat!(env!("OUT_DIR"), "/etcd.serde.rs"));
}

/// The part of a JSON route that follows the version.
pub fn json_method(path: &str) -> Option<&str> {
    ["/v3/", "/v3beta/", "/v3alpha/"].iter().find_map(|prefix| path.strip_prefix(prefix))
}

/// gRPC's names have capitals and JSON's have none, so one table serves both.
fn method(protocol: Protocol, path: &str) -> &str {
    let name = match protocol {
        Protocol::Grpc => path.strip_prefix("/etcdserverpb."),
        _ => json_method(path),
    };
    name.unwrap_or(path)
}

/// Clients call these before they have logged in. Neither reaches the cluster.
pub fn is_public(protocol: Protocol, path: &str) -> bool {
    matches!(
        method(protocol, path),
        "Auth/Authenticate" | "auth/authenticate" | "Cluster/MemberList" | "cluster/member/list"
    )
}

pub async fn answer(call: Call, protocol: Protocol, request: Request) -> Result<Response, Failure> {
    if request.method() != http::Method::POST {
        return Err(Failure::WrongMethod("POST"));
    }
    let uri = request.uri().clone();
    let it = Exchange { call, protocol, request };
    match method(protocol, uri.path()) {
        "KV/Range" | "kv/range" => it.unary(kv::range).await,
        "KV/Put" | "kv/put" => it.unary(kv::put).await,
        "KV/DeleteRange" | "kv/deleterange" => it.unary(kv::delete).await,
        "KV/Txn" | "kv/txn" => it.unary(kv::txn).await,
        "KV/Compact" | "kv/compaction" => it.unary(kv::compact).await,
        "Watch/Watch" | "watch" => it.streaming(watch::watch).await,
        "Lease/LeaseGrant" | "lease/grant" => it.unary(lease::grant).await,
        "Lease/LeaseRevoke" | "lease/revoke" | "kv/lease/revoke" => it.unary(lease::revoke).await,
        "Lease/LeaseKeepAlive" | "lease/keepalive" => it.streaming(lease::keep_alive).await,
        "Lease/LeaseTimeToLive" | "lease/timetolive" | "kv/lease/timetolive" => {
            it.unary(lease::time_to_live).await
        }
        "Lease/LeaseLeases" | "lease/leases" | "kv/lease/leases" => it.unary(lease::list).await,
        "Cluster/MemberList" | "cluster/member/list" => it.unary(cluster::members).await,
        "Maintenance/Status" | "maintenance/status" => it.unary(cluster::status).await,
        "Maintenance/Alarm" | "maintenance/alarm" => it.unary(cluster::alarms).await,
        "Auth/Authenticate" | "auth/authenticate" => it.unary(cluster::log_in).await,
        "Auth/AuthStatus" | "auth/status" => it.unary(cluster::auth_status).await,
        other => Err(Failure::Unimplemented(format!("{other:.200}"))),
    }
}
