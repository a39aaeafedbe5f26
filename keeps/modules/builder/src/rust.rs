//! Rust: the package's library, as a `cdylib`.

use crate::{Builder, Built, run};
use anyhow::{Context, Result};
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

pub const MANIFEST: &str = "Cargo.toml";
const TARGET: &str = "wasm32-unknown-unknown";
/// A profile of its own, so that it neither waits for the package's other builds nor disturbs them.
const PROFILE: &str = "module";
const SETTINGS: [&str; 9] = [
    "inherits='release'",
    "debug=false",
    "debug-assertions=false",
    "overflow-checks=false",
    "opt-level=3",
    "codegen-units=1",
    "lto=true",
    "panic='abort'",
    "strip='debuginfo'",
];
/// The linker's default is 1 MiB, which every reset of an application's memory would pay for.
const STACK: &str = "-Clink-arg=-zstack-size=262144";

/// Settings that say where crates come from or how many jobs may run, and never what is built.
const INHERITED: [&str; 6] =
    ["CARGO_HOME", "CARGO_HTTP_", "CARGO_MAKEFLAGS", "CARGO_NET_", "CARGO_REGISTR", "CARGO_TERM_"];

pub fn build(builder: &Builder, folder: &Path) -> Result<Built> {
    let programs = builder.tools.fetch("rust")?.join("bin");
    let locate = ["locate-project", "--workspace", "--message-format=plain"];
    let workspace = String::from_utf8(run(cargo(&programs, folder).args(locate))?)?;
    let lock = Path::new(workspace.trim_end()).with_file_name("Cargo.lock");
    let locked = (builder.locked && lock.exists()).then_some("--locked");
    // It unpacks the dependencies, whose folders the flags below must name.
    run(cargo(&programs, folder).args(["tree", "--target", TARGET]).args(locked))?;

    let mut flags = [vec![STACK.to_owned()], builder.rust_flags.clone()].concat();
    // Panic messages hold source paths. Cargo gives the workspace's own as relative ones.
    for registry in registry_folders()? {
        flags.push(format!("--remap-path-prefix={}=/registry", registry.display()));
    }
    let work = builder.work.iter();
    let messages = run(cargo(&programs, folder)
        .env("CARGO_ENCODED_RUSTFLAGS", flags.join("\x1f"))
        .envs(work.flat_map(|work| [("CARGO_TARGET_DIR", work), ("CARGO_BUILD_BUILD_DIR", work)]))
        .args(["rustc", "--lib", "--crate-type=cdylib", "--target", TARGET, "--profile", PROFILE])
        .args(SETTINGS.map(|setting| format!("--config=profile.{PROFILE}.{setting}")))
        .arg("--message-format=json-render-diagnostics")
        .args(locked))?;

    let module = artifact(&messages).context("cargo built no module")?;
    let mut sources = prerequisites(&fs::read_to_string(module.with_extension("d"))?);
    let manifests: Vec<_> = sources.iter().filter_map(|source| manifest_of(source)).collect();
    sources.extend(manifests);
    Ok(Built { wasm: fs::read(module)?, sources })
}

/// The pinned cargo, cut off from the user's settings and those of a cargo that runs this.
fn cargo(programs: &Path, folder: &Path) -> Command {
    let mut command = Command::new(programs.join("cargo"));
    for name in env::vars_os().filter_map(|(name, _)| name.into_string().ok()) {
        let starts_with_any = |prefixes: &[&str]| prefixes.iter().any(|p| name.starts_with(p));
        if starts_with_any(&["CARGO", "CLIPPY", "RUST"]) && !starts_with_any(&INHERITED) {
            command.env_remove(name);
        }
    }
    command
        .current_dir(folder)
        .env("RUSTC", programs.join("rustc"))
        // Set, not merely removed, so that they also override the user's config files.
        .env("RUSTC_WRAPPER", "")
        .env("RUSTC_WORKSPACE_WRAPPER", "")
        .env("CARGO_INCREMENTAL", "0");
    command
}

/// Where cargo unpacks crates. These folders are named for a registry's address, which differs
/// behind a mirror.
fn registry_folders() -> Result<BTreeSet<PathBuf>> {
    let home = env::var_os("CARGO_HOME").map(PathBuf::from);
    let home = home.or_else(|| Some(env::home_dir()?.join(".cargo")));
    let entries = fs::read_dir(home.context("set CARGO_HOME or HOME")?.join("registry/src"));
    entries.into_iter().flatten().map(|entry| Ok(entry?.path())).collect()
}

/// The package's own library is built last.
fn artifact(messages: &[u8]) -> Option<PathBuf> {
    messages.rsplit(|&byte| byte == b'\n').find_map(|line| {
        let message: serde_json::Value = serde_json::from_slice(line).ok()?;
        let mut files = message["filenames"].as_array()?.iter().filter_map(|file| file.as_str());
        files.find(|file| file.ends_with(".wasm")).map(PathBuf::from)
    })
}

/// The files that cargo's Makefile rule for an artifact lists. It escapes spaces in paths.
fn prerequisites(rule: &str) -> Vec<PathBuf> {
    let rule = rule.replace("\\ ", "\0");
    rule.split_ascii_whitespace().skip(1).map(|path| path.replace('\0', " ").into()).collect()
}

fn manifest_of(source: &Path) -> Option<PathBuf> {
    source.ancestors().map(|folder| folder.join(MANIFEST)).find(|manifest| manifest.exists())
}

#[test]
fn sources_in_a_folder_with_spaces_are_watched_whole() {
    let rule = "/my\\ work/kv.wasm: /my\\ work/kv/lib.rs /wire/lib.rs\n";
    assert_eq!(prerequisites(rule), ["/my work/kv/lib.rs", "/wire/lib.rs"].map(PathBuf::from));
}
