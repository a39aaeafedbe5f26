//! `/v1/status`.

use crate::failure::Failure;
use crate::route::{self, Response};
use crate::{StatusSource, Url};
use serde_json::Value;
use std::time::{Duration, Instant};
use tokio::sync::Mutex;

/// Each report costs every replica two handshakes, so requests within this time share one.
const FRESH: Duration = Duration::from_secs(1);

type Report = Result<Value, splitbft_client::Error>;

pub struct Status {
    source: StatusSource,
    last: Mutex<Option<(Instant, Report)>>,
}

impl Status {
    pub fn new(source: StatusSource) -> Self {
        Self { source, last: Mutex::default() }
    }

    pub async fn answer(&self, gateway: &Url) -> Result<Response, Failure> {
        let mut last = self.last.lock().await;
        let (_, report) = match &mut *last {
            Some(recent) if recent.0.elapsed() < FRESH => recent,
            stale => {
                let mut report = (self.source)().await;
                if let Ok(report) = &mut report {
                    report["gateway"] = gateway.to_string().into();
                }
                stale.insert((Instant::now(), report))
            }
        };
        Ok(route::respond_json(report.as_ref().map_err(Clone::clone)?))
    }
}
