//! Valid things for the targets to spoil, made afresh for each case.

pub mod cluster;
pub mod files;
pub mod founding;
pub mod history;
pub mod requests;
