//! The boundary with the application runner, which calls back while an application runs.
#![allow(unsafe_code)]

use crate::services::{Call, Served};
use splitbft_app::interface::{EntryPoint, MAX_KEY, from_number};
use splitbft_wire::limits::MAX_OUTPUT;
use std::cell::RefCell;

/// Room for the arguments of any service call within the limits.
const SCRATCH: usize = MAX_OUTPUT + MAX_KEY;

mod imports {
    #[link(wasm_import_module = "splitbft_runner_1")]
    unsafe extern "C" {
        pub fn builtin(name: *const u8, name_length: usize, version: u32) -> i32;
        pub fn run(
            handle: i32,
            entry: u32,
            input: *const u8,
            input_length: usize,
            scratch: *mut u8,
            scratch_length: usize,
        ) -> u32;
        pub safe fn reset();
    }
}

thread_local! {
    /// The running call. It lives here because the runner re-enters the module to reach it.
    static CALL: RefCell<Option<Call>> = const { RefCell::new(None) };
    static ARGUMENTS: RefCell<Vec<u8>> = RefCell::new(vec![0; SCRATCH]);
}

pub enum Exit {
    Done,
    Refused,
    /// A service stopped the application.
    Stopped,
    ArgumentsTooLarge,
}

/// Gives every application fresh memory.
pub fn reset() {
    imports::reset();
}

/// Runs a built-in application, and hands `call` back with what the application did to it.
pub fn run(name: &[u8], version: u32, input: &[u8], call: Call) -> (Exit, Call) {
    // SAFETY: the runner only reads `name`, during the call.
    let handle = unsafe { imports::builtin(name.as_ptr(), name.len(), version) };
    assert!(handle >= 0, "a keep that lacks an installed application must halt, not diverge");
    let entry: EntryPoint = call.entry;
    let scratch = ARGUMENTS.with_borrow_mut(|arguments| arguments.as_mut_ptr());
    CALL.set(Some(call));
    // SAFETY: the runner reads `input` and writes the scratch, which never moves, and
    // which is borrowed only inside `splitbft_service`, while the runner waits.
    let status = unsafe {
        imports::run(handle, entry as u32, input.as_ptr(), input.len(), scratch, SCRATCH)
    };
    let exit = match status {
        0 => Exit::Done,
        1 => Exit::Refused,
        2 => Exit::Stopped,
        _ => Exit::ArgumentsTooLarge,
    };
    (exit, CALL.take().expect("the call was set above"))
}

/// The runner's callback: the two arguments are at the start of the scratch.
#[cfg_attr(target_arch = "wasm32", unsafe(no_mangle))]
pub extern "C" fn splitbft_service(service: u32, a_length: usize, b_length: usize) -> i64 {
    ARGUMENTS.with_borrow(|arguments| {
        let (a, b) = arguments[..a_length + b_length].split_at(a_length);
        CALL.with_borrow_mut(|call| {
            let call = call.as_mut().expect("the runner calls back only inside a run");
            match call.serve(from_number(service), a, b) {
                Served::Nothing => -1,
                Served::Stop => -2,
                Served::Bytes(result) => (result.len() as i64) << 32 | result.as_ptr() as i64,
            }
        })
    })
}
