//! Why a call failed. Only after [`Error::OutcomeUnknown`] may it have taken effect.

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The application said no, in these bytes.
    #[error("the application refused the operation")]
    Refused(Vec<u8>),
    #[error("the cluster does not know this key. Use a client directory that its owners made")]
    Denied,
    #[error("the cluster has no application of that name")]
    NoSuchApplication,
    #[error("the cluster's storage quota is used up. Delete data to make room")]
    OverQuota,
    #[error(
        "the operation is too large: the limits are 2 MiB of input, 4 MiB of output and 8 MiB of writes. Split it up"
    )]
    TooLarge,
    #[error("the application failed, and left no writes")]
    Failed,
    /// The operation did not run, and will not.
    #[error("the cluster is unavailable: {0}")]
    Unavailable(String),
    /// The operation ran at most once. It is never retried silently (R14).
    #[error("the outcome is unknown: {0}. Check whether it took effect before you repeat it")]
    OutcomeUnknown(String),
    #[error("the cluster is not trusted: {0}")]
    Trust(String),
    #[error("{0}")]
    Config(String),
}
