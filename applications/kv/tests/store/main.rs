//! The store, run natively on a map that enforces Execution's limits.

mod access;
mod history;
mod hostile;
mod leases;
mod limits;
mod machine;
mod model;
mod quota;
mod random;
mod reference;
