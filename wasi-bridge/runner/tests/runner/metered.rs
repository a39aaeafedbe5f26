//! What a deployed application pays, and each way that it can fail.

use crate::execution::*;
use splitbft_runner::abi::Fault;
use splitbft_runner::handles::MAX_NESTING;
use wasmtime::Trap;

const DONE: u32 = 0;
const STOPPED: u32 = 2;
const TRAPPED: u32 = 4;
const OUT_OF_FUEL: u32 = 5;
const STACK_OVERFLOW: u32 = 6;
const OUT_OF_MEMORY: u32 = 7;
const BAD_POINTER: u32 = 8;

/// A fresh instance with one page.
const INSTANCE: i64 = 20_000 + 8192;
/// Entering an [`application`], and the 0 that it returns.
const FRAME: i64 = 2;

fn spend(fields: &str, body: &str) -> (u32, i64) {
    Execution::of(&[&application(fields, body)]).spend(0)
}

/// These figures follow from the table in `docs/imports.md`. Replicas must agree on them.
#[test]
fn fuel_follows_the_cost_table() {
    let sized = |name, size| format!("({name} (i32.const 0) (i32.const 0) (i32.const {size}))");
    let table = "(table 4 funcref) (elem $e func $f $f) (func $f)";
    let countdown = "(local.set 0 (i32.const 10))
        (loop (br_if 0 (local.tee 0 (i32.sub (local.get 0) (i32.const 1)))))";
    for (fields, body, cost) in [
        ("", "", 0),
        ("", "nop nop", 2),
        ("", countdown, 3 + 10 * 5),
        ("", "(if (i32.const 1) (then nop) (else nop nop nop))", 3),
        ("", "(if (i32.const 0) (then nop) (else nop nop nop))", 5),
        ("", "(block (block (br_table 0 1 (i32.const 1)) nop) nop) nop", 5),
        ("(func $f (local i64 i64 i64 i64 i64 i64 i64 i64) return nop)", "(call $f)", 4),
        ("", &sized("memory.fill", 807), 3 + 16 + 100),
        ("", &sized("memory.copy", 8000), 3 + 16 + 1000),
        (r#"(data $d "0123456789abcdef")"#, &sized("memory.init $d", 8), 2 + 3 + 16 + 1),
        (table, &sized("table.copy", 3), 6 * 16 + 3 + 64 + 3 * 16),
        (table, &sized("table.init $e", 2), 6 * 16 + 3 + 64 + 2 * 16),
        ("", "(drop (memory.grow (i32.const 3)))", 2 + 64 + 3 * 8192),
        ("", "(call $take (i32.const 0))", 2 + 100 + 8),
        ("", &call(NONE, 16), 7 + 100 + 2),
    ] {
        assert_eq!(spend(fields, body), (DONE, INSTANCE + FRAME + cost), "{body}");
    }
}

#[test]
fn only_a_fresh_instance_is_charged_and_initialized() {
    let fields = r#"(global $runs (mut i32) (i32.const 0))
        (func (export "_initialize") (global.set $runs (i32.const 40)))"#;
    let body = format!(
        "(global.set $runs (i32.add (global.get $runs) (i32.const 1)))
         (i32.store (i32.const 0) (global.get $runs)) {}",
        call(NONE, 1)
    );
    let mut execution = Execution::of(&[&application(fields, &body)]);
    for _ in 0..2 {
        assert_eq!((execution.spend(0).1, execution.get(SCRATCH)), (INSTANCE + 3 + 116, [41]));
        assert_eq!((execution.spend(0).1, execution.get(SCRATCH)), (116, [42]));
        execution.call::<(), ()>("reset", ()).unwrap();
    }
}

#[test]
fn each_failure_has_its_status_and_drops_the_instance() {
    let fields = "(table 2 funcref) (elem (i32.const 0) $recurse) (func $recurse (call $recurse))";
    let outside = "(drop (call $call (i32.const 0)
        (i32.const 0) (i32.const 0) (i32.const 65535) (i32.const 2)))";
    for (body, status) in [
        ("unreachable", TRAPPED),
        ("(drop (i32.div_u (i32.const 1) (i32.const 0)))", TRAPPED),
        ("(drop (i32.trunc_f32_s (f32.const nan)))", TRAPPED),
        ("(call_indirect (i32.const 1))", TRAPPED),
        ("(call_indirect (i32.const 2))", TRAPPED),
        ("(drop (call_indirect (result i32) (i32.const 0)))", TRAPPED),
        ("(table.copy (i32.const 0) (i32.const 0) (i32.const 3))", TRAPPED),
        ("(loop (br 0))", OUT_OF_FUEL),
        ("(loop (br_table 0 0 (local.get 0)))", OUT_OF_FUEL),
        ("(loop (call $take (i32.const 0)) (br 0))", OUT_OF_FUEL),
        ("(memory.fill (i32.const 0) (i32.const 0) (i32.const -1))", OUT_OF_FUEL),
        ("(call $recurse)", STACK_OVERFLOW),
        ("(call_indirect (i32.const 0))", STACK_OVERFLOW),
        ("(loop (drop (memory.grow (i32.const 1))) (br 0))", OUT_OF_MEMORY),
        ("(drop (memory.grow (i32.const -1)))", OUT_OF_MEMORY),
        ("(drop (i32.load (i32.const 65533)))", BAD_POINTER),
        ("(i32.store offset=4294967295 (i32.const -1) (i32.const 0))", BAD_POINTER),
        ("(memory.copy (i32.const 1) (i32.const 0) (i32.const 65536))", BAD_POINTER),
        ("(call $take (i32.const 65473))", BAD_POINTER),
        (outside, BAD_POINTER),
        (&call(STOP, 0), STOPPED),
    ] {
        let wasm = application(fields, &format!("(if (local.get $entry) (then {body}))"));
        let body = body.to_owned();
        on_large_stack(move || {
            let mut execution = Execution::of(&[&wasm]);
            let fresh = execution.spend(0);
            let (ended, left) = execution.metered(0, 1, 10_000_000).unwrap();
            assert_eq!((ended, left == -1), (status, status == OUT_OF_FUEL), "{body}");
            assert_eq!(execution.spend(0), fresh, "{body}");
        });
    }
}

#[test]
fn a_trap_has_paid_for_its_whole_block_and_no_more() {
    let body = "(block (drop (i32.load (i32.const -1))) nop nop) nop";
    assert_eq!(spend("", body), (BAD_POINTER, INSTANCE + 1 + 6));
}

#[test]
fn overdrawn_fuel_reaches_no_service_and_outranks_any_ending() {
    for body in ["", "unreachable", "(drop (i32.load (i32.const -1)))", &call(CRASH, 0)] {
        let wasm = application("", &format!("(block) {} {body}", "nop ".repeat(500)));
        for fuel in [i64::MIN, -1, 0, INSTANCE, INSTANCE + 400] {
            assert_eq!(Execution::of(&[&wasm]).metered(0, 0, fuel).unwrap(), (OUT_OF_FUEL, -1));
        }
    }
}

#[test]
fn a_service_sees_and_charges_the_fuel() {
    let mut execution = Execution::of(&[&application("", &call(CHARGE, 0))]);
    let own = INSTANCE + FRAME + 107;
    assert_eq!(execution.spend(0), (DONE, own + 5000));
    assert_eq!(i64::from_le_bytes(execution.get(SCRATCH)), PLENTY - own);
    assert_eq!(execution.metered(0, 0, 5000).unwrap(), (OUT_OF_FUEL, -1));
}

#[test]
fn a_trap_in_a_service_is_not_taken_for_the_applications() {
    let error = Execution::of(&[&application("", &call(CRASH, 0))]).metered(0, 0, PLENTY);
    assert_eq!(error.unwrap_err().downcast_ref(), Some(&Trap::UnreachableCodeReached));
}

#[test]
fn initializing_is_metered_and_may_call_no_import() {
    for (body, status) in [("(loop (br 0))", OUT_OF_FUEL), (&call(CRASH, 0), TRAPPED)] {
        let wasm = application(&format!(r#"(func (export "_initialize") {body})"#), "");
        assert_eq!(Execution::of(&[&wasm]).metered(0, 0, 100_000).unwrap().0, status);
    }
}

#[test]
fn memory_grows_to_the_limit_or_the_modules_own_maximum() {
    for (limits, spare) in [("1", 511), ("1 60000", 511), ("2 5", 3), ("512", 0)] {
        let text = format!(
            r#"(module (memory (export "memory") {limits})
              (func (export "splitbft_app_1") (param i32 i32) (result i32)
                (i32.lt_s (memory.grow (local.get 0)) (i32.const 0))))"#
        );
        let mut execution = Execution::of(&[&wat::parse_str(text).unwrap()]);
        let statuses = [spare, 0, 1, spare + 1, spare].map(|pages| execution.spend(pages).0);
        assert_eq!(statuses, [DONE, DONE, OUT_OF_MEMORY, OUT_OF_MEMORY, DONE], "{limits}");
    }
}

/// Recurses as deep as its entry number says, and there calls `DESCEND`. It computes `values`
/// floats both before and after the recursion, which would tempt an optimizer to keep them all.
fn recursion(values: usize) -> Vec<u8> {
    let chain = "(local.tee $y (f64.sqrt (local.get $y))) f64.add ".repeat(values);
    let sum = format!("(local.tee $y (f64.convert_i32_u (local.get 0))) {chain}");
    let function = format!(
        "(global $sum (mut f64) (f64.const 0))
         (func $recurse (param i32) (local $y f64)
           {sum} global.set $sum
           (if (local.get 0)
             (then (call $recurse (i32.sub (local.get 0) (i32.const 1))))
             (else {}))
           {sum} global.set $sum)",
        call(DESCEND, 0)
    );
    application(&function, "(call $recurse (local.get $entry)) (call $recurse (local.get $entry))")
}

#[test]
fn the_native_stack_holds_the_deepest_nest_with_every_run_at_its_limit() {
    on_large_stack(|| {
        // The entry point takes 11 slots, and each level 15 and its instructions' share.
        for (values, frame) in [(0, 15), (4000, 15 + 1000)] {
            let wasm = recursion(values);
            let mut execution = Execution::of(&[&wasm[..]; MAX_NESTING + 2]);
            let mut status = |last, depth| execution.descend(last, depth, PLENTY).map(|it| it.0);
            let (deepest, last) = ((65536 - 11) / frame - 1, MAX_NESTING as u32);
            assert_eq!(status(0, deepest + 1).unwrap(), STACK_OVERFLOW);
            assert_eq!(status(last, deepest).unwrap(), DONE);
            assert_eq!(status(last + 1, 0).unwrap_err().downcast_ref(), Some(&Fault::TooDeep));
        }
    });
}

#[test]
fn nested_runs_share_their_fuel() {
    let wasm = application("", &call(DESCEND, 0));
    let all = 3 * (INSTANCE + FRAME + 107);
    let descend = |fuel| Execution::of(&[&wasm[..]; 3]).descend(2, 0, fuel).unwrap();
    assert_eq!([descend(all), descend(all - 1)], [(DONE, 0), (STOPPED, -1)]);
}

#[test]
fn arithmetic_yields_only_the_canonical_nan() {
    let unary = ["sqrt", "ceil", "floor", "trunc", "nearest"].map(|name| (name, 1));
    let binary = ["add", "sub", "mul", "div", "min", "max"].map(|name| (name, 2));
    for (kind, other, conversion, canonical) in [
        ("f32", "f64", "demote_f64", 0x7fc0_0000),
        ("f64", "f32", "promote_f32", 0x7ff8_0000_0000_0000),
    ] {
        let operations = unary.into_iter().chain(binary).map(|(name, count)| (name, kind, count));
        for (name, from, count) in operations.chain([(conversion, other, 1)]) {
            let operands = format!("({from}.load (i32.const 8))").repeat(count);
            let body = format!(
                "(i64.store (i32.const 8) (i64.const -1))
                 ({kind}.store (i32.const 0) ({kind}.{name} {operands})) {}",
                call(NONE, 8)
            );
            let mut execution = Execution::of(&[&application("", &body)]);
            assert_eq!(execution.spend(0).0, DONE);
            assert_eq!(u64::from_le_bytes(execution.get(SCRATCH)), canonical, "{kind}.{name}");
        }
    }
}
