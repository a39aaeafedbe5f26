//! A scripted Execution.

use splitbft_runner::native::Place;
use splitbft_runner::native::{self, Applications, Runner, THREAD_STACK};
use std::sync::LazyLock;
use wasmtime::{Engine, Instance, Linker, Module, Result, Store};

const EXECUTION: &str = r#"(module
  (import "splitbft_runner_1" "builtin" (func $builtin (param i32 i32 i32) (result i32)))
  (import "splitbft_runner_1" "run" (func $run (param i32 i32 i32 i32 i32 i32 i32) (result i32)))
  (import "splitbft_runner_1" "reset" (func $reset))
  (import "splitbft_runner_1" "load" (func $load (param i32 i32) (result i32)))
  (import "splitbft_runner_1" "unload" (func $unload (param i32)))
  (memory (export "memory") 1)
  (func (export "builtin") (param i32 i32 i32) (result i32)
    (call $builtin (local.get 0) (local.get 1) (local.get 2)))
  (func (export "run") (param i32 i32 i32 i32 i32 i32 i32) (result i32)
    (call $run (local.get 0) (local.get 1) (local.get 2)
      (local.get 3) (local.get 4) (local.get 5) (local.get 6)))
  (func (export "reset") (call $reset))
  (func (export "load") (param i32 i32) (result i32) (call $load (local.get 0) (local.get 1)))
  (func (export "unload") (param i32) (call $unload (local.get 0)))
  (func $nest (param $handle i32) (result i64)
    (drop (call $run (local.get $handle) (i32.const 0)
      (i32.const 0) (i32.const 0) (i32.const 2000) (i32.const 4) (i32.const 3000)))
    (i64.const 0x4_0000_07d0))
  (func (export "splitbft_service") (param $service i32) (param $a i32) (param $b i32) (result i64)
    (local $page i32)
    (if (i32.load (i32.const 3020)) (then (return (i64.const -1))))
    (block $none (block $echo (block $stop (block $invalid (block $outside
    (block $reenter (block $nest (block $reset (block $charge (block $crash (block $descend
      (br_table $none $echo $stop $invalid $outside $reenter $nest $reset $charge $crash $descend
        (local.get $service)))
      ;; Run the next handle, if there is one, and stop the caller if that fails.
      (i32.store (i32.const 3008) (i32.add (i32.load (i32.const 3008)) (i32.const 1)))
      (if (i32.gt_u (i32.load (i32.const 3008)) (i32.load (i32.const 3012)))
        (then (return (i64.const -1))))
      (return (select (i64.const -2) (i64.const -1)
        (call $run (i32.load (i32.const 3008)) (i32.load (i32.const 3016))
          (i32.const 0) (i32.const 0) (i32.const 2000) (i32.const 4) (i32.const 3000)))))
      unreachable)
      ;; Leave the fuel that it saw in scratch, and take 5,000.
      (i64.store (i32.const 1000) (i64.load (i32.const 3000)))
      (i64.store (i32.const 3000) (i64.sub (i64.load (i32.const 3000)) (i64.const 5000)))
      (return (i64.const -1)))
      (call $reset) (return (i64.const -1)))
      (return (call $nest (i32.const 1))))
      (return (call $nest (i32.const 0))))
      (return (i64.const 0x8_7000_0000)))
      (return (i64.const -3)))
      (return (i64.const -2)))
      ;; Answer with the two lengths and the scratch, from a page that did not exist before.
      (local.set $page (i32.shl (memory.grow (i32.const 1)) (i32.const 16)))
      (i32.store8 (local.get $page) (local.get $a))
      (i32.store8 offset=1 (local.get $page) (local.get $b))
      (i32.store offset=2 (local.get $page) (i32.load (i32.const 1000)))
      (return (i64.or (i64.const 0x6_0000_0000) (i64.extend_i32_u (local.get $page)))))
    (i64.const -1)))"#;

pub const SCRATCH: u32 = 1000;
pub const NONE: u8 = 0;
pub const ECHO: u8 = 1;
pub const STOP: u8 = 2;
pub const INVALID: u8 = 3;
pub const OUTSIDE: u8 = 4;
pub const REENTER: u8 = 5;
pub const NEST: u8 = 6;
pub const RESET: u8 = 7;
pub const CHARGE: u8 = 8;
pub const CRASH: u8 = 9;
pub const DESCEND: u8 = 10;

const FUEL: u32 = 3000;
/// Three words: the handle that `DESCEND` ran last, the one to end with, and their entry.
const DESCENT: u32 = 3008;
/// While this is set, every service is `NONE`.
pub const MUTE: u32 = 3020;
pub const PLENTY: i64 = 1 << 32;

static MODULE: LazyLock<Module> = LazyLock::new(|| {
    let engine = Engine::new(&native::compartment_config(Place::Process)).unwrap();
    Module::new(&engine, wat::parse_str(EXECUTION).unwrap()).unwrap()
});
static NO_BUILTINS: LazyLock<Applications> =
    LazyLock::new(|| Applications::compile(Place::Process, &[], None, None).unwrap());

pub fn on_large_stack(test: impl FnOnce() + Send + 'static) {
    std::thread::Builder::new().stack_size(THREAD_STACK).spawn(test).unwrap().join().unwrap();
}

/// A module with one page of memory, whose entry point is `body` and then returns 0.
pub fn application(fields: &str, body: &str) -> Vec<u8> {
    let text = format!(
        r#"(module
          (import "splitbft_app_1" "call" (func $call (param i32 i32 i32 i32 i32) (result i32)))
          (import "splitbft_app_1" "take" (func $take (param i32)))
          {fields}
          (memory (export "memory") 1)
          (func (export "splitbft_app_1") (param $entry i32) (param $length i32) (result i32)
            {body}
            (i32.const 0)))"#
    );
    wat::parse_str(text).unwrap()
}

/// Six instructions that pass the first `length` bytes of memory to `service`, and one more.
pub fn call(service: u8, length: u32) -> String {
    format!(
        "(drop (call $call (i32.const {service})
           (i32.const 0) (i32.const {length}) (i32.const 0) (i32.const 0)))"
    )
}

pub struct Execution(Store<Runner>, Instance);

impl Execution {
    pub fn with(applications: &Applications) -> Self {
        let mut linker = Linker::new(MODULE.engine());
        native::add_to_linker(&mut linker, |runner| runner).unwrap();
        let mut store = Store::new(MODULE.engine(), Runner::new(applications.clone()));
        let instance = linker.instantiate(&mut store, &MODULE).unwrap();
        Self(store, instance)
    }

    /// Has no builtins, so `modules` get the handles from 0 on.
    pub fn of(modules: &[&[u8]]) -> Self {
        let mut execution = Self::with(&NO_BUILTINS);
        for (handle, wasm) in modules.iter().enumerate() {
            assert_eq!(execution.load(wasm).unwrap(), handle as i32);
        }
        execution
    }

    pub fn memory(&mut self) -> &mut [u8] {
        self.1.get_memory(&mut self.0, "memory").unwrap().data_mut(&mut self.0)
    }

    pub fn put(&mut self, address: u32, bytes: &[u8]) {
        self.memory()[address as usize..][..bytes.len()].copy_from_slice(bytes);
    }

    pub fn get<const N: usize>(&mut self, address: u32) -> [u8; N] {
        *self.memory()[address as usize..].first_chunk().unwrap()
    }

    pub fn call<P: wasmtime::WasmParams, R: wasmtime::WasmResults>(
        &mut self,
        name: &str,
        arguments: P,
    ) -> Result<R> {
        self.1.get_typed_func(&mut self.0, name)?.call(&mut self.0, arguments)
    }

    pub fn builtin(&mut self, name: &str, version: u32) -> i32 {
        self.put(0, name.as_bytes());
        self.call("builtin", (0, name.len() as u32, version)).unwrap()
    }

    pub fn load(&mut self, wasm: &[u8]) -> Result<i32> {
        let memory = self.1.get_memory(&mut self.0, "memory").unwrap();
        let missing = 64 - memory.size(&self.0);
        memory.grow(&mut self.0, missing)?;
        self.put(65536, wasm);
        self.call("load", (65536, wasm.len() as u32))
    }

    /// Runs with 64 bytes each of input and scratch. Returns the status, and the fuel left.
    pub fn metered(&mut self, handle: i32, entry: u32, fuel: i64) -> Result<(u32, i64)> {
        self.put(FUEL, &fuel.to_le_bytes());
        let status = self.call("run", (handle, entry, 0, 64, SCRATCH, 64, FUEL))?;
        Ok((status, i64::from_le_bytes(self.get(FUEL))))
    }

    /// Runs handle 0. Returns the status, and the fuel used.
    pub fn spend(&mut self, entry: u32) -> (u32, i64) {
        let (status, left) = self.metered(0, entry, PLENTY).unwrap();
        (status, PLENTY - left)
    }

    /// Runs handle 0, whose `DESCEND` runs handle 1, and so on up to `last`.
    pub fn descend(&mut self, last: u32, entry: u32, fuel: i64) -> Result<(u32, i64)> {
        self.put(DESCENT, [0, last, entry].map(u32::to_le_bytes).as_flattened());
        self.metered(0, entry, fuel)
    }
}
