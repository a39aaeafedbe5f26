//! Execution's side: the functions that it imports.

use super::applications::{Applications, Compiled};
use super::instance::Instance;
use super::observer::Run;
use crate::abi::{Execution, Fault, Fuel, Invocation, Outcome, Span};
use crate::handles::Handles;
use crate::{RUNNER_MODULE, SERVICE_EXPORT};
use std::rc::Rc;
use wasmtime::error::Context;
use wasmtime::{Caller, Error, Extern, Linker, Memory, Result, TypedFunc};

/// The runner's state for one Execution. It belongs in the data of that module's store.
pub struct Runner {
    applications: Applications,
    handles: Handles<Compiled, Instance>,
    exports: Option<Rc<Exports>>,
}

impl Runner {
    pub fn new(applications: Applications) -> Self {
        Self { handles: Handles::new(applications.builtins()), applications, exports: None }
    }
}

struct Exports {
    memory: Memory,
    service: TypedFunc<(u32, u32, u32), i64>,
}

/// Defines Execution's imports. `runner` finds the [`Runner`] in its store's data.
pub fn add_to_linker<T: 'static>(
    linker: &mut Linker<T>,
    runner: fn(&mut T) -> &mut Runner,
) -> Result<()> {
    linker.func_wrap(
        RUNNER_MODULE,
        "builtin",
        move |caller: Caller<'_, T>, name: u32, length: u32, version: u32| {
            Running::new(caller, runner)?.builtin(Span::new(name, length), version)
        },
    )?;
    linker.func_wrap(
        RUNNER_MODULE,
        "load",
        move |caller: Caller<'_, T>, module: u32, length: u32| {
            Running::new(caller, runner)?.load(Span::new(module, length))
        },
    )?;
    linker.func_wrap(
        RUNNER_MODULE,
        "unload",
        move |mut caller: Caller<'_, T>, handle: i32| -> Result<()> {
            Ok(runner(caller.data_mut()).handles.unload(handle)?)
        },
    )?;
    linker.func_wrap(
        RUNNER_MODULE,
        "run",
        move |caller: Caller<'_, T>,
              handle: i32,
              entry: u32,
              input: u32,
              input_length: u32,
              scratch: u32,
              scratch_length: u32,
              fuel: u32| {
            let input = Span::new(input, input_length);
            let scratch = Span::new(scratch, scratch_length);
            Running::new(caller, runner)?.run(handle, entry, input, scratch, fuel)
        },
    )?;
    linker.func_wrap(RUNNER_MODULE, "reset", move |mut caller: Caller<'_, T>| {
        runner(caller.data_mut()).handles.reset();
    })?;
    Ok(())
}

/// An Execution that is inside one of its imports.
struct Running<'a, T: 'static> {
    caller: Caller<'a, T>,
    runner: fn(&mut T) -> &mut Runner,
    exports: Rc<Exports>,
}

impl<'a, T> Running<'a, T> {
    fn new(mut caller: Caller<'a, T>, runner: fn(&mut T) -> &mut Runner) -> Result<Self> {
        if let Some(exports) = runner(caller.data_mut()).exports.clone() {
            return Ok(Self { caller, runner, exports });
        }
        let memory = caller.get_export("memory").and_then(Extern::into_memory);
        let service = caller.get_export(SERVICE_EXPORT).and_then(Extern::into_func);
        let (memory, service) = memory.zip(service).with_context(|| {
            format!("a module that uses the runner must export `memory` and `{SERVICE_EXPORT}`")
        })?;
        let service = service.typed(&caller).context(SERVICE_EXPORT)?;
        let exports = Rc::new(Exports { memory, service });
        runner(caller.data_mut()).exports = Some(exports.clone());
        Ok(Self { caller, runner, exports })
    }

    fn runner(&mut self) -> &mut Runner {
        (self.runner)(self.caller.data_mut())
    }

    fn bytes(&mut self, span: Span) -> Result<(&[u8], &mut Runner), Fault> {
        let (memory, data) = self.exports.memory.data_and_store_mut(&mut self.caller);
        let range = span.within(memory.len()).ok_or(Fault::ExecutionPointer)?;
        Ok((&memory[range], (self.runner)(data)))
    }

    fn builtin(&mut self, name: Span, version: u32) -> Result<i32> {
        let (name, runner) = self.bytes(name)?;
        Ok(runner.applications.find(name, version).map_or(-1, |index| index as i32))
    }

    fn load(&mut self, module: Span) -> Result<i32> {
        let (wasm, runner) = self.bytes(module)?;
        Ok(match runner.applications.load(wasm).context("while it compiled an application")? {
            Ok(compiled) => runner.handles.load(compiled)?,
            Err(refusal) => -(refusal.reason as i32),
        })
    }

    fn run(
        &mut self,
        handle: i32,
        entry: u32,
        input: Span,
        scratch: Span,
        fuel: u32,
    ) -> Result<u32> {
        let size = self.exports.memory.data_size(&self.caller);
        input.within(size).and(scratch.within(size)).ok_or(Fault::ExecutionPointer)?;
        let (compiled, mut instance) = self.runner().handles.begin(handle)?;
        let (name, instance_cost) = (compiled.name, compiled.instance_cost);
        let observer = compiled.observer.clone();
        let culprit = || match name {
            Some(name) => format!("while application `{name}` ran"),
            None => "while a deployed application ran".into(),
        };
        let fuel = instance_cost.map(|_| Fuel::load(self, fuel)).transpose()?;
        let mut invocation = Invocation::new(input, scratch, fuel);
        if instance.is_none() && invocation.charge(instance_cost.unwrap_or(0)) {
            let compiled = self.runner().handles.module(handle)?;
            instance = Some(Instance::new(compiled).with_context(culprit)?);
        }
        let ending = match &mut instance {
            Some(it) => it
                .run(self, &mut invocation, entry, input.length)
                .map_err(|error| error.context(culprit()))?,
            None => Outcome::OutOfFuel,
        };
        let outcome = invocation.finish(self, ending)?;
        if let Some((observer, wasm)) = observer {
            let [before, after] =
                [fuel, invocation.fuel].map(|it| it.map_or(0, |it| it.left.max(0)));
            let ending = instance.as_mut().map(Instance::take_ending).unwrap_or_default();
            observer(Run { wasm, entry, fuel: before - after, outcome, ending });
        }
        self.runner().handles.end(handle, instance.filter(|_| outcome.keeps_instance()))?;
        Ok(outcome as u32)
    }
}

impl<T> Execution for Running<'_, T> {
    type Error = Error;

    fn read(&mut self, pointer: u32, bytes: &mut [u8]) -> Result<(), Fault> {
        let read = self.exports.memory.read(&self.caller, pointer as usize, bytes);
        read.map_err(|_| Fault::ExecutionPointer)
    }

    fn write(&mut self, pointer: u32, bytes: &[u8]) -> Result<(), Fault> {
        let written = self.exports.memory.write(&mut self.caller, pointer as usize, bytes);
        written.map_err(|_| Fault::ExecutionPointer)
    }

    fn service(&mut self, service: u32, a_length: u32, b_length: u32) -> Result<i64> {
        self.exports.service.call(&mut self.caller, (service, a_length, b_length))
    }
}
