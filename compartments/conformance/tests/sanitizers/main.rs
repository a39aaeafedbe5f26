//! The C compartments, compiled natively under the address and undefined-behaviour sanitizers.

mod native;

use native::Native;
use splitbft_conformance::judge;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

const FLAGS: &str = "-std=c17 -O0 -g -fno-strict-aliasing -fno-omit-frame-pointer \
                     -fsanitize=address,undefined -fno-sanitize-recover=all";
const SEEDS: u64 = 2;

fn own(file: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/sanitizers").join(file)
}

fn folder(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(name).join("c")
}

fn scratch(name: &str) -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("sanitized-{name}"))
}

fn succeeds(command: &mut Command) {
    let output = command.output().expect("the program starts");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

fn compile(name: &str, sources: &[PathBuf]) -> PathBuf {
    let mut cc = Command::new("cc");
    cc.args(FLAGS.split_whitespace()).args(sources).arg("-o").arg(scratch(name));
    for headers in [folder("support"), folder("execution")] {
        cc.arg("-iquote").arg(headers);
    }
    succeeds(&mut cc);
    scratch(name)
}

fn sources(compartment: &str) -> Vec<PathBuf> {
    let mut sources: Vec<PathBuf> = [folder("support"), folder(compartment)]
        .iter()
        .flat_map(|folder| fs::read_dir(folder).unwrap())
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.extension() == Some("c".as_ref()) && !path.ends_with("memory.c"))
        .chain(["forward.c", "imports.c", "malloc.c"].map(own))
        .collect();
    if compartment == "execution" {
        sources.push(own("runner_imports.c"));
    }
    sources
}

fn conforms(compartment: &str) {
    let subject = Native(compile(compartment, &sources(compartment)));
    let tally = judge(&subject, 0..SEEDS).unwrap_or_else(|failure| panic!("{failure}"));
    assert!(tally.cases > 0 && tally.seeds == SEEDS);
}

/// Judges Confirmation with one change to one source file, and returns why it fails.
fn failure_with(file: &str, original: &str, planted: &str) -> String {
    let mut sources = sources("confirmation");
    let source = sources.iter_mut().find(|path| path.ends_with(file)).unwrap();
    let text = fs::read_to_string(&source).unwrap();
    assert!(text.contains(original), "{file} no longer has `{original}`");
    *source = scratch(file);
    fs::write(source, text.replace(original, planted)).unwrap();
    let subject = Native(compile(&format!("{file}.planted"), &sources));
    judge(&subject, 0..SEEDS).expect_err("the planted bug is found").to_string()
}

#[test]
fn preparation_conforms_with_no_report() {
    conforms("preparation");
}

#[test]
fn confirmation_conforms_with_no_report() {
    conforms("confirmation");
}

#[test]
fn execution_conforms_with_no_report() {
    conforms("execution");
}

#[test]
fn the_heap_keeps_the_map_whole_and_closes_its_gaps() {
    let sources = [
        own("heap_test.c"),
        folder("support").join("memory.c"),
        folder("support").join("encoding.c"),
        folder("execution").join("map.c"),
        folder("execution").join("tree.c"),
    ];
    succeeds(&mut Command::new(compile("heap", &sources)));
}

#[test]
fn a_buffer_that_is_one_byte_short_is_reported() {
    let failure = failure_with("encoding.c", "allocate(capacity)", "allocate(capacity - 1)");
    assert!(failure.contains("heap-buffer-overflow"), "{failure}");
}

#[test]
fn a_shift_that_overflows_is_reported() {
    let failure = failure_with("crypto.c", "(size_t)key.bytes[1] << 8", "key.bytes[1] << 31");
    assert!(failure.contains("runtime error: left shift"), "{failure}");
}
