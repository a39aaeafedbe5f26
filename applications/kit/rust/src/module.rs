//! The [`Context`] of a running module: the application's side of the import boundary.
#![allow(unsafe_code)]

use crate::interface::{DONE, EntryPoint, Service, from_number};
use crate::{Access, Application, Caller, Context, Entry, Response, Scan, Usage};

#[link(wasm_import_module = "splitbft_app_1")]
unsafe extern "C" {
    /// Returns the length of the service's result, or -1 if it has none.
    fn call(service: u32, a: *const u8, a_length: usize, b: *const u8, b_length: usize) -> i32;
    /// Copies the last result, or the input before any call, to `destination`.
    fn take(destination: *mut u8);
}

fn take_bytes(length: usize) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(length);
    if length > 0 {
        // SAFETY: the runner writes exactly the `length` bytes that it announced.
        unsafe {
            take(bytes.as_mut_ptr());
            bytes.set_len(length);
        }
    }
    bytes
}

fn ask(service: Service, a: &[u8], b: &[u8]) -> Option<Vec<u8>> {
    // SAFETY: the runner only reads the two slices, and only during the call.
    let length = unsafe { call(service as u32, a.as_ptr(), a.len(), b.as_ptr(), b.len()) };
    usize::try_from(length).ok().map(take_bytes)
}

fn ask_for<T: borsh::BorshDeserialize>(service: Service, argument: &[u8]) -> T {
    ask(service, argument, &[])
        .and_then(|result| borsh::from_slice(&result).ok())
        .expect("Execution follows the interface")
}

fn ask_application(service: Service, application: &str, input: &[u8]) -> Response {
    let mut result =
        ask(service, application.as_bytes(), input).expect("Execution follows the interface");
    if result.remove(0) == DONE { Ok(result) } else { Err(result) }
}

struct Imports;

impl Context for Imports {
    fn get(&mut self, key: &[u8]) -> Option<Vec<u8>> {
        ask(Service::Get, key, &[])
    }

    fn put(&mut self, key: &[u8], value: &[u8]) {
        ask(Service::Put, key, value);
    }

    fn delete(&mut self, key: &[u8]) {
        ask(Service::Delete, key, &[]);
    }

    fn scan(&mut self, scan: &Scan) -> Vec<Entry> {
        ask_for(Service::Scan, &borsh::to_vec(scan).expect("keys are short"))
    }

    fn time(&mut self) -> u64 {
        ask_for(Service::Time, &[])
    }

    fn wake_at(&mut self, time: u64) {
        ask(Service::WakeAt, &time.to_le_bytes(), &[]);
    }

    fn reclaim(&mut self) {
        ask(Service::Reclaim, &[], &[]);
    }

    fn usage(&mut self) -> Usage {
        ask_for(Service::Usage, &[])
    }

    fn caller(&mut self) -> Caller {
        ask_for(Service::Caller, &[])
    }

    fn covers(&mut self, access: Access, start: &[u8], end: Option<&[u8]>) -> bool {
        // The bytes of an `interface::Covers`, without a copy of each key on the way.
        let mut covers = Vec::with_capacity(10 + start.len() + end.map_or(0, <[u8]>::len));
        borsh::to_writer(&mut covers, &(access, start, end)).expect("keys are short");
        ask(Service::Covers, &covers, &[]).is_some()
    }

    fn random(&mut self) -> [u8; 32] {
        ask_for(Service::Random, &[])
    }

    fn call(&mut self, application: &str, input: &[u8]) -> Response {
        ask_application(Service::Call, application, input)
    }

    fn query(&mut self, application: &str, input: &[u8]) -> Response {
        ask_application(Service::Query, application, input)
    }

    fn publish(&mut self, bytes: &[u8]) {
        ask(Service::Publish, bytes, &[]);
    }
}

/// Runs one entry point. Returns 0 if the operation is done and 1 if it is refused.
pub fn enter<A: Application>(entry: u32, input_length: u32) -> u32 {
    let input = take_bytes(input_length as usize);
    let response = match from_number(entry) {
        Some(EntryPoint::Execute) => A::execute(&mut Imports, &input),
        Some(EntryPoint::Query) => A::query(&mut Imports, &input),
        Some(EntryPoint::Tick) => {
            A::tick(&mut Imports);
            return 0;
        }
        Some(EntryPoint::Migrate) => A::migrate(&mut Imports, &input).map(|()| Vec::new()),
        None => return 1,
    };
    let (Ok(output) | Err(output)) = &response;
    ask(Service::Reply, output, &[]);
    response.is_err().into()
}
