//! The untrusted host: networking, timers and disk. A fault here can cost progress, never safety.
//!
//! [`Host`] and [`log`] hold the logic and do no I/O of their own, so that the
//! simulator runs them as they are. [`Node`] drives them with tokio.

pub mod event;
mod host;
pub mod ledger;
pub mod log;
pub mod message;
mod node;
mod replica;

#[cfg(test)]
mod tests;

pub use host::{Host, Vitals};
pub use node::{Error, Launch, Node};
