//! Compiles a folder of Rust, C or AssemblyScript to a wasm module.
//!
//! A module's hash is its identity in a roster, so its bytes must depend on the sources and the
//! pinned compiler, and not on the folder, the machine or its settings.

mod assemblyscript;
mod c;
mod rust;
mod script;
mod tools;

pub use script::embed;
pub use tools::{Tools, checkout, user_cache};

use anyhow::{Context, Result, ensure};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

/// The files by which a folder says what it is written in.
pub const MANIFESTS: [&str; 3] = [rust::MANIFEST, c::MANIFEST, assemblyscript::MANIFEST];

pub struct Builder {
    pub tools: Tools,
    /// Where cargo keeps its work, if not in the package's own `target`.
    pub work: Option<PathBuf>,
    /// Whether cargo must leave a `Cargo.lock` as it is.
    pub locked: bool,
    pub rust_flags: Vec<String>,
}

pub struct Built {
    pub wasm: Vec<u8>,
    /// The files and folders that it was made from.
    sources: Vec<PathBuf>,
}

/// Which of the [`MANIFESTS`] a folder holds.
pub fn manifest(folder: &Path) -> Option<&'static str> {
    MANIFESTS.into_iter().find(|name| folder.join(name).is_file())
}

impl Builder {
    pub fn new(tools: Tools) -> Self {
        Self { tools, work: None, locked: false, rust_flags: Vec::new() }
    }

    /// Fetches the compiler if it is missing. The compiler reports on stderr.
    pub fn build(&self, folder: &Path) -> Result<Built> {
        let build = match manifest(folder) {
            Some(rust::MANIFEST) => rust::build,
            Some(c::MANIFEST) => c::build,
            Some(_) => assemblyscript::build,
            None => anyhow::bail!("{folder:?} holds none of {MANIFESTS:?}"),
        };
        build(self, &folder.canonicalize()?).with_context(|| format!("cannot build {folder:?}"))
    }
}

/// Returns the command's stdout.
fn run(command: &mut Command) -> Result<Vec<u8>> {
    let program = PathBuf::from(command.get_program());
    let output = command.stderr(Stdio::inherit()).output();
    let output = output.with_context(|| format!("cannot start {program:?}"))?;
    let name = program.file_name().unwrap_or_default().display();
    ensure!(output.status.success(), "{name} ended with {}; see above", output.status);
    Ok(output.stdout)
}
