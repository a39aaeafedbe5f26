//! Building this repository's modules from a build script.

use crate::tools::SCRIPT;
use crate::{Builder, Tools, checkout};
use anyhow::{Context, Result};
use std::collections::BTreeSet;
use std::path::PathBuf;
use std::{env, fs};

/// Builds each of the checkout's `folders` into `$OUT_DIR/FOLDER.wasm`, and tells cargo which
/// files to watch.
///
/// Cargo's work is kept in `target/WORK`, where `cargo build` and `cargo clippy` both find it.
/// Each set of flags needs a folder of its own.
pub fn embed(work: &str, folders: &[&str], rust_flags: &[&str]) -> Result<()> {
    let root = checkout(&variable("CARGO_MANIFEST_DIR")?).context("this is no whole checkout")?;
    let builder = Builder {
        tools: Tools::for_folder(&root)?,
        work: Some(root.join("target").join(work)),
        locked: true,
        rust_flags: rust_flags.iter().map(ToString::to_string).collect(),
    };
    let mut watched = BTreeSet::from(["Cargo.toml", "Cargo.lock", SCRIPT].map(PathBuf::from));
    for folder in folders {
        let built = builder.build(&root.join(folder))?;
        let output = variable("OUT_DIR")?.join(format!("{folder}.wasm"));
        fs::create_dir_all(output.parent().unwrap_or(&output))?;
        fs::write(output, built.wasm)?;
        watched.extend(built.sources);
    }
    for file in watched {
        println!("cargo::rerun-if-changed={}", root.join(file).display());
    }
    Ok(())
}

fn variable(name: &str) -> Result<PathBuf> {
    env::var_os(name).map(PathBuf::from).with_context(|| format!("cargo did not set {name}"))
}
