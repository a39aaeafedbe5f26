//! One request's way to the cluster: who it runs as, and what it has cost.

use crate::budget::Charge;
use crate::failure::Failure;
use crate::limits::PATIENCE;
use crate::monitor::Visit;
use crate::server::Shared;
use crate::shares::{Address, Principal};
use http_body_util::BodyExt;
use hyper::body::{Body, Incoming};
use splitbft_client::Client;
use splitbft_client::kv::Kv;
use splitbft_client::kv::api::{Event, KeyValue, OperationResponse, Txn, TxnResponse};
use std::sync::Arc;

#[derive(Clone)]
pub struct Call {
    pub shared: Arc<Shared>,
    pub visit: Visit,
    pub address: Arc<Address>,
    /// It acts as the caller's principal, if there is one.
    pub client: Client,
    pub principal: Option<Arc<Principal>>,
    /// Lasts as long as the response's body.
    pub charge: Arc<Charge>,
    pub body_limit: usize,
    /// Whether an etcd client would rather fail than wait out an outage.
    pub needs_leader: bool,
}

impl Call {
    pub fn kv(&self) -> Kv {
        Kv::new(self.client.clone())
    }

    /// Keeps this call charged until `work` is done, even if its stream is dropped first. The
    /// cluster's client goes on holding the request either way.
    pub async fn see_through<T: Send + 'static, F: Future<Output = T> + Send + 'static>(
        &self,
        work: impl FnOnce(Self) -> F,
    ) -> T {
        let (charge, work) = (self.charge.clone(), work(self.clone()));
        let task = tokio::spawn(async move { (work.await, charge).0 });
        task.await.expect("the work neither panics nor is cancelled")
    }

    pub async fn read_body(&self, mut body: Incoming) -> Result<Vec<u8>, Failure> {
        let read = async {
            let mut bytes = Vec::new();
            loop {
                if bytes.len() as u64 + body.size_hint().lower().min(u32::MAX.into())
                    > self.body_limit as u64
                {
                    return Err(Failure::BodyTooLarge(self.body_limit));
                }
                let Some(frame) = body.frame().await else { return Ok(bytes) };
                let cut = |error| Failure::BadRequest(format!("the body is cut short: {error}"));
                if let Some(data) = frame.map_err(cut)?.data_ref() {
                    self.charge.add(data.len())?;
                    bytes.extend_from_slice(data);
                }
            }
        };
        tokio::time::timeout(PATIENCE, read).await.map_err(|_| Failure::SlowBody)?
    }

    /// Counts what a read brought, or gives it up.
    pub fn hold(&self, result: &(impl Size + ?Sized)) -> Result<(), Failure> {
        self.charge.add(result.size())
    }

    /// Counts what a write brought. A refusal now would say that it had not run.
    pub fn count(&self, result: &(impl Size + ?Sized)) {
        self.charge.force(result.size());
    }

    pub async fn txn(&self, txn: Txn) -> Result<TxnResponse, Failure> {
        let is_read_only = txn.is_read_only();
        let response = self.kv().txn(txn).await?;
        match is_read_only {
            true => self.hold(&response)?,
            false => self.count(&response),
        }
        Ok(response)
    }
}

/// About how much memory a result takes.
pub trait Size {
    fn size(&self) -> usize;
}

impl Size for u8 {
    fn size(&self) -> usize {
        1
    }
}

impl Size for KeyValue {
    fn size(&self) -> usize {
        size_of::<Self>() + self.key.len() + self.value.len()
    }
}

impl Size for Event {
    fn size(&self) -> usize {
        self.kv.size() + self.prev_kv.as_ref().map_or(size_of::<KeyValue>(), Size::size)
    }
}

impl Size for TxnResponse {
    fn size(&self) -> usize {
        let size = |response: &OperationResponse| match response {
            OperationResponse::Range(range) => range.kvs.size(),
            OperationResponse::Put(put) => put.prev_kv.as_slice().size(),
            OperationResponse::DeleteRange(delete) => delete.prev_kvs.size(),
            OperationResponse::Txn(txn) => txn.size(),
        };
        self.responses.iter().map(size).sum()
    }
}

impl<T: Size> Size for [T] {
    fn size(&self) -> usize {
        self.iter().map(Size::size).sum()
    }
}
