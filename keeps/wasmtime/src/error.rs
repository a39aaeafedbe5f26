use std::io;
use std::time::Duration;

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error("wasmtime could not start: {0}")]
    Engine(String),
    #[error("the module is not a valid compartment: {0}")]
    Invalid(String),
    #[error(
        "the module imports `{module}.{name}`, which a keep does not provide; docs/imports.md lists what it does"
    )]
    RefusedImport { module: String, name: String },
    #[error("a built-in application is invalid: {0}")]
    Builtin(String),
    /// The compartment or one of its applications. `cap` tells which.
    #[error("the keep halted: a module asked for {wanted} bytes of memory, above its cap of {} MiB", cap >> 20)]
    OutOfMemory { wanted: usize, cap: usize },
    #[error("the keep halted: {0}")]
    Trap(String),
    #[error("the module exited with status {0}")]
    Exit(u32),
    #[error("the module must write a Hello frame before it does anything else")]
    NoHello,
    #[error("this is no SGX enclave with DCAP attestation; run `splitbft doctor`")]
    NoEnclave,
    #[error("the enclave got no quote: {0}; run `splitbft doctor`")]
    Quote(io::Error),
    #[error("the module neither read nor exited for {} s", .0.as_secs())]
    Overdue(Duration),
    #[error("the module wrote over {} MiB without reading", .0 >> 20)]
    Flood(usize),
    #[error("the keep's stdin or stdout failed: {0}")]
    Stdio(io::Error),
    #[error("the keep could not {action}: {cause}")]
    System { action: &'static str, cause: String },
}

impl Error {
    pub(crate) fn system<E: ToString>(action: &'static str) -> impl Fn(E) -> Self {
        move |cause| Self::System { action, cause: cause.to_string() }
    }
}
