//! `splitbft conform`, on a module that conforms and on some that could hardly be worse.

mod common;

use common::{Output, run, splitbft};
use splitbft_conformance::harness::{self, Preparation};
use std::fs;

fn conform(module: &[u8], options: &[&str]) -> Output {
    let directory = tempfile::tempdir().unwrap();
    fs::write(directory.path().join("m.wasm"), module).unwrap();
    run(splitbft(&["conform", "m.wasm"]).args(options).current_dir(&directory))
}

/// A module that does `body`. `$greet` writes a Preparation's Hello, `$read` waits for a frame,
/// and `$flood` writes 64 KiB.
fn module(body: &str) -> Vec<u8> {
    let key = harness::signing_key(Preparation, 1).public();
    let hello = harness::encode(&(67u32, 1u16, Preparation, key, [0u8; 32]));
    let hello: String = hello.iter().map(|byte| format!("\\{byte:02x}")).collect();
    let transfer = "(param i32 i32 i32 i32) (result i32)";
    let calling = |name, import, descriptor, vector| {
        let arguments = [descriptor, vector, 1, 32].map(|it| format!("(i32.const {it})")).concat();
        format!("(func ${name} (drop (call ${import} {arguments})))")
    };
    let functions = [("greet", "out", 1, 0), ("read", "in", 0, 8), ("flood", "out", 1, 16)];
    let functions = functions.map(|it| calling(it.0, it.1, it.2, it.3)).concat();
    wat::parse_str(format!(
        r#"(module
          (import "wasi_snapshot_preview1" "fd_read" (func $in {transfer}))
          (import "wasi_snapshot_preview1" "fd_write" (func $out {transfer}))
          (memory (export "memory") 1)
          (data (i32.const 0) "\40\00\00\00\47\00\00\00" "\00\01\00\00\00\10\00\00")
          (data (i32.const 16) "\00\00\00\00\00\00\01\00")
          (data (i32.const 64) "{hello}")
          {functions}
          (func (export "_start") {body}))"#
    ))
    .unwrap()
}

#[test]
fn a_correct_module_conforms_as_the_compartment_that_its_hello_names() {
    let [_, confirmation, _] = splitbft_modules::compartments(splitbft_modules::Language::C);
    let report = conform(confirmation, &["--json", "--seeds", "1"]).exits(0).json();
    let verdict = &report["modules"][0];
    assert_eq!((&report["conforms"], &verdict["conforms"]), (&true.into(), &true.into()));
    assert_eq!(verdict["compartment"], "confirmation");
    assert_eq!(verdict["passed"]["seeds"], 1);
    assert!(verdict["passed"]["cases"].as_u64().unwrap() > 10, "{report}");
}

#[test]
fn a_module_that_cannot_hold_a_conversation_is_told_why() {
    let clock = r#"(module (import "wasi_snapshot_preview1" "sched_yield" (func (result i32))))"#;
    for (module, reason) in [
        (b"#!/bin/sh".to_vec(), "it is not a wasm module"),
        (b"\0asm\x01\0\0\0\xff".to_vec(), "not a valid compartment"),
        (wat::parse_str("(module)").unwrap(), "it must export `memory`"),
        (wat::parse_str(clock).unwrap(), "sched_yield"),
        (module(""), "exited with status 0"),
        (module("(call $read)"), "must write a Hello before it reads, but wrote nothing"),
        (module("(call $flood) (call $read)"), "65536 bytes that are not one frame"),
        (module("(loop (call $flood) (br 0))"), "wrote over 97 MiB without reading"),
        (module("(drop (memory.grow (i32.const 4096)))"), "above its cap of 128 MiB"),
        (module("(call $greet) (call $read) (call $read)"), "got       nothing"),
    ] {
        let text = conform(&module, &[]).exits(1).text();
        assert!(text.starts_with("m.wasm fails") && text.contains(reason), "{text}");
    }
}

#[test]
fn a_module_that_traps_fails_at_the_rule_and_frame() {
    let trapping =
        module("(call $greet) (call $read) (if (i32.load (i32.const 32)) (then unreachable))");
    let report = conform(&trapping, &["--json"]).exits(1).json();
    let failure = &report["modules"][0]["failure"];
    assert_eq!(report["conforms"], false);
    assert_eq!((&failure["rules"][0], &failure["input"]), (&"R2".into(), &r#"Bind("a")"#.into()));
    assert!(failure["problem"].as_str().unwrap().contains("unreachable"), "{failure}");
}

#[test]
fn a_module_that_hangs_does_not_hang_the_command() {
    let text = conform(&module("(loop (br 0))"), &[]).exits(1).text();
    assert!(text.contains("neither read nor exited for 10 s"), "{text}");
}

#[test]
fn a_missing_module_is_a_mistake_of_usage() {
    run(&mut splitbft(&["conform"])).exits(2).says("<MODULE>");
    run(&mut splitbft(&["conform", "missing.wasm"])).exits(2).says("cannot read missing.wasm");
}
