//! The application's side: compiling, instantiating, and its two imports.
#![allow(unsafe_code)]

use super::cap::{MemoryCap, TABLE_ELEMENTS};
use crate::abi::{Execution, Invocation, Outcome, Span, Step};
use crate::{APPLICATION_INTERFACE, APPLICATION_MEMORY, Builtin};
use std::ptr::NonNull;
use std::sync::Arc;
use wasmtime::error::Context;
use wasmtime::{
    Caller, Enabled, Engine, Error, InstancePre, Linker, Memory, Module, PoolingAllocationConfig,
    Result, Store, TypedFunc,
};

/// How many Executions may run at once from one [`Applications`].
pub const MAX_EXECUTIONS: u32 = 64;

/// How much of an application's memory a reset rewrites in place. The kernel takes back
/// the rest, and the next run pays a page fault for each page of that which it touches.
const RESIDENT_BYTES: usize = 2 << 20;

/// The compiled builtins. A handle is an index among them.
#[derive(Clone)]
pub struct Applications(Arc<[(Builtin, InstancePre<Guest>)]>);

impl Applications {
    /// After this, running them opens no file and maps no code.
    pub fn compile(builtins: &[Builtin]) -> Result<Self> {
        let engine = engine(MAX_EXECUTIONS * builtins.len().max(1) as u32)?;
        let mut linker = Linker::new(&engine);
        linker.func_wrap(APPLICATION_INTERFACE, "call", call)?;
        linker.func_wrap(APPLICATION_INTERFACE, "take", take)?;
        let prepare = |builtin: &Builtin| -> Result<_> {
            let module = Module::new(&engine, builtin.wasm)?;
            module.initialize_copy_on_write_image()?;
            Ok((*builtin, linker.instantiate_pre(&module)?))
        };
        let compiled = builtins.iter().map(|builtin| {
            prepare(builtin).with_context(|| format!("application `{}`", builtin.name))
        });
        compiled.collect::<Result<_>>().map(Self)
    }

    pub(super) fn count(&self) -> usize {
        self.0.len()
    }

    pub(super) fn find(&self, name: &[u8], version: u32) -> Option<usize> {
        self.0.iter().position(|(it, _)| it.name.as_bytes() == name && it.version == version)
    }

    pub(super) fn name(&self, index: usize) -> &'static str {
        self.0[index].0.name
    }

    pub(super) fn instantiate(&self, index: usize) -> Result<Instance> {
        let prepared = &self.0[index].1;
        let guest = Guest {
            cap: MemoryCap(APPLICATION_MEMORY),
            memory: None,
            invocation: Invocation::default(),
            execution: None,
        };
        let mut store = Store::new(prepared.module().engine(), guest);
        store.limiter(|guest| &mut guest.cap);
        let instance = prepared.instantiate(&mut store)?;
        let memory = instance.get_memory(&mut store, "memory").context("it exports no memory")?;
        store.data_mut().memory = Some(memory);
        let entry = instance.get_typed_func(&mut store, APPLICATION_INTERFACE)?;
        Ok(Instance { store, entry })
    }
}

fn engine(instances: u32) -> Result<Engine> {
    let mut pool = PoolingAllocationConfig::new();
    pool.total_core_instances(instances)
        .total_memories(instances)
        .total_tables(instances)
        .max_memory_size(APPLICATION_MEMORY)
        .table_elements(TABLE_ELEMENTS)
        .linear_memory_keep_resident(RESIDENT_BYTES)
        .table_keep_resident(RESIDENT_BYTES)
        // Where the kernel can list the pages that were written, a reset touches only those.
        .pagemap_scan(Enabled::Auto);
    Engine::new(super::deterministic_config().allocation_strategy(pool))
}

type AnyExecution<'a> = dyn Execution<Error = Error> + 'a;

struct Guest {
    cap: MemoryCap,
    memory: Option<Memory>,
    invocation: Invocation,
    /// Set only within [`Instance::run`]. A store's data can hold no borrow.
    execution: Option<NonNull<AnyExecution<'static>>>,
}

pub(super) struct Instance {
    store: Store<Guest>,
    entry: TypedFunc<(u32, u32), u32>,
}

#[derive(Debug, thiserror::Error)]
#[error("the run ended early: {0:?}")]
struct Unwind(Outcome);

impl Instance {
    pub fn run(
        &mut self,
        execution: &mut AnyExecution<'_>,
        entry: u32,
        input: Span,
        scratch: Span,
    ) -> Result<Outcome> {
        // SAFETY: this changes only the lifetime. The pointer is followed only by the
        // imports, which run only inside the call below, while `execution` is borrowed.
        let execution = unsafe {
            std::mem::transmute::<NonNull<AnyExecution<'_>>, NonNull<AnyExecution<'static>>>(
                execution.into(),
            )
        };
        let guest = self.store.data_mut();
        guest.invocation = Invocation::new(input, scratch);
        guest.execution = Some(execution);
        let status = self.entry.call(&mut self.store, (entry, input.length));
        self.store.data_mut().execution = None;
        status.map(Outcome::of_status).or_else(|error| Ok(error.downcast::<Unwind>()?.0))
    }
}

fn parts<'a>(
    caller: &'a mut Caller<'_, Guest>,
) -> Result<(&'a mut Invocation, &'a mut AnyExecution<'static>, &'a mut [u8])> {
    let Guest { memory: Some(memory), execution: Some(mut execution), .. } = *caller.data() else {
        wasmtime::bail!("it called an import from its start function");
    };
    let (memory, guest) = memory.data_and_store_mut(caller);
    // SAFETY: `Instance::run` is on the stack, and has lent its exclusive borrow. Only one
    // import of an instance runs at a time, since a running instance cannot be reentered.
    Ok((&mut guest.invocation, unsafe { execution.as_mut() }, memory))
}

fn call(
    mut caller: Caller<'_, Guest>,
    service: u32,
    a: u32,
    a_length: u32,
    b: u32,
    b_length: u32,
) -> Result<i32> {
    let (invocation, execution, memory) = parts(&mut caller)?;
    let (a, b) = (Span::new(a, a_length), Span::new(b, b_length));
    match invocation.call(execution, memory, service, a, b)? {
        Step::Resume(length) => Ok(length),
        Step::Unwind(outcome) => Err(Unwind(outcome).into()),
    }
}

fn take(mut caller: Caller<'_, Guest>, destination: u32) -> Result<()> {
    let (invocation, execution, memory) = parts(&mut caller)?;
    Ok(invocation.take(execution, memory, destination)?)
}
