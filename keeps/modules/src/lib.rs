//! The built-in wasm modules, which the build script compiles from this repository.

pub use splitbft_evidence::Language;
use splitbft_runner::Builtin;

macro_rules! module {
    ($($folder:literal),+) => {
        include_bytes!(concat!(env!("OUT_DIR"), $("/", $folder),+, ".wasm"))
    };
}

macro_rules! compartments {
    ($language:literal) => {
        [
            module!("compartments/preparation", $language),
            module!("compartments/confirmation", $language),
            module!("compartments/execution", $language),
        ]
    };
}

/// The key-value application.
pub const KV: &[u8] = module!("applications/kv");

/// The applications that a keep gives its Execution.
pub const BUILTINS: [Builtin; 1] = [Builtin { name: "kv", version: 1, wasm: KV }];

/// Preparation, Confirmation and Execution in one language.
pub fn compartments(language: Language) -> [&'static [u8]; 3] {
    match language {
        Language::Rust => compartments!("rust"),
        Language::C => compartments!("c"),
        Language::AssemblyScript => compartments!("assemblyscript"),
    }
}
