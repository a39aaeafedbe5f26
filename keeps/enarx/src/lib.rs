//! Links a compartment into one module with one memory, which imports only WASI
//! (`docs/enarx.md`). Enarx has no wasi-crypto and no application runner, so a *bridge* brings them.

mod glue;
mod layout;
mod part;
mod relocate;

use layout::Layout;
use part::Part;
use splitbft_runner::RUNNER_MODULE;

/// What Enarx is to give a linked module.
pub const CONFIG: &str = include_str!("../../../Enarx.toml");

const BRIDGE: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/wasi-bridge/linked/base.wasm"));
const EXECUTION_BRIDGE: &[u8] =
    include_bytes!(concat!(env!("OUT_DIR"), "/wasi-bridge/linked/execution.wasm"));

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error("the module must be valid WebAssembly 2.0 to run on Enarx: {0}")]
    Invalid(String),
    #[error("the module has {0}, which cannot be linked for Enarx; build it without")]
    Unsupported(&'static str),
    #[error("the module must export `{0}`, with the type that docs/imports.md gives")]
    Export(String),
    #[error(
        "the module imports `{}`, which a keep does not provide with that type; docs/imports.md \
         lists what it does",
        .0.escape_debug()
    )]
    Import(String),
}

impl From<wasmparser::Error> for Error {
    fn from(error: wasmparser::Error) -> Self {
        Self::Invalid(error.to_string())
    }
}

impl From<wasm_encoder::reencode::Error> for Error {
    fn from(error: wasm_encoder::reencode::Error) -> Self {
        Self::Invalid(error.to_string())
    }
}

/// The result depends on the arguments alone. `kv` goes in if `compartment` imports the runner.
pub fn link(compartment: &[u8], kv: &[u8]) -> Result<Vec<u8>, Error> {
    let compartment = Part::parse(compartment)?;
    let (bridge, builtin) = if compartment.imports.iter().any(|it| it.module == RUNNER_MODULE) {
        (Part::parse(EXECUTION_BRIDGE)?, Part::parse(kv)?)
    } else {
        (Part::parse(BRIDGE)?, Part::default())
    };
    Layout::new([bridge, builtin, compartment])?.module()
}
