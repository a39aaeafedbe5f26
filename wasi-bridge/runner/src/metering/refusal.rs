//! Why a module cannot be deployed.

/// `load` returns minus this.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[repr(i32)]
pub enum Reason {
    #[error("the module is not valid WebAssembly")]
    Invalid = 1,
    #[error("the module must be built without a feature that it uses")]
    Feature = 2,
    #[error("an application may import only `call` and `take` from `splitbft_app_1`")]
    Import = 3,
    #[error("the module lacks an export, or gives it the wrong type")]
    Export = 4,
    #[error("the module's initial memory or table is too large")]
    InitialSize = 5,
    #[error("the module is too large or complex to compile quickly")]
    Complexity = 6,
    #[error("the module has a start function")]
    Start = 7,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{reason}: {detail}")]
pub struct Refusal {
    pub reason: Reason,
    /// For people. Text from the module is escaped.
    pub detail: String,
}

impl Reason {
    pub(super) fn because(self, detail: impl Into<String>) -> Refusal {
        Refusal { reason: self, detail: detail.into() }
    }

    /// Refuses more than `limit` of `what`.
    pub(super) fn limit(
        self,
        count: impl TryInto<u64>,
        limit: usize,
        what: impl std::fmt::Display,
    ) -> Result<(), Refusal> {
        match count.try_into().unwrap_or(u64::MAX) {
            count if count <= limit as u64 => Ok(()),
            _ => Err(self.because(format!("it has more than {limit} {what}"))),
        }
    }
}

impl From<wasmparser::Error> for Refusal {
    fn from(error: wasmparser::Error) -> Self {
        let reason = error.missing_wasm_feature().map_or(Reason::Invalid, |_| Reason::Feature);
        reason.because(format!("{}, at byte {}", error.message().escape_debug(), error.offset()))
    }
}
