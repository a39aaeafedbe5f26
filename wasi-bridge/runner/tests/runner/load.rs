//! Which modules `load` takes, and the handles that it gives.

use crate::execution::*;
use splitbft_runner::abi::Fault;
use splitbft_runner::handles::MAX_LOADED;
use splitbft_runner::metering::{Reason, instrument, limits};
use wasmtime::Result;

const ENTRY: &str = r#"(func (export "splitbft_app_1") (param i32 i32) (result i32) i32.const 0)"#;
const MEMORY: &str = r#"(memory (export "memory") 1)"#;

fn module(fields: &str) -> Vec<u8> {
    wat::parse_str(format!("(module {fields})")).unwrap()
}

fn with(fields: &str) -> Vec<u8> {
    application(fields, "")
}

#[track_caller]
fn assert_refused(wasm: &[u8], reason: Reason, cause: &str) {
    let refusal = instrument(wasm).err().expect(cause);
    assert!(refusal.reason == reason && refusal.to_string().contains(cause), "{refusal}");
    assert_eq!(Execution::of(&[]).load(wasm).unwrap(), -(reason as i32));
}

#[test]
fn what_is_not_a_whole_valid_module_is_refused() {
    let whole = with("");
    for (wasm, cause) in [
        (vec![], "does not start"),
        (b"(module)".to_vec(), "does not start"),
        (b"\0asm\x0d\0\x01\0".to_vec(), "does not start"),
        (whole[..whole.len() - 1].to_vec(), "end-of-file"),
        (application("", "i32.add"), "type mismatch"),
        // These would be the meter's own, once it is added.
        (application("", "(global.set 0 (i64.const 9))"), "unknown global"),
        (application("", "(local.set 2 (i64.const 9))"), "unknown local"),
        (with(r#"(data (i32.const 65535) "ab")"#), "outside its initial memory"),
        (with(r#"(data (i32.const -1) "")"#), "outside its initial memory"),
        (with("(table 1 funcref) (elem (i32.const 1) $take)"), "outside its initial table"),
    ] {
        assert_refused(&wasm, Reason::Invalid, cause);
    }
}

#[test]
fn features_beyond_the_compilers_defaults_are_refused() {
    for (fields, cause) in [
        ("(func (drop (v128.const i64x2 0 0)))", "SIMD"),
        ("(func $f (return_call $f))", "tail call"),
        ("(func (drop (i32.atomic.load (i32.const 0))))", "threads"),
        ("(func (param externref))", "reference types"),
        ("(table 1 funcref) (func (drop (table.size)))", "reference types"),
        ("(table 1 funcref) (table 1 funcref)", "multiple tables"),
        ("(memory 1)", "multiple memories"),
        ("(tag)", "exceptions"),
        ("(type (struct))", "gc"),
        ("(global i32 (i32.add (i32.const 1) (i32.const 1)))", "non-constant"),
    ] {
        assert_refused(&with(fields), Reason::Feature, cause);
    }
    for (memory, cause) in [("i64 1", "memory64"), ("1 1 shared", "threads")] {
        let wasm = module(&format!(r#"(memory (export "memory") {memory}) {ENTRY}"#));
        assert_refused(&wasm, Reason::Feature, cause);
    }
}

#[test]
fn a_module_that_departs_from_the_interface_is_told_how() {
    let import = |text| module(&format!("(import {text}) {MEMORY} {ENTRY}"));
    let mistyped = r#"(func (export "splitbft_app_1"))"#;
    for (wasm, reason, cause) in [
        (import(r#""env" "abort" (func)"#), Reason::Import, "`--use abort=`"),
        (import(r#""splitbft_runner_1" "reset" (func)"#), Reason::Import, "_1.reset`"),
        (import(r#""splitbft_app_1" "take" (func)"#), Reason::Import, "wrong type"),
        (import(r#""splitbft_app_1" "call" (global i32)"#), Reason::Import, "wrong type"),
        (import(r#""\1b[2J" "f" (func)"#), Reason::Import, r"`\u{1b}[2J.f`"),
        (module(ENTRY), Reason::Export, "`memory`"),
        (module(MEMORY), Reason::Export, "splitbft_app_1"),
        (module(&format!("{MEMORY} {mistyped}")), Reason::Export, "splitbft_app_1"),
        (with(r#"(export "_initialize" (func $take))"#), Reason::Export, "_initialize"),
        (module("(memory 513)"), Reason::InitialSize, "512 pages"),
        (with("(table 65537 funcref)"), Reason::InitialSize, "65536 table entries"),
        (with("(func $f) (start $f)"), Reason::Start, "--exportStart"),
    ] {
        assert_refused(&wasm, reason, cause);
    }
}

#[test]
fn a_module_at_a_limit_runs_and_one_beyond_it_is_refused() {
    let function = |parts: &[&str], count| {
        format!("(func {})", parts.iter().map(|part| part.repeat(count)).collect::<String>())
    };
    type Fields<'a> = &'a dyn Fn(usize) -> String;
    let cases: [(&str, usize, Fields); 11] = [
        ("types", limits::TYPES - 3, &|count| "(type (func (param i64)))".repeat(count)),
        ("in one type", limits::TYPE_VALUES, &|count| function(&["(param f64)"], count)),
        ("imports", limits::IMPORTS - 2, &|count| {
            r#"(import "splitbft_app_1" "take" (func (param i32)))"#.repeat(count)
        }),
        ("functions", limits::FUNCTIONS - 1, &|count| "(func)".repeat(count)),
        ("globals", limits::GLOBALS, &|count| "(global (mut i64) (i64.const 1))".repeat(count)),
        ("element", limits::ELEMENT_SEGMENTS, &|count| "(elem func $take)".repeat(count)),
        ("data", limits::DATA_SEGMENTS, &|count| r#"(data (i32.const 65535) "a")"#.repeat(count)),
        ("locals", limits::LOCALS, &|count| function(&["(local i32)"], count)),
        ("operands", limits::OPERANDS, &|count| function(&["i32.const 1 ", "drop "], count)),
        ("nested", limits::NESTING - 1, &|count| function(&["block ", "end "], count)),
        ("instructions", limits::INSTRUCTIONS - 1, &|count| function(&["nop "], count)),
    ];
    for (cause, most, fields) in cases {
        assert_eq!(Execution::of(&[&with(&fields(most))]).spend(0).0, 0, "{cause}");
        assert_refused(&with(&fields(most + 1)), Reason::Complexity, cause);
    }
    let tangled = |targets| {
        let (locals, targets) = ("i32 ".repeat(1000), "0 ".repeat(targets));
        format!("(func (local {locals}) (br_table {targets} (i32.const 0)))")
    };
    assert_eq!(Execution::of(&[&with(&tangled(1000).repeat(8))]).spend(0).0, 0);
    assert_refused(&with(&tangled(1100)), Reason::Complexity, "complexity in function 2");
    assert_refused(&with(&tangled(1000).repeat(9)), Reason::Complexity, "complexity in all");
    let (results, values) = ("i32 ".repeat(60), "i32.const 1 ".repeat(60));
    let nest = format!("block (result {results}) ").repeat(1000) + &values + &"end ".repeat(1000);
    let blocks = format!("(func {})", (nest + &"drop ".repeat(60)).repeat(16));
    assert_refused(&with(&blocks), Reason::Complexity, "complexity in function 2");
    let large = with(&format!(r#"(data "{}")"#, "a".repeat(limits::MODULE_BYTES)));
    assert_refused(&large, Reason::Complexity, "bytes");
}

#[test]
fn custom_sections_and_other_exports_change_nothing() {
    let extras = r#"(@custom "name" "\01\ff\ff") (@custom "producers" (before first) "?")
        (export "fuel" (func $take))"#;
    let spend = |fields| Execution::of(&[&with(fields)]).spend(0);
    assert_eq!(spend(extras), spend(""));
}

fn fault<T: std::fmt::Debug>(result: Result<T>) -> Fault {
    result.unwrap_err().downcast().unwrap()
}

#[test]
fn each_load_has_its_own_instance_until_it_is_unloaded() {
    let wasm = with("");
    let mut execution = Execution::of(&[&wasm[..]; MAX_LOADED]);
    let fresh = execution.spend(0);
    for handle in 1..MAX_LOADED as i32 {
        assert_eq!(execution.metered(handle, 0, fresh.1).unwrap(), (0, 0));
    }
    execution.call::<_, ()>("unload", 0).unwrap();
    assert_eq!(fault(execution.call::<_, ()>("unload", 0)), Fault::UnknownHandle(0));
    assert_eq!(execution.load(&wasm).unwrap(), 0);
    assert_eq!(execution.spend(0), fresh);
    assert_eq!(fault(execution.load(&wasm)), Fault::TooManyLoaded);
}

#[test]
fn a_module_or_fuel_outside_executions_memory_halts_it() {
    let execution = || Execution::of(&[&with("")]);
    assert_eq!(fault(execution().call::<_, i32>("load", (1, -1))), Fault::ExecutionPointer);
    let run = execution().call::<_, u32>("run", (0, 0, 0, 0, 0, 0, -4));
    assert_eq!(fault(run), Fault::ExecutionPointer);
}
