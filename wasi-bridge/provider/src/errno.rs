/// The values of the standard's `crypto_errno` that this provider returns. Success is 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u16)]
pub enum Errno {
    /// A range outside the module's memory, or a tag that its type lacks.
    GuestError = 1,
    UnsupportedFeature = 3,
    UnsupportedEncoding = 5,
    UnsupportedAlgorithm = 6,
    UnsupportedOption = 7,
    InvalidKey = 8,
    InvalidLength = 9,
    VerificationFailed = 10,
    InvalidSignature = 13,
    InvalidHandle = 15,
    Overflow = 16,
    TooManyHandles = 18,
    KeyNotSupported = 19,
    KeyRequired = 20,
    InvalidTag = 21,
    InvalidOperation = 22,
    NonceRequired = 23,
    InvalidNonce = 24,
    IncompatibleKeys = 29,
}

impl Errno {
    /// What the import returns to the module.
    pub fn code(outcome: Result<(), Self>) -> u32 {
        outcome.err().map_or(0, |errno| errno as u32)
    }
}

pub(crate) type Result<T = (), E = Errno> = std::result::Result<T, E>;

pub(crate) fn require(condition: bool, otherwise: Errno) -> Result {
    if condition { Ok(()) } else { Err(otherwise) }
}
