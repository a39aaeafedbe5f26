//! Watching. One poll reads the changes for all, and a watcher reads by itself only when it is
//! behind that poll, or the gateway's own principal may not read every key.
//!
//! A watcher is only a position, so a slow one holds no events.

mod hub;
mod recent;
mod watchers;

pub use hub::Hub;
pub use watchers::{Batch, WatchId, Watchers, send_in_time};

/// How long to wait before asking an unavailable cluster, or a full budget, again.
const RETRY_PAUSE: std::time::Duration = std::time::Duration::from_millis(100);
