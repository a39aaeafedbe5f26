//! Small modules behave linked as they do alone. `conform --linked` judges the real ones.

use splitbft_enarx::link;
use splitbft_keep::{Runtime, Stepped};
use splitbft_modules::{BUILTINS, KV, Language, compartments};
use std::sync::LazyLock;
use wasmparser::{Parser, Payload, Validator, WasmFeatures};

static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new(&BUILTINS).unwrap());

/// It runs `body`, and writes the 256 bytes from address 1,024.
fn module(fields: &str, body: &str) -> Vec<u8> {
    let transfer = "(param i32 i32 i32 i32) (result i32)";
    wat::parse_str(format!(
        r#"(module
          (import "wasi_snapshot_preview1" "fd_read" (func $read {transfer}))
          (import "wasi_snapshot_preview1" "fd_write" (func $write {transfer}))
          {fields}
          (memory (export "memory") 1)
          (data (i32.const 0) "\00\04\00\00\00\01\00\00SHA-256\00\01\00\00\00\00\00\00\00")
          (func (export "_start") {body}
            (drop (call $write (i32.const 1) (i32.const 0) (i32.const 1) (i32.const 32)))
            (drop (call $read (i32.const 0) (i32.const 0) (i32.const 1) (i32.const 32)))))"#
    ))
    .unwrap()
}

fn output(wasm: &[u8]) -> Option<Vec<u8>> {
    Stepped::start(&RUNTIME.compile(wasm).unwrap(), [0; 32]).ok().map(|(_, written)| written)
}

#[track_caller]
fn assert_alike(wasm: &[u8]) {
    let alone = output(wasm).unwrap();
    assert!(alone.iter().any(|byte| *byte != 0));
    assert_eq!(output(&link(wasm, KV).unwrap()), Some(alone));
}

#[test]
fn each_of_the_nine_becomes_one_memory_that_imports_only_wasi() {
    for wasm in Language::ALL.into_iter().flat_map(compartments) {
        let linked = link(wasm, KV).unwrap();
        Validator::new_with_features(WasmFeatures::WASM2).validate_all(&linked).unwrap();
        let mut imports = Vec::new();
        for payload in Parser::new(0).parse_all(&linked) {
            if let Payload::ImportSection(section) = payload.unwrap() {
                imports.extend(section.into_imports().map(|import| import.unwrap().module));
            }
        }
        assert_eq!(imports, ["wasi_snapshot_preview1"; 4]);
    }
}

#[test]
fn every_kind_of_access_reaches_the_modules_own_memory() {
    assert_alike(&module(
        r#"(data $passive "passive") (table 2 funcref) (elem (i32.const 1) $seven)
           (global $g (mut i32) (i32.const 0)) (start $first)
           (func $first (global.set $g (i32.const 5)))
           (func $seven (result i32) (i32.const 7))"#,
        "(i32.store8 (i32.const 1024) (i32.load8_u (i32.const 8)))
         (i64.store offset=8 (i32.const 1024) (i64.load (i32.const 8)))
         (f32.store (i32.const 1040) (f32.load (i32.const 9)))
         (f64.store (i32.const 1048) (f64.load (i32.const 4)))
         (v128.store (i32.const 1056) (v128.load16_lane 3 (i32.const 10) (v128.load8_splat (i32.const 9))))
         (v128.store32_lane 2 (i32.const 1072) (v128.load (i32.const 0)))
         (memory.fill (i32.const 1080) (i32.const 9) (i32.const 3))
         (memory.copy (i32.const 1090) (i32.const 8) (i32.const 7))
         (memory.init $passive (i32.const 1100) (i32.const 1) (i32.const 5))
         (i32.store (i32.const 1110) (call_indirect (result i32) (i32.const 1)))
         (i32.store (i32.const 1114) (global.get $g))
         (i32.store (i32.const 1118) (memory.grow (i32.const 3)))
         (i32.store (i32.const 1122) (memory.size))",
    ));
}

#[test]
fn memory_survives_being_moved_and_new_pages_are_zero() {
    // The provider copies what it hashes, so the bridge grows by 8 MiB under the compartment.
    let import = |name, count| {
        let parameters = "i32 ".repeat(count);
        format!(
            r#"(import "wasi_ephemeral_crypto_symmetric" "symmetric_state_{name}"
                 (func ${name} (param {parameters}) (result i32)))"#
        )
    };
    let hash = |length: u32, to: u32| {
        format!(
            "(drop (call $absorb (i32.load (i32.const 64)) (i32.const 65536) (i32.const {length})))
             (drop (call $squeeze (i32.load (i32.const 64)) (i32.const {to}) (i32.const 32)))"
        )
    };
    assert_alike(&module(
        &[import("open", 5), import("absorb", 3), import("squeeze", 3)].concat(),
        &format!(
            "(drop (memory.grow (i32.const 128)))
             (memory.fill (i32.const 65536) (i32.const 7) (i32.const 0x80_0000))
             (drop (call $open (i32.const 8) (i32.const 7) (i32.const 16) (i32.const 16) (i32.const 64)))
             {} (drop (memory.grow (i32.const 128))) {}",
            hash(8 << 20, 1024),
            hash(16 << 20, 1056),
        ),
    ));
}

#[test]
fn other_descriptors_and_more_than_the_seed_are_refused_before_they_reach_enarx() {
    let wasm = module(
        r#"(import "wasi_snapshot_preview1" "random_get" (func $random (param i32 i32) (result i32)))"#,
        "(i32.store8 (i32.const 1024) (call $write (i32.const 2) (i32.const 0) (i32.const 1) (i32.const -1)))
         (i32.store8 (i32.const 1025) (call $read (i32.const 3) (i32.const 0) (i32.const 1) (i32.const -1)))
         (i32.store8 (i32.const 1026) (call $random (i32.const 1040) (i32.const 32)))
         (i32.store8 (i32.const 1027) (call $random (i32.const 1040) (i32.const 1)))",
    );
    // Our keep would refuse them too, so the result's address is one that only the bridge minds.
    assert_eq!(output(&link(&wasm, KV).unwrap()).unwrap()[..4], [8, 8, 0, 29]);
}

#[test]
fn growing_past_the_cap_halts_the_keep() {
    let growing = |pages| module("", &format!("(drop (memory.grow (i32.const {pages})))"));
    assert!(output(&link(&growing(100), KV).unwrap()).is_some());
    assert!(output(&link(&growing(-1), KV).unwrap()).is_none());
}

#[test]
fn what_cannot_be_linked_is_named() {
    for (fields, body, cause) in [
        (r#"(import "env" "abort" (func))"#, "", "imports `env.abort`"),
        (r#"(import "linker" "size" (func (param i32) (result i32)))"#, "", "`linker.size`"),
        (r#"(import "wasi_snapshot_preview1" "proc_exit" (func))"#, "", "with that type"),
        (r#"(import "splitbft_runner_1" "reset" (func))"#, "", "export `splitbft_service`"),
        ("(table 1 funcref)", "(drop (table.size))", "a table"),
        (r#"(data (i32.const 65535) "ab")"#, "", "a segment outside"),
        ("(func $f (return_call $f))", "", "WebAssembly 2.0"),
    ] {
        let error = link(&module(fields, body), KV).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}
