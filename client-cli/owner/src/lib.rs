//! What the owners of a cluster do: found it, seat keeps, and recover it (R17, R18, R20).
//!
//! The free functions and [`Audit`] have no I/O, so the simulator runs them too. [`Owner`] is one
//! owner's directory, and its methods drive them against real nodes.

mod admit;
mod archive;
mod audit;
pub mod backup;
mod cluster_file;
mod collateral;
mod difference;
mod directory;
mod disks;
mod draft;
mod error;
mod event;
mod files;
mod found;
mod key;
mod layout;
mod link;
mod modules;
mod pccs;
mod proposal;
mod recover;
mod restore;
mod rosters;
mod sealing;
mod sgx_table;
mod shares;
mod survey;
mod typed;
mod waiting;
mod watch;

#[cfg(test)]
mod tests;

pub use admit::{Change, Seating};
pub use archive::Seated;
pub use audit::{Audit, Reach};
pub use cluster_file::{ClusterFile, parse_quota};
pub use collateral::verify_quote;
pub use difference::attestation_changes;
pub use directory::Owner;
pub use error::{Error, Failure};
pub use event::{Event, Report};
pub use files::{read_text, replace_secret};
pub use key::{NamedOwner, OwnerKey};
pub use layout::{Choice, Layout, parse_compartment};
pub use link::Link;
pub use modules::{check_module_size, measure, module, read_module};
pub use proposal::{Proposal, Review};
pub use recover::{Recovered, Recovery};
pub use restore::{Restore, backup_statement};
pub use rosters::{
    Candidate, Charter, approve, genesis, member, recovery, recovery_step, successor, wrap,
};
pub use sgx_table::read_sgx;
pub use typed::{parse_toml, with_suggestion};
