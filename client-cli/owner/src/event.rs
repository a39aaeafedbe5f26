//! What an operation tells its caller on the way.

use std::fmt;

pub type Report<'a> = &'a (dyn Fn(Event) + Sync);

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Event {
    Note(String),
    Warning(String),
    Progress {
        what: String,
        done: u64,
        total: u64,
    },
    /// The roster of `epoch` holds the replica's new keeps.
    Seated {
        replica: u16,
        epoch: u64,
    },
    /// So many replicas show new keys that no quorum is left to admit them.
    NeedsRecovery {
        lost: usize,
        replicas: usize,
    },
}

impl fmt::Display for Event {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Note(text) => write!(formatter, "{text}"),
            Self::Warning(text) => write!(formatter, "warning: {text}"),
            Self::Progress { what, done, total } => write!(formatter, "{what}: {done} of {total}"),
            Self::Seated { replica, epoch } => {
                write!(formatter, "admitted replica {replica} in epoch {epoch}")
            }
            Self::NeedsRecovery { lost, replicas } => write!(
                formatter,
                "{lost} of {replicas} replicas have lost their keeps, so no quorum can admit them; \
                 only `splitbft recover` can help"
            ),
        }
    }
}
