//! C: the folder's sources and those of each `-I` folder, with the flags that clangd reads too.

use crate::{Builder, Built, run};
use anyhow::{Context, Result};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

pub const MANIFEST: &str = "compile_flags.txt";

pub fn build(builder: &Builder, folder: &Path) -> Result<Built> {
    let manifest = fs::read_to_string(folder.join(MANIFEST))?;
    let flags = flags(&manifest);
    let included = flags.iter().filter_map(|flag| flag.strip_prefix("-I"));
    let folders: Vec<_> = std::iter::once(".").chain(included).collect();
    let mut files = Vec::new();
    for relative in &folders {
        files.extend(sources(folder, relative).with_context(|| format!("reading {relative}"))?);
    }

    let scratch = tempfile::tempdir()?;
    let output = scratch.path().join("module.wasm");
    run(Command::new(builder.tools.fetch("zig")?.join("ziglang/zig"))
        .current_dir(folder)
        .env_clear()
        .envs(["ZIG_GLOBAL_CACHE_DIR", "ZIG_LOCAL_CACHE_DIR"].map(|name| (name, scratch.path())))
        .arg("cc")
        .args(&flags)
        .arg("-o")
        .arg(&output)
        .args(files))?;
    let sources = folders.iter().map(|relative| folder.join(relative)).collect();
    Ok(Built { wasm: fs::read(output)?, sources })
}

fn flags(manifest: &str) -> Vec<&str> {
    let lines = manifest.trim_start_matches('\u{feff}').lines();
    lines.map(str::trim).filter(|line| !line.is_empty()).collect()
}

/// Sorted, since the linker keeps their order.
fn sources(folder: &Path, relative: &str) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder.join(relative))? {
        files.push(Path::new(relative).join(entry?.file_name()));
    }
    files.retain(|file| file.extension().is_some_and(|extension| extension == "c"));
    files.sort();
    Ok(files)
}

#[test]
fn flags_saved_on_windows_read_like_clean_ones() {
    assert_eq!(flags("\u{feff}-O2 \r\n\r\n-I../my support\r\n"), ["-O2", "-I../my support"]);
}
