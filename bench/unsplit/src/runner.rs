//! The five functions that Execution imports (`docs/imports.md`), as a runner of native `kv` alone.
#![allow(unsafe_code, reason = "the linker joins Execution's imports to these by name")]

use borsh::BorshDeserialize;
use splitbft_app::interface::{DONE, EntryPoint, Service, from_number};
use splitbft_app::{Access, Application, Caller, Context, Entry, Response, Scan, Usage};
use splitbft_execution::splitbft_service;
use splitbft_kv::Store;
use splitbft_wire::{decode, encode};
use std::{panic, slice};

/// Why `load` refuses: the module needs what this runner lacks.
const FEATURE: i32 = 2;
/// The status of a run that a service has stopped.
const STOPPED: u32 = 2;

#[unsafe(no_mangle)]
unsafe extern "C" fn builtin(name: *const u8, length: usize, version: u32) -> i32 {
    // SAFETY: Execution lends the name for this call.
    let name = unsafe { slice::from_raw_parts(name, length) };
    if (name, version) == (b"kv", 1) { 0 } else { -1 }
}

#[unsafe(no_mangle)]
extern "C" fn load(_module: *const u8, _length: usize) -> i32 {
    -FEATURE
}

#[unsafe(no_mangle)]
extern "C" fn unload(_handle: i32) {
    unreachable!("no module is ever loaded");
}

/// `kv` keeps nothing in memory from one run to the next.
#[unsafe(no_mangle)]
extern "C" fn reset() {}

/// Arguments are passed where they lie, and a built-in application is not metered.
#[unsafe(no_mangle)]
unsafe extern "C" fn run(
    _handle: i32,
    entry: u32,
    input: *const u8,
    input_length: usize,
    _scratch: *mut u8,
    _scratch_length: usize,
    _fuel: *mut i64,
) -> u32 {
    // SAFETY: Execution lends the input for this call.
    let input = unsafe { slice::from_raw_parts(input, input_length) };
    let entry = from_number(entry).expect("Execution names an entry point");
    panic::catch_unwind(|| enter(entry, input)).unwrap_or_else(|cause| {
        assert!(cause.is::<Stop>(), "a panic in `kv` halts the replica, as it would a keep");
        STOPPED
    })
}

fn enter(entry: EntryPoint, input: &[u8]) -> u32 {
    let services = &mut Services;
    let response = match entry {
        EntryPoint::Execute => Store::execute(services, input),
        EntryPoint::Query => Store::query(services, input),
        EntryPoint::Migrate => Store::migrate(services, input).map(|()| Vec::new()),
        EntryPoint::Tick => {
            Store::tick(services);
            return 0;
        }
    };
    let (Ok(output) | Err(output)) = &response;
    services.ask(Service::Reply, output, &[]);
    response.is_err().into()
}

/// What unwinds an application that a service has stopped.
struct Stop;

/// Each run makes one, which nothing else holds.
struct Services;

impl Services {
    fn ask(&mut self, service: Service, a: &[u8], b: &[u8]) -> Option<&[u8]> {
        // SAFETY: this is the innermost run's, and the result borrows it until the next call.
        let served = unsafe { splitbft_service(service as u32, a, b) };
        served.unwrap_or_else(|| panic::resume_unwind(Box::new(Stop)))
    }

    fn ask_for<T: BorshDeserialize>(&mut self, service: Service, argument: &[u8]) -> T {
        self.ask(service, argument, &[]).and_then(decode).expect("Execution follows the interface")
    }

    fn ask_application(&mut self, service: Service, application: &str, input: &[u8]) -> Response {
        let result = self.ask(service, application.as_bytes(), input).and_then(<[u8]>::split_first);
        let (status, output) = result.expect("Execution follows the interface");
        if *status == DONE { Ok(output.into()) } else { Err(output.into()) }
    }
}

impl Context for Services {
    fn get(&mut self, key: &[u8]) -> Option<Vec<u8>> {
        self.ask(Service::Get, key, &[]).map(Vec::from)
    }

    fn put(&mut self, key: &[u8], value: &[u8]) {
        self.ask(Service::Put, key, value);
    }

    fn delete(&mut self, key: &[u8]) {
        self.ask(Service::Delete, key, &[]);
    }

    fn scan(&mut self, scan: &Scan) -> Vec<Entry> {
        self.ask_for(Service::Scan, &encode(scan))
    }

    fn time(&mut self) -> u64 {
        self.ask_for(Service::Time, &[])
    }

    fn wake_at(&mut self, time: u64) {
        self.ask(Service::WakeAt, &time.to_le_bytes(), &[]);
    }

    fn reclaim(&mut self) {
        self.ask(Service::Reclaim, &[], &[]);
    }

    fn usage(&mut self) -> Usage {
        self.ask_for(Service::Usage, &[])
    }

    fn caller(&mut self) -> Caller {
        self.ask_for(Service::Caller, &[])
    }

    fn covers(&mut self, access: Access, start: &[u8], end: Option<&[u8]>) -> bool {
        self.ask(Service::Covers, &encode(&(access, start, end)), &[]).is_some()
    }

    fn random(&mut self) -> [u8; 32] {
        self.ask_for(Service::Random, &[])
    }

    fn call(&mut self, application: &str, input: &[u8]) -> Response {
        self.ask_application(Service::Call, application, input)
    }

    fn query(&mut self, application: &str, input: &[u8]) -> Response {
        self.ask_application(Service::Query, application, input)
    }

    fn publish(&mut self, bytes: &[u8]) {
        self.ask(Service::Publish, bytes, &[]);
    }
}
