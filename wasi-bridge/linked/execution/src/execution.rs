//! Execution's side: the functions that it imports.

use crate::{builtin, interpreted, or_halt};
use splitbft_bridge::Region::Compartment;
use splitbft_runner::abi::{Execution, Fault, Fuel, Invocation, Outcome, Span};
use splitbft_runner::handles::Handles;
use std::cell::RefCell;

#[link(wasm_import_module = "compartment")]
unsafe extern "C" {
    safe fn splitbft_service(service: u32, a_length: u32, b_length: u32) -> i64;
}

#[derive(Clone)]
enum Module {
    Builtin,
    Deployed(interpreted::Module),
}

enum Instance {
    Builtin(builtin::Instance),
    Deployed(Box<interpreted::Instance>),
}

thread_local! {
    /// A service may call the runner, so this is never borrowed during a run.
    static HANDLES: RefCell<Handles<Module, Instance>> =
        RefCell::new(Handles::new([Module::Builtin]));
}

/// The Execution that this is linked with.
pub struct Linked;

impl Execution for Linked {
    type Error = Fault;

    fn read(&mut self, pointer: u32, bytes: &mut [u8]) -> Result<(), Fault> {
        Compartment.read_into(pointer, bytes).ok_or(Fault::ExecutionPointer)
    }

    fn write(&mut self, pointer: u32, bytes: &[u8]) -> Result<(), Fault> {
        Compartment.store(pointer, bytes).ok_or(Fault::ExecutionPointer)
    }

    fn service(&mut self, service: u32, a_length: u32, b_length: u32) -> Result<i64, Fault> {
        Ok(splitbft_service(service, a_length, b_length))
    }
}

fn copy(pointer: u32, length: u32) -> Vec<u8> {
    or_halt(Compartment.copy(Span::new(pointer, length)).ok_or(Fault::ExecutionPointer))
}

#[unsafe(export_name = "splitbft_runner_1.builtin")]
extern "C" fn find_builtin(name: u32, length: u32, version: u32) -> i32 {
    if (&*copy(name, length), version) == (b"kv", 1) { 0 } else { -1 }
}

#[unsafe(export_name = "splitbft_runner_1.load")]
extern "C" fn load(module: u32, length: u32) -> i32 {
    match interpreted::Module::new(&copy(module, length)) {
        Ok(module) => or_halt(HANDLES.with_borrow_mut(|it| it.load(Module::Deployed(module)))),
        Err(refusal) => -(refusal.reason as i32),
    }
}

#[unsafe(export_name = "splitbft_runner_1.unload")]
extern "C" fn unload(handle: i32) {
    or_halt(HANDLES.with_borrow_mut(|handles| handles.unload(handle)));
}

#[unsafe(export_name = "splitbft_runner_1.reset")]
extern "C" fn reset() {
    HANDLES.with_borrow_mut(Handles::reset);
}

#[unsafe(export_name = "splitbft_runner_1.run")]
extern "C" fn run(
    handle: i32,
    entry: u32,
    input: u32,
    input_length: u32,
    scratch: u32,
    scratch_length: u32,
    fuel: u32,
) -> u32 {
    let (input, scratch) = (Span::new(input, input_length), Span::new(scratch, scratch_length));
    or_halt(invoke(handle, entry, input, scratch, fuel)) as u32
}

fn invoke(
    handle: i32,
    entry: u32,
    input: Span,
    scratch: Span,
    fuel: u32,
) -> Result<Outcome, Fault> {
    Compartment.locate(input).and(Compartment.locate(scratch)).ok_or(Fault::ExecutionPointer)?;
    let (module, mut instance) = HANDLES.with_borrow_mut(|handles| {
        handles.begin(handle).map(|(module, instance)| (module.clone(), instance))
    })?;
    let metered = matches!(module, Module::Deployed(_));
    let fuel = metered.then(|| Fuel::load(&mut Linked, fuel)).transpose()?;
    let mut invocation = Invocation::new(input, scratch, fuel);
    instance = instance.or_else(|| match &module {
        Module::Builtin => Some(Instance::Builtin(builtin::Instance::fresh())),
        Module::Deployed(module) => invocation
            .charge(module.instance_cost)
            .then(|| Instance::Deployed(or_halt(module.instantiate()).into())),
    });
    let ending = match &mut instance {
        Some(Instance::Builtin(instance)) => instance.run(invocation, entry, input.length),
        Some(Instance::Deployed(instance)) => instance.run(&mut invocation, entry, input.length),
        None => Outcome::OutOfFuel,
    };
    let outcome = invocation.finish(&mut Linked, ending)?;
    let instance = instance.filter(|_| outcome.keeps_instance());
    HANDLES.with_borrow_mut(|handles| handles.end(handle, instance))?;
    Ok(outcome)
}
