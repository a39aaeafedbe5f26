//! Reads a live etcd over gRPC.

use super::Error;
use crate::Url;
use crate::etcd::pb;
use http::uri::PathAndQuery;
use splitbft_client::kv::api::{KeyRange, LeaseId, Revision};
use std::time::Duration;
use tonic::client::Grpc;
use tonic::metadata::AsciiMetadataValue;
use tonic::transport::{Certificate, Channel, ClientTlsConfig, Endpoint, Identity};
use tonic::{Code, Status};
use tonic_prost::ProstCodec;

const CONNECT_TIME: Duration = Duration::from_secs(5);
const REQUEST_TIME: Duration = Duration::from_secs(60);
const MAX_RESPONSE: usize = 256 << 20;

/// Certificates and keys are PEM.
#[derive(Default)]
pub struct Credentials {
    pub authority: Option<String>,
    pub certificate_and_key: Option<(String, String)>,
    pub user_and_password: Option<(String, String)>,
}

pub struct Source {
    grpc: Grpc<Channel>,
    login: Option<pb::LoginRequest>,
    token: Option<AsciiMetadataValue>,
}

impl Source {
    pub async fn connect(url: &Url, credentials: Credentials) -> Result<Self, Error> {
        let unreachable = |cause| Error::Connect(url.clone(), cause);
        let mut endpoint = Endpoint::from_shared(url.to_string()).map_err(unreachable)?;
        if url.is_secure {
            let mut tls = ClientTlsConfig::new().domain_name(url.host());
            tls = match credentials.authority {
                Some(pem) => tls.ca_certificate(Certificate::from_pem(pem)),
                None => tls.with_native_roots(),
            };
            if let Some((certificate, key)) = credentials.certificate_and_key {
                tls = tls.identity(Identity::from_pem(certificate, key));
            }
            endpoint = endpoint.tls_config(tls).map_err(unreachable)?;
        }
        let endpoint = endpoint.connect_timeout(CONNECT_TIME).timeout(REQUEST_TIME);
        let grpc = Grpc::new(endpoint.connect().await.map_err(unreachable)?);
        let login = credentials
            .user_and_password
            .map(|(name, password)| pb::LoginRequest { name, password });
        let mut source =
            Self { grpc: grpc.max_decoding_message_size(MAX_RESPONSE), login, token: None };
        source.log_in().await?;
        Ok(source)
    }

    async fn log_in(&mut self) -> Result<(), Status> {
        if let Some(login) = self.login.clone() {
            self.token = None;
            let login: pb::Login = self.send("/etcdserverpb.Auth/Authenticate", login).await?;
            self.token = login.token.parse().ok();
        }
        Ok(())
    }

    async fn send<Q: prost::Message + 'static, R: prost::Message + Default + 'static>(
        &mut self,
        path: &'static str,
        message: Q,
    ) -> Result<R, Status> {
        let mut request = tonic::Request::new(message);
        if let Some(token) = &self.token {
            request.metadata_mut().insert("token", token.clone());
        }
        self.grpc.ready().await.map_err(|error| Status::unavailable(error.to_string()))?;
        let path = PathAndQuery::from_static(path);
        Ok(self.grpc.unary(request, path, ProstCodec::default()).await?.into_inner())
    }

    /// A long copy may outlast its token.
    async fn call<Q: prost::Message + Clone + 'static, R: prost::Message + Default + 'static>(
        &mut self,
        path: &'static str,
        message: Q,
    ) -> Result<R, Status> {
        match self.send(path, message.clone()).await {
            Err(status) if status.code() == Code::Unauthenticated => self.log_in().await?,
            result => return result,
        }
        self.send(path, message).await
    }

    /// The first `limit` keys at `revision`, which is 0 for the present one.
    pub(super) async fn range(
        &mut self,
        KeyRange { key, range_end }: KeyRange,
        revision: Revision,
        limit: i64,
        keys_only: bool,
    ) -> Result<pb::RangeResponse, Status> {
        let request =
            pb::RangeRequest { key, range_end, revision, limit, keys_only, ..Default::default() };
        self.call("/etcdserverpb.KV/Range", request).await
    }

    pub(super) async fn leases(&mut self) -> Result<Vec<LeaseId>, Status> {
        let all: pb::Leases = self.call("/etcdserverpb.Lease/LeaseLeases", pb::Empty {}).await?;
        Ok(all.leases.into_iter().map(|lease| lease.id).collect())
    }

    /// The time that a lease was granted for, unless it has ended.
    pub(super) async fn granted_ttl(&mut self, id: LeaseId) -> Result<Option<i64>, Status> {
        let request = pb::LeaseRequest { id, keys: false };
        let lease: pb::TimeToLive =
            self.call("/etcdserverpb.Lease/LeaseTimeToLive", request).await?;
        Ok((lease.granted_ttl > 0).then_some(lease.granted_ttl))
    }
}
