//! Deployed applications, on wasmi. They meter themselves, so they end as they do on wasmtime.

use crate::execution::Linked;
use crate::or_halt;
use splitbft_bridge::halt;
use splitbft_runner::APPLICATION_INTERFACE;
use splitbft_runner::abi::{Fault, Invocation, Outcome, Span, Step};
use splitbft_runner::metering::limits::STACK_SLOTS;
use splitbft_runner::metering::{self, GAUGE_EXPORTS, Gauges, INITIALIZE_EXPORT, Refusal};
use wasmi::{
    AsContextMut, Caller, Config, Engine, Error, Global, Linker, Memory, Store, TrapCode,
    TypedFunc, Val,
};

/// A slot takes 8 bytes. The margin is wide because running out of this first halts the keep.
const STACK_BYTES: usize = STACK_SLOTS as usize * 64;

#[derive(Clone)]
pub struct Module {
    compiled: wasmi::Module,
    pub instance_cost: i64,
}

pub struct Instance {
    store: Store<Guest>,
    exports: Exports,
    entry: TypedFunc<(u32, u32), u32>,
    /// Until it has run.
    initialize: Option<TypedFunc<(), ()>>,
}

#[derive(Clone, Copy)]
struct Exports {
    memory: Memory,
    /// In the order of [`GAUGE_EXPORTS`].
    gauges: [Global; 3],
}

#[derive(Default)]
struct Guest {
    /// Set once it is initialized. Before that it may call no import.
    exports: Option<Exports>,
    invocation: Invocation,
    /// Why an import unwound the application.
    unwound: Option<Outcome>,
}

impl Module {
    pub fn new(wasm: &[u8]) -> Result<Self, Refusal> {
        let metered = metering::instrument(wasm)?;
        let mut config = Config::default();
        config
            .set_max_stack_height(STACK_BYTES)
            .set_max_recursion_depth(STACK_SLOTS as usize)
            .set_max_cached_stacks(0);
        // An engine never frees code, so each module has its own.
        let compiled = wasmi::Module::new(&Engine::new(&config), &metered.wasm);
        // wasmi's own words could quote the module, which is secret.
        let compiled = or_halt(compiled.map_err(|_| "wasmi cannot load an application"));
        Ok(Self { compiled, instance_cost: metered.instance_cost })
    }

    pub fn instantiate(&self) -> Result<Instance, &'static str> {
        self.link().ok_or("wasmi cannot instantiate an application")
    }

    fn link(&self) -> Option<Instance> {
        let mut linker = Linker::new(self.compiled.engine());
        linker.func_wrap(APPLICATION_INTERFACE, "call", call).ok()?;
        linker.func_wrap(APPLICATION_INTERFACE, "take", take).ok()?;
        let mut store = Store::new(self.compiled.engine(), Guest::default());
        let instance = linker.instantiate_and_start(&mut store, &self.compiled).ok()?;
        let [fuel, stack, pages] = GAUGE_EXPORTS.map(|name| instance.get_global(&store, name));
        let memory = instance.get_memory(&store, "memory")?;
        Some(Instance {
            exports: Exports { memory, gauges: [fuel?, stack?, pages?] },
            entry: instance.get_typed_func(&store, APPLICATION_INTERFACE).ok()?,
            initialize: instance.get_typed_func(&store, INITIALIZE_EXPORT).ok(),
            store,
        })
    }
}

impl Instance {
    pub fn run(&mut self, invocation: &mut Invocation, entry: u32, input_length: u32) -> Outcome {
        self.store.data_mut().invocation = *invocation;
        self.exports.lend_fuel(&mut self.store);
        let status = self.enter(entry, input_length);
        self.exports.collect_fuel(&mut self.store);
        *invocation = self.store.data().invocation;
        status.map_or_else(|error| self.explain(&error), Outcome::of_status)
    }

    fn enter(&mut self, entry: u32, input_length: u32) -> Result<u32, Error> {
        let [_, stack, _] = self.exports.gauges;
        if let Some(initialize) = self.initialize.take() {
            set(stack, &mut self.store, STACK_SLOTS);
            initialize.call(&mut self.store, ())?;
        }
        set(stack, &mut self.store, STACK_SLOTS);
        self.store.data_mut().exports = Some(self.exports);
        self.entry.call(&mut self.store, (entry, input_length))
    }

    /// What another engine or machine might not have met halts the keep.
    fn explain(&mut self, error: &Error) -> Outcome {
        if let Some(outcome) = self.store.data_mut().unwound.take() {
            return outcome;
        }
        let [fuel, stack, pages] = self.exports.gauges.map(|gauge| get(gauge, &mut self.store));
        match error.as_trap_code() {
            None | Some(TrapCode::StackOverflow | TrapCode::OutOfSystemMemory) => {
                halt("wasmi failed while a deployed application ran")
            }
            Some(trap) => {
                Gauges { fuel, stack, pages }.explain_trap(trap == TrapCode::MemoryOutOfBounds)
            }
        }
    }
}

fn get(gauge: Global, store: impl AsContextMut) -> i64 {
    gauge.get(store).i64().expect("metering makes each gauge an i64")
}

fn set(gauge: Global, store: impl AsContextMut, value: i64) {
    gauge.set(store, Val::I64(value)).expect("metering makes each gauge a mutable i64");
}

impl Exports {
    fn lend_fuel(self, store: impl AsContextMut<Data = Guest>) {
        if let Some(fuel) = store.as_context().data().invocation.fuel {
            set(self.gauges[0], store, fuel.left);
        }
    }

    fn collect_fuel(self, mut store: impl AsContextMut<Data = Guest>) {
        let left = get(self.gauges[0], &mut store);
        if let Some(fuel) = &mut store.as_context_mut().data_mut().invocation.fuel {
            fuel.left = left;
        }
    }
}

/// Takes one step of the invocation, on behalf of an import.
fn import(
    mut caller: Caller<'_, Guest>,
    step: impl FnOnce(&mut Invocation, &mut [u8]) -> Result<Step, Fault>,
) -> Result<i32, Error> {
    let step = caller.data().exports.map_or(Step::Unwind(Outcome::Trap), |exports| {
        exports.collect_fuel(&mut caller);
        let (memory, guest) = exports.memory.data_and_store_mut(&mut caller);
        let step = or_halt(step(&mut guest.invocation, memory));
        exports.lend_fuel(&mut caller);
        step
    });
    match step {
        Step::Resume(result) => Ok(result),
        Step::Unwind(outcome) => {
            caller.data_mut().unwound = Some(outcome);
            Err(Error::new("the run ended early"))
        }
    }
}

fn call(
    caller: Caller<'_, Guest>,
    service: u32,
    a: u32,
    a_length: u32,
    b: u32,
    b_length: u32,
) -> Result<i32, Error> {
    let (a, b) = (Span::new(a, a_length), Span::new(b, b_length));
    import(caller, |invocation, memory| invocation.call(&mut Linked, memory, service, a, b))
}

fn take(caller: Caller<'_, Guest>, destination: u32) -> Result<(), Error> {
    import(caller, |invocation, memory| invocation.take(&mut Linked, memory, destination)).map(drop)
}
