//! Compiling and running modules.

use crate::gauge::Gauge;
use crate::wasi::{self, Stdio};
use crate::{Error, crypto};
use splitbft_provider::{Provider, Witness};
use splitbft_runner::native::{self, Applications, MemoryCap, OutOfMemory, Place, Runner};
use splitbft_runner::{AGREEMENT_MEMORY, Builtin, EXECUTION_MEMORY, RUNNER_MODULE, SERVICE_EXPORT};
use std::io::{Read, Write};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;
use wasmtime::{Cache, Caller, Engine, ExternType, InstancePre, Linker, Memory, Store};

/// What the imports of one running module work on.
pub(crate) struct State {
    pub stdio: Box<dyn Stdio>,
    /// The part of the seed that the module has yet to draw.
    pub seed: Vec<u8>,
    pub provider: Provider,
    /// Each read and write shows it the module's memory.
    pub gauge: Option<Gauge>,
    runner: Option<Runner>,
    memory: Option<Memory>,
    cap: MemoryCap,
}

/// The calling module's memory, and its state.
pub(crate) fn parts<'a>(
    caller: &'a mut Caller<'_, State>,
) -> wasmtime::Result<(&'a mut [u8], &'a mut State)> {
    match caller.data().memory {
        Some(memory) => Ok(memory.data_and_store_mut(caller)),
        None => wasmtime::bail!("the module called an import before `_start`"),
    }
}

/// Compiles modules. At most 64 of those that import the runner may run at once.
pub struct Runtime {
    linker: Linker<State>,
    place: Place,
    cache: Option<Cache>,
    builtins: Vec<Builtin>,
    observer: Option<native::Observer>,
    /// Compiled along with the first module that imports the runner.
    applications: Mutex<Option<Applications>>,
}

impl Runtime {
    pub fn new(builtins: &[Builtin]) -> Result<Self, Error> {
        Self::in_place(Place::Process, builtins, None)
    }

    /// For testing applications, outside any cluster.
    pub fn observed(builtins: &[Builtin], observer: native::Observer) -> Result<Self, Error> {
        Ok(Self { observer: Some(observer), ..Self::new(builtins)? })
    }

    pub(crate) fn in_place(
        place: Place,
        builtins: &[Builtin],
        cache: Option<Cache>,
    ) -> Result<Self, Error> {
        let linker =
            linker(place, cache.clone()).map_err(|error| Error::Engine(format!("{error:#}")))?;
        Ok(Self {
            linker,
            place,
            cache,
            builtins: builtins.to_vec(),
            observer: None,
            applications: Mutex::default(),
        })
    }

    /// Running the result opens no file, so a confined process can do it.
    pub fn compile(&self, wasm: &[u8]) -> Result<Module, Error> {
        let invalid = |error: wasmtime::Error| Error::Invalid(format!("{error:#}"));
        let module = wasmtime::Module::new(self.linker.engine(), wasm).map_err(invalid)?;
        let prepared =
            self.linker.instantiate_pre(&module).map_err(|error| match error
                .downcast_ref::<wasmtime::UnknownImportError>(
            ) {
                Some(import) => Error::RefusedImport {
                    module: import.module().into(),
                    name: import.name().into(),
                },
                None => invalid(error),
            })?;
        let uses_runner = module.imports().any(|import| import.module() == RUNNER_MODULE);
        check_exports(&module, uses_runner)?;
        module.initialize_copy_on_write_image().map_err(invalid)?;
        let applications = uses_runner.then(|| self.applications()).transpose()?;
        Ok(Module { prepared, applications, gauge: None, witness: None })
    }

    fn applications(&self) -> Result<Applications, Error> {
        let mut compiled = self.applications.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(applications) = &*compiled {
            return Ok(applications.clone());
        }
        let applications = Applications::compile(
            self.place,
            &self.builtins,
            self.observer.clone(),
            self.cache.clone(),
        )
        .map_err(|error| Error::Builtin(format!("{error:#}")))?;
        Ok(compiled.insert(applications).clone())
    }
}

fn linker(place: Place, cache: Option<Cache>) -> wasmtime::Result<Linker<State>> {
    let mut linker = Linker::new(&Engine::new(native::compartment_config(place).cache(cache))?);
    wasi::add_to_linker(&mut linker)?;
    crypto::add_to_linker(&mut linker)?;
    native::add_to_linker(&mut linker, |state: &mut State| {
        state.runner.as_mut().expect("a module that imports the runner is given one")
    })?;
    Ok(linker)
}

fn check_exports(module: &wasmtime::Module, uses_runner: bool) -> Result<(), Error> {
    let is_function = |name| matches!(module.get_export(name), Some(ExternType::Func(_)));
    let missing = if !matches!(module.get_export("memory"), Some(ExternType::Memory(_))) {
        "memory"
    } else if !is_function("_start") {
        "_start"
    } else if uses_runner && !is_function(SERVICE_EXPORT) {
        SERVICE_EXPORT
    } else {
        return Ok(());
    };
    Err(Error::Invalid(format!("it must export `{missing}`")))
}

/// A compiled module. Each run starts from fresh memory.
#[derive(Clone)]
pub struct Module {
    prepared: InstancePre<State>,
    applications: Option<Applications>,
    gauge: Option<Gauge>,
    witness: Option<Arc<dyn Witness>>,
}

impl Module {
    /// For the simulator alone.
    pub fn witnessed(&self, witness: Arc<dyn Witness>) -> Self {
        Self { witness: Some(witness), ..self.clone() }
    }

    pub(crate) fn gauged(&self, gauge: Gauge) -> Self {
        Self { gauge: Some(gauge), ..self.clone() }
    }

    /// Blocks until the module exits. It reads `stdio` as stdin and writes it as stdout.
    pub fn run(
        &self,
        seed: [u8; 32],
        stdio: impl Read + Write + Send + 'static,
    ) -> Result<(), Error> {
        on_large_stack(|| self.run_here(seed, stdio))
    }

    /// Whether running it may map code, for the applications that it loads.
    #[cfg(target_os = "linux")]
    pub(crate) fn compiles(&self) -> bool {
        self.applications.is_some()
    }

    /// Must be called within [`on_large_stack`].
    pub(crate) fn run_here(
        &self,
        seed: [u8; 32],
        stdio: impl Stdio + 'static,
    ) -> Result<(), Error> {
        let runner = self.applications.clone().map(Runner::new);
        // An Execution that is linked for Enarx has its runner inside.
        let is_execution = self.prepared.module().get_export(SERVICE_EXPORT).is_some();
        let state = State {
            stdio: Box::new(stdio),
            seed: seed.to_vec(),
            provider: Provider::with(self.witness.clone()),
            gauge: self.gauge.clone(),
            cap: MemoryCap(if is_execution { EXECUTION_MEMORY } else { AGREEMENT_MEMORY }),
            runner,
            memory: None,
        };
        match self.start(state).map_err(explain) {
            Err(Error::Exit(0)) => Ok(()),
            outcome => outcome,
        }
    }

    fn start(&self, state: State) -> wasmtime::Result<()> {
        let mut store = Store::new(self.prepared.module().engine(), state);
        store.limiter(|state| &mut state.cap);
        let instance = self.prepared.instantiate(&mut store)?;
        store.data_mut().memory = instance.get_memory(&mut store, "memory");
        instance.get_typed_func::<(), ()>(&mut store, "_start")?.call(&mut store, ())
    }
}

/// Does `work` on a thread whose stack holds the deepest nest of applications.
pub(crate) fn on_large_stack(work: impl FnOnce() -> Result<(), Error> + Send) -> Result<(), Error> {
    thread::scope(|scope| {
        let builder = thread::Builder::new().stack_size(native::THREAD_STACK);
        let thread = builder.spawn_scoped(scope, work).map_err(Error::system("start a thread"))?;
        thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

/// Recovers the error that an import raised, or else describes the trap, its cause first.
fn explain(error: wasmtime::Error) -> Error {
    if let Some(&OutOfMemory { wanted, cap }) = error.downcast_ref() {
        return Error::OutOfMemory { wanted, cap };
    }
    error.downcast().unwrap_or_else(|error| {
        let mut causes: Vec<_> = error.chain().map(ToString::to_string).collect();
        causes.reverse();
        Error::Trap(causes.join("\n"))
    })
}
