//! What is judged: anything that reads frames and writes frames.

use splitbft_keep::MemoryUse;
use std::time::Duration;

/// A compartment that can be started again and again. Errors are sentences for the user.
pub trait Subject: Sync {
    /// Starts it afresh, to draw this seed.
    fn boot(&self, seed: [u8; 32]) -> Result<Box<dyn Instance>, String>;
}

/// One running compartment. It may be dropped without being closed.
pub trait Instance {
    /// Gives it `input`, which may be several frames or part of one. Returns all that it wrote
    /// since the last call, which should be `frames` whole frames. The first call has no input,
    /// and takes the Hello.
    fn exchange(
        &mut self,
        input: &[u8],
        frames: usize,
        patience: Duration,
    ) -> Result<Vec<u8>, String>;

    /// Ends its input, and returns what it wrote from then until it exited with status 0.
    fn close(&mut self, patience: Duration) -> Result<Vec<u8>, String>;

    /// Its memory between frames, if that can be told.
    fn memory(&mut self) -> Option<MemoryUse> {
        None
    }
}
