//! Holds the wasm compartments to `docs/protocol.md` and `docs/execution.md`, from outside.
//!
//! Layouts, keys and expected outputs come from those pages and share no code with the modules.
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
    mod access;
    mod batches;
    mod calls;
    mod deploy;
    mod epochs;
    mod idempotency;
    mod import;
    mod ledger;
    mod operations;
    mod principals;
    mod provision;
    mod records;
    mod services;
    mod sessions;
}
mod frames;
mod harness;
