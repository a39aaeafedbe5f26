//! Encoded values as trees, which transcripts build, failures print and the traffic mutates.

mod shape;
mod term;

pub(crate) use shape::layouts;
pub use shape::{Shape, Shaped};
pub use term::{Term, wrapped};
