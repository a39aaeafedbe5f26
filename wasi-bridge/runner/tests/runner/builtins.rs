//! The ABI, with a small unmetered application.

use crate::execution::*;
use splitbft_runner::abi::Fault;
use splitbft_runner::native::Place;
use splitbft_runner::native::{Applications, MAX_EXECUTIONS, OutOfMemory};
use splitbft_runner::{BUILTIN_MEMORY, Builtin};
use std::sync::LazyLock;
use wasmtime::{Result, Trap};

/// Takes its input to address 100, and then does what the entry number says.
const APPLICATION: &str = r#"(module
  (import "splitbft_app_1" "call" (func $call (param i32 i32 i32 i32 i32) (result i32)))
  (import "splitbft_app_1" "take" (func $take (param i32)))
  (memory (export "memory") 1)
  (data (i32.const 0) "0")
  (global $runs (mut i32) (i32.const 0))
  (func (export "splitbft_app_1") (param $entry i32) (param $length i32) (result i32)
    (call $take (i32.const 100))
    ;; Count this run in the data, in a global, and in a page that growing has just added.
    (i32.store8 (i32.const 0) (i32.add (i32.load8_u (i32.const 0)) (i32.const 1)))
    (global.set $runs (i32.add (global.get $runs) (i32.const 1)))
    (i32.store8 (i32.const 1) (global.get $runs))
    (i32.store8 (i32.const 2) (memory.grow (i32.const 1)))
    (i32.store8 (i32.const 70000) (i32.add (i32.load8_u (i32.const 70000)) (i32.const 1)))
    (i32.store8 (i32.const 3) (i32.load8_u (i32.const 70000)))
    (block $count (block $relay (block $refuse (block $trap (block $call (block $take (block $grow
      (br_table $count $relay $refuse $trap $call $take $grow (local.get $entry)))
      (return (memory.grow (i32.const 4095))))
      (call $take (i32.const -2)) (return (i32.const 0)))
      (return (call $call (i32.const 0) (i32.const -2) (i32.const 4) (i32.const 0) (i32.const 0))))
      unreachable)
      (return (i32.const 77)))
      ;; Call the service that the input names, then report its length and 8 bytes at 100.
      (i32.store (i32.const 96) (call $call (i32.load8_u (i32.const 100))
        (i32.const 100) (local.get $length) (i32.const 0) (i32.const 1)))
      (call $take (i32.const 100))
      (drop (call $call (i32.const 0) (i32.const 96) (i32.const 12) (i32.const 0) (i32.const 0)))
      (return (i32.const 0)))
    (drop (call $call (i32.const 0) (i32.const 0) (i32.const 4) (i32.const 0) (i32.const 0)))
    (i32.const 0)))"#;

const COUNT: u32 = 0;
const RELAY: u32 = 1;
const REFUSE: u32 = 2;
const TRAP: u32 = 3;
const CALL_OUTSIDE: u32 = 4;
const TAKE_OUTSIDE: u32 = 5;
const GROW: u32 = 6;

const FIRST_RUN: [u8; 4] = [b'1', 1, 1, 1];
const SECOND_RUN: [u8; 4] = [b'2', 2, 2, 2];

fn compile(application: &str) -> Result<Applications> {
    let wasm = wat::parse_str(application).unwrap().leak();
    Applications::compile(
        Place::Process,
        &["first", "second"].map(|name| Builtin { name, version: 1, wasm }),
        None,
        None,
    )
}

static APPLICATIONS: LazyLock<Applications> = LazyLock::new(|| compile(APPLICATION).unwrap());

impl Execution {
    fn new() -> Self {
        Self::with(&APPLICATIONS)
    }

    /// Runs the first builtin, which must not look at its fuel.
    fn run(&mut self, entry: u32, input: &[u8]) -> Result<u32> {
        self.put(0, input);
        self.call("run", (0, entry, 0, input.len() as u32, SCRATCH, 16, -1))
    }

    fn count(&mut self) -> [u8; 4] {
        assert_eq!(self.run(COUNT, b"").unwrap(), 0);
        self.memory()[SCRATCH as usize..][..4].try_into().unwrap()
    }

    /// What the application's `call` returned, and what it then held after a `take`.
    fn relay(&mut self, input: &[u8]) -> (i32, [u8; 8]) {
        assert_eq!(self.run(RELAY, input).unwrap(), 0);
        let (length, bytes) = self.memory()[SCRATCH as usize..].split_first_chunk().unwrap();
        (i32::from_le_bytes(*length), bytes[..8].try_into().unwrap())
    }
}

#[test]
fn a_builtin_is_found_by_name_and_version() {
    let mut execution = Execution::new();
    let asked = [("second", 1), ("first", 1), ("second", 1), ("first", 2), ("firs", 1)];
    assert_eq!(asked.map(|(name, version)| execution.builtin(name, version)), [1, 0, 1, -1, -1]);
}

#[test]
fn a_builtin_keeps_its_handle() {
    let mut execution = Execution::new();
    assert_eq!(execution.load(&application("", "")).unwrap(), 2);
    let error = execution.call::<_, ()>("unload", 1).unwrap_err();
    assert_eq!(error.downcast_ref(), Some(&Fault::UnknownHandle(1)));
}

#[test]
fn arguments_reach_scratch_and_results_come_back_from_grown_memory() {
    let answer = Execution::new().relay(&[ECHO, 8, 9]);
    assert_eq!(answer, (6, [3, 1, ECHO, 8, 9, b'1', 0, 0]));
}

#[test]
fn take_copies_nothing_after_no_result() {
    let mut execution = Execution::new();
    execution.relay(&[ECHO, 8, 9]);
    assert_eq!(execution.relay(&[NONE, 5]), (-1, [NONE, 5, ECHO, 8, 9, b'1', 0, 0]));
}

#[test]
fn memory_lasts_until_a_reset() {
    let mut execution = Execution::new();
    // More resets than the pool has slots, so a leak would show.
    for _ in 0..10 * MAX_EXECUTIONS {
        assert_eq!([execution.count(), execution.count()], [FIRST_RUN, SECOND_RUN]);
        execution.call::<(), ()>("reset", ()).unwrap();
    }
}

#[test]
fn a_refusal_keeps_the_instance() {
    let mut execution = Execution::new();
    assert_eq!(execution.run(REFUSE, b"").unwrap(), 1);
    assert_eq!(execution.count(), SECOND_RUN);
}

#[test]
fn a_stop_drops_the_instance() {
    let mut execution = Execution::new();
    assert_eq!(execution.run(RELAY, &[STOP]).unwrap(), 2);
    assert_eq!(execution.count(), FIRST_RUN);
}

#[test]
fn arguments_beyond_scratch_drop_the_instance_and_write_nothing() {
    let mut execution = Execution::new();
    assert_eq!(execution.run(RELAY, &[ECHO; 16]).unwrap(), 3);
    assert_eq!(execution.memory()[SCRATCH as usize..][..17], [0; 17]);
    assert_eq!(execution.count(), FIRST_RUN);
    assert_eq!(execution.run(RELAY, &[ECHO; 15]).unwrap(), 0);
}

#[test]
fn a_service_may_run_another_application_or_reset() {
    let mut execution = Execution::new();
    assert_eq!(execution.relay(&[NEST]).1[..4], FIRST_RUN);
    assert_eq!(execution.relay(&[NEST]).1[..4], SECOND_RUN);
    execution.relay(&[RESET]);
    assert_eq!(execution.count(), FIRST_RUN);
}

#[test]
fn a_breach_of_the_abi_halts_execution() {
    for (entry, service, fault) in [
        (CALL_OUTSIDE, NONE, Fault::ApplicationPointer),
        (TAKE_OUTSIDE, NONE, Fault::ApplicationPointer),
        (RELAY, INVALID, Fault::ServiceResult(-3)),
        (RELAY, OUTSIDE, Fault::ExecutionPointer),
        (RELAY, REENTER, Fault::Reentered),
    ] {
        let error = Execution::new().run(entry, &[service]).unwrap_err();
        assert_eq!(error.downcast_ref(), Some(&fault));
    }
    for (arguments, fault) in [
        ((2, COUNT, 0, 0, 0, 0, 0), Fault::UnknownHandle(2)),
        ((-1, COUNT, 0, 0, 0, 0, 0), Fault::UnknownHandle(-1)),
        ((0, COUNT, 65535, 2, 0, 0, 0), Fault::ExecutionPointer),
        ((0, COUNT, 0, 0, 65535, 2, 0), Fault::ExecutionPointer),
    ] {
        let error = Execution::new().call::<_, u32>("run", arguments).unwrap_err();
        assert_eq!(error.downcast_ref(), Some(&fault));
    }
}

#[test]
fn a_trap_halts_execution_and_names_the_application() {
    let error = Execution::new().run(TRAP, b"").unwrap_err();
    assert_eq!(error.downcast_ref(), Some(&Trap::UnreachableCodeReached));
    assert!(format!("{error:#}").contains("`first`"));
}

#[test]
fn exhausting_memory_halts_execution() {
    let error = Execution::new().run(GROW, b"").unwrap_err();
    let expected = OutOfMemory { wanted: BUILTIN_MEMORY + 65536, cap: BUILTIN_MEMORY };
    assert_eq!(error.downcast_ref(), Some(&expected));
}

#[test]
fn the_pool_holds_every_application_of_the_most_executions() {
    let applications = compile(APPLICATION).unwrap();
    for _ in 0..2 {
        let mut executions: Vec<_> =
            (0..MAX_EXECUTIONS).map(|_| Execution::with(&applications)).collect();
        for execution in &mut executions {
            assert_eq!(execution.relay(&[NEST]).1[..4], FIRST_RUN);
        }
    }
}

#[test]
fn an_application_may_import_nothing_else() {
    let application = r#"(module (import "wasi_snapshot_preview1" "random_get" (func)))"#;
    let error = compile(application).err().unwrap();
    assert!(format!("{error:#}").contains("random_get"));
}
