use super::{Loss, api};

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The store refused the request, or would have. Nothing changed.
    #[error(transparent)]
    Store(#[from] api::Error),
    #[error(
        "the store is at its quota. Delete keys to make room; \
         delete a very large range in parts, with a limit"
    )]
    Full,
    #[error(
        "the transaction met a conflict in every attempt, and wrote nothing. Have it read less"
    )]
    Contended,
    #[error("the lock was lost: {0}")]
    LockLost(Loss),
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
