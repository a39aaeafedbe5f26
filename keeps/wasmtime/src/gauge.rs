//! Measures a running module's memory, when asked.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

const PAGE: usize = 4096;

#[derive(Clone, Copy, Debug, Default)]
pub struct MemoryUse {
    pub size: usize,
    /// The pages that are not all zeros. An allocator may hold far more than it ever touches.
    pub used: usize,
}

/// It is empty while a measurement is wanted.
#[derive(Clone)]
pub(crate) struct Gauge(Arc<Mutex<Option<MemoryUse>>>);

impl Gauge {
    pub fn new() -> Self {
        Self(Arc::new(Mutex::new(Some(MemoryUse::default()))))
    }

    pub fn reading(&self) -> MutexGuard<'_, Option<MemoryUse>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn offer(&self, memory: &[u8]) {
        self.reading().get_or_insert_with(|| {
            let used = memory.chunks(PAGE).filter(|page| **page != [0; PAGE]).count() * PAGE;
            MemoryUse { size: memory.len(), used }
        });
    }
}
