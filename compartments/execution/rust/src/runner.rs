//! The boundary with the application runner, which calls back while an application runs.
#![allow(unsafe_code)]

use crate::map::Map;
use crate::services::{Call, Served};
use crate::tables::{self, APPLICATIONS, Application, MODULES};
use splitbft_app::interface::{EntryPoint, MAX_KEY};
use splitbft_wire::Digest;
use splitbft_wire::limits::{MAX_APPLICATIONS, MAX_OUTPUT};
use splitbft_wire::operation::Name;
use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;

/// Room for the arguments of any service call within the limits.
const SCRATCH: usize = MAX_OUTPUT + MAX_KEY;

mod imports {
    #[link(wasm_import_module = "splitbft_runner_1")]
    unsafe extern "C" {
        pub fn builtin(name: *const u8, name_length: usize, version: u32) -> i32;
        pub fn load(module: *const u8, length: usize) -> i32;
        pub safe fn unload(handle: i32);
        pub fn run(
            handle: i32,
            entry: u32,
            input: *const u8,
            input_length: usize,
            scratch: *mut u8,
            scratch_length: usize,
            fuel: *mut i64,
        ) -> u32;
        pub safe fn reset();
    }
}

thread_local! {
    /// What is left to the running operation or tick. The runner and the services both burn it.
    pub static FUEL: Cell<i64> = const { Cell::new(0) };
    /// The innermost [`Call`] and its scratch. The runner re-enters the module to reach them.
    static RUNNING: Cell<Option<(*mut (), *const u8)>> = const { Cell::new(None) };
    /// The scratches that no call is using.
    static SCRATCHES: RefCell<Vec<Vec<u8>>> = const { RefCell::new(Vec::new()) };
    /// By name, because two applications with the same code must not share an instance.
    static LOADED: RefCell<BTreeMap<Name, (Digest, i32)>> = const { RefCell::new(BTreeMap::new()) };
}

/// Gives every application fresh memory.
pub fn reset() {
    imports::reset();
}

/// Makes `module` the one loaded for `name`, or says why the runner refuses it.
pub fn load(map: &Map, name: &[u8], digest: &Digest, module: &[u8]) -> Result<i32, u8> {
    LOADED.with_borrow_mut(|loaded| {
        if let Some((_, handle)) = loaded.get(name).filter(|(has, _)| has == digest) {
            return Ok(*handle);
        }
        if loaded.len() >= MAX_APPLICATIONS {
            let is_gone =
                |name: &Name, _: &mut _| map.get(&tables::key(APPLICATIONS, name)).is_none();
            loaded.extract_if(.., is_gone).for_each(|(_, (_, handle))| imports::unload(handle));
        }
        // SAFETY: the runner only reads `module`, during the call.
        let handle = unsafe { imports::load(module.as_ptr(), module.len()) };
        if handle < 0 {
            return Err(handle.unsigned_abs() as u8);
        }
        if let Some((_, replaced)) = loaded.insert(name.to_vec(), (*digest, handle)) {
            imports::unload(replaced);
        }
        Ok(handle)
    })
}

/// A keep that can't run an installed application must halt, not diverge.
pub fn handle(map: &Map, name: &[u8], application: &Application) -> i32 {
    let Some(digest) = &application.module else {
        // SAFETY: the runner only reads `name`, during the call.
        let handle = unsafe { imports::builtin(name.as_ptr(), name.len(), application.version) };
        assert!(handle >= 0, "this keep lacks a built-in application");
        return handle;
    };
    let module = map.get(&tables::key(MODULES, &application.number.to_be_bytes()));
    let handle = module.and_then(|module| load(map, name, digest, module).ok());
    handle.expect("the runner took this module when it was deployed")
}

/// Runs an application, with `call` to serve it, and returns the runner's status.
pub fn run(handle: i32, entry: EntryPoint, input: &[u8], call: &mut Call) -> u32 {
    let mut scratch = SCRATCHES.with_borrow_mut(Vec::pop).unwrap_or_else(|| vec![0; SCRATCH]);
    let (arguments, fuel) = (scratch.as_mut_ptr(), FUEL.with(Cell::as_ptr));
    let outer = RUNNING.replace(Some((std::ptr::from_mut(call).cast(), arguments)));
    // SAFETY: the runner reads `input`, and writes the scratch and the fuel, only during the call
    // and never while a service looks at them.
    let status = unsafe {
        imports::run(handle, entry as u32, input.as_ptr(), input.len(), arguments, SCRATCH, fuel)
    };
    RUNNING.set(outer);
    SCRATCHES.with_borrow_mut(|free| free.push(scratch));
    status
}

/// The runner's callback: the two arguments are at the start of the scratch.
#[cfg(target_arch = "wasm32")]
#[unsafe(no_mangle)]
pub extern "C" fn splitbft_service(service: u32, a_length: usize, b_length: usize) -> i64 {
    let (call, scratch) = RUNNING.get().expect("the runner calls back only inside a run");
    // SAFETY: the innermost `run` lent both and is waiting for the runner. A run that this service
    // starts has a call and a scratch of its own.
    let (call, scratch) =
        unsafe { (&mut *call.cast::<Call>(), std::slice::from_raw_parts(scratch, SCRATCH)) };
    let (a, b) = scratch[..a_length + b_length].split_at(a_length);
    match call.serve(service, a, b) {
        Served::Nothing => -1,
        Served::Stop => -2,
        Served::Bytes(result) => (result.len() as i64) << 32 | result.as_ptr() as i64,
    }
}

/// The callback of a native runner, which only the benchmark has. `None` stops the application.
///
/// # Safety
/// Only the innermost run may call it, and the result lasts until that run's next call or its end.
#[cfg(not(target_arch = "wasm32"))]
pub unsafe fn splitbft_service<'a>(service: u32, a: &[u8], b: &[u8]) -> Option<Option<&'a [u8]>> {
    let (call, _) = RUNNING.get().expect("the runner calls back only inside a run");
    // SAFETY: the innermost `run` lent it and is waiting for the runner.
    match unsafe { &mut *call.cast::<Call>() }.serve(service, a, b) {
        Served::Nothing => Some(None),
        Served::Stop => None,
        Served::Bytes(result) => Some(Some(result)),
    }
}
