//! AssemblyScript: the entries and options that the folder's `asconfig.json` names.

use crate::{Builder, Built, run};
use anyhow::Result;
use std::fs;
use std::path::Path;
use std::process::Command;

pub const MANIFEST: &str = "asconfig.json";

pub fn build(builder: &Builder, folder: &Path) -> Result<Built> {
    let packages = builder.tools.fetch("assemblyscript")?.join("node_modules");
    let scratch = tempfile::tempdir()?;
    let output = scratch.path().join("module.wasm");
    run(Command::new(builder.tools.fetch("node")?.join("bin/node"))
        .current_dir(folder)
        .env_clear()
        .arg(packages.join("assemblyscript/bin/asc.js"))
        .arg("--outFile")
        .arg(&output))?;
    // The compiler does not tell what it imported, and the support code is all there is.
    let sources = [folder.into(), folder.join("../../support/assemblyscript")];
    Ok(Built { wasm: fs::read(output)?, sources: sources.into() })
}
