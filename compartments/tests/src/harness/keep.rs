//! One running module.

use super::*;
use splitbft_keep::{Builtin, Module, Runtime, Stepped};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compartment {
    Preparation,
    Confirmation,
    Execution,
}
pub use Compartment::*;

pub const COMPARTMENTS: [Compartment; 3] = [Preparation, Confirmation, Execution];

static MODULES: LazyLock<[Module; 3]> = LazyLock::new(|| {
    use splitbft_modules::{CONFIRMATION, EXECUTION, KV, PREPARATION};
    let runtime = Runtime::new(&[Builtin { name: "kv", version: 1, wasm: KV }]).unwrap();
    [PREPARATION, CONFIRMATION, EXECUTION].map(|wasm| runtime.compile(wasm).unwrap())
});

static LANES: [Mutex<()>; 8] = [const { Mutex::new(()) }; 8];
static TESTS_STARTED: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    /// A runtime holds 64 Executions, which the tests could exceed on a machine with many cores.
    static LANE: MutexGuard<'static, ()> =
        LANES[TESTS_STARTED.fetch_add(1, Ordering::Relaxed) % LANES.len()]
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
}

pub fn seed(compartment: Compartment, seat: u8) -> Digest {
    [compartment as u8 * 32 + seat; 32]
}

pub fn frame(body: &[u8]) -> Bytes {
    encode(body)
}

pub struct Keep {
    pub module: Stepped,
    pub hello: Bytes,
}

impl Keep {
    /// Starts the keep whose keys a [`Cluster`] lists for this seat.
    pub fn boot(compartment: Compartment, seat: u8) -> Self {
        LANE.with(|_| ());
        let module = &MODULES[compartment as usize];
        let (module, hello) = Stepped::start(module, seed(compartment, seat)).unwrap();
        Self { module, hello }
    }

    pub fn ask_bytes(&mut self, body: &[u8]) -> Output {
        let written = self.module.step(frame(body)).expect("the module keeps running");
        let body: Bytes = borsh::from_slice(&written).expect("exactly one frame");
        borsh::from_slice(&body).expect("an Output")
    }

    pub fn ask(&mut self, input: Input) -> Output {
        self.ask_bytes(&encode(&input))
    }

    #[track_caller]
    pub fn gives(&mut self, input: Input, output: Output) {
        assert_eq!(self.ask(input), output);
    }

    #[track_caller]
    pub fn accepts(&mut self, input: Input) {
        self.gives(input, Output::Accepted);
    }

    #[track_caller]
    pub fn refuses(&mut self, input: Input, refusal: Refusal) {
        self.gives(input, Output::Refused(refusal));
    }
}
