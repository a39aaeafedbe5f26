//! Calls the provider as a module would: with pointers into one memory.

#[macro_use]
mod guest;
mod refusals;
mod vectors;
