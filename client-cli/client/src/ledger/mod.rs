//! Receipts, and reading the public ledger with no key. `docs/ledger.md` has the file formats.
//!
//! ```no_run
//! # async fn example(config: splitbft_client::Config) -> Result<(), Box<dyn std::error::Error>> {
//! use splitbft_client::ledger::{Document, Ledger};
//! use splitbft_client::{Client, kv::Kv};
//!
//! let client = Client::connect(&config).await?;
//! let (recording, replies) = client.recording();
//! Kv::new(recording).put("deed", "mine").await?;
//!
//! let ledger = Ledger::connect(&config).await?;
//! client.checkpoint().await?;
//! let file = ledger.complete(replies.take().remove(0)).await?.to_json();
//! Document::verify(file.as_bytes(), &config.cluster_id)?;
//! # Ok(())
//! # }
//! ```

mod checkpoint;
mod document;
mod export;
mod fork;
mod hosts;
mod reader;
mod receipt;
mod stored;

pub use checkpoint::{Checkpoint, Extension};
pub use document::{Document, Invalid};
pub use export::Entry;
pub use fork::{Fork, Signer};
pub use reader::{Cursor, Ledger};
pub use receipt::{Receipt, Replies, SavedReply};
pub use splitbft_wire::ledger::{Leaf, Published, TreeHead};
