//! The application's side: one instance, and its two imports.
#![allow(unsafe_code)]

use super::applications::Compiled;
use super::cap::MemoryCap;
use super::observer::{Ending, REPLY};
use crate::abi::{Execution, Invocation, Outcome, Span, Step};
use crate::metering::limits::STACK_SLOTS;
use crate::metering::{GAUGE_EXPORTS, Gauges, INITIALIZE_EXPORT};
use crate::{APPLICATION_INTERFACE, BUILTIN_MEMORY};
use std::ptr::NonNull;
use wasmtime::error::Context;
use wasmtime::{
    AsContextMut, Caller, Engine, Error, Global, Linker, Memory, Result, Store, Trap, TypedFunc,
    WasmBacktrace,
};

type AnyExecution<'a> = dyn Execution<Error = Error> + 'a;

pub(super) struct Guest {
    cap: MemoryCap,
    memory: Option<Memory>,
    /// A metered module's globals, in the order of [`GAUGE_EXPORTS`].
    gauges: Option<[Global; 3]>,
    invocation: Invocation,
    /// Set only within [`Instance::run`]. A store's data can hold no borrow.
    execution: Option<NonNull<AnyExecution<'static>>>,
    /// Why an import unwound the application. Passed up as an error, a trap in a service would
    /// look like the application's own.
    unwound: Option<Result<Outcome>>,
    /// Present only under an observer.
    ending: Option<Ending>,
}

pub(super) struct Instance {
    store: Store<Guest>,
    entry: TypedFunc<(u32, u32), u32>,
    /// Until it has run.
    initialize: Option<TypedFunc<(), ()>>,
}

pub(super) fn linker(engine: &Engine) -> Result<Linker<Guest>> {
    let mut linker = Linker::new(engine);
    linker.func_wrap(APPLICATION_INTERFACE, "call", call)?;
    linker.func_wrap(APPLICATION_INTERFACE, "take", take)?;
    Ok(linker)
}

impl Instance {
    pub fn new(compiled: &Compiled) -> Result<Self> {
        let guest = Guest {
            // A metered module stops itself sooner.
            cap: MemoryCap(BUILTIN_MEMORY),
            memory: None,
            gauges: None,
            invocation: Invocation::default(),
            execution: None,
            unwound: None,
            ending: compiled.observer.as_ref().map(|_| Ending::default()),
        };
        let mut store = Store::new(compiled.prepared.module().engine(), guest);
        store.limiter(|guest| &mut guest.cap);
        let instance = compiled.prepared.instantiate(&mut store)?;
        let memory = instance.get_memory(&mut store, "memory").context("it exports no memory")?;
        store.data_mut().memory = Some(memory);
        let entry = instance.get_typed_func(&mut store, APPLICATION_INTERFACE)?;
        let mut initialize = None;
        if compiled.instance_cost.is_some() {
            let [fuel, stack, pages] =
                GAUGE_EXPORTS.map(|name| instance.get_global(&mut store, name).context(name));
            store.data_mut().gauges = Some([fuel?, stack?, pages?]);
            let function = instance.get_func(&mut store, INITIALIZE_EXPORT);
            initialize = function.map(|function| function.typed(&store)).transpose()?;
        }
        Ok(Self { store, entry, initialize })
    }

    pub fn run(
        &mut self,
        execution: &mut AnyExecution<'_>,
        invocation: &mut Invocation,
        entry: u32,
        input_length: u32,
    ) -> Result<Outcome> {
        // SAFETY: this changes only the lifetime. The pointer is followed only by the
        // imports, which run only inside the call below, while `execution` is borrowed.
        let execution = unsafe {
            std::mem::transmute::<NonNull<AnyExecution<'_>>, NonNull<AnyExecution<'static>>>(
                execution.into(),
            )
        };
        self.store.data_mut().invocation = *invocation;
        lend_fuel(&mut self.store)?;
        let status = self.enter(execution, entry, input_length);
        self.store.data_mut().execution = None;
        collect_fuel(&mut self.store);
        *invocation = self.store.data().invocation;
        status.map(Outcome::of_status).or_else(|error| self.explain(error))
    }

    pub fn take_ending(&mut self) -> Ending {
        self.store.data_mut().ending.as_mut().map(std::mem::take).unwrap_or_default()
    }

    fn enter(
        &mut self,
        execution: NonNull<AnyExecution<'static>>,
        entry: u32,
        input_length: u32,
    ) -> Result<u32> {
        if let Some(initialize) = self.initialize.take() {
            self.empty_stack()?;
            initialize.call(&mut self.store, ())?;
        }
        self.empty_stack()?;
        self.store.data_mut().execution = Some(execution);
        self.entry.call(&mut self.store, (entry, input_length))
    }

    fn empty_stack(&mut self) -> Result<()> {
        let Some([_, stack, _]) = self.store.data().gauges else { return Ok(()) };
        stack.set(&mut self.store, STACK_SLOTS.into())
    }

    /// What another engine or machine might not have met stays an error, and halts the keep.
    fn explain(&mut self, error: Error) -> Result<Outcome> {
        if let Some(ending) = &mut self.store.data_mut().ending {
            let frames = error.downcast_ref().map_or(&[][..], WasmBacktrace::frames);
            ending.functions = frames.iter().map(|frame| frame.func_index()).collect();
        }
        if let Some(ending) = self.store.data_mut().unwound.take() {
            return ending;
        }
        match (self.store.data().gauges, error.downcast_ref::<Trap>()) {
            (Some(gauges), Some(&trap)) if trap != Trap::StackOverflow => {
                let [fuel, stack, pages] = gauges.map(|it| it.get(&mut self.store).unwrap_i64());
                Ok(Gauges { fuel, stack, pages }.explain_trap(trap == Trap::MemoryOutOfBounds))
            }
            _ => Err(error),
        }
    }
}

fn lend_fuel(mut store: impl AsContextMut<Data = Guest>) -> Result<()> {
    let guest = store.as_context().data();
    let (Some([global, ..]), Some(fuel)) = (guest.gauges, guest.invocation.fuel) else {
        return Ok(());
    };
    global.set(&mut store, fuel.left.into())
}

fn collect_fuel(mut store: impl AsContextMut<Data = Guest>) {
    let Some([global, ..]) = store.as_context().data().gauges else { return };
    let left = global.get(&mut store).unwrap_i64();
    if let Some(fuel) = &mut store.as_context_mut().data_mut().invocation.fuel {
        fuel.left = left;
    }
}

/// Takes one step of the invocation, on behalf of an import.
fn import(
    mut caller: Caller<'_, Guest>,
    step: impl FnOnce(&mut Invocation, &mut AnyExecution<'static>, &mut [u8]) -> Result<Step>,
) -> Result<i32> {
    let Guest { memory: Some(memory), execution: Some(mut execution), .. } = *caller.data() else {
        caller.data_mut().unwound = Some(Ok(Outcome::Trap));
        wasmtime::bail!("it called an import before its first run");
    };
    collect_fuel(&mut caller);
    let (memory, guest) = memory.data_and_store_mut(&mut caller);
    // SAFETY: `Instance::run` is on the stack, and has lent its exclusive borrow. Only one
    // import of an instance runs at a time, since a running instance cannot be reentered.
    let step = step(&mut guest.invocation, unsafe { execution.as_mut() }, memory);
    lend_fuel(&mut caller)?;
    caller.data_mut().unwound = Some(match step {
        Ok(Step::Resume(result)) => return Ok(result),
        Ok(Step::Unwind(outcome)) => Ok(outcome),
        Err(error) => Err(error),
    });
    wasmtime::bail!("the run ended early")
}

fn call(
    mut caller: Caller<'_, Guest>,
    service: u32,
    a: u32,
    a_length: u32,
    b: u32,
    b_length: u32,
) -> Result<i32> {
    let (a, b) = (Span::new(a, a_length), Span::new(b, b_length));
    if let Guest { ending: Some(_), memory: Some(memory), .. } = *caller.data()
        && service == REPLY
    {
        let memory = memory.data(&caller);
        let last_words = a.within(memory.len()).map_or(Vec::new(), |range| memory[range].into());
        caller.data_mut().ending = Some(Ending { last_words, functions: Vec::new() });
    }
    import(caller, |invocation, execution, memory| {
        invocation.call(execution, memory, service, a, b)
    })
}

fn take(caller: Caller<'_, Guest>, destination: u32) -> Result<()> {
    import(caller, |invocation, execution, memory| {
        Ok(invocation.take(execution, memory, destination)?)
    })
    .map(drop)
}
