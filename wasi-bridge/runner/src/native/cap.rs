//! The limit on a module's memory.

use crate::metering::limits::TABLE_ELEMENTS;
use wasmtime::{Error, ResourceLimiter, Result};

/// Traps where `memory.grow` would return -1: a module that saw the failure might reply
/// differently from its peers (R21).
pub struct MemoryCap(pub usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("it asked for {wanted} bytes of memory, above its cap of {} MiB", cap >> 20)]
pub struct OutOfMemory {
    pub wanted: usize,
    pub cap: usize,
}

impl ResourceLimiter for MemoryCap {
    fn memory_growing(&mut self, _: usize, wanted: usize, _: Option<usize>) -> Result<bool> {
        if wanted > self.0 {
            return Err(OutOfMemory { wanted, cap: self.0 }.into());
        }
        Ok(true)
    }

    fn memory_grow_failed(&mut self, error: Error) -> Result<()> {
        Err(error.context("its memory could not grow"))
    }

    fn table_growing(&mut self, _: usize, wanted: usize, _: Option<usize>) -> Result<bool> {
        wasmtime::ensure!(
            wanted <= TABLE_ELEMENTS,
            "it asked for a table of {wanted} entries, above the cap of {TABLE_ELEMENTS}"
        );
        Ok(true)
    }

    fn tables(&self) -> usize {
        1
    }
}
