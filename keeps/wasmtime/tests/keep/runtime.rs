//! Modules run inside the test's own process.

use crate::{RUNNER, SERVE, builtins, compartment};
use splitbft_keep::{AGREEMENT_MEMORY, Builtin, EXECUTION_MEMORY, Error, Module, Runtime};
use splitbft_wire::crypto::sha256;
use std::io::{Read, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::sync::LazyLock;
use std::thread;

static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new(&builtins()).unwrap());

fn compile(fields: &str, body: &str) -> Module {
    RUNTIME.compile(&compartment(fields, body)).unwrap()
}

/// The module's whole output. Its seed is the bytes 0 to 31.
fn run(module: &Module, input: &[u8]) -> Result<Vec<u8>, Error> {
    let (mut ours, theirs) = UnixStream::pair().unwrap();
    ours.write_all(input).unwrap();
    ours.shutdown(Shutdown::Write).unwrap();
    module.run(std::array::from_fn(|index| index as u8), theirs)?;
    let mut output = Vec::new();
    ours.read_to_end(&mut output).unwrap();
    Ok(output)
}

#[test]
fn the_seed_is_all_the_randomness_there_is() {
    let body = "(call $write_byte (call $random (i32.const 100) (i32.const 33)))
        (call $write_byte (call $random (i32.const -1) (i32.const 2)))
        (call $write_byte (call $random (i32.const 100) (i32.const 30)))
        (call $write_byte (call $random (i32.const 130) (i32.const 2)))
        (call $write_byte (call $random (i32.const 100) (i32.const 1)))
        (call $write (i32.const 100) (i32.const 32))";
    let expected: Vec<u8> = [29, 21, 0, 0, 29].into_iter().chain(0..32).collect();
    assert_eq!(run(&compile("", body), b"").unwrap(), expected);
}

#[test]
fn only_stdin_reads_and_only_stdout_writes() {
    let attempts = [
        ("$fd_read", 1, 0, 1, 8),
        ("$fd_read", 3, 0, 1, 8),
        ("$fd_write", 0, 0, 1, 8),
        ("$fd_write", 2, 0, 1, 8),
        ("$fd_write", 1, 65530, 1, 8),
        ("$fd_write", 1, 0, -1, 8),
        ("$fd_write", 1, 0, 1, 65533),
        ("$fd_write", 1, 100, 1, 8),
    ];
    let body = attempts.map(|(call, descriptor, vectors, count, result)| {
        format!(
            "(call $write_byte (call {call} (i32.const {descriptor})
               (i32.const {vectors}) (i32.const {count}) (i32.const {result})))"
        )
    });
    let module = compile(r#"(data (i32.const 100) "\ff\ff\00\00\02")"#, &body.concat());
    assert_eq!(run(&module, b"").unwrap(), [8, 8, 8, 8, 21, 21, 21, 21]);
}

#[test]
fn the_way_a_module_ends_is_reported() {
    let end = |body| run(&compile("", body), b"");
    assert!(end("(call $exit (i32.const 0)) unreachable").is_ok());
    assert!(matches!(end("(call $exit (i32.const 7))"), Err(Error::Exit(7))));
    let trap = end("unreachable").unwrap_err().to_string();
    assert!(trap.lines().next().unwrap().contains("unreachable"), "{trap}");
}

#[test]
fn endless_recursion_in_a_compartment_is_a_trap_on_any_callers_stack() {
    let error = run(&compile("(func $recurse (call $recurse))", "(call $recurse)"), b"");
    assert!(matches!(error, Err(Error::Trap(text)) if text.contains("call stack exhausted")));
}

#[test]
fn wasi_crypto_works_on_the_modules_memory() {
    let fields = r#"
      (import "wasi_ephemeral_crypto_symmetric" "symmetric_state_open"
        (func $open (param i32 i32 i32 i32 i32) (result i32)))
      (import "wasi_ephemeral_crypto_symmetric" "symmetric_state_absorb"
        (func $absorb (param i32 i32 i32) (result i32)))
      (import "wasi_ephemeral_crypto_symmetric" "symmetric_state_squeeze"
        (func $squeeze (param i32 i32 i32) (result i32)))
      (data (i32.const 100) "SHA-256\00\01")"#;
    let body = "
      (drop (call $open (i32.const 100) (i32.const 7) (i32.const 108) (i32.const 108) (i32.const 120)))
      (drop (call $absorb (i32.load (i32.const 120)) (i32.const 1000) (call $read)))
      (drop (call $squeeze (i32.load (i32.const 120)) (i32.const 200) (i32.const 32)))
      (call $write (i32.const 200) (i32.const 32))
      (call $write_byte (call $squeeze (i32.const 0) (i32.const 200) (i32.const 32)))";
    let output = run(&compile(fields, body), b"abc").unwrap();
    assert_eq!(output, [&sha256(&[b"abc"])[..], &[15]].concat());
}

#[test]
fn any_other_import_is_refused_by_name() {
    for (module, name) in [
        ("wasi_snapshot_preview1", "path_open"),
        ("wasi_snapshot_preview1", "clock_time_get"),
        ("wasi_ephemeral_crypto_asymmetric_common", "keypair_generate"),
        ("splitbft_app_1", "take"),
        ("env", "abort"),
    ] {
        let wasm = compartment(&format!(r#"(import "{module}" "{name}" (func))"#), "");
        let error = RUNTIME.compile(&wasm).err().unwrap();
        assert!(matches!(error, Error::RefusedImport { .. }));
        assert!(error.to_string().contains(&format!("`{module}.{name}`")));
    }
}

#[test]
fn a_module_that_is_no_compartment_is_refused_with_the_reason() {
    let text = |text: &str| wat::parse_str(text).unwrap();
    for (wasm, reason) in [
        (b"not wasm".to_vec(), "magic"),
        (text(r#"(module (func (export "_start")))"#), "`memory`"),
        (text(r#"(module (memory (export "memory") 1))"#), "`_start`"),
        (compartment(r#"(import "splitbft_runner_1" "reset" (func))"#, ""), "`splitbft_service`"),
        (compartment(r#"(import "wasi_ephemeral_crypto_kx" "kx_dh" (func))"#, ""), "kx_dh"),
        // A second memory would double the cap.
        (compartment("(memory 1)", ""), "multiple memories"),
    ] {
        let error = RUNTIME.compile(&wasm).err().unwrap();
        assert!(matches!(&error, Error::Invalid(text) if text.contains(reason)), "{error}");
    }
}

#[test]
fn memory_reaches_the_cap_and_one_page_more_halts_the_keep() {
    for (fields, limit) in [("", AGREEMENT_MEMORY), (RUNNER, EXECUTION_MEMORY)] {
        let grow = |pages: usize| {
            let body = format!("(call $write_byte (memory.grow (i32.const {pages})))");
            run(&compile(fields, &body), b"")
        };
        assert_eq!(grow(limit / 65536 - 1).unwrap(), [1]);
        let error = grow(limit / 65536).unwrap_err();
        assert!(matches!(error, Error::OutOfMemory { cap, .. } if cap == limit), "{error}");
    }
}

#[test]
fn builtins_are_compiled_only_for_a_module_that_imports_the_runner() {
    let runtime = Runtime::new(&[Builtin { name: "broken", version: 1, wasm: b"" }]).unwrap();
    assert!(runtime.compile(&compartment("", "")).is_ok());
    let error = runtime.compile(&compartment(RUNNER, "")).err().unwrap();
    assert!(matches!(error, Error::Builtin(text) if text.contains("`broken`")));
}

#[test]
fn a_trap_in_an_application_halts_the_keep_and_frees_its_slot() {
    let module = compile(RUNNER, SERVE);
    for _ in 0..100 {
        let error = run(&module, b"?").unwrap_err();
        assert!(matches!(error, Error::Trap(text) if text.contains("`shout`")));
    }
    assert_eq!(run(&module, b"on").unwrap(), b"on!");
}

#[test]
fn two_of_the_largest_clusters_run_at_once_from_one_runtime() {
    let execution = compile(RUNNER, SERVE);
    let agreement = compile("", "(call $write (i32.const 1000) (call $read)) (drop (call $read))");
    for _ in 0..5 {
        let start = |index| {
            let (module, answer) =
                if index % 3 == 0 { (execution.clone(), "a!") } else { (agreement.clone(), "a") };
            let (mut ours, theirs) = UnixStream::pair().unwrap();
            let keep = thread::spawn(move || module.run([0; 32], theirs));
            ours.write_all(b"a").unwrap();
            let mut output = vec![0; answer.len()];
            ours.read_exact(&mut output).unwrap();
            assert_eq!(output, answer.as_bytes());
            (ours, keep)
        };
        for (ours, keep) in (0..96).map(start).collect::<Vec<_>>() {
            drop(ours);
            keep.join().unwrap().unwrap();
        }
    }
}
