//! An application's module, from a file or a folder.

use crate::exit::Usage;
use anyhow::{anyhow, ensure};
use splitbft_client::applications::MAX_MODULE;
use splitbft_module_builder::{Builder, Tools};
use std::fs::File;
use std::io::Read;
use std::path::Path;

/// A folder is built first.
pub fn load(path: &Path) -> anyhow::Result<Vec<u8>> {
    let mut module = Vec::new();
    if path.is_dir() {
        crate::build::check_folder(path)?;
        module = Builder::new(Tools::for_folder(path)?).build(path)?.wasm;
    } else {
        File::open(path)
            .and_then(|file| file.take(MAX_MODULE as u64 + 1).read_to_end(&mut module))
            .map_err(|error| Usage::cannot("read", path, &error))?;
    }
    ensure!(
        module.len() <= MAX_MODULE,
        "{path:?} is larger than a module's limit of 1.5 MiB ({MAX_MODULE} bytes). \
         Build it optimised, without debug information"
    );
    Ok(module)
}

/// A cluster refuses a module with only a number. The same check, run here, says where it failed.
pub fn check(module: &[u8]) -> anyhow::Result<()> {
    // A refusal may quote the module's own names.
    splitbft_runner::metering::instrument(module)
        .map(drop)
        .map_err(|refusal| anyhow!("{}", refusal.to_string().replace(char::is_control, " ")))
}
