//! The owners' commands, against real nodes.

#[path = "../common/mod.rs"]
mod common;

mod founding;
mod membership;
mod site;
mod threshold;
