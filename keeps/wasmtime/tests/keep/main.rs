mod process;
mod runtime;

use splitbft_keep::Builtin;

/// A compartment whose `_start` is `body`, after the `fields` given.
fn compartment(fields: &str, body: &str) -> Vec<u8> {
    let text = format!(
        r#"(module
          (import "wasi_snapshot_preview1" "fd_read" (func $fd_read (param i32 i32 i32 i32) (result i32)))
          (import "wasi_snapshot_preview1" "fd_write" (func $fd_write (param i32 i32 i32 i32) (result i32)))
          (import "wasi_snapshot_preview1" "random_get" (func $random (param i32 i32) (result i32)))
          (import "wasi_snapshot_preview1" "proc_exit" (func $exit (param i32)))
          {fields}
          (memory (export "memory") 1)
          (func $write (param $pointer i32) (param $length i32)
            (i32.store (i32.const 0) (local.get $pointer))
            (i32.store (i32.const 4) (local.get $length))
            (drop (call $fd_write (i32.const 1) (i32.const 0) (i32.const 1) (i32.const 8))))
          (func $write_byte (param i32)
            (i32.store (i32.const 12) (local.get 0))
            (call $write (i32.const 12) (i32.const 1)))
          ;; Reads to address 1000, and returns the count.
          (func $read (result i32)
            (i32.store (i32.const 0) (i32.const 1000))
            (i32.store (i32.const 4) (i32.const 1000))
            (drop (call $fd_read (i32.const 0) (i32.const 0) (i32.const 1) (i32.const 8)))
            (i32.load (i32.const 8)))
          (func (export "_start") (local $count i32) {body}))"#
    );
    wat::parse_str(text).unwrap()
}

/// The fields of an Execution, whose one service writes its scratch to stdout.
const RUNNER: &str = r#"
  (import "splitbft_runner_1" "run" (func $run (param i32 i32 i32 i32 i32 i32 i32) (result i32)))
  (import "splitbft_runner_1" "load" (func $load (param i32 i32) (result i32)))
  (import "splitbft_runner_1" "reset" (func $reset))
  (func (export "splitbft_service") (param i32 i32 i32) (result i64)
    (call $write (i32.const 2000) (i32.add (local.get 1) (local.get 2)))
    (i64.const -1))"#;

/// Passes each read through the application, which is reset in between.
const SERVE: &str = "(loop $next
  (if (local.tee $count (call $read)) (then
    (drop (call $run (i32.const 0) (i32.const 0)
      (i32.const 1000) (local.get $count) (i32.const 2000) (i32.const 2000) (i32.const 0)))
    (call $reset)
    (br $next))))";

/// An application that hands its input and a `!` to a service, and traps on a `?`.
fn builtins() -> [Builtin; 1] {
    let text = r#"(module
      (import "splitbft_app_1" "call" (func $call (param i32 i32 i32 i32 i32) (result i32)))
      (import "splitbft_app_1" "take" (func $take (param i32)))
      (memory (export "memory") 1)
      (data (i32.const 0) "!")
      (func (export "splitbft_app_1") (param i32 i32) (result i32)
        (drop (memory.grow (i32.const 1)))
        (call $take (i32.const 65536))
        (if (i32.eq (i32.load8_u (i32.const 65536)) (i32.const 63)) (then unreachable))
        (drop (call $call (i32.const 0) (i32.const 65536) (local.get 1) (i32.const 0) (i32.const 1)))
        (i32.store8 (i32.const 0) (i32.const 0))
        (i32.const 0)))"#;
    [Builtin { name: "shout", version: 1, wasm: wat::parse_str(text).unwrap().leak() }]
}
