//! Real handshakes on loopback. They live in the crate to make certificates that its API won't.

mod acceptance;
mod fixture;
mod refusal;
mod rosters;
