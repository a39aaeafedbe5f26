//! The client against made-up rosters and answers. `cli/tests/` runs it against real clusters.

mod calls;
mod fixture;
mod lines;
mod memory;
mod reads;
