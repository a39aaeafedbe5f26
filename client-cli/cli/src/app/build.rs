//! Builds a Rust package's library as a module.

use crate::exit::Usage;
use anyhow::{Context, ensure};
use serde::Deserialize;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

const TARGET: &str = "wasm32-unknown-unknown";
const TOOLCHAIN: &str = ".tools/rust/bin";
/// A profile of its own, so that it neither waits for the package's other builds nor disturbs them.
const PROFILE: &str = "splitbft-app";
const SETTINGS: [&str; 5] =
    ["inherits='release'", "codegen-units=1", "lto=true", "panic='abort'", "strip='debuginfo'"];
/// The linker's default is 1 MiB, and each fresh instance pays for its memory in fuel.
const STACK: &str = "-Clink-arg=-zstack-size=262144";

/// A line of cargo's output. Those about a built target list its files.
#[derive(Deserialize)]
struct Message {
    filenames: Vec<PathBuf>,
}

/// Returns the module's path. cargo reports on stderr.
pub fn build(folder: &Path) -> anyhow::Result<PathBuf> {
    if !folder.join("Cargo.toml").is_file() {
        let fix = "Name a Rust package's folder, or a module that you have built";
        return Err(Usage(format!("{folder:?} holds no Cargo.toml. {fix}")).into());
    }
    let output = cargo(&folder.canonicalize()?)
        .args(["rustc", "--lib", "--crate-type=cdylib", "--target", TARGET, "--profile", PROFILE])
        .args(SETTINGS.map(|setting| format!("--config=profile.{PROFILE}.{setting}")))
        .args(["--message-format=json-render-diagnostics", "--", STACK])
        .stderr(Stdio::inherit())
        .output()
        .context("cannot start cargo. Install Rust, or name a module that you have built")?;
    ensure!(output.status.success(), "cargo could not build {folder:?} for {TARGET}; see above");

    // The package's own library is built last.
    let lines = output.stdout.rsplit(|&byte| byte == b'\n');
    lines
        .filter_map(|line| serde_json::from_slice::<Message>(line).ok())
        .flat_map(|message| message.filenames)
        .find(|file| file.extension().is_some_and(|extension| extension == "wasm"))
        .with_context(|| format!("cargo built no module from {folder:?}"))
}

/// A SplitBFT checkout's pinned cargo if the folder lies in one, and else the user's.
fn cargo(folder: &Path) -> Command {
    // Anyone could plant a toolchain in a shared folder above, such as /tmp.
    let owner = |path: &Path| path.metadata().ok().map(|metadata| metadata.uid());
    let mut toolchains = folder.ancestors().map(|above| above.join(TOOLCHAIN));
    let pinned = toolchains.find(|bin| owner(&bin.join("cargo")) == owner(folder));
    let mut command = Command::new(pinned.as_ref().map_or("cargo".into(), |bin| bin.join("cargo")));
    command.current_dir(folder).envs(pinned.map(|bin| ("RUSTC", bin.join("rustc"))));
    command
}
