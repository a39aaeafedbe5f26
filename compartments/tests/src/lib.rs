//! Holds the wasm compartments to `docs/protocol.md`, from outside.
//!
//! Layouts, keys and expected outputs come from that page and share no code with the modules.
//! The tests hold every seat's key and the cluster secret, so they can sign and seal anything.

#![cfg(test)]

mod agreement {
    mod confirmation;
    mod new_view;
    mod preparation;
    mod quorums;
    mod seats;
}
mod execution {
    mod batches;
    mod import;
    mod operations;
    mod provision;
    mod records;
    mod services;
    mod sessions;
}
mod frames;
mod harness;
