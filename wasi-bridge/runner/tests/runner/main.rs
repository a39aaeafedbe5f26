//! The runner, between a scripted Execution and small applications.

mod builtins;
mod execution;
mod generated;
mod load;
mod metered;
