//! What the Rust compartments share: the frame loop, boot keys and certificate checks.

mod frames;
mod seat;
#[cfg(target_arch = "wasm32")]
#[doc(hidden)]
pub mod wasi;

pub use frames::serve;
pub use seat::{BootKey, Seated, Seats};

use splitbft_wire::frame::{Hello, Input, Output, Refusal};
use splitbft_wire::seal::Key;

/// A compartment: a deterministic function of its seed and its inputs.
pub trait Machine {
    /// The longest input frame that it reads.
    const MAX_FRAME: usize;

    fn boot(seed: &Key) -> Self;
    fn hello(&self) -> Hello;
    fn step(&mut self, input: Input) -> Result<Output, Refusal>;
}

/// Returns `refusal` unless `condition` holds.
pub fn require(condition: bool, refusal: Refusal) -> Result<(), Refusal> {
    if condition { Ok(()) } else { Err(refusal) }
}

/// Makes a WASI command of a [`Machine`] when the crate is built as a module.
#[macro_export]
macro_rules! export_compartment {
    ($machine:ty) => {
        #[cfg(target_arch = "wasm32")]
        #[allow(unsafe_code, reason = "the keep finds the entry point by its name")]
        #[unsafe(no_mangle)]
        extern "C" fn _start() {
            // A broken pipe means that the host is gone, which ends a keep like a closed one.
            let _ = $crate::serve::<$machine>(&$crate::wasi::seed(), $crate::wasi::Stdio);
        }
    };
}
