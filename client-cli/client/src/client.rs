//! The handle that programs use.

use crate::driver::{Command, Driver};
use crate::ledger::Replies;
use crate::{Config, Error};
use splitbft_wire::Height;
use splitbft_wire::ledger::LeafTicket;
use splitbft_wire::operation::{Action, Name, Operation};
use std::sync::Arc;
use std::time::Duration;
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
    acting_as: Option<Name>,
    idempotency_key: Option<Vec<u8>>,
    replies: Option<Replies>,
}

/// What a quorum of Executions answered.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Response {
    /// What the application returned.
    pub output: Vec<u8>,
    /// How many batches the cluster had run by then.
    pub height: Height,
    /// An unordered read has none.
    pub leaf: Option<LeafPlace>,
}

/// Where an operation is in the ledger.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct LeafPlace {
    #[doc(hidden)]
    pub ticket: Arc<LeafTicket>,
}

impl LeafPlace {
    /// The leaf's index, as [`Ledger::covering`](crate::ledger::Ledger::covering) takes it.
    pub fn index(&self) -> u64 {
        self.ticket.index
    }
}

impl Client {
    /// Follows the rosters from the cluster id or the stored point, and waits for channels to a quorum.
    pub async fn connect(config: &Config) -> Result<Self, Error> {
        let driver = Driver::connect(config).await?;
        let (commands, queue) = mpsc::unbounded_channel();
        tokio::spawn(driver.run(queue));
        Ok(Self { commands, acting_as: None, idempotency_key: None, replies: None })
    }

    /// A handle whose calls run as another principal. It takes a delegate grant.
    pub fn acting_as(&self, principal: &str) -> Self {
        Self { acting_as: Some(principal.into()), ..self.clone() }
    }

    /// A handle for one write, which is then safe to repeat, also from another process.
    ///
    /// While the cluster remembers `key`, a repeat gets the first outcome, and any other write is refused.
    pub fn with_idempotency_key(&self, key: impl Into<Vec<u8>>) -> Self {
        Self { idempotency_key: Some(key.into()), ..self.clone() }
    }

    /// A handle that saves the reply to each of its calls, refused ones too, for
    /// [receipts](crate::ledger). Its reads are ordered, since only that puts them in the ledger.
    pub fn recording(&self) -> (Self, Replies) {
        let replies = Replies::default();
        (Self { replies: Some(replies.clone()), ..self.clone() }, replies)
    }

    /// Runs an operation that may write.
    pub async fn execute(&self, application: &str, input: Vec<u8>) -> Result<Response, Error> {
        self.perform(Action::Execute { application: application.into(), input }.into()).await
    }

    /// Runs a read-only operation, without ordering it if the replicas agree at once.
    pub async fn query(&self, application: &str, input: Vec<u8>) -> Result<Response, Error> {
        self.perform(Action::Query { application: application.into(), input }.into()).await
    }

    /// Has the cluster sign a checkpoint at the response's height, with the ledger's root there.
    pub async fn checkpoint(&self) -> Result<Response, Error> {
        // It is no part of the write that this handle's key or recording is for.
        let plain = Self { idempotency_key: None, replies: None, ..self.clone() };
        plain.perform(Action::Checkpoint.into()).await
    }

    /// Returns when hosts hint at a write above `after`, or after two seconds.
    pub async fn changed(&self, after: Height) {
        let (waiter, woken) = oneshot::channel();
        // If the driver is gone, the caller's next call says so.
        let _ = self.commands.send(Command::Changed(after, waiter));
        let _ = tokio::time::timeout(HINT_PATIENCE, woken).await;
    }

    /// Runs any operation. Its own principal and idempotency key go before this handle's.
    #[doc(hidden)]
    pub async fn perform(&self, mut operation: Operation) -> Result<Response, Error> {
        operation.acting_as = operation.acting_as.or_else(|| self.acting_as.clone());
        if operation.idempotency_key.is_none() && !operation.action.is_read_only() {
            operation.idempotency_key = self.idempotency_key.clone();
        }
        let stopped = || "the runtime that the client was made on has stopped".to_owned();
        let (caller, result) = oneshot::channel();
        self.commands
            .send(Command::Call(operation, self.replies.clone(), caller))
            .map_err(|_| Error::Unavailable(stopped()))?;
        result.await.unwrap_or_else(|_| Err(Error::OutcomeUnknown(stopped())))
    }
}
