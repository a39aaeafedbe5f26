//! Compiles crates of this workspace to wasm modules, for a build script to embed.
//!
//! A module's hash is its identity in a roster, so its bytes must depend on the sources and the
//! pinned compiler, and not on the folder, the outer cargo or that cargo's flags.

use anyhow::{Context, Result, ensure};
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

const TARGET: &str = "wasm32-unknown-unknown";
const PROFILE: &str = "module";
const FETCH_SCRIPT: &str = "tools/fetch.py";
const TOOLCHAIN: &str = ".tools/rust/bin";

/// The linker's default is 1 MiB, which every reset of an application's memory would pay for.
const STACK_BYTES: usize = 256 * 1024;

/// Settings that say where crates come from or how many jobs may run, and never what is built.
const INHERITED: [&str; 6] =
    ["CARGO_HOME", "CARGO_HTTP_", "CARGO_MAKEFLAGS", "CARGO_NET_", "CARGO_REGISTR", "CARGO_TERM_"];

/// Builds the crate `splitbft-NAME` into `$OUT_DIR/NAME.wasm` for each of `names`, with the
/// compiler's `flags`, and tells cargo which files to watch.
///
/// The work is kept in `target/FOLDER`, where `cargo build` and `cargo clippy` both find it. Each
/// set of flags needs a folder of its own.
pub fn build(folder: &str, names: &[&str], flags: &[&str]) -> Result<()> {
    let root = workspace_root()?;
    let output = variable("OUT_DIR")?;
    let target = root.join("target").join(folder);
    run(Command::new("python3").arg(root.join(FETCH_SCRIPT)).arg("rust"))
        .context("could not fetch the wasm toolchain, which takes Python 3.10 or later and pip")?;

    let mut watched =
        BTreeSet::from(["Cargo.toml", "Cargo.lock", FETCH_SCRIPT].map(|file| root.join(file)));
    for name in names {
        run(cargo(&root, &target, flags)?
            .args(["rustc", "--locked", "--lib", "--crate-type", "cdylib"])
            .args(["--profile", PROFILE, "--target", TARGET])
            .arg(format!("--package=splitbft-{name}")))
        .with_context(|| format!("could not compile the {name} module"))?;

        let artifact = target.join(TARGET).join(PROFILE).join(format!("splitbft_{name}"));
        fs::copy(artifact.with_extension("wasm"), output.join(format!("{name}.wasm")))?;
        for source in prerequisites(&fs::read_to_string(artifact.with_extension("d"))?) {
            let source = root.join(source);
            watched.extend(manifest_of(&source));
            watched.insert(source);
        }
    }
    for file in watched {
        println!("cargo::rerun-if-changed={}", file.display());
    }
    Ok(())
}

fn variable(name: &str) -> Result<PathBuf> {
    env::var_os(name).map(PathBuf::from).with_context(|| format!("cargo did not set {name}"))
}

fn workspace_root() -> Result<PathBuf> {
    let package = variable("CARGO_MANIFEST_DIR")?;
    let root = package.ancestors().find(|folder| folder.join(FETCH_SCRIPT).exists());
    root.map(Path::to_owned).with_context(|| format!("no folder above this has {FETCH_SCRIPT}"))
}

/// The pinned cargo, cut off from the settings of the cargo that runs the build script.
fn cargo(root: &Path, target: &Path, flags: &[&str]) -> Result<Command> {
    let mut command = Command::new(root.join(TOOLCHAIN).join("cargo"));
    for name in env::vars_os().filter_map(|(name, _)| name.into_string().ok()) {
        let starts_with_any = |prefixes: &[&str]| prefixes.iter().any(|p| name.starts_with(p));
        if starts_with_any(&["CARGO", "CLIPPY", "RUST"]) && !starts_with_any(&INHERITED) {
            command.env_remove(name);
        }
    }

    let mut all_flags = vec![format!("-Clink-arg=-zstack-size={STACK_BYTES}")];
    all_flags.extend(flags.iter().map(ToString::to_string));
    // Panic messages hold source paths. Cargo gives the workspace's own as relative ones.
    for registry in registry_folders()? {
        all_flags.push(format!("--remap-path-prefix={}=/registry", registry.display()));
    }
    command
        .current_dir(root)
        .env("RUSTC", root.join(TOOLCHAIN).join("rustc"))
        .env("CARGO_ENCODED_RUSTFLAGS", all_flags.join("\x1f"))
        // Set, not merely removed, so that they also override the user's config files.
        .env("RUSTC_WRAPPER", "")
        .env("RUSTC_WORKSPACE_WRAPPER", "")
        .env("CARGO_INCREMENTAL", "0")
        .env("CARGO_TARGET_DIR", target)
        .env("CARGO_BUILD_BUILD_DIR", target);
    Ok(command)
}

/// Where cargo unpacks crates. These folders are named for a registry's address, which differs
/// behind a mirror.
fn registry_folders() -> Result<BTreeSet<PathBuf>> {
    let home = variable("CARGO_HOME").ok().or_else(|| Some(env::home_dir()?.join(".cargo")));
    let sources = home.context("set CARGO_HOME or HOME")?.join("registry").join("src");
    let entries = fs::read_dir(&sources).with_context(|| format!("reading {sources:?}"))?;
    entries.map(|entry| Ok(entry?.path())).collect()
}

fn run(command: &mut Command) -> Result<()> {
    let program = PathBuf::from(command.get_program());
    let status = command.status().with_context(|| format!("could not start {program:?}"))?;
    ensure!(status.success(), "{program:?} ended with {status}");
    Ok(())
}

/// The files that cargo's Makefile rule for an artifact lists. It escapes spaces in paths.
fn prerequisites(rule: &str) -> Vec<PathBuf> {
    let rule = rule.replace("\\ ", "\0");
    rule.split_ascii_whitespace().skip(1).map(|path| path.replace('\0', " ").into()).collect()
}

fn manifest_of(source: &Path) -> Option<PathBuf> {
    source.ancestors().map(|folder| folder.join("Cargo.toml")).find(|manifest| manifest.exists())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sources_in_a_folder_with_spaces_are_watched_whole() {
        let rule = "/my\\ work/kv.wasm: /my\\ work/kv/lib.rs /wire/lib.rs\n";
        assert_eq!(prerequisites(rule), ["/my work/kv/lib.rs", "/wire/lib.rs"].map(PathBuf::from));
    }
}
