//! Execution's side: the three functions that it imports.

use super::application::{Applications, Instance};
use crate::abi::{Execution, Fault, Instances, Span};
use crate::{RUNNER_MODULE, SERVICE_EXPORT};
use std::rc::Rc;
use wasmtime::error::Context;
use wasmtime::{Caller, Error, Extern, Linker, Memory, Result, TypedFunc};

/// The runner's state for one Execution. It belongs in the data of that module's store.
pub struct Runner {
    applications: Applications,
    instances: Instances<Instance>,
    exports: Option<Rc<Exports>>,
}

impl Runner {
    pub fn new(applications: Applications) -> Self {
        Self { instances: Instances::new(applications.count()), applications, exports: None }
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
        "run",
        move |caller: Caller<'_, T>,
              handle: i32,
              entry: u32,
              input: u32,
              input_length: u32,
              scratch: u32,
              scratch_length: u32| {
            let input = Span::new(input, input_length);
            let scratch = Span::new(scratch, scratch_length);
            Running::new(caller, runner)?.run(handle, entry, input, scratch)
        },
    )?;
    linker.func_wrap(RUNNER_MODULE, "reset", move |mut caller: Caller<'_, T>| {
        runner(caller.data_mut()).instances.reset();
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

    fn builtin(&mut self, name: Span, version: u32) -> Result<i32> {
        let (memory, data) = self.exports.memory.data_and_store_mut(&mut self.caller);
        let name = &memory[name.within(memory.len()).ok_or(Fault::ExecutionPointer)?];
        Ok((self.runner)(data).applications.find(name, version).map_or(-1, |index| index as i32))
    }

    fn run(&mut self, handle: i32, entry: u32, input: Span, scratch: Span) -> Result<u32> {
        let size = self.exports.memory.data_size(&self.caller);
        input.within(size).and(scratch.within(size)).ok_or(Fault::ExecutionPointer)?;
        let runner = self.runner();
        let live = runner.instances.begin(handle)?;
        let name = runner.applications.name(handle as usize);
        let culprit = || format!("while application `{name}` ran");
        let mut instance = match live {
            Some(instance) => instance,
            None => runner.applications.instantiate(handle as usize).with_context(culprit)?,
        };
        let outcome = instance.run(self, entry, input, scratch).with_context(culprit)?;
        self.runner().instances.end(handle, instance, outcome)?;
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
