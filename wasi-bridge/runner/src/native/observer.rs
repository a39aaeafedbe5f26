//! What each run of a deployed application did. Only `app test` observes: a keep never does.

use crate::abi::Outcome;
use std::sync::Arc;

/// The service by which an application sets its output.
pub(super) const REPLY: u32 = 0;

/// Is told of each run as it ends, so of a callee before its caller.
pub type Observer = Arc<dyn Fn(Run) + Send + Sync>;

pub struct Run {
    /// The module as it was deployed.
    pub wasm: Arc<[u8]>,
    pub entry: u32,
    /// With that of the applications that it called.
    pub fuel: i64,
    pub outcome: Outcome,
    pub ending: Ending,
}

/// How a run was cut short. It is empty for one that returned.
#[derive(Default)]
pub struct Ending {
    /// The indices of the functions that were running, innermost first.
    pub functions: Vec<u32>,
    /// The output that it had set, which is where the kits put a panic's message.
    pub last_words: Vec<u8>,
}
