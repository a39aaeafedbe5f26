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

mod client;
mod config;
mod driver;
mod error;
mod hints;
pub mod kv;
#[doc(hidden)]
pub mod protocol;
mod status;

pub use client::{Client, Response};
pub use config::Config;
pub use error::Error;
pub use status::{ClusterStatus, ReplicaStatus, status};
