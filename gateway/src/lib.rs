//! The gateway: plain HTTP and etcd's protocol on one port (`docs/gateway.md`).
//!
//! It sees plaintext and votes for its clients, so they trust it. It is part of the `splitbft`
//! command, and no stable interface for other programs.

mod access;
mod budget;
mod call;
mod connection;
mod endpoint;
mod etcd;
mod failure;
pub mod import;
pub mod json;
pub mod limits;
mod monitor;
mod rest;
mod route;
mod server;
mod shares;
pub mod site;
pub mod tls;
mod url;
mod watch;

pub use access::Users;
pub use server::{Gateway, Settings, StartError, StatusSource};
pub use url::Url;
