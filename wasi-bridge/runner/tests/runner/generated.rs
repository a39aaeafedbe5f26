//! Seeded programs, whole and damaged. `SPLITBFT_RUNNER_SEEDS` sets how many.

use crate::execution::*;
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use splitbft_runner::Builtin;
use splitbft_runner::native::Applications;
use splitbft_runner::native::Place;

const FUNCTIONS: u32 = 4;

fn seeds() -> std::ops::Range<u64> {
    0..std::env::var("SPLITBFT_RUNNER_SEEDS").map_or(60, |count| count.parse().unwrap())
}

/// Writes programs that always end, and never trap.
struct Author {
    random: ChaCha8Rng,
    /// The function being written, which calls only those before it.
    function: u32,
}

impl Author {
    fn program(seed: u64) -> Vec<u8> {
        let mut author = Self { random: ChaCha8Rng::seed_from_u64(seed), function: 0 };
        let mut fields = String::from(
            r#"(table funcref (elem $f0)) (data (i32.const 3) "seeded") (data $d "passive")
            (global $g (mut i32) (i32.const 7))"#,
        );
        for function in 0..FUNCTIONS {
            author.function = function;
            let (body, result) = (author.statements(3), author.value(3));
            fields += &format!(
                "(func $f{function} (param i32 i32) (result i32) (local i32 i32 i32 i32)
                   {body} {result})"
            );
        }
        let body = format!(
            "(i32.store (i32.const 60) (call $f{} (local.get 0) (local.get 1))) {}",
            FUNCTIONS - 1,
            call(NONE, 64)
        );
        application(&fields, &body)
    }

    fn statements(&mut self, depth: u32) -> String {
        (0..self.random.random_range(1..4)).map(|_| self.statement(depth)).collect()
    }

    fn statement(&mut self, depth: u32) -> String {
        let (x, y) = (self.value(2), self.value(2));
        let (a, b) =
            (format!("(i32.and {x} (i32.const 31))"), format!("(i32.and {y} (i32.const 7))"));
        let kind = self.random.random_range(0..if depth == 0 { 6 } else { 13 });
        let mut inner = || self.statements(depth - 1);
        match kind {
            0 => format!("(local.set 0 {x}) (local.set 1 {y})"),
            1 => format!("(global.set $g {x})"),
            2 => format!("(i32.store {a} {y})"),
            3 => format!("(memory.fill {a} {y} {b})"),
            4 => format!("(memory.copy {a} {b} {a})"),
            5 => format!("(memory.init $d {a} (i32.const 0) {b})"),
            6 => format!("(if {b} (then {}) (else {}))", inner(), inner()),
            7 => format!("(block {} (br_if 0 {b}) {})", inner(), inner()),
            8 => format!("(block (block (br_table 0 1 0 1 {b}) {}) {})", inner(), inner()),
            9 => format!("(if (i32.eqz {b}) (then (return {x}) {}))", inner()),
            10 => format!(
                "{x} {y} (block (param i32 i32) (result i32) {} i32.xor) global.set $g",
                inner()
            ),
            _ => {
                let counter = 2 + depth;
                format!(
                    "(local.set {counter} (i32.const 3)) (loop {}
                       (br_if 0 (local.tee {counter}
                         (i32.sub (local.get {counter}) (i32.const 1)))))",
                    inner()
                )
            }
        }
    }

    fn value(&mut self, depth: u32) -> String {
        if depth == 0 {
            let constant = format!("(i32.const {})", self.random.random::<i32>());
            let leaves = [&constant, "(local.get 0)", "(local.get 1)", "(global.get $g)"];
            return leaves[self.random.random_range(0..leaves.len())].into();
        }
        let (x, y) = (self.value(depth - 1), self.value(depth - 1));
        match self.random.random_range(0..12) {
            0 if self.function > 0 => format!("(call $f{} {x} {y})", self.function - 1),
            1 if self.function > 0 => {
                format!("(call_indirect (param i32 i32) (result i32) {x} {y} (i32.const 0))")
            }
            2 => format!("(i32.load (i32.and {x} (i32.const 31)))"),
            3 => format!("(block (result i32) (br_if 0 {x} {y}) i32.eqz)"),
            4 => format!(
                "(i32.reinterpret_f32 (f32.div (f32.reinterpret_i32 {x}) (f32.convert_i32_s {y})))"
            ),
            5 => format!("(i32.trunc_sat_f64_s (f64.sqrt (f64.convert_i32_s {x})))"),
            6 => "(memory.grow (i32.lt_u (memory.size) (i32.const 4)))".into(),
            7 => format!("(i32.mul {x} {y})"),
            8 => format!("(i32.rotl {x} {y})"),
            _ => format!("(i32.add {x} {y})"),
        }
    }
}

#[test]
fn a_metered_program_computes_what_the_original_does_and_needs_exactly_its_fuel() {
    for seed in seeds() {
        let wasm = &*Author::program(seed).leak();
        let applications = Applications::compile(
            Place::Process,
            &[Builtin { name: "", version: 1, wasm }],
            None,
            None,
        );
        let mut execution = Execution::with(&applications.unwrap());
        assert_eq!(execution.load(wasm).unwrap(), 1);
        let mut run = |handle, fuel| {
            execution.call::<(), ()>("reset", ()).unwrap();
            execution.put(SCRATCH, &[0; 64]);
            let (status, left) = execution.metered(handle, seed as u32, fuel).unwrap();
            (status, left, execution.get::<64>(SCRATCH))
        };
        let (original, used) = (run(0, 0), PLENTY - run(1, PLENTY).1);
        assert_eq!(run(1, used), (0, 0, original.2), "seed {seed}");
        assert_eq!(run(1, used - 1).0, 5, "seed {seed}");
    }
}

#[test]
fn a_damaged_module_is_refused_or_runs_and_never_halts_execution() {
    on_large_stack(|| {
        let mut execution = Execution::of(&[]);
        execution.put(MUTE, &[1]);
        let mut accepted = 0;
        for seed in seeds() {
            let (original, mut random) = (Author::program(seed), ChaCha8Rng::seed_from_u64(seed));
            for _ in 0..60 {
                let mut wasm = original.clone();
                for _ in 0..random.random_range(1..4) {
                    // The sections before the code are short, and get half of the damage.
                    let end = if random.random() { 200 } else { wasm.len() };
                    let place = random.random_range(0..end);
                    match random.random_range(0..8) {
                        0 => wasm.insert(place, random.random()),
                        1 => drop(wasm.remove(place)),
                        2..5 => wasm[place] = random.random(),
                        _ => wasm[place] ^= 1 << random.random_range(0..8),
                    }
                }
                let handle = execution.load(&wasm).unwrap();
                assert!((-7..=0).contains(&handle), "seed {seed}");
                if handle == 0 {
                    execution.metered(0, 0, 5_000_000).unwrap();
                    execution.call::<_, ()>("unload", 0).unwrap();
                    accepted += 1;
                }
            }
        }
        assert!(accepted > seeds().end, "only {accepted} damaged modules ran");
    });
}
