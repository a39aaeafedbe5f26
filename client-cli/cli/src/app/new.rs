//! `splitbft app new`: a counter, its test, and a copy of its language's kit.

use crate::exit::Usage;
use anyhow::{Context, bail};
use splitbft_evidence::Language;
use std::fs;
use std::path::Path;

/// Each file's name in the new folder, and its text from this repository.
macro_rules! files {
    ($from:literal => $to:literal: $($name:literal)*) => {
        &[$((concat!($to, $name), include_str!(concat!("../../../../", $from, "/", $name)))),*]
    };
}

type Files = &'static [(&'static str, &'static str)];

const COMMON: [Files; 2] =
    [files!("examples/counter" => "": "test.toml"), &[(".gitignore", "/target\n")]];

const RUST: [Files; 3] = [
    files!("examples/counter" => "": "src/lib.rs"),
    files!("applications/kit/rust/src" => "kit/src/":
        "field.rs" "interface.rs" "lib.rs" "method.rs" "module.rs" "record.rs" "results.rs" "web.rs"),
    &[("Cargo.toml", RUST_MANIFEST), ("kit/Cargo.toml", RUST_KIT_MANIFEST)],
];

const RUST_MANIFEST: &str = r#"[package]
name = "app"
edition = "2024"

[dependencies]
splitbft-app = { path = "kit" }

[workspace]
"#;

const RUST_KIT_MANIFEST: &str = r#"[package]
name = "splitbft-app"
edition = "2024"

[lints.rust]
unexpected_cfgs = { level = "warn", check-cfg = ['cfg(feature, values("borsh"))'] }
"#;

const C: [Files; 2] = [
    files!("examples/counter-c" => "": "compile_flags.txt" "main.c"),
    files!("applications/kit/c" => "kit/":
        "encoding.c" "encoding.h" "records.c" "results.c" "services.c" "splitbft.h" "text.c" "web.c"),
];

const ASSEMBLYSCRIPT: [Files; 2] = [
    files!("examples/counter-assemblyscript" => "": "asconfig.json" "main.ts"),
    files!("applications/kit/assemblyscript" => "kit/":
        "application.ts" "cluster.ts" "encoding.ts" "imports.ts" "index.ts" "records.ts"
        "results.ts" "store.ts" "web.ts"),
];

pub fn write(folder: &Path, language: Language) -> anyhow::Result<()> {
    if folder.exists() && !fs::read_dir(folder).is_ok_and(|mut entries| entries.next().is_none()) {
        bail!(Usage(format!("{folder:?} exists, and is no empty folder. Name a new one")));
    }
    let own: &[Files] = match language {
        Language::Rust => &RUST,
        Language::C => &C,
        Language::AssemblyScript => &ASSEMBLYSCRIPT,
    };
    let shared_kit = format!("../../applications/kit/{}", language.name());
    for (name, text) in own.iter().chain(&COMMON).copied().flatten() {
        let path = folder.join(name);
        fs::create_dir_all(path.parent().unwrap_or(folder))
            .and_then(|()| fs::write(&path, text.replace(&shared_kit, "./kit")))
            .with_context(|| format!("cannot write {path:?}"))?;
    }
    Ok(())
}
