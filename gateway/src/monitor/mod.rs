//! What operators see of the gateway: its metrics and its log.
//!
//! Of a request they get only `&'static str`s and numbers. A failure's text may quote the request.

mod metrics;
mod quorum;

use crate::call::Call;
use crate::endpoint::{Endpoint, Kind};
use crate::failure::Failure;
use crate::rest::classify;
use crate::route::{Protocol, Response};
use crate::server::Shared;
use metrics::Metrics;
use quorum::Quorum;
use splitbft_client::Client;
use std::collections::HashMap;
use std::error::Error;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};
use tonic::{Code, Status};

/// The least time between two warnings of one limit.
const QUIET: Duration = Duration::from_secs(60);

pub struct Monitor {
    pub metrics: Metrics,
    pub quorum: Quorum,
    warned: Mutex<HashMap<&'static str, Instant>>,
}

/// A request that is under way.
#[derive(Clone, Copy)]
pub struct Visit {
    pub protocol: Protocol,
    pub endpoint: Endpoint,
    pub began: Instant,
}

/// A failure's status and code in plain HTTP, so that it counts alike in every protocol.
type Problem = (u16, &'static str);

#[derive(Clone, Copy)]
enum Outcome {
    Ok,
    Refused,
    Failed,
}

impl Outcome {
    const ALL: [Self; 3] = [Self::Ok, Self::Refused, Self::Failed];

    fn name(self) -> &'static str {
        ["ok", "refused", "failed"][self as usize]
    }
}

impl Monitor {
    pub fn new(client: Client) -> Self {
        Self { metrics: Metrics::new(), quorum: Quorum::new(client), warned: Mutex::default() }
    }

    pub fn at_limit(&self, limit: &'static str) {
        let mut warned = self.warned.lock().unwrap_or_else(PoisonError::into_inner);
        if warned.get(limit).is_none_or(|last| last.elapsed() >= QUIET) {
            warned.insert(limit, Instant::now());
            drop(warned);
            tracing::warn!(limit, "the gateway is turning clients away");
        }
    }

    /// Warns of a failure that an operator should know of.
    pub fn notice(&self, failure: &Failure) -> Problem {
        match failure {
            Failure::TooMany(limit) | Failure::Overloaded(limit) => self.at_limit(limit),
            Failure::Unfit(_) => self.quorum.doubt(),
            _ if failure.is_unanswered() => self.quorum.doubt(),
            _ => {}
        }
        classify(failure)
    }

    /// A status that stands for no [`Failure`] is of the client's making: it left, stopped reading,
    /// or sent what is no message.
    fn notice_status(&self, status: &Status) -> Option<Problem> {
        match (status.source().and_then(|it| it.downcast_ref()), status.code()) {
            (Some(failure), _) => Some(self.notice(failure)),
            (None, Code::Cancelled | Code::Unknown) => None,
            (None, _) => Some((400, "invalid")),
        }
    }

    /// A response that tells of a failure has it among its extensions, from which this takes it.
    pub fn answered(&self, visit: Visit, response: &mut Response) {
        let extensions = std::mem::take(response.extensions_mut());
        let problem = (extensions.get().map(|failure| self.notice(failure)))
            .or_else(|| self.notice_status(extensions.get()?));
        if problem.is_some() || visit.endpoint.kind != Kind::Stream {
            self.record(visit, response.status().as_u16(), problem);
        }
    }

    fn record(&self, visit: Visit, status: u16, problem: Option<Problem>) {
        let (Visit { protocol, endpoint, .. }, duration) = (visit, visit.began.elapsed());
        let (outcome, status) = match problem {
            None => (Outcome::Ok, status),
            Some((status @ ..500, _)) => (Outcome::Refused, status),
            Some((status, _)) => (Outcome::Failed, status),
        };
        if endpoint.kind != Kind::Upkeep {
            self.metrics.count(protocol, outcome);
        }
        if endpoint.kind == Kind::Operation {
            self.metrics.time(protocol, duration);
        }
        tracing::debug!(
            protocol = protocol.name(),
            route = endpoint.name,
            status,
            problem = problem.map(|(_, code)| code),
            seconds = duration.as_micros() as f64 / 1e6,
            "answered"
        );
    }
}

/// Records a stream when it is dropped, as ended by its client unless it was told otherwise.
pub struct OpenStream {
    shared: Arc<Shared>,
    visit: Visit,
    problem: Option<Problem>,
}

impl OpenStream {
    pub fn new(call: &Call) -> Self {
        Self { shared: call.shared.clone(), visit: call.visit, problem: None }
    }

    pub fn fail(&mut self, failure: &Failure) {
        self.problem = Some(self.shared.monitor.notice(failure));
    }

    pub fn end_with(&mut self, status: &Status) {
        self.problem = self.shared.monitor.notice_status(status);
    }
}

impl Drop for OpenStream {
    fn drop(&mut self) {
        self.shared.monitor.record(self.visit, 200, self.problem);
    }
}
