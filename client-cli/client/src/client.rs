//! The handle that programs use.

use crate::driver::{Command, Driver};
use crate::status::discover;
use crate::{Config, Error};
use splitbft_wire::Height;
use splitbft_wire::request::Operation;
use std::time::{Duration, Instant};
use tokio::sync::{mpsc, oneshot};

/// Hosts can withhold hints, so [`Client::changed`] returns after this regardless.
const HINT_PATIENCE: Duration = Duration::from_secs(2);

/// A connection to a cluster. Clones share it, and their concurrent calls share bundles.
///
/// Each call is linearizable, and takes effect at most once. Calls that are in flight
/// together may take effect in any order. Dropping a call's future does not cancel it.
#[derive(Clone, Debug)]
pub struct Client {
    commands: mpsc::UnboundedSender<Command>,
}

/// What a quorum of Executions answered.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Response {
    pub output: Vec<u8>,
    /// How many batches the cluster had run by then.
    pub height: Height,
}

impl Client {
    /// Checks the roster against the cluster id, and waits for channels to a quorum.
    pub async fn connect(config: &Config) -> Result<Self, Error> {
        let started = Instant::now();
        let trust = discover(config).await?;
        let driver =
            Driver::connect(config, &trust, config.timeout.saturating_sub(started.elapsed()))
                .await?;
        let (commands, queue) = mpsc::unbounded_channel();
        tokio::spawn(driver.run(queue));
        Ok(Self { commands })
    }

    /// Runs an operation that may write.
    pub async fn execute(&self, application: &str, input: Vec<u8>) -> Result<Response, Error> {
        self.call(Operation::Execute { application: application.into(), input }).await
    }

    /// Runs a read-only operation, without ordering it if the replicas agree at once.
    pub async fn query(&self, application: &str, input: Vec<u8>) -> Result<Response, Error> {
        self.call(Operation::Query { application: application.into(), input }).await
    }

    /// Returns when hosts hint at a write above `after`, or after two seconds.
    pub async fn changed(&self, after: Height) {
        let (waiter, woken) = oneshot::channel();
        // If the driver is gone, the caller's next call says so.
        let _ = self.commands.send(Command::Changed(after, waiter));
        let _ = tokio::time::timeout(HINT_PATIENCE, woken).await;
    }

    async fn call(&self, operation: Operation) -> Result<Response, Error> {
        let stopped = || "the runtime that the client was made on has stopped".to_owned();
        let (caller, result) = oneshot::channel();
        self.commands
            .send(Command::Call(operation, caller))
            .map_err(|_| Error::Unavailable(stopped()))?;
        result.await.unwrap_or_else(|_| Err(Error::OutcomeUnknown(stopped())))
    }
}
