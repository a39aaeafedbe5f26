//! The folder tree shows the trust boundary, so the dependencies must keep to it.

use serde_json::Value;
use std::path::Path;
use std::process::Command;

const TRUSTED: [&str; 5] = ["applications", "compartments", "keeps", "wasi-bridge", "wire"];

/// Each dependency of one of our crates on another, tests' aside, as their two top folders.
fn imports() -> Vec<(String, String)> {
    let arguments = ["metadata", "--format-version=1", "--no-deps", "--offline"];
    let output = Command::new(env!("CARGO")).args(arguments).output().unwrap();
    let metadata: Value = serde_json::from_slice(&output.stdout).unwrap();
    let folder = |path: &Value| {
        let inside = Path::new(path.as_str()?).strip_prefix(metadata["workspace_root"].as_str()?);
        Some(inside.ok()?.iter().next()?.to_str()?.to_owned())
    };
    let mut imports = Vec::new();
    for package in metadata["packages"].as_array().unwrap() {
        let importer = folder(&package["manifest_path"]).unwrap();
        let dependencies = package["dependencies"].as_array().unwrap().iter();
        let ours =
            dependencies.filter(|it| it["kind"] != "dev").filter_map(|it| folder(&it["path"]));
        imports.extend(ours.map(|imported| (importer.clone(), imported)));
    }
    assert!(imports.contains(&("compartments".into(), "wire".into())));
    imports
}

#[test]
fn trusted_code_imports_only_trusted_code() {
    for (importer, imported) in imports().into_iter().filter(|(it, _)| TRUSTED.contains(&&**it)) {
        assert!(TRUSTED.contains(&&*imported), "{importer}/ imports {imported}/");
    }
}

#[test]
fn nothing_shipped_imports_the_simulator_or_its_weak_modules() {
    for (importer, _) in imports().into_iter().filter(|(_, imported)| imported == "simulator") {
        assert_eq!(importer, "simulator");
    }
}

#[test]
fn nothing_imports_the_benchmarks_replica_which_has_no_keeps() {
    assert_eq!(imports().into_iter().find(|(_, imported)| imported == "bench"), None);
}
