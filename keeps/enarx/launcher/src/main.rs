//! `enarx run --backend nil`, and nothing else of Enarx's command line.

use anyhow::{ensure, Context, Result};
use enarx_exec_wasmtime::{execute_with_args, Args, Package};
use std::fs::File;
use std::os::unix::io::{IntoRawFd, RawFd};
use std::path::{Path, PathBuf};

const USAGE: &str = "usage: splitbft-enarx run --backend nil --wasmcfgfile Enarx.toml MODULE";

fn open(path: &Path) -> Result<RawFd> {
    let file = File::open(path).with_context(|| format!("cannot read {}", path.display()))?;
    Ok(file.into_raw_fd())
}

fn main() -> Result<()> {
    let mut arguments = pico_args::Arguments::from_env();
    ensure!(arguments.subcommand()?.as_deref() == Some("run"), USAGE);
    let backend: String = arguments.value_from_str("--backend").context(USAGE)?;
    ensure!(backend == "nil", "this launcher has no TEE; the backend {backend:?} needs `enarx`");
    let config: PathBuf = arguments.value_from_str("--wasmcfgfile").context(USAGE)?;
    let module: PathBuf = arguments.free_from_str().context(USAGE)?;
    ensure!(arguments.finish().is_empty(), USAGE);
    let package = Package::Local { wasm: open(&module)?, conf: Some(open(&config)?) };
    execute_with_args(Args { package })
}
