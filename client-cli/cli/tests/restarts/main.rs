//! Real processes are killed and real disks damaged, and no acknowledged write is lost.

#[path = "../common/mod.rs"]
mod common;
mod crashes;
mod disks;
mod rolling;
