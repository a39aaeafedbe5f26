use super::{Loss, api};

/// Why a call to the store failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The store refused the request, or would have. Nothing changed.
    #[error(transparent)]
    Store(#[from] api::Error),
    /// The write would take the store past its quota. Nothing changed.
    #[error(
        "the store is at its quota. Delete keys to make room; \
         delete a very large range in parts, with a limit"
    )]
    Full,
    /// [`Kv::transact`](super::Kv::transact) gave up after its last attempt.
    #[error(
        "the transaction met a conflict in every attempt, and wrote nothing. Have it read less"
    )]
    Contended,
    /// The lock, or the place in its queue, is no longer held.
    #[error("the lock was lost: {0}")]
    LockLost(Loss),
    /// The cluster or the client failed, as the source says.
    #[error("the request failed")]
    Client(#[source] crate::Error),
}

impl Error {
    /// Whether the cluster gave no answer in time. A write may have run even so.
    pub fn is_unanswered(&self) -> bool {
        matches!(self, Self::Client(error) if error.is_unanswered())
    }
}

impl From<crate::Error> for Error {
    fn from(error: crate::Error) -> Self {
        match error {
            crate::Error::Refused(bytes) => Self::Store(api::Error::decode(&bytes)),
            crate::Error::OverQuota => Self::Full,
            error => Self::Client(error),
        }
    }
}
