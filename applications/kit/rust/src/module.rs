//! The [`Context`] of a running module: the application's side of the import boundary.
#![allow(unsafe_code)]

use crate::field::write_bytes;
use crate::interface::{DONE, EntryPoint, Service};
use crate::{Access, Application, Caller, Context, Entry, Field, Response, Scan, Usage};
use std::sync::Once;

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

fn ask_for<T: Field>(service: Service, argument: &[u8]) -> T {
    ask(service, argument, &[])
        .and_then(|result| T::read(&mut &result[..]))
        .expect("Execution follows the interface")
}

fn ask_application(service: Service, application: &str, input: &[u8]) -> Response {
    let mut result =
        ask(service, application.as_bytes(), input).expect("Execution follows the interface");
    if result.remove(0) == DONE { Ok(result) } else { Err(result) }
}

/// With room for the rest of a scan.
fn range(before: &[u8], start: &[u8], end: Option<&[u8]>) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(20 + start.len() + end.map_or(0, <[u8]>::len));
    bytes.extend(before);
    write_bytes(start, &mut bytes);
    end.is_some().write(&mut bytes);
    end.inspect(|end| write_bytes(end, &mut bytes));
    bytes
}

/// A trap follows. A cluster then drops the output, and `app test` shows it.
fn report(panic: &std::panic::PanicHookInfo) {
    let place = panic.location().map(ToString::to_string).unwrap_or_default();
    let message = panic.payload_as_str().unwrap_or("panic");
    ask(Service::Reply, format!("{place}: {message}").as_bytes(), &[]);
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
        let mut bytes = range(&[], &scan.start, scan.end.as_deref());
        (scan.descending, (scan.max_entries, scan.max_value)).write(&mut bytes);
        let pairs: Vec<(Vec<u8>, Vec<u8>)> = ask_for(Service::Scan, &bytes);
        pairs.into_iter().map(|(key, value)| Entry { key, value }).collect()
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
        let (held, quota) = ask_for(Service::Usage, &[]);
        Usage { held, quota }
    }

    fn caller(&mut self) -> Caller {
        let (name, origin) = ask_for(Service::Caller, &[]);
        Caller { name, origin }
    }

    fn covers(&mut self, access: Access, start: &[u8], end: Option<&[u8]>) -> bool {
        ask(Service::Covers, &range(&[access as u8], start, end), &[]).is_some()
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
    static HOOK: Once = Once::new();
    HOOK.call_once(|| std::panic::set_hook(Box::new(report)));
    let entries = [EntryPoint::Execute, EntryPoint::Query, EntryPoint::Tick, EntryPoint::Migrate];
    let response = match entries.get(entry as usize) {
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
