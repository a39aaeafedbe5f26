//! Links the wasi-crypto provider.

use crate::runtime::{State, parts};
use splitbft_provider::Errno;
use wasmtime::{Caller, Linker, Result};

pub fn add_to_linker(linker: &mut Linker<State>) -> Result<()> {
    macro_rules! bind {
        ($($module:literal { $($name:ident($($argument:ident),*);)* })*) => {$($(
            linker.func_wrap(
                $module,
                stringify!($name),
                |mut caller: Caller<'_, State>, $($argument: u32),*| -> Result<u32> {
                    let (mut memory, state) = parts(&mut caller)?;
                    Ok(Errno::code(state.provider.$name(&mut memory, $($argument),*)))
                },
            )?;
        )*)*};
    }
    splitbft_provider::with_functions!(bind);
    Ok(())
}
