//! The runner on wasmtime.
//!
//! A store never frees an instance, so each application instance has a store of its own,
//! which a reset drops.

mod applications;
mod cache;
mod cap;
mod execution;
mod instance;
mod observer;

pub use applications::{Applications, MAX_EXECUTIONS};
pub use cap::{MemoryCap, OutOfMemory};
pub use execution::{Runner, add_to_linker};
pub use observer::{Ending, Observer, Run};

use crate::handles::MAX_NESTING;
use crate::metering::limits::STACK_SLOTS;
use wasmtime::Config;

/// The native stack of one metered run. A slot takes about 8 bytes, and the margin is wide
/// because running out of this before running out of slots halts the keep.
const METERED_STACK: usize = STACK_SLOTS as usize * 256;
/// wasmtime measures a module's stack from its outermost call, so Execution's includes the
/// runs that its services are nested in.
const COMPARTMENT_STACK: usize = (MAX_NESTING + 2) * METERED_STACK;
/// The stack of a thread that runs a compartment. The innermost service may start one more run,
/// or the compiler. Only the pages that are touched take memory.
pub const THREAD_STACK: usize = COMPARTMENT_STACK + 2 * METERED_STACK;

/// Where an engine runs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Place {
    Process,
    Enclave,
}

/// The settings of an engine for compartments, which must run on [`THREAD_STACK`].
pub fn compartment_config(place: Place) -> Config {
    let mut config = with_stack(place, COMPARTMENT_STACK);
    if place == Place::Enclave {
        config.memory_reservation_for_growth(128 << 20);
    }
    config
}

fn with_stack(place: Place, bytes: usize) -> Config {
    let mut config = deterministic_config(place);
    // Nothing here is async, but wasmtime checks the one size against the other.
    config.max_wasm_stack(bytes).async_stack_size(bytes);
    config
}

/// Leaves a module one 32-bit memory, and no instruction whose result depends on the processor.
fn deterministic_config(place: Place) -> Config {
    let mut config = Config::new();
    config
        .wasm_multi_memory(false)
        .wasm_memory64(false)
        .wasm_relaxed_simd(false)
        .cranelift_nan_canonicalization(true);
    if place == Place::Enclave {
        // An enclave's host delivers its faults, and a forged one must not pass for an
        // application's trap. So the code checks for itself, which also saves reserving 4 GiB.
        config
            .signals_based_traps(false)
            .memory_guard_size(0)
            .memory_reservation(0)
            .memory_reservation_for_growth(2 << 20)
            .memory_init_cow(false);
    }
    config
}
