//! The untrusted host: networking, timers and disk. A fault here can cost progress, never safety.
//!
//! [`replica`] and [`log`] hold the logic and do no I/O of their own, so that the
//! simulator runs them as they are. [`Node`] drives them with tokio.

pub mod log;
pub mod message;
mod node;
pub mod replica;

pub use node::{Error, Node};
