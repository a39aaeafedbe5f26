//! The application interface, version 1, and a kit for writing applications in Rust.
//!
//! An application implements [`Application`] against a [`Context`], and
//! [`export_application!`] makes a module of it. `docs/protocol.md` has the bytes.

pub mod interface;
#[cfg(target_arch = "wasm32")]
#[doc(hidden)]
pub mod module;

pub use interface::{Entry, Scan};

/// An application's output: `Err` refuses the operation and undoes its writes.
pub type Response = Result<Vec<u8>, Vec<u8>>;

/// An application's own ordered map, and the agreed time.
///
/// A call that breaks a limit, or a write inside a query, ends the operation
/// there and undoes its writes.
pub trait Context {
    fn get(&mut self, key: &[u8]) -> Option<Vec<u8>>;
    fn put(&mut self, key: &[u8], value: &[u8]);
    fn delete(&mut self, key: &[u8]);
    /// The entries in a range. It may stop early, at [`interface::SCAN_BUDGET`], but returns
    /// at least one entry if the range has any: only an empty result means the end.
    fn scan(&mut self, scan: &Scan) -> Vec<Entry>;
    /// The cluster's clock in milliseconds. It starts at 0 and pauses while the cluster does.
    fn time(&mut self) -> u64;
    /// Asks for a tick in the first batch at or after `time`, unless an earlier one is
    /// already due. A tick clears the request, so it must ask again for what remains.
    fn wake_at(&mut self, time: u64);
    /// Lets this operation use the reserve above the quota, because it leads to freeing space.
    fn reclaim(&mut self);
}

/// Memory is reset between batches and queries, so all state lives in the [`Context`].
pub trait Application {
    fn execute(context: &mut impl Context, input: &[u8]) -> Response;
    fn query(context: &mut impl Context, input: &[u8]) -> Response;
    fn tick(context: &mut impl Context);
}

/// Exports the entry points of an [`Application`] when the crate is built as a module.
#[macro_export]
macro_rules! export_application {
    ($application:ty) => {
        #[cfg(target_arch = "wasm32")]
        #[allow(unsafe_code, reason = "the runner finds the entry point by its name")]
        #[unsafe(no_mangle)]
        extern "C" fn splitbft_app_1(entry: u32, input_length: u32) -> u32 {
            $crate::module::enter::<$application>(entry, input_length)
        }
    };
}
