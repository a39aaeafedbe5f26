//! The cluster as etcd's clients see it. Its members are the gateways, since clients dial them.

use super::pb;
use crate::Url;
use crate::call::Call;
use crate::failure::Failure;
use crate::route::{self, Response};
use serde_json::json;
use splitbft_client::kv::api::{Revision, UsageResponse};
use splitbft_wire::Digest;
use splitbft_wire::crypto::sha256;

/// The etcd whose methods we answer. Clients choose their features by it.
const VERSION: &str = "3.6.0";
/// Clients take a falling term for a stale member, and no gateway's answer is ever stale.
const TERM: u64 = 1;
/// The alarm is on from this part of the quota, in hundredths.
const NEARLY_FULL: u64 = 99;

pub struct Members {
    cluster_id: u64,
    urls: Vec<Url>,
    /// One for each URL. The first is this gateway's.
    ids: Vec<u64>,
}

/// The ids that etcd has room for.
pub fn short(digest: &Digest) -> u64 {
    u64::from_be_bytes(digest.as_chunks().0[0])
}

impl Members {
    pub fn new(cluster_id: &Digest, urls: &[Url]) -> Self {
        let ids = urls.iter().map(|url| short(&sha256(&[url.to_string().as_bytes()]))).collect();
        Self { cluster_id: short(cluster_id), urls: urls.to_vec(), ids }
    }

    pub fn own_url(&self) -> &Url {
        &self.urls[0]
    }

    pub fn urls(&self) -> &[Url] {
        &self.urls
    }
}

impl Call {
    pub(super) fn header(&self, revision: Revision) -> Option<pb::Header> {
        let Members { cluster_id, ids, .. } = &self.shared.members;
        Some(pb::Header { cluster_id: *cluster_id, member_id: ids[0], revision, raft_term: TERM })
    }
}

pub async fn members(call: Call, _: pb::Empty) -> Result<pb::Members, Failure> {
    let Members { urls, ids, .. } = &call.shared.members;
    let members = urls.iter().zip(ids).map(|(url, &id)| pb::Member {
        id,
        name: format!("splitbft-gateway-{id:x}"),
        peer_ur_ls: vec![url.to_string()],
        client_ur_ls: vec![url.to_string()],
    });
    Ok(pb::Members { header: call.header(0), members: members.collect() })
}

pub async fn status(call: Call, _: pb::Empty) -> Result<pb::Status, Failure> {
    let usage = call.kv().usage().await?;
    // An empty store holds nothing, but etcdctl divides by the size.
    let (size, index) = (usage.held.max(1).cast_signed(), usage.revision.cast_unsigned());
    Ok(pb::Status {
        header: call.header(usage.revision),
        version: VERSION.into(),
        db_size: size,
        db_size_in_use: size,
        db_size_quota: usage.quota.cast_signed(),
        leader: call.shared.members.ids.iter().copied().min().unwrap_or_default(),
        raft_index: index,
        raft_applied_index: index,
        raft_term: TERM,
        errors: is_full(usage).then(|| "alarm:NOSPACE".into()).into_iter().collect(),
    })
}

fn is_full(usage: UsageResponse) -> bool {
    usage.held * 100 >= usage.quota * NEARLY_FULL
}

pub async fn alarms(call: Call, request: pb::AlarmRequest) -> Result<pb::Alarms, Failure> {
    use pb::alarm::Kind;
    if request.action != i32::from(pb::alarm_request::Action::Get) {
        let what = "setting alarms: NOSPACE follows the quota, and ends when you delete keys";
        return Err(Failure::Unimplemented(what.into()));
    }
    let usage = call.kv().usage().await?;
    let alarm = pb::Alarm { member_id: call.shared.members.ids[0], alarm: Kind::Nospace.into() };
    let alarms = (is_full(usage) && request.alarm() != Kind::Corrupt).then_some(alarm);
    Ok(pb::Alarms { header: call.header(usage.revision), alarms: alarms.into_iter().collect() })
}

pub async fn log_in(call: Call, request: pb::LoginRequest) -> Result<pb::Login, Failure> {
    let _turn = call.address.login.acquire().await;
    let token = call.shared.access.log_in(request.name, request.password).await?;
    Ok(pb::Login { header: call.header(0), token })
}

pub async fn auth_status(call: Call, _: pb::Empty) -> Result<pb::AuthStatus, Failure> {
    Ok(pb::AuthStatus { header: call.header(0), enabled: call.shared.access.needs_credentials() })
}

pub fn version() -> Response {
    let ours = env!("CARGO_PKG_VERSION");
    route::respond_json(&json!({ "etcdserver": VERSION, "etcdcluster": VERSION, "splitbft": ours }))
}
