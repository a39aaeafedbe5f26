//! The store, run natively on a map that enforces Execution's limits.

mod history;
mod hostile;
mod leases;
mod limits;
mod machine;
mod model;
mod random;
mod reference;
