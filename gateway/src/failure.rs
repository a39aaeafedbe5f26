//! Why a request failed. `rest/problem.rs` and `etcd/status.rs` put it in each protocol's words.

use crate::limits::*;
use splitbft_client::kv::{self, api};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Failure {
    #[error(transparent)]
    Store(#[from] api::Error),
    #[error(transparent)]
    Cluster(splitbft_client::Error),
    /// The cluster will serve no request of this gateway until its operator acts.
    #[error("{0}")]
    Unfit(String),
    /// For those who would rather fail than wait out an outage.
    #[error("the cluster does not answer")]
    NoLeader,

    #[error("{0}")]
    BadRequest(String),
    #[error("the sort order or target is unknown")]
    BadSort,
    #[error("the body is larger than the limit of {0} bytes; split it")]
    BodyTooLarge(usize),
    #[error("the body did not arrive within {PATIENCE:?}")]
    SlowBody,
    #[error("the range holds over {} MiB; give it a limit, and read it in pages", MAX_RANGE >> 20)]
    RangeTooLarge,
    #[error("there is no such route; /v1/openapi.json lists them")]
    NoRoute,
    #[error("this route takes {0}")]
    WrongMethod(&'static str),
    #[error("SplitBFT's gateway does not offer {0}")]
    Unimplemented(String),
    #[error("the key does not exist")]
    NoKey,
    #[error("the key is not as If-Match or If-None-Match requires; read it again")]
    Precondition,
    #[error("it does not verify: {0}")]
    NotVerified(String),
    #[error("the application answered with no page that can be served")]
    BadPage,

    #[error("the Host is not this gateway's; use its address, or start it with --advertise")]
    ForeignHost,
    #[error("the request comes from a page of another origin")]
    CrossSite,
    #[error("this gateway needs a client certificate, or `Authorization: Bearer TOKEN`")]
    NoCredentials,
    #[error("the token is unknown or has expired; ask the gateway's operator for another")]
    BadToken,
    #[error("the user or the password is wrong")]
    BadPassword,
    #[error("this gateway has no users")]
    NoUsers,

    /// This client should slow down.
    #[error("too many {0}; wait for some to finish")]
    TooMany(&'static str),
    #[error("the gateway is at its limit of {0}; try again shortly, or use another gateway")]
    Overloaded(&'static str),
}

impl Failure {
    /// Whether the cluster gave no answer in time.
    pub fn is_unanswered(&self) -> bool {
        matches!(self, Self::Cluster(error) if error.is_unanswered())
    }
}

impl From<splitbft_client::Error> for Failure {
    fn from(error: splitbft_client::Error) -> Self {
        use splitbft_client::Error::*;
        match error {
            Denied => Self::Unfit(
                "the cluster does not know this gateway's key; an admin must set it".into(),
            ),
            Rollback(rollback) => Self::Unfit(format!(
                "the cluster was rolled back: {rollback}. Writes that it acknowledged may be \
                 gone. To go on with the history that it has, restart the gateway with --accept-rollback"
            )),
            Trust(_) | Config(_) => Self::Unfit(error.to_string()),
            error => Self::Cluster(error),
        }
    }
}

impl From<kv::Error> for Failure {
    fn from(error: kv::Error) -> Self {
        match error {
            kv::Error::Store(error) => error.into(),
            kv::Error::Client(error) => error.into(),
            kv::Error::Full => splitbft_client::Error::OverQuota.into(),
            error => Self::Unfit(error.to_string()),
        }
    }
}
