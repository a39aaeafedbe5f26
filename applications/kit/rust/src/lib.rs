//! The application interface, version 1, and a kit for writing applications in Rust.
//!
//! An application implements [`Application`] against a [`Context`], and
//! [`export_application!`] makes a module of it. SplitBFT's `docs/kits.md` is the guide.

mod field;
pub mod interface;
pub mod method;
#[cfg(target_arch = "wasm32")]
#[doc(hidden)]
pub mod module;
mod record;
pub mod results;
pub mod web;

pub use field::Field;
pub use interface::{Access, Caller, Entry, Scan, Usage};
pub use record::{JsonField, Record};

/// An application's output: `Err` refuses the operation and undoes its writes.
pub type Response = Result<Vec<u8>, Vec<u8>>;

/// An application's own ordered map, and what else it may ask of the cluster.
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
    /// Every entry whose key starts with `prefix`, in order.
    fn scan_prefix(&mut self, prefix: &[u8]) -> Vec<Entry> {
        let last = prefix.iter().rposition(|&byte| byte != 0xff);
        let end = last.map(|last| [&prefix[..last], &[prefix[last] + 1]].concat());
        let (start, all) = (prefix.into(), u32::MAX);
        let mut scan = Scan { start, end, descending: false, max_entries: all, max_value: all };
        let mut entries = Vec::new();
        while let page @ [.., last] = &self.scan(&scan)[..] {
            scan.start = [&last.key[..], &[0]].concat();
            entries.extend_from_slice(page);
        }
        entries
    }
    /// The cluster's clock in milliseconds. It starts at 0 and pauses while the cluster does.
    fn time(&mut self) -> u64;
    /// Asks for a tick in the first batch at or after `time`, unless an earlier one is
    /// already due. A tick clears the request, so it must ask again for what remains.
    fn wake_at(&mut self, time: u64);
    /// Lets this operation use the reserve above the quota, because it leads to freeing space.
    fn reclaim(&mut self);
    /// What all applications hold together, this operation's writes included, and the quota.
    fn usage(&mut self) -> Usage;
    fn caller(&mut self) -> Caller;
    /// Whether one of the caller's grants on this application covers every key from `start` up to
    /// but without `end`. What those keys mean is the application's choice. A tick has no grants.
    /// With an empty `end`, it tells whether the caller has any grant of that access.
    fn covers(&mut self, access: Access, start: &[u8], end: Option<&[u8]>) -> bool;
    fn covers_key(&mut self, access: Access, key: &[u8]) -> bool {
        self.covers(access, key, Some(&[key, &[0]].concat()))
    }
    /// Fresh bytes, the same on every replica, that only the cluster's secret predicts.
    /// Not in a query.
    fn random(&mut self) -> [u8; 32];
    /// Runs another application's `execute`, as the principal `app/` and this one's name.
    /// A refusal undoes only the callee's writes; any other failure ends the whole operation.
    /// Not in a query.
    fn call(&mut self, application: &str, input: &[u8]) -> Response;
    /// As [`Context::call`], but runs the other's `query`, and so is allowed in a query.
    fn query(&mut self, application: &str, input: &[u8]) -> Response;
    /// Adds bytes to the ledger, which the hosts can read, unless the operation is undone.
    /// Not in a query.
    fn publish(&mut self, bytes: &[u8]);
}

/// Memory is reset between batches and queries, so all state lives in the [`Context`].
pub trait Application {
    fn execute(context: &mut impl Context, input: &[u8]) -> Response;
    fn query(context: &mut impl Context, input: &[u8]) -> Response;

    /// Runs when [`Context::wake_at`] asked for it.
    fn tick(_context: &mut impl Context) {}

    /// Runs at the first deploy and at each upgrade, on the deployer's argument and the data
    /// that the last version left. A refusal cancels the deploy.
    fn migrate(_context: &mut impl Context, argument: &[u8]) -> Result<(), Vec<u8>> {
        match argument {
            [] => Ok(()),
            _ => Err("this application's migrate takes no argument".into()),
        }
    }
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
