//! Each target's `case` makes samples, spoils them, and panics if what it fuzzes misbehaves.

pub mod backups;
pub mod disk;
pub mod frames;
pub mod gateway;
pub mod imports;
mod metering;
mod policy;
pub mod receipts;
pub mod wire;
