//! `splitbft build`.

use crate::common::{Cluster, run, splitbft};
use splitbft_modules::{Language, compartments};
use splitbft_wire::crypto::sha256;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

pub fn checkout() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").canonicalize().unwrap()
}

/// The sources in another folder. They share the fetched compilers.
fn copy_checkout(to: &Path) {
    fs::create_dir(to).unwrap();
    for entry in fs::read_dir(checkout()).unwrap().map(Result::unwrap) {
        match entry.file_name().to_str().unwrap() {
            ".tools" => std::os::unix::fs::symlink(entry.path(), to.join(".tools")).unwrap(),
            name if name == "target" || name.starts_with('.') => {}
            _ => drop(run(Command::new("cp").arg("-R").arg(entry.path()).arg(to)).exits(0)),
        }
    }
}

#[test]
fn another_folder_builds_the_nine_modules_that_a_cluster_runs_and_a_changed_source_does_not() {
    let cluster = Cluster::start_with(&["--mix", "diverse"]);
    let copy = cluster.scratch().join("another folder");
    copy_checkout(&copy);
    let build =
        |arguments: &[&str]| run(cluster.command(&["build"]).args(arguments).current_dir(&copy));

    let verified = build(&["--verify", "--json"]).exits(0).json();
    let modules = verified["modules"].as_array().unwrap();
    assert_eq!(modules.len(), 9);
    for (index, module) in modules.iter().enumerate() {
        let embedded = compartments(Language::ALL[index % 3])[index / 3];
        assert_eq!(module["measurement"], hex::encode(sha256(&[embedded])), "{module}");
        assert_eq!(module["replicas"][0], index % 3);
    }

    let folder = "compartments/confirmation/c";
    build(&[folder, folder]).exits(2).says("would make confirmation-c.wasm");
    let printed = build(&[folder, "--output", "out"]).exits(0).text();
    let written = fs::read(copy.join("out/confirmation-c.wasm")).unwrap();
    assert_eq!(printed, format!("{}  out/confirmation-c.wasm\n", hex::encode(sha256(&[&written]))));
    assert!(build(&[folder, "--verify"]).exits(0).text().ends_with("on replicas [1]\n"));

    let extra = copy.join(folder).join("extra.c");
    fs::write(&extra, "__attribute__((export_name(\"x\"))) int x(void) { return 1; }\n").unwrap();
    build(&[folder, "--verify"]).exits(4).says("does not match");
    fs::write(&extra, "int broken(void) { return missing; }\n").unwrap();
    run(splitbft(&["build", folder]).current_dir(&copy)).exits(1).says("extra.c:1").says("missing");
}
