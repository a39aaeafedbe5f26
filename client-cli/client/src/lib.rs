//! The async SplitBFT client. It encrypts requests, and believes only a quorum of answers.
//!
//! # Getting started
//!
//! Depend on this crate by its repository's git URL, and on tokio, whose runtime it needs:
//!
//! ```sh
//! cargo add splitbft-client --git file:///path/to/splitbft
//! cargo add tokio --features macros,rt-multi-thread
//! ```
//!
//! `splitbft dev` runs a cluster, and leaves its addresses and a key in `.splitbft/dev`. For any
//! other cluster, an admin makes you such a directory with `splitbft principal add NAME --dir DIR`.
//! This program is `examples/visits.rs`:
//!
//! ```no_run
#![doc = include_str!("../examples/visits.rs")]
//! ```
//!
//! Connect once, and clone the [`Client`] or the [`Kv`](kv::Kv) for each task. Clones share the
//! connections, and concurrent calls travel together.
//!
//! # Where to look
//!
//! | To | Use |
//! |---|---|
//! | Put, get, delete and list keys; hold leases | [`kv::Kv`], with the requests in [`kv::api`] |
//! | Read and write several keys as one step | [`Kv::transact`](kv::Kv::transact) |
//! | Follow changes | [`Kv::watch`](kv::Kv::watch) |
//! | Take a lock | [`Kv::lock`](kv::Kv::lock) |
//! | Deploy and call your own applications | [`applications`] |
//! | Add keys, and grant them access | [`principals`] |
//! | Prove to others what an operation did | [`Client::recording`] and [`ledger`] |
//!
//! # When a call fails
//!
//! The client resends a request until [`Config::timeout`], and the cluster runs it at most once.
//! [`kv::Error`] wraps these errors, and adds the store's own refusals.
//!
//! | [`Error`] | Did it take effect? | What to do |
//! |---|---|---|
//! | [`Unavailable`](Error::Unavailable) | No | Try again |
//! | [`OutcomeUnknown`](Error::OutcomeUnknown) | Perhaps | Read to find out. A write by [`Client::with_idempotency_key`] is safe to repeat |
//! | [`Rollback`](Error::Rollback) | Perhaps | Ask the owners why history was lost; see [`Config::accept_rollback`] |
//! | [`Trust`](Error::Trust) | No | Check the cluster id and the addresses |
//! | Any other | No | Mend what its text names |

pub mod applications;
mod client;
mod config;
mod discovery;
mod driver;
mod error;
mod hints;
pub mod kv;
pub mod ledger;
mod links;
mod memory;
pub mod principals;
#[doc(hidden)]
pub mod protocol;
mod recorder;
mod rollback;
mod scouts;
mod status;

#[cfg(test)]
mod tests;

pub use client::{Client, LeafPlace, Response};
pub use config::Config;
pub use error::Error;
#[doc(hidden)]
pub use error::result_of;
pub use rollback::Rollback;
pub use splitbft_wire::operation::{Fault, Mistake};
#[doc(hidden)]
pub use status::{Absence, ClusterStatus, ReplicaStatus, ask_ledger, status};
