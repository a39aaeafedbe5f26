//! Compiles applications, for all the Executions of a process.

use super::cache::Cache;
use super::instance::{self, Guest};
use super::{METERED_STACK, Observer, Place, deterministic_config, with_stack};
use crate::metering::limits::TABLE_ELEMENTS;
use crate::metering::{self, Refusal};
use crate::{BUILTIN_MEMORY, Builtin};
use std::num::NonZeroUsize;
use std::sync::{Arc, Mutex, PoisonError};
use wasmtime::error::Context;
use wasmtime::{
    Enabled, Engine, InstancePre, Linker, Module, OptLevel, PoolingAllocationConfig, Result,
};

/// How many Executions may run at once from one [`Applications`].
pub const MAX_EXECUTIONS: u32 = 64;

/// How much of a builtin's memory a reset rewrites in place. The kernel takes back
/// the rest, and the next run pays a page fault for each page of that which it touches.
const RESIDENT_BYTES: usize = 2 << 20;

/// The compiled code that is kept in case the same module is loaded again.
const CACHE_BYTES: usize = 64 << 20;

const OBSERVED_FRAMES: Option<NonZeroUsize> = NonZeroUsize::new(32);

#[derive(Clone)]
pub struct Applications(Arc<Shared>);

struct Shared {
    /// A builtin's handle is its index here.
    builtins: Vec<(Builtin, Compiled)>,
    metered: Linker<Guest>,
    cache: Mutex<Cache<Compiled>>,
    observer: Option<Observer>,
}

#[derive(Clone)]
pub(super) struct Compiled {
    pub prepared: InstancePre<Guest>,
    /// Only a builtin has one.
    pub name: Option<&'static str>,
    /// Only a metered module has one.
    pub instance_cost: Option<i64>,
    /// With the module as it was deployed.
    pub observer: Option<(Observer, Arc<[u8]>)>,
}

impl Applications {
    /// After this, nothing opens a file, and only loading a module maps code.
    /// Only the builtins go into `on_disk`, since deployed code is secret.
    pub fn compile(
        place: Place,
        builtins: &[Builtin],
        observer: Option<Observer>,
        on_disk: Option<wasmtime::Cache>,
    ) -> Result<Self> {
        let instances = MAX_EXECUTIONS * builtins.len().max(1) as u32;
        let engine = builtin_engine(place, instances, on_disk)?;
        let linker = instance::linker(&engine)?;
        let prepare = |builtin: &Builtin| -> Result<_> {
            let module = Module::new(&engine, builtin.wasm)?;
            module.initialize_copy_on_write_image()?;
            let prepared = linker.instantiate_pre(&module)?;
            let name = Some(builtin.name);
            Ok((*builtin, Compiled { prepared, name, instance_cost: None, observer: None }))
        };
        let builtins = builtins.iter().map(|builtin| {
            prepare(builtin).with_context(|| format!("application `{}`", builtin.name))
        });
        Ok(Self(Arc::new(Shared {
            builtins: builtins.collect::<Result<_>>()?,
            metered: instance::linker(&metered_engine(place, observer.is_some())?)?,
            cache: Mutex::new(Cache::new(CACHE_BYTES)),
            observer,
        })))
    }

    pub(super) fn builtins(&self) -> impl Iterator<Item = Compiled> {
        self.0.builtins.iter().map(|(_, compiled)| compiled.clone())
    }

    pub(super) fn find(&self, name: &[u8], version: u32) -> Option<usize> {
        let mut builtins = self.0.builtins.iter();
        builtins.position(|(it, _)| it.name.as_bytes() == name && it.version == version)
    }

    /// A failure to compile is no refusal, since another machine might have succeeded.
    pub(super) fn load(&self, wasm: &[u8]) -> Result<Result<Compiled, Refusal>> {
        let cache = || self.0.cache.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(compiled) = cache().get(wasm) {
            return Ok(Ok(compiled));
        }
        let metered = match metering::instrument(wasm) {
            Ok(metered) => metered,
            Err(refusal) => return Ok(Err(refusal)),
        };
        let module = Module::new(self.0.metered.engine(), &metered.wasm)?;
        let prepared = self.0.metered.instantiate_pre(&module)?;
        let observer = self.0.observer.clone().map(|observer| (observer, wasm.into()));
        let compiled =
            Compiled { prepared, name: None, instance_cost: Some(metered.instance_cost), observer };
        let image = module.image_range();
        cache().insert(wasm, compiled.clone(), image.end.addr() - image.start.addr());
        Ok(Ok(compiled))
    }
}

fn builtin_engine(
    place: Place,
    instances: u32,
    on_disk: Option<wasmtime::Cache>,
) -> Result<Engine> {
    // A pool leaves it to the kernel to clear memory, and an enclave cannot trust that.
    if place == Place::Enclave {
        return Engine::new(&deterministic_config(place));
    }
    let mut pool = PoolingAllocationConfig::new();
    pool.total_core_instances(instances)
        .total_memories(instances)
        .total_tables(instances)
        .max_memory_size(BUILTIN_MEMORY)
        .table_elements(TABLE_ELEMENTS)
        .linear_memory_keep_resident(RESIDENT_BYTES)
        .table_keep_resident(RESIDENT_BYTES)
        // Where the kernel can list the pages that were written, a reset touches only those.
        .pagemap_scan(Enabled::Auto);
    Engine::new(deterministic_config(place).allocation_strategy(pool).cache(on_disk))
}

/// It has no pool, which would reserve 20 TiB of addresses for the most instances there can be.
fn metered_engine(place: Place, is_observed: bool) -> Result<Engine> {
    let mut config = with_stack(place, METERED_STACK);
    config
        // The module's own compiler has optimized it. Doing so again gains little, can take
        // quadratic time, and keeps more values on the stack than a frame has paid for.
        .cranelift_opt_level(OptLevel::None)
        // Metered code does this itself, as it must on other engines.
        .cranelift_nan_canonicalization(false)
        // A copy-on-write image is a file, which a confined keep cannot make.
        .memory_init_cow(false)
        .wasm_backtrace_max_frames(OBSERVED_FRAMES.filter(|_| is_observed))
        .generate_address_map(false)
        .native_unwind_info(false);
    Engine::new(&config)
}
