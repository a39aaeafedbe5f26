mod client;
mod cluster;
mod executor;
mod keep;
mod layout;
mod model;
pub mod probe;

pub use {client::*, cluster::*, executor::*, keep::*, layout::*, model::*};

pub const KIB: usize = 1024;
pub const MIB: usize = 1024 * KIB;
