//! The async SplitBFT client. It encrypts requests, and believes only a quorum of answers.
//!
//! ```no_run
//! # async fn example() -> Result<(), Box<dyn std::error::Error>> {
//! use splitbft_client::{Client, Config, kv::Kv};
//!
//! let client = Client::connect(&Config::load(".splitbft/dev")?).await?;
//! Kv::new(client).put("greeting", "hello").await?;
//! # Ok(())
//! # }
//! ```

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
#[doc(hidden)]
pub use status::ask_ledger;
pub use status::{Absence, ClusterStatus, ReplicaStatus, status};
